"""Python's values as the library and the command read them."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from kiln._errors import InvalidInput

Path: TypeAlias = str | os.PathLike[str]


def text_of(value: object) -> bytes:
    if isinstance(value, bool):
        return b"true" if value else b"false"
    text = os.fsencode(value if isinstance(value, (bytes, os.PathLike)) else str(value))
    if b"\0" in text:
        raise InvalidInput(f"{value!r} holds a null character")
    return text


def settings_of(values: Mapping[str, object]) -> list[tuple[str, bytes]]:
    """Leaves out what is None, and repeats the name for each item of a list."""
    return [
        (name, text_of(item))
        for name, value in values.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def listed(items: object) -> list[object]:
    """One name or path counts as a list of one."""
    return list(items) if isinstance(items, (list, tuple)) else [items]
