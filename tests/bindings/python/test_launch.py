"""What a call accepts as a tensor, and what it refuses."""

import importlib.util
import sys
import unittest
from typing import Any

import kiln
import numpy as np
from support import Case, assert_close, floats, nans


class OnlyDlpack:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __dlpack__(self, **options: Any) -> object:
        return self.array.__dlpack__(**options)


class OldDlpack(OnlyDlpack):
    def __dlpack__(self) -> object:  # type: ignore[override]
        return self.array.__dlpack__()


class Launch(Case):
    def setUp(self) -> None:
        self.matmul = self.tuner.prepare("matmul", m=(1, 4), n=6, k=8)
        self.w, self.x, self.y = floats(6, 8), floats(3, 8), nans(3, 6)

    def test_dlpack_and_buffers_are_neither_copied_nor_kept(self) -> None:
        for wrap in (OnlyDlpack, OldDlpack, lambda array: array.data):
            y = nans(3, 12)[:, 3:9]
            references = sys.getrefcount(y)
            self.matmul(wrap(self.w), wrap(self.x), wrap(y))
            self.assertEqual(sys.getrefcount(y), references)
            assert_close(y, self.x @ self.w.T)

    def test_no_rows_are_no_work(self) -> None:
        self.matmul(self.w, self.x[:0], self.y[:0])
        self.assertTrue(np.isnan(self.y).all())

    def test_a_wrong_dtype(self) -> None:
        for dtype, name in (("f8", "float64"), ("i4", "int32"), (">f4", "of another"), ("?", "bool")):
            with self.refusal(f"matmul: x must have dtype float32, but is {name}", TypeError):
                self.matmul(self.w, self.x.astype(dtype), self.y)
        with self.refusal("x must be a tensor .* not list", TypeError):
            self.matmul(self.w, self.x.tolist(), self.y)

    def test_a_wrong_shape(self) -> None:
        with self.refusal(r"x must have shape \(m, 8\), but has \(3, 7\)", ValueError):
            self.matmul(self.w, floats(3, 7), self.y)
        for x in (floats(8, 3), floats(24), floats(6, 4)):
            with self.refusal("x must have shape"):
                self.matmul(self.w, x, self.y)
        with self.refusal(r"y must have shape \(m=3, 6\), but has \(2, 6\)"):
            self.matmul(self.w, self.x, self.y[:2])
        with self.refusal(r"weights must have shape \(6, 8\), but has \(8, 6\)"):
            self.matmul(floats(8, 6), self.x, self.y)
        with self.refusal("m=5 is outside the range"):
            self.matmul(self.w, floats(5, 8), nans(5, 6))
        with self.refusal("at most 8 axes"):
            self.matmul(self.w, floats(*[1] * 8, 8), self.y)

    def test_wrong_strides(self) -> None:
        repeated = np.broadcast_to(floats(8), (3, 8))
        for x in (floats(8, 3).T, floats(3, 16)[:, ::2], self.x[::-1], self.x[:, ::-1], repeated):
            with self.refusal("x has strides of .* pass a contiguous copy"):
                self.matmul(self.w, x, self.y)
        with self.refusal("rows must follow each other"):
            self.matmul(self.w, floats(2, 3, 8)[:, :2], nans(4, 6))
        with self.refusal("weights has strides"):
            self.matmul(floats(6, 9)[:, :8], self.x, self.y)
        with self.refusal("x is not aligned"):
            self.matmul(self.w, np.zeros(97, np.uint8)[1:].view(np.float32).reshape(3, 8), self.y)
        self.assertTrue(np.isnan(self.y).all())

    def test_outputs_that_cannot_be_written(self) -> None:
        with self.refusal("y is written, and must not overlap x"):
            self.matmul(self.w, self.x, self.x.ravel()[4:22].reshape(3, 6))
        self.y.flags.writeable = False
        with self.refusal("y is written, but is read-only"):
            self.matmul(self.w, self.x, self.y)

    def test_wrong_calls(self) -> None:
        with self.refusal(r"y is missing; as prepared, it takes \(weights, x, y, ", TypeError):
            self.matmul(self.w, self.x)
        with self.refusal("there is no argument 'bias'", TypeError):
            self.matmul(self.w, self.x, self.y, bias=floats(6))
        with self.refusal("x is given twice", TypeError):
            self.matmul(self.w, self.x, x=self.x)
        with self.refusal("too many", TypeError):
            self.matmul(self.w, self.x, self.y, self.y)
        with self.refusal("stream must be", TypeError):
            self.matmul(self.w, self.x, self.y, stream="default")

    def test_a_workspace_of_the_callers(self) -> None:
        matmul = self.tuner.prepare("matmul", "q8_0", m=1, n=16, k=32)
        room = np.zeros(matmul.workspace_bytes + 256, np.uint8)
        workspace = room[-room.ctypes.data % 256 :]
        arguments = np.zeros((16, 34), np.uint8), floats(32), nans(16)
        matmul(*arguments, workspace=workspace)
        self.assertTrue(workspace.any())
        with self.refusal("the workspace must be aligned to 256 bytes and hold"):
            matmul(*arguments, workspace=workspace[:1])

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_pytorch(self) -> None:
        torch = importlib.import_module("torch")
        for dtype, name in ((torch.float32, "f32"), (torch.float16, "f16"), (torch.bfloat16, "bf16")):
            weights = torch.nn.Parameter(torch.randn(6, 8, dtype=dtype))
            x, y = torch.randn(3, 10, dtype=dtype)[:, 2:], torch.empty(3, 6, dtype=dtype)
            self.tuner.tune_matmul(3, 6, 8, name)(weights, x, y)
            assert_close(y.float(), (x.float() @ weights.detach().float().T).numpy(), 2e-2)
        with self.refusal("must have dtype float32, but is bfloat16", kiln.InvalidType):
            self.matmul(self.w, x, self.y)
        with self.refusal("x has strides"):
            self.matmul(self.w, torch.zeros(8, 3).T, self.y)
