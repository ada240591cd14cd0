import unittest
from contextlib import AbstractContextManager
from typing import Any

import kiln
import numpy as np
from numpy.typing import NDArray

_random = np.random.default_rng(1)


def floats(*shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    values: NDArray[Any] = _random.uniform(-1, 1, shape).astype(dtype)
    return values


def nans(*shape: int, dtype: Any = np.float32) -> NDArray[Any]:
    return np.full(shape, np.nan, dtype)


def q8_0(*shape: int) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Random blocks, and the values that they stand for."""
    numbers = _random.integers(-127, 128, (*shape[:-1], shape[-1] // 32, 32), np.int8)
    scales = np.full((*numbers.shape[:-1], 1), 1 / 128, np.float16)
    blocks = np.concatenate([scales.view(np.uint8), numbers.view(np.uint8)], -1)
    return blocks.reshape(*shape[:-1], -1), numbers.reshape(shape) / 128


def softmax(x: NDArray[Any]) -> NDArray[Any]:
    result: NDArray[Any] = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    return result


def assert_close(actual: Any, expected: Any, tolerance: float = 1e-4) -> None:
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


class Case(unittest.TestCase):
    # It takes the variants that are built into the library, so that no test waits for a compiler.
    tuner = kiln.Tuner("cpu", cache="", compile=False, threads=1)

    def refusal(self, pattern: str, kind: type[Exception] = kiln.InvalidInput) -> AbstractContextManager[Any]:
        return self.assertRaisesRegex(kind, pattern)
