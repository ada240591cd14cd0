"""A caller's source code, parameters and NumPy arguments, as the library takes them."""

from __future__ import annotations

import functools
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from kiln import _core
from kiln._errors import InvalidInput, InvalidType
from kiln._formulas import Formula, Launch, Params, predicate_of
from kiln._text import Path, text_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

Source = Path | Callable[[Params], str] | Sequence[Path | Callable[[Params], str]]
Choice = bool | int | float | str
_Values = dict[str, dict[Choice, object]]  # the caller's own objects, by what the library makes of them

_LANGUAGES = {"cuda": "cuda", "cupy": "cuda", "nvcuda": "cuda", "c": "c", "opencl": "opencl"}


def _read(source: object) -> tuple[bytes, bytes]:
    """Returns a file's name, which is empty for code, and the code."""
    if isinstance(source, str) and re.search(r"[\n{;]", source):
        return b"", source.encode()
    if not isinstance(source, (str, os.PathLike)):
        raise InvalidType("kernel_source must be the code, one file's name, or a function that returns code")
    try:
        with open(source, "rb") as file:
            return text_of(source), file.read()
    except OSError as error:
        raise InvalidInput(f"{os.fspath(source)}: {error.strerror}") from None


def _language_of(lang: str | None, code: bytes) -> str:
    if lang is None:
        return (
            "cuda"
            if b"__global__" in code
            else "opencl"
            if re.search(rb"__kernel|\bkernel\s+void", code)
            else "c"
        )
    if lang.lower() not in _LANGUAGES:
        raise InvalidInput(f"lang cannot be '{lang}'; kiln tunes CUDA, OpenCL and C")
    return _LANGUAGES[lang.lower()]


def _choice_of(value: object) -> Choice:
    value = value.item() if hasattr(value, "item") else value  # NumPy's scalars
    if isinstance(value, (bool, float)):
        return value
    return (
        int(value) if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63 else str(value)
    )


def _params_of(values: _Values, choices: Sequence[Choice]) -> Params:
    return {name: values[name][choice] for name, choice in zip(values, choices, strict=True)}


def _generated(generate: Callable[[Params], object], values: _Values, choices: Sequence[Choice]) -> bytes:
    code = generate(_params_of(values, choices))
    if not isinstance(code, str):
        raise InvalidType(f"kernel_source must return a string, and not {type(code).__name__}")
    return code.encode()


def array_of(value: object, what: str) -> NDArray[Any]:
    import numpy as np

    if hasattr(value, "detach"):  # PyTorch's
        value = value.detach().cpu().numpy()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy's and PyCUDA's
        value = value.get()
    if not isinstance(value, (np.ndarray, np.generic)) or value.dtype.hasobject:
        raise InvalidType(
            f"{what} must be a NumPy array, or a scalar such as numpy.int32(1), not {type(value).__name__}"
        )
    return np.asarray(value, value.dtype.newbyteorder("="))


def is_scalar(value: object) -> bool:
    import numpy as np

    return isinstance(value, np.generic)


def _type_of(array: NDArray[Any]) -> str:
    """A complex number counts as two floats, and a struct as bytes."""
    kind, size = array.dtype.kind, array.dtype.itemsize
    name = f"f{size // 2}" if kind == "c" else f"{kind}{size}"
    return name if re.fullmatch(r"f[248]|[iu][1248]", name) else "u1"


class Kernel:
    def __init__(
        self,
        name: str,
        source: Source,
        lang: str | None,
        tune_params: Mapping[str, Iterable[Any]],
        options: Sequence[str] | None,
        defines: Mapping[str, object] | None,
    ) -> None:
        if isinstance(source, (list, tuple)) and len(source) == 1:
            source = source[0]
        if callable(source) and lang is None:
            raise InvalidInput("with a function as kernel_source, give lang too")
        file, code = (b"", b"") if callable(source) else _read(source)
        self.language = _language_of(lang, code)
        words = [options] if isinstance(options, str) else list(options or ())
        for macro, value in (defines or {}).items():
            if callable(value):
                raise InvalidType(
                    f"defines['{macro}'] must be text, which may name parameters, and no function"
                )
            if macro not in tune_params:
                words.append(f"-D{macro}={value}")
        if not file and re.search(rb'#\s*include\s*"', code):
            words.append("-I" + os.getcwd())
        self.core = _core.SourceKernel(name, self.language, file, code, [text_of(word) for word in words])

        self._values: _Values = {}
        for parameter, values in tune_params.items():
            if isinstance(values, (str, numbers.Number)):
                raise InvalidType(f"tune_params['{parameter}'] must be a list of values")
            self._values[parameter] = {_choice_of(value): value for value in values}
            self.core.add_parameter(parameter, list(self._values[parameter]))
        # Callbacks hold this and not the kernel, since the collector cannot see a cycle through the library.
        self.params_of = functools.partial(_params_of, self._values)
        if callable(source):
            self.core.set_generator(functools.partial(_generated, source, self._values))

    def restrict(self, restrictions: Iterable[str | Callable[..., object]]) -> None:
        predicates: list[Formula] = []
        for restriction in restrictions:
            if isinstance(restriction, str):
                self.core.add_restriction(restriction)
            else:
                predicates.append(predicate_of(restriction, self._values))
        params_of = self.params_of
        if predicates:
            self.core.set_allows(lambda choices: all(holds(params_of(choices)) for holds in predicates))

    def launch_with(self, launch: Launch) -> None:
        """Expressions let the library search a space without listing it."""
        if expressions := launch.expressions():
            self.core.set_sizes(expressions)
            return
        params_of, function = self.params_of, launch.function()
        self.core.set_launch(lambda choices: function(params_of(choices)))

    def add_data(
        self,
        arguments: Sequence[Any],
        constants: Mapping[str, Any] | None,
        answer: Sequence[Any] | None = None,
        atol: float = 0,
        compare: bool = False,
    ) -> None:
        """With an answer, only the arrays that have one are compared."""
        if answer is not None and len(answer) != len(arguments):
            raise InvalidInput(f"answer has {len(answer)} entries, but there are {len(arguments)} arguments")
        for place, value in enumerate(arguments):
            array = array_of(value, f"arguments[{place}]")
            use, expected = "in_out" if compare and answer is None else "scratch", b""
            if is_scalar(value):
                use = "scalar"
            elif compare and answer is not None and answer[place] is not None:
                wanted = array_of(answer[place], f"answer[{place}]")
                if wanted.size != array.size:
                    raise InvalidInput(
                        f"answer[{place}] has {wanted.size} elements, and its argument {array.size}"
                    )
                use, expected = "in_out", wanted.astype(array.dtype).tobytes(order_of(array))
            self.core.add_argument(use, _type_of(array), array.tobytes(order_of(array)), expected, atol)
        for name, value in (constants or {}).items():
            self.core.add_constant(name, array_of(value, f"cmem_args['{name}']").tobytes("A"))

    def run(self, tuner: _core.Tuner, params: Params, arguments: Sequence[Any]) -> list[Any]:
        import numpy as np

        after = self.core.run(tuner, [_choice_of(params[name]) for name in self._values])
        results = []
        for value, data in zip(arguments, after, strict=True):
            array = array_of(value, "an argument")
            shaped = np.ndarray(array.shape, array.dtype, bytearray(data), order=order_of(array))
            results.append(value if is_scalar(value) else shaped)
        return results


def order_of(array: NDArray[Any]) -> Literal["F", "C"]:
    """A kernel sees an array in Fortran's order as it lies in memory."""
    return "F" if array.flags.fnc else "C"
