"""A block of source code must be an excerpt of a file that the tests build and run."""

import re
from functools import cache
from pathlib import Path

from pages import Block

C_FAMILY = ("*.cpp", "*.hpp", "*.cu", "*.cuh", "*.c", "*.h")
FILES_OF = {
    "cpp": C_FAMILY,
    "cuda": C_FAMILY,
    "c": C_FAMILY,
    "python": ("*.py",),
    "cmake": ("CMakeLists.txt", "*.cmake"),
    "json": ("*.json",),
}
# A block may set an #include or a using-directive beside code that it is far from in the file.
PREAMBLE = re.compile(r"^(#include .*|using namespace .*)$", re.MULTILINE)
GAP = re.compile(r"^\s*(?://|#) \.\.\..*$", re.MULTILINE)


def essence(code: str, language: str) -> str:
    """Without comments and white space."""
    comment = "#" if language in ("python", "cmake") else "//"
    strings_or_comments = rf'("(?:[^"\\\n]|\\.)*")|{comment}.*'
    return "".join(re.sub(strings_or_comments, lambda found: found[1] or "", code).split())


@cache
def sources_of(root: Path, language: str) -> dict[Path, str]:
    return {
        path: essence(path.read_text(encoding="utf-8", errors="replace"), language)
        for folder in ("examples", "tests")
        for pattern in FILES_OF[language]
        for path in sorted((root / folder).rglob(pattern))
    }


def holds(source: str, parts: list[str]) -> bool:
    position = 0
    for part in parts:
        position = source.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return True


def is_used(path: Path, root: Path) -> bool:
    """Whether it is a test, or another file of the tests or examples names it or its folder."""
    if path.stem.endswith("_test") or path.stem.startswith("test_"):
        return True
    names = {path.stem, path.parent.name} - {"examples", "tests"}
    named = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b".encode())
    others = [other for folder in ("examples", "tests") for other in (root / folder).rglob("*")]
    return any(other != path and other.is_file() and named.search(other.read_bytes()) for other in others)


def excerpt_fault(block: Block, root: Path) -> str | None:
    parts = [essence(part, block.language) for part in GAP.split(PREAMBLE.sub("// ...", block.text))]
    preamble = [essence(line, block.language) for line in PREAMBLE.findall(block.text)]
    if not any(parts):
        return "the block holds no code"
    found = [
        path
        for path, source in sources_of(root, block.language).items()
        if all(line in source for line in preamble) and holds(source, parts)
    ]
    if not found:
        return "the block is no excerpt of a file under examples/ or tests/"
    if not any(is_used(path, root) for path in found):
        return f"the block is from {found[0]}, which no test uses"
    return None
