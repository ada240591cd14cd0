"""The built-in operations."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kiln import _core
from kiln._errors import InvalidInput
from kiln._records import Device, Result
from kiln._text import Path, listed, settings_of, text_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def devices() -> list[Device]:
    """GPUs first."""
    return [Device(*fields) for fields in _core.devices()]


class Operation(_core.Operation):
    """A tuned operation. Call it with the tensors that `arguments` names, by place or by name.

    A call copies nothing, and writes into the outputs that you pass. It also takes `stream`, `workspace` and
    the operation's numbers, such as `eps`. It is safe from many threads, and runs without the GIL.
    """

    _tuner: Tuner  # whose background tuning would end with it

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(self._operands())

    @property
    def results(self) -> list[Result]:
        """One for each bucket, smallest extent first."""
        return [Result(*fields) for fields in self._results()]

    @property
    def result(self) -> Result:
        """That of the largest extent."""
        return self.results[-1]

    @property
    def workspace_bytes(self) -> int:
        return self._workspace_bytes()

    def wait(self, seconds: float = math.inf) -> bool:
        """Waits for background tuning, and returns whether it has ended."""
        end = time.monotonic() + seconds
        while not self._wait(min(0.1, end - time.monotonic())):  # in short steps, so that Ctrl-C is heard
            if time.monotonic() >= end:
                return False
        return True

    def __repr__(self) -> str:
        result = self.result
        return f"<kiln.Operation {result.op} {result.quant} ({', '.join(self.arguments)}): {result.kernel}>"


class Tuner:
    """Finds the fastest correct variant of an operation on one device, and remembers it.

    It takes the fields of kiln::Options by name. What is None keeps its default.
    """

    def __init__(
        self,
        device: str | None = None,
        *,
        cache: Path | None = None,
        bundles: Path | Sequence[Path] = (),
        compile: bool = True,
        tune: bool = True,
        budget_s: float | None = None,
        trials: int | None = None,
        threads: int | None = None,
        seed: int | None = None,
        background: bool = False,
        deterministic: bool = False,
        **options: Path | float | bool | None,
    ) -> None:
        named: dict[str, object] = {
            "device": device,
            "cache": cache,
            "bundle": listed(bundles),
            "compile": compile,
            "tune": tune,
            "budget_s": budget_s,
            "trials": trials,
            "threads": threads,
            "seed": seed,
            "background": background,
            "deterministic": deterministic,
        }
        self._core = _core.Tuner(settings_of(named | options))

    @property
    def device(self) -> Device:
        return Device(*self._core.device())

    @property
    def compiled(self) -> int:
        """How many variants this tuner has compiled."""
        return self._core.compiled()

    def prepare(
        self,
        op: str,
        quant: str = "f32",
        *,
        kernels: str | Sequence[str] = (),
        **fields: int | str | bool | tuple[int, int],
    ) -> Operation:
        """Tunes an operation, or loads its winners. The extent may be a range with both ends: m=(1, 512)."""
        texts: dict[str, object] = {
            name: "..".join(map(str, value)) if isinstance(value, (tuple, list)) else value
            for name, value in fields.items()
        }
        return self._operation(op, quant, settings_of(texts | {"kernel": listed(kernels)}), None)

    def tune_operation(self, op: str, sizes: Sequence[int], quant: str = "f32") -> Operation:
        """The same for one shape, from its sizes in order. A dense matmul has one type throughout."""
        return self._operation(op, quant, [], list(sizes))

    def tune_matmul(self, m: int, n: int, k: int, quant: str = "f32") -> Operation:
        return self.tune_operation("matmul", (m, n, k), quant)

    def preferred_layout(self, quant: str) -> str:
        """The layout of weights that this device reads fastest."""
        return self._core.preferred_layout(quant)

    def save_cache(self, path: Path = "") -> None:
        """Adds all winners to a bundle (a name that ends in .kiln), a folder, or this tuner's own."""
        self._core.save_cache(text_of(path))

    def clear_cache(self) -> None:
        """Forgets all winners, on disk and in memory. Prepared operations keep working."""
        self._core.clear_cache()

    def _operation(
        self, op: str, quant: str, fields: list[tuple[str, bytes]], sizes: list[int] | None
    ) -> Operation:
        operation = Operation(self._core, op, quant, fields, sizes)
        operation._tuner = self
        return operation


def pack(weights: object, quant: str, *, n: int, k: int, layout: str) -> NDArray[np.uint8]:
    """Converts n x k weights in the host's memory from GGUF rows to a layout."""
    import numpy as np  # not at the top, so that the command starts quickly

    rows = np.frombuffer(weights, np.uint8) if isinstance(weights, bytes) else np.asarray(weights)
    if rows.ndim == 2 and rows.shape[0] != n:
        raise InvalidInput(f"pack: the weights have shape {rows.shape}, but n is {n}")
    size = _core.packed_bytes(quant, layout, n, k)
    room = np.empty(size + 63, np.uint8)
    packed = room[-room.ctypes.data % 64 :][:size]  # at the start of a cache line
    _core.pack(quant, layout, n, k, np.ascontiguousarray(rows).reshape(-1).view(np.uint8), packed)
    return packed
