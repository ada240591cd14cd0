import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable

import kiln
from support import Case, assert_close, floats, nans, softmax


def lets_others_run(work: Callable[[], object]) -> bool:
    """With so long an interval, another thread runs only if this one gives up the GIL."""
    go, ran = threading.Event(), list[None]()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    other = threading.Thread(target=lambda: ran.append(None) if go.wait() else None)
    try:
        other.start()
        go.set()
        end = time.monotonic() + 20
        while not ran and time.monotonic() < end:
            work()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()


class Tuning(Case):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def test_launches_and_tuning_release_the_gil(self) -> None:
        operation, x = self.tuner.tune_operation("softmax", (64, 1000)), floats(64, 1000)
        self.assertTrue(lets_others_run(lambda: operation(x, x)))
        self.assertTrue(lets_others_run(lambda: self.tuner.tune_operation("softmax", (64, 1000))))

    def test_a_winner_from_the_background_goes_into_a_bundle(self) -> None:
        tuner = kiln.Tuner("cpu", cache=self.folder / "cache", trials=1, background=True)
        operation = tuner.tune_operation("softmax", (2, 16))
        self.assertTrue(operation.wait())
        self.assertGreater(operation.result.time_us or 0, 0)
        tuner.save_cache(self.folder / "a, b.kiln")
        served = kiln.Tuner("cpu", cache="", bundles=self.folder / "a, b.kiln", compile=False)
        operation, x, y = served.tune_operation("softmax", (2, 16)), floats(2, 16), nans(2, 16)
        self.assertEqual((operation.result.source, served.compiled), ("bundle", 0))
        operation(x, y)
        assert_close(y, softmax(x))

    def test_ctrl_c_ends_a_search(self) -> None:
        tuner = kiln.Tuner("cpu", cache="", budget_s=300, threads=1)
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with self.assertRaises(KeyboardInterrupt):
            tuner.tune_matmul(64, 64, 64)
        self.assertLess(tuner.compiled, 20)

    def test_failures_and_warnings(self) -> None:
        with self.refusal("cuda", kiln.Unavailable):
            kiln.Tuner("cuda:99")
        with self.refusal("trials"):
            kiln.Tuner("cpu", trails=3)
        with self.refusal("null character"):
            kiln.Tuner("cpu", cache="a\0b")
        with self.refusal("k=100 is no multiple of 256"):
            self.tuner.prepare("matmul", "Q4_K", m=1, n=8, k=100)
        with self.assertWarnsRegex(RuntimeWarning, "/proc/none"):
            kiln.Tuner("cpu", cache="", compile=False, manifest="/proc/none/list").tune_matmul(1, 2, 3)
        self.assertIn("cpu", [device.id for device in kiln.devices()])

    def test_the_commands(self) -> None:
        answer = kiln.tune(op="rmsnorm", shape={"m": 2, "n": 24}, device="cpu", no_compile=True)
        self.assertEqual(answer["results"][0]["shape"], {"m": 2, "n": 24})
        slow, fast = (kiln.advise(model="qwen2.5-1.5b", gpu=gpu) for gpu in ("RTX 3060", "RTX 4090"))
        self.assertLess(slow["tokens_per_s"], fast["tokens_per_s"])
        with self.refusal("-no file; true"):
            kiln.advise("-no file; true", gpu="RTX 4090")

    @unittest.skipUnless(
        os.path.exists(os.environ.get("KILN_BUILD_DIR", "") + "/standin"), "no stand-in driver"
    )
    def test_a_gpu_launch_goes_to_the_callers_stream(self) -> None:
        script = pathlib.Path(__file__).with_name("on_stand_in.py")
        environment = {**os.environ, "LD_LIBRARY_PATH": os.environ["KILN_BUILD_DIR"] + "/standin"}
        done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
        if done.returncode == 77:
            self.skipTest(done.stdout)
        self.assertEqual(done.returncode, 0, done.stderr)
