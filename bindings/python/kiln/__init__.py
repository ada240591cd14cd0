"""Kernels that tune themselves."""

from kiln import _core, file_utils, util
from kiln._command import advise, tune
from kiln._errors import Error, InvalidInput, InvalidType, OutOfMemory, Unavailable
from kiln._records import Device, Result
from kiln._source import run_kernel, tune_kernel
from kiln._tuner import Operation, Tuner, devices, pack

__version__: str = _core.version

__all__ = [
    "Device",
    "Error",
    "InvalidInput",
    "InvalidType",
    "Operation",
    "OutOfMemory",
    "Result",
    "Tuner",
    "Unavailable",
    "advise",
    "devices",
    "file_utils",
    "pack",
    "run_kernel",
    "tune",
    "tune_kernel",
    "util",
]
