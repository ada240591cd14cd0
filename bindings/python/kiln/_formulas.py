"""The sizes, restrictions and metrics of a Kernel Tuner script, as functions of a configuration."""

import ast
import inspect
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from kiln._errors import InvalidInput

Params: TypeAlias = dict[str, Any]
Formula: TypeAlias = Callable[[Params], Any]
Stage: TypeAlias = tuple[int, int, int, int, int, int, int]  # grid, block and shared bytes
Size: TypeAlias = int | str | Formula | Sequence[int | str | Formula]

_FUNCTIONS: dict[str, object] = {
    function.__name__: function
    for function in (abs, min, max, int, float, round, math.ceil, math.floor, math.sqrt, math.log2)
}
_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Tuple, ast.List),
    *(ast.BinOp, ast.operator, ast.UnaryOp, ast.unaryop, ast.BoolOp, ast.boolop, ast.Compare, ast.cmpop),
)


def formula_of(given: object, names: Collection[str]) -> Formula:
    """Text is arithmetic over `names`, and can reach nothing else."""
    if callable(given):
        return given
    if not isinstance(given, str):
        return lambda _: given
    try:
        tree = ast.parse(given.strip(), mode="eval")
    except SyntaxError as error:
        raise InvalidInput(f"'{given}' is no expression: {error.msg}") from None
    for node in ast.walk(tree):
        if not isinstance(node, _SYNTAX):
            raise InvalidInput(f"'{given}' is more than arithmetic; pass a function in its place")
        if isinstance(node, ast.Name) and node.id not in names and node.id not in _FUNCTIONS:
            raise InvalidInput(f"'{given}' names {node.id}, which is none of {', '.join(names)}")
    code = compile(tree, "<expression>", "eval")
    return lambda params: eval(code, {"__builtins__": _FUNCTIONS}, params)


def predicate_of(function: Callable[..., object], names: Collection[str]) -> Formula:
    """A restriction takes the configuration as a dict, or some of its parameters by name."""
    taken = inspect.signature(function).parameters
    if any(each.kind == each.VAR_KEYWORD for each in taken.values()):
        return lambda params: function(**params)
    wanted = [name for name, each in taken.items() if name in names or each.default is each.empty]
    if wanted and all(name in names for name in wanted):
        return lambda params: function(**{name: params[name] for name in wanted})
    return function


def _items(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _whole(given: object) -> str:
    return f"int({given})"


class Launch:
    """The grid, the block and the bytes of dynamic shared memory."""

    def __init__(
        self,
        problem_size: Size,
        divisors: Sequence[Size | None],
        block_names: Sequence[str] | None,
        smem_args: Mapping[str, int | str | Formula] | None,
        names: Collection[str],
    ) -> None:
        given = list(block_names or ())
        if unknown := [name for name in given if name not in names]:
            raise InvalidInput(f"block_size_names has {unknown[0]}, which is no tunable parameter")
        blocks = [*given, *("block_size_x", "block_size_y", "block_size_z")[len(given) :]]
        self._names = names
        self._sizes = _items(problem_size)
        if not 1 <= len(self._sizes) <= 3:
            raise InvalidInput(f"problem_size must have 1 to 3 entries, and has {len(self._sizes)}")
        self._block = [
            name if name in names else size for name, size in zip(blocks, (256, 1, 1), strict=False)
        ]
        self._factors = [
            _items(divisor) if divisor is not None else [block if block in names else 1]
            for divisor, block in zip(divisors, blocks, strict=False)
        ]
        self._shared = (smem_args or {}).get("size", 0)

    def expressions(self) -> list[str] | None:
        """Three sizes, three divisors, the block and the shared bytes; None if a function gives any."""
        if any(map(callable, itertools.chain(self._sizes, *self._factors, [self._shared]))):
            return None
        divisors = [" * ".join(map(_whole, axis)) or "1" for axis in self._factors]
        sizes = [*self._sizes, 1, 1][:3]
        return [*map(_whole, sizes), *divisors, *map(_whole, self._block), _whole(self._shared)]

    def function(self) -> Callable[[Params], Stage]:
        names = self._names
        sizes = [formula_of(size, names) for size in self._sizes]
        factors = [[formula_of(factor, names) for factor in axis] for axis in self._factors]
        rest = [formula_of(size, names) for size in (*self._block, self._shared)]

        def launch(params: Params) -> Stage:
            problem = [
                int(formula_of(item, names)(params)) for size in sizes for item in _items(size(params))
            ]
            steps = [math.prod(int(factor(params)) for factor in axis) for axis in factors]
            if not 1 <= len(problem) <= 3 or min(*problem, *steps) <= 0:
                raise InvalidInput(
                    f"{params}: the problem's size is {problem}, and the grid's divisors are {steps}"
                )
            x, y, z = (math.ceil(size / step) for size, step in zip([*problem, 1, 1], steps, strict=False))
            wide, high, deep, shared = (int(size(params)) for size in rest)
            stage = (x, y, z, wide, high, deep, shared)
            if not all(0 <= size < 2**32 for size in stage):
                raise InvalidInput(
                    f"{params}: grid, block and shared bytes must fit 32 bits, but are {stage}"
                )
            return stage

        return launch
