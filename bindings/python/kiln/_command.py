"""Work on whole models, which the package's own kiln command does."""

import json
import os
import signal
import subprocess
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from kiln import _core
from kiln._errors import Error, InvalidInput
from kiln._text import Path, listed, text_of

PROGRAM = os.path.join(os.path.dirname(_core.__file__), "kiln")

Flag: TypeAlias = Path | float | bool | Sequence[Path | int] | Mapping[str, int | str] | None

_REPEATED = ("bundle",)  # a file's name may hold a comma


def _words(name: str, value: Flag) -> list[bytes]:
    flag = text_of("--" + name.replace("_", "-"))
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        return [flag, b",".join(text_of(key) + b"=" + text_of(item) for key, item in value.items())]
    items = [text_of(item) for item in listed(value)]
    return (
        [word for item in items for word in (flag, item)] if name in _REPEATED else [flag, b",".join(items)]
    )


def _run(command: str, file: Path | None, flags: Mapping[str, Flag]) -> dict[str, Any]:
    words = [word for name, value in flags.items() for word in _words(name, value)]
    if file is not None:
        words.append(os.path.join(b".", text_of(file)) if str(file).startswith("-") else text_of(file))
    with subprocess.Popen(
        [PROGRAM, command, "--json", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            output, notes = process.communicate()
        except BaseException:
            process.send_signal(signal.SIGINT)  # it then keeps the trials that have finished
            process.communicate()
            raise
    if process.returncode != 0:
        kind = InvalidInput if process.returncode == 2 else Error
        raise kind(notes.strip() or f"kiln {command} ended with status {process.returncode}")
    for note in notes.splitlines():
        if note.startswith("kiln: warning: "):
            warnings.warn(note, RuntimeWarning, stacklevel=3)
    answer: dict[str, Any] = json.loads(output)
    return answer


def tune(file: Path | None = None, **flags: Flag) -> dict[str, Any]:
    """Fills the cache for a GGUF file, a preset or one problem: `kiln tune`, with its flags and its JSON."""
    return _run("tune", file, flags)


def advise(file: Path | None = None, **flags: Flag) -> dict[str, Any]:
    """Predicts tokens per second and recommends a kernel: `kiln advise`, with its flags and its JSON."""
    return _run("advise", file, flags)
