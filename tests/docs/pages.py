"""Reads the manual's pages: their code blocks, links and headings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*(.*)")
MARKER = re.compile(r"\s*<!-- test: (.*?) -->\s*")
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|\b(?:src|srcset|href)=\"([^\"]+)\"")


@dataclass
class Block:
    where: str
    language: str
    marker: str
    text: str = ""


@dataclass
class Page:
    path: Path
    blocks: list[Block] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)  # where, and the target
    anchors: set[str] = field(default_factory=set)
    faults: list[str] = field(default_factory=list)


def manual_of(root: Path) -> list[Path]:
    return sorted(root.glob("*.md")) + sorted((root / "docs").rglob("*.md"))


def anchor_of(heading: str) -> str:
    """As GitHub makes it."""
    words = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", heading).strip().lower()
    return re.sub(r"[^\w\- ]", "", words).replace(" ", "-")


def read_page(path: Path) -> Page:
    page = Page(path)
    headings: Counter[str] = Counter()
    fence = previous = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        where = f"{path}:{number}"
        if fence and line.strip() == fence:
            fence = ""
        elif fence:
            page.blocks[-1].text += line + "\n"
        elif opening := FENCE.fullmatch(line):
            fence = opening[1]
            marker = MARKER.fullmatch(previous)
            page.blocks.append(Block(where, opening[2].strip(), marker[1] if marker else ""))
        elif MARKER.fullmatch(previous):
            page.faults.append(f"{where}: a marker must stand right above a fence")
        elif line.startswith(("    ", "\t")) and line.strip() and not previous.strip():
            page.faults.append(f"{where}: an indented block is not tested; put it in a fence")
        else:
            if heading := re.fullmatch(r"#+ (.*)", line):
                anchor = anchor_of(heading[1])
                page.anchors.add(f"{anchor}-{headings[anchor]}" if headings[anchor] else anchor)
                headings[anchor] += 1
            prose = re.sub(r"`[^`]*`", "", line)
            page.links += [(where, link[1] or link[2]) for link in LINK.finditer(prose)]
        previous = line
    if fence:
        page.faults.append(f"{page.blocks[-1].where}: the fence is never closed")
    return page


def target_of(page: Page, link: str) -> Path:
    name = unquote(link.partition("#")[0])
    return (page.path.parent / name if name else page.path).resolve()


def broken_links(page: Page, root: Path) -> Iterator[str]:
    for where, link in page.links:
        if re.match(r"[a-z]+:", link):
            continue
        target, anchor = target_of(page, link), link.partition("#")[2]
        if not target.exists() or not target.is_relative_to(root.resolve()):
            yield f"{where}: {link} is no file of the project"
        elif anchor and target.suffix == ".md" and anchor not in read_page(target).anchors:
            yield f"{where}: {link} names no heading"


def unlisted_pages(root: Path) -> Iterator[str]:
    readme = read_page(root / "README.md")
    listed = {target_of(readme, link) for _, link in readme.links} | {readme.path.resolve()}
    for path in manual_of(root):
        if path.resolve() not in listed and path.parent != root:
            yield f"{path}: README.md does not link to this page"
