"""Writes GGUF files, with only the kinds of value that the benchmark's models need."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Value = bool | int | float | str | list[str] | list[int]

F32, Q4_K, Q6_K, BF16 = 0, 12, 14, 30
ALIGNMENT = 32


@dataclass(frozen=True)
class Tensor:
    """Its sizes start with that of a row, and its bytes are the pieces in turn."""

    name: str
    sizes: Sequence[int]
    type: int
    pieces: Sequence[bytes | memoryview]


def text(value: str) -> bytes:
    """A string, after its length."""
    data = value.encode()
    return struct.pack("<Q", len(data)) + data


def typed(value: Value) -> bytes:
    """A value, after the number of its type."""
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    items = [text(item) if isinstance(item, str) else struct.pack("<i", item) for item in value]
    return struct.pack("<IIQ", 9, 8 if isinstance(value[0], str) else 5, len(items)) + b"".join(items)


def write(file: Path, keys: Mapping[str, Value], tensors: Sequence[Tensor]) -> None:
    """Writes version 3."""
    with file.open("wb") as out:
        out.write(b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)))
        out.writelines(text(key) + typed(value) for key, value in keys.items())
        offset = 0
        for tensor in tensors:
            rank = len(tensor.sizes)
            out.write(
                text(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *tensor.sizes, tensor.type, offset)
            )
            offset += sum(len(piece) for piece in tensor.pieces)
            offset += -offset % ALIGNMENT
        for tensor in tensors:
            out.write(bytes(-out.tell() % ALIGNMENT))
            out.writelines(tensor.pieces)
        out.write(bytes(-out.tell() % ALIGNMENT))
