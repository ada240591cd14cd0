"""Launches on the stand-in for CUDA's driver, which runs a stream's work only when it is waited for."""

import ctypes
import sys
import types
import unittest
from typing import Any

import kiln
import numpy as np
from support import Case, assert_close, floats, softmax

driver = ctypes.CDLL("libcuda.so.1")
Handle = ctypes.c_void_p


def call(name: str, *arguments: object) -> None:
    assert getattr(driver, name)(*arguments) == 0, name


def new_stream() -> Handle:
    call("cuStreamCreate", ctypes.byref(stream := Handle()), 1)  # which waits for no other
    return stream


class DlTensor(ctypes.Structure):
    _fields_ = (
        ("data", Handle),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("shape", Handle),
        ("strides_offset_owner_and_deleter", Handle * 4),
    )


def capsule_of(address: int, name: bytes) -> object:
    make = ctypes.PYFUNCTYPE(ctypes.py_object, Handle, ctypes.c_char_p, Handle)
    return make(("PyCapsule_New", ctypes.pythonapi))(address, name, None)


class GpuArray:
    def __init__(self, values: Any, index: int = 0) -> None:
        self.values, self.index, self.asked = values.copy(), index, list[int]()
        self.shape = np.array(values.shape, np.int64)
        self.data = Handle()
        call("cuMemAlloc_v2", ctypes.byref(self.data), ctypes.c_size_t(values.nbytes))
        self.tensor = DlTensor(self.data, (2, index), values.ndim, (2, 32, 1, 0), self.shape.ctypes.data)
        self.copy("cuMemcpyHtoDAsync_v2", self.data, Handle(self.values.ctypes.data))

    def copy(self, name: str, to: Handle, source: Handle) -> None:
        call(name, to, source, ctypes.c_size_t(self.values.nbytes), stream := new_stream())
        call("cuStreamSynchronize", stream)

    def read(self) -> Any:
        self.copy("cuMemcpyDtoHAsync_v2", Handle(self.values.ctypes.data), self.data)
        return self.values

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2, self.index)

    def __dlpack__(self, stream: int) -> object:
        self.asked.append(stream)
        return capsule_of(ctypes.addressof(self.tensor), b"dltensor")


def view(array: GpuArray, out: Any) -> int:
    ctypes.memmove(out, ctypes.addressof(array.tensor), 48)
    return 0


def current_stream(kind: int, index: int, out: Any) -> int:
    out[0] = LikeTorch.stream
    return 0


CALLBACKS = (
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, Handle)(view),
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(Handle))(current_stream),
)


class LikeTorch(GpuArray):
    stream = Handle()
    table = (Handle * 7)(1, *[None] * 4, *(ctypes.cast(each, Handle) for each in CALLBACKS))
    __dlpack_c_exchange_api__ = capsule_of(ctypes.addressof(table), b"dlpack_exchange_api")


class Streams(Case):
    operation: kiln.Operation

    def check(self, stream: Handle, x: GpuArray, y: GpuArray, given: object) -> None:
        self.operation(x, y, stream=given)
        self.assertFalse(y.read().any())
        call("cuStreamSynchronize", stream)
        assert_close(y.read(), softmax(x.values))

    def test_a_stream_that_is_given(self) -> None:
        stream = new_stream()
        for given in (stream.value, types.SimpleNamespace(cuda_stream=stream.value)):
            x, y = GpuArray(floats(2, 64)), GpuArray(np.zeros((2, 64), np.float32))
            self.check(stream, x, y, given)
            self.assertEqual(x.asked, [stream.value])

    def test_the_default_stream(self) -> None:
        x, y = GpuArray(floats(2, 64)), GpuArray(np.zeros((2, 64), np.float32))
        self.check(Handle(), x, y, None)
        self.assertEqual(x.asked, [1])

    def test_the_current_stream_of_a_tensors_library(self) -> None:
        LikeTorch.stream = new_stream()
        x, y = GpuArray(floats(2, 64)), LikeTorch(np.zeros((2, 64), np.float32))
        self.check(LikeTorch.stream, x, y, None)
        self.assertEqual((x.asked, y.asked), ([LikeTorch.stream.value], []))

    def test_a_wrong_device(self) -> None:
        x = floats(2, 64)
        with self.refusal("x is on cpu, but .* cuda:0"):
            self.operation(x, GpuArray(x))
        with self.refusal("y is on cuda:1, but .* cuda:0"):
            self.operation(GpuArray(x), GpuArray(x, 1))
        with self.refusal("x is on cuda:0, but .* cpu"):
            self.tuner.tune_operation("softmax", x.shape)(GpuArray(x), x)


if __name__ == "__main__":
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context := Handle()), 0)
    call("cuCtxPushCurrent_v2", context)
    try:
        Streams.operation = kiln.Tuner("cuda:0", cache="", trials=1).tune_operation("softmax", (2, 64))
    except kiln.Unavailable as error:
        print(error)
        sys.exit(77)
    unittest.main()
