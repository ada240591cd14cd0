"""Scripts in Kernel Tuner's manner."""

import json
import math
import pathlib
import tempfile
from typing import Any

import kiln
import numpy as np
from support import Case, floats

SCALE = """
extern "C" float scale(float* y, const float* x, float factor, int n) {
  for (int spin = 0; spin < DELAY * 200000; ++spin) asm volatile("");
  for (int i = 0; i < n; ++i) y[i] += (TYPE)(factor * x[i]);
  return 0;
}"""

SHIFT = """
__constant__ float offsets[2];
__global__ void shift(float* y, const float* x, int width, int height) {
  const int row = blockIdx.y * threads_y + threadIdx.y;
  for (int i = 0; i < tile; ++i) {
    const int column = (blockIdx.x * tile + i) * threads_x + threadIdx.x;
    if (row < height && column < width) y[row * width + column] = x[row * width + column] + offsets[1];
  }
}"""


class TuneKernel(Case):
    def setUp(self) -> None:
        self.x = floats(100)
        self.arguments: list[Any] = [np.ones(100, np.float32), self.x, np.float32(3), np.int32(100)]
        self.answer = [1 + 3 * self.x, None, None, None]

    def tune(self, params: dict[str, Any], source: Any = SCALE, **options: Any) -> Any:
        return kiln.tune_kernel("scale", source, 100, self.arguments, params, quiet=True, **options)

    def test_the_fastest_correct_configuration_wins(self) -> None:
        with self.assertWarnsRegex(RuntimeWarning, "1 of 3 configurations failed"):
            results, env = self.tune(
                {"DELAY": np.array([30, 1, 0]), "TYPE": ["float", "int"]},
                restrictions=[
                    "DELAY > 0 or TYPE == 'int'",
                    lambda p: p["DELAY"] == 0 or p["TYPE"] == "float",
                ],
                answer=self.answer,
                metrics={"GB/s": lambda p: 8e-4 / p["time"], "us": "1000 * time"},
            )
        by_delay = {result["DELAY"]: result for result in results}
        self.assertEqual(sorted(by_delay), [0, 1, 30])
        self.assertEqual(by_delay[0]["time"], math.inf)
        self.assertRegex(by_delay[0]["__error__"], "^correctness")
        self.assertIs(env["best_config"], by_delay[1])
        self.assertEqual(by_delay[1]["us"], 1000 * by_delay[1]["time"])
        self.assertTrue(0.5 < by_delay[30]["time"] < 500, "times are in milliseconds")
        self.assertTrue((self.arguments[0] == np.ones(100)).all())

    def test_a_file_a_cache_and_a_check_of_the_callers(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            file = pathlib.Path(name, "scale.c")
            file.write_text(SCALE)
            options = {
                "defines": {"DELAY": 0},
                "cache": pathlib.Path(name, "scale.json"),
                "answer": self.answer,
                "verify": lambda wanted, got, atol: np.allclose(wanted[0], got[0], atol=atol),
            }
            with self.assertWarnsRegex(RuntimeWarning, "verify refused"):
                first, env = self.tune({"TYPE": ["int", "float"]}, file, **options)
                again, _ = self.tune({"TYPE": ["int", "float"]}, str(file), **options)
        self.assertEqual(env["best_config"]["TYPE"], "float")
        self.assertEqual(first, again)

    def test_a_cuda_kernel_on_the_emulator(self) -> None:
        x = floats(5, 70)
        arguments = [np.zeros_like(x), x, np.int32(70), np.int32(5)]
        launch: dict[str, Any] = {
            "grid_div_x": ["threads_x", lambda p: p["tile"]],
            "block_size_names": ["threads_x", "threads_y"],
            "cmem_args": {"offsets": np.array([0, 7], np.float32)},
            "device": "emulator",
        }
        params = {"threads_x": [16, 32], "threads_y": [2], "tile": [1, 2]}
        results, env = kiln.tune_kernel(
            *("shift", SHIFT, (70, 5), arguments, params),
            restrictions=lambda threads_x, tile: threads_x * tile == 32,
            answer=[x + 7, None, None, None],
            quiet=True,
            **launch,
        )
        self.assertEqual(sorted((r["tile"], r["time"]) for r in results), [(1, None), (2, None)])
        launch["grid_div_x"] = ["threads_x", "tile"]
        after = kiln.run_kernel("shift", SHIFT, (70, "10 / 2"), arguments, env["best_config"], **launch)
        np.testing.assert_array_equal(after[0], x + 7)

    def test_a_space_too_large_to_list(self) -> None:
        source = "__global__ void fill(int* y) { y[blockIdx.x * block_size_x + threadIdx.x] = 1; }"
        params = {"block_size_x": [32], **{name: range(100) for name in ("A", "B", "C", "D", "E")}}
        results, _ = kiln.tune_kernel(
            *("fill", source, 64, [np.zeros(64, np.int32)], params),
            answer=[np.ones(64, np.int32)],
            strategy_options={"max_fevals": 1},
            device="emulator",
            quiet=True,
        )
        self.assertEqual(len(results), 1)

    def test_generated_code_and_a_file_of_results(self) -> None:
        def generate(params: dict[str, Any]) -> str:
            return SCALE.replace("TYPE", params["kind"])

        params = {"kind": ["int", "float"]}
        with self.assertWarnsRegex(RuntimeWarning, "1 of 2 configurations failed"):
            results, env = self.tune(params, generate, lang="C", defines={"DELAY": 0}, answer=self.answer)
        self.assertEqual(kiln.util.get_config_string(env["best_config"], ["kind"]), "kind=float")
        with tempfile.TemporaryDirectory() as name:
            kiln.file_utils.store_output_file(f"{name}/scale", results, params)
            kiln.file_utils.store_metadata_file(f"{name}/machine.json")
            stored = json.loads(pathlib.Path(name, "scale.json").read_text())["results"]
            self.assertIn('"cpu"', pathlib.Path(name, "machine.json").read_text())
        self.assertEqual([entry["invalidity"] for entry in stored], ["correctness", "correct"])
        self.assertEqual(stored[1]["times"]["runtimes"], [env["best_config"]["time"]])

    def test_mistakes(self) -> None:
        params = {"DELAY": [0], "TYPE": ["float"]}
        with self.refusal("missing.cu: No such file"):
            self.tune(params, "missing.cu")
        with self.refusal("answer has 1 entries"):
            self.tune(params, answer=self.answer[:1])
        with self.refusal("strategy cannot be 'guess'"):
            self.tune(params, strategy="guess")
        with self.refusal("more than arithmetic"):
            self.tune(params, metrics={"class": "time.__class__"})
        with self.refusal("division", ZeroDivisionError):
            self.tune(params, restrictions=lambda p: 1 / p["DELAY"])
        with self.refusal("nothing_here", kiln.Error):
            self.tune(params, SCALE.replace("return 0", "return nothing_here"))
        self.arguments[3] = 100
        with self.refusal(r"arguments\[3\] must be a NumPy array, or a scalar", TypeError):
            self.tune(params)
