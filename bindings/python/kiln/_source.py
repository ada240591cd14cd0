"""tune_kernel and run_kernel, with the arguments of Kernel Tuner's functions of those names."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from kiln import _core
from kiln._errors import Error, InvalidInput
from kiln._formulas import Formula, Launch, Params, Size, formula_of
from kiln._kernel import Kernel, Source
from kiln._search import cache_of, device_of, search_of
from kiln._text import Path
from kiln._tuner import Tuner

Restriction = str | Callable[..., object]


def _refuse(**unsupported: object) -> None:
    for name, value in unsupported.items():
        if value:
            raise InvalidInput(f"kiln does not support {name}")


def _passes(verify: Callable[..., object], answer: object, outputs: list[Any], atol: float) -> bool:
    if isinstance(answer, Sequence):
        outputs = [None if wanted is None else output for wanted, output in zip(answer, outputs, strict=True)]
    takes_atol = "atol" in inspect.signature(verify).parameters
    return bool(verify(answer, outputs, atol=atol) if takes_atol else verify(answer, outputs))


def _line(result: Params, names: Iterable[str]) -> str:
    shown = {name: result[name] for name in names if name in result}
    if "__error__" in result or shown["time"] is None:
        shown["time"] = result["__error__"].splitlines()[0] if "__error__" in result else "not measured"
    else:
        shown["time"] = f"{result['time']:.4g}ms"
    return ", ".join(
        f"{name}={value:.4g}" if type(value) is float else f"{name}={value}" for name, value in shown.items()
    )


def _best_of(results: list[Params], objective: str, higher_is_better: bool | None, unaided: bool) -> Params:
    """`unaided` says that the first configuration gave the answers."""
    correct = [result for result in results if "__error__" not in result]
    if not correct:
        raise Error(f"no configuration works. The first: {results[0]['__error__']}")
    if len(correct) < len(results):
        first = next(result["__error__"] for result in results if "__error__" in result)
        message = (
            f"kiln: {len(results) - len(correct)} of {len(results)} configurations failed. The first: {first}"
        )
        if unaided and any(result.get("__error__", "").startswith("correctness") for result in results):
            message += "\nIf configurations are meant to give different results, pass verify=False."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    timed = [result for result in correct if result["time"] is not None]
    if higher_is_better is None:
        higher_is_better = objective.endswith(("/s", "/W", "/J")) or objective == "fitness"
    return (
        (max if higher_is_better else min)(timed, key=lambda result: result[objective])
        if timed
        else correct[0]
    )


def tune_kernel(
    kernel_name: str,
    kernel_source: Source,
    problem_size: Size,
    arguments: Sequence[Any],
    tune_params: Mapping[str, Iterable[Any]],
    grid_div_x: Size | None = None,
    grid_div_y: Size | None = None,
    grid_div_z: Size | None = None,
    restrictions: Restriction | Sequence[Restriction] | None = None,
    answer: Sequence[Any] | None = None,
    atol: float = 1e-6,
    verify: Callable[..., object] | bool | None = None,
    verbose: bool = False,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, int | str | Formula] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: str | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, object] | None = None,
    log: int | None = None,
    iterations: int = 7,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    strategy: str | None = None,
    strategy_options: Mapping[str, Any] | None = None,
    cache: Path | None = None,
    metrics: Mapping[str, str | Formula] | None = None,
    simulation_mode: bool = False,
    parallel: int | None = None,
    observers: None = None,
    objective: str | None = None,
    objective_higher_is_better: bool | None = None,
    seed: int | None = None,
) -> tuple[list[Params], dict[str, Any]]:
    """Tunes a CUDA, OpenCL or C kernel whose parameters are macros.

    Returns a dict for each configuration that was tried, with its parameters, its "time" in milliseconds and
    the metrics; and a dict of the environment, whose "best_config" is the best of those. A configuration that
    failed has an infinite time, and the reason as "__error__".
    """
    _refuse(texmem_args=texmem_args, simulation_mode=simulation_mode, observers=observers)
    if compiler:
        warnings.warn("kiln: compiler is ignored; set $KILN_CXX to choose one", RuntimeWarning, stacklevel=2)
    names = [*tune_params, "time"]
    formulas = {}
    for name, metric in (metrics or {}).items():
        formulas[name] = formula_of(metric, names)
        names.append(name)
    if "time" in tune_params or (objective or "time") not in names:
        raise InvalidInput(
            "objective must be 'time' or one of the metrics, and no parameter may be named 'time'"
        )

    kernel = Kernel(kernel_name, kernel_source, lang, tune_params, compiler_options, defines)
    kernel.restrict(
        [restrictions] if isinstance(restrictions, str) or callable(restrictions) else restrictions or []
    )
    if kernel.language != "c":
        divisors = (grid_div_x, grid_div_y, grid_div_z)
        kernel.launch_with(Launch(problem_size, divisors, block_size_names, smem_args, tune_params))
    kernel.add_data(arguments, cmem_args, answer, atol, compare=verify is None or verify is True)
    search = search_of(strategy, strategy_options or {}, kernel.core.count)
    tuner = Tuner(
        device_of(kernel.language, device, platform),
        cache=cache_of(cache),
        seed=seed,
        timed_runs=iterations,
        **search,
    )
    if not quiet:
        print(f"Using: {tuner.device.name}")

    results = []
    for choices, time_us, outcome, failure in kernel.core.tune(tuner._core):
        result = kernel.params_of(choices)
        if outcome == "correct" and callable(verify):
            outputs = kernel.run(tuner._core, result, arguments)
            if not _passes(verify, answer, outputs, atol):
                outcome, failure = "correctness", "verify refused its output"
        if outcome != "correct":
            result |= {"time": math.inf, "__error__": f"{outcome}: {failure}"}
        else:
            result["time"] = None if time_us is None else time_us / 1000
            for name, formula in formulas.items():
                result[name] = None if time_us is None else formula(result)
        results.append(result)
        if not quiet and (verbose or outcome == "correct"):
            print(_line(result, names))

    reference = "verify" if callable(verify) else "answer" if answer is not None else "default"
    unaided = reference == "default" and verify is not False
    best = _best_of(results, objective or "time", objective_higher_is_better, unaided)
    if not quiet:
        print(f"Best: {_line(best, names)}")
    return results, {
        "best_config": best,
        "device": tuner.device.id,
        "device_name": tuner.device.name,
        "compared_with": None if verify is False else reference,
        "iterations": iterations,
        "compiler_options": list(compiler_options or ()),
        "kiln_version": _core.version,
    }


def run_kernel(
    kernel_name: str,
    kernel_source: Source,
    problem_size: Size,
    arguments: Sequence[Any],
    params: Mapping[str, Any],
    grid_div_x: Size | None = None,
    grid_div_y: Size | None = None,
    grid_div_z: Size | None = None,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, int | str | Formula] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: str | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, object] | None = None,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    log: int | None = None,
) -> list[Any]:
    """Runs one configuration once, on copies of the arguments, and returns those copies.

    `params` may be a result of tune_kernel: its time, and entries that cannot name a macro, are left out.
    """
    _refuse(texmem_args=texmem_args)
    chosen = {name: value for name, value in params.items() if name.isidentifier() and name != "time"}
    tune_params = {name: [value] for name, value in chosen.items()}
    kernel = Kernel(kernel_name, kernel_source, lang, tune_params, compiler_options, defines)
    if kernel.language != "c":
        divisors = (grid_div_x, grid_div_y, grid_div_z)
        kernel.launch_with(Launch(problem_size, divisors, block_size_names, smem_args, chosen))
    kernel.add_data(arguments, cmem_args)
    tuner = Tuner(device_of(kernel.language, device, platform), cache="")
    return kernel.run(tuner._core, chosen, arguments)
