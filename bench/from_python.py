"""Times a whole launch from Python, on a problem so small that little else counts, beside NumPy's own.

The time holds the kernel and the interpreter's loop too, so what Python adds to a launch is less.
"""

import argparse
import importlib
import importlib.util
import json
import statistics
import sys
import timeit
from typing import Any

import kiln
import numpy as np

TARGET_US = 3.0
ROUNDS, CALLS = 101, 500
N, K = 4, 16

# The library of the tensors, kiln's call, and the peer's.
CASES = {
    "python numpy": ("numpy", "matmul(w, x, y)", "dot(x, wt, y)"),
    "python numpy keywords": ("numpy", "matmul(weights=w, x=x, y=y, stream=0)", "dot(x, wt, out=y)"),
    "python torch": ("torch", "matmul(w, x, y)", "mm(x, wt, out=y)"),
    "python torch keywords": ("torch", "matmul(weights=w, x=x, y=y, stream=0)", "mm(x, wt, out=y)"),
}


def measure(name: str, matmul: kiln.Operation) -> dict[str, Any]:
    library, *calls = CASES[name]
    module = importlib.import_module(library)
    random = np.random.default_rng(1)
    w, x, y = (module.asarray(random.random(shape, np.float32)) for shape in ((N, K), (1, K), (1, N)))
    function = calls[1].partition("(")[0]
    names = {"matmul": matmul, function: getattr(module, function), "w": w, "wt": w.T, "x": x, "y": y}
    timers = [timeit.Timer(call, globals=names) for call in calls]

    answers = []
    for timer in timers:
        y[...] = 0
        timer.timeit(1)
        answers.append(y.tolist())
    np.testing.assert_allclose(answers[0], answers[1], rtol=1e-5)

    laps = [[timer.timeit(CALLS) / CALLS * 1e6 for timer in timers] for _ in range(ROUNDS)]
    ours, peer = (statistics.median(column) for column in zip(*laps, strict=True))
    figures = {"ours_us": ours, "peer": f"{library}.{function}", "peer_us": peer}
    return {"case": name, **figures, "limit_us": None, "target_us": TARGET_US}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run python", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--filter", default="", metavar="WORDS")
    arguments = parser.parse_args()
    names = [name for name in CASES if set(arguments.filter.split()) <= set(name.split())]
    if not importlib.util.find_spec("torch"):
        print("PyTorch is not installed, so its cases are left out", file=sys.stderr)
        names = [name for name in names if CASES[name][0] != "torch"]
    if not names:
        parser.error(f"no case has the words '{arguments.filter}'")
    if arguments.list:
        print(*names, sep="\n")
        return

    matmul = kiln.Tuner("cpu", cache="", trials=1, threads=1).tune_matmul(1, N, K)
    rows = [measure(name, matmul) for name in names]
    if arguments.json:
        print(json.dumps(rows, indent=2))
        return
    print(f"{'case':<24} {'kiln µs':>8} {'target µs':>10} {'peer µs':>8}  peer")
    for row in rows:
        print(
            f"{row['case']:<24} {row['ours_us']:8.2f} {TARGET_US:10.2f} {row['peer_us']:8.2f}  {row['peer']}"
        )


if __name__ == "__main__":
    main()
