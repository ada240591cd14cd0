"""Kernel Tuner's devices, strategies and caches, as kiln's options."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from kiln._errors import InvalidInput
from kiln._text import Path

_ALL = 2**31 - 1
_STRATEGIES = {
    **{name: name for name in ("exhaustive", "random", "genetic", "bayesian")},
    "brute_force": "exhaustive",
    "random_sample": "random",
    "genetic_algorithm": "genetic",
    "diff_evo": "genetic",
    **dict.fromkeys(("bayes_opt", "skopt", "minimize", "basinhopping", "dual_annealing", "pso"), "bayesian"),
    **dict.fromkeys(
        ("simulated_annealing", "firefly_algorithm", "greedy_ils", "greedy_mls", "mls"), "bayesian"
    ),
    **dict.fromkeys(
        ("ordered_greedy_mls", "hybrid_vndx", "adaptive_tabu_greywolf", "pyatf_strategies"), "bayesian"
    ),
}


def device_of(language: str, device: int | str, platform: int) -> str:
    if isinstance(device, str):
        return device
    if language == "opencl" and platform != 0:
        raise InvalidInput(
            "kiln numbers OpenCL's devices through all platforms; give device='opencl:N' alone"
        )
    return "cpu" if language == "c" else f"{language}:{device}"


def cache_of(cache: Path | None) -> str:
    """kiln's cache is a folder, which lies where Kernel Tuner's file would."""
    return os.fspath(cache).removesuffix(".json") + ".kiln-cache" if cache else ""


def search_of(strategy: str | None, options: Mapping[str, Any], count: Callable[[], int]) -> dict[str, Any]:
    name = _STRATEGIES.get(strategy or "brute_force")
    if name is None:
        raise InvalidInput(f"strategy cannot be {strategy!r}; it is one of {', '.join(_STRATEGIES)}")
    trials = options.get("max_fevals")
    if trials is None and name == "random":
        trials = math.ceil(count() * options.get("fraction", 0.1))
    elif trials is None:
        trials = _ALL if name == "exhaustive" or "time_limit" in options else 100
    return {"strategy": name, "trials": int(min(max(trials, 1), _ALL)), "budget_s": options.get("time_limit")}
