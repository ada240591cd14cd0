"""The results of tune_kernel as T4 files, under the names that Kernel Tuner's scripts import."""

import dataclasses
import json
import os
import pathlib
import platform
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from kiln import _core
from kiln._text import Path
from kiln._tuner import devices

__all__ = ["store_metadata_file", "store_output_file"]


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's


def _store(name: Path, contents: Mapping[str, object]) -> None:
    text = json.dumps({"schema_version": "1.0.0", **contents}, indent=1, default=_plain, allow_nan=False)
    path = pathlib.Path(os.fspath(name).removesuffix(".json") + ".json")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text + "\n", encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _entry(result: Mapping[str, Any], parameters: Collection[str], objective: str) -> dict[str, object]:
    failure = result.get("__error__")
    measured = {} if failure else {name: value for name, value in result.items() if value is not None}
    return {
        "configuration": {name: result[name] for name in parameters},
        "times": {"runtimes": [measured["time"]] if "time" in measured else []},
        "invalidity": failure.partition(":")[0] if failure else "correct",
        "correctness": 0 if failure else 1,
        "measurements": [
            {"name": name, "value": value, "unit": "ms" if name == "time" else ""}
            for name, value in measured.items()
            if name not in parameters
        ],
        "objectives": [objective],
    }


def store_output_file(
    output_filename: Path,
    results: Iterable[Mapping[str, Any]],
    tune_params: Collection[str],
    objective: str = "time",
) -> None:
    """Writes T4 results, which `kiln replay` reads."""
    entries = [_entry(result, tune_params, objective) for result in results]
    _store(output_filename, {"metadata": {"timeunit": "milliseconds"}, "results": entries})


def store_metadata_file(metadata_filename: Path) -> None:
    """Writes T4 metadata: the devices, the system and kiln's version."""
    hardware = {
        "hardware_description": [dataclasses.asdict(device) for device in devices()],
        "operating_system": platform.system(),
    }
    environment = {"requirements": [f"kiln=={_core.version}"]}
    _store(metadata_filename, {"metadata": {"hardware": hardware, "environment": environment}})
