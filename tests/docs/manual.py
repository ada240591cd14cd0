"""Tests the manual. CONTRIBUTING.md says how to write a block that passes.

python3 tests/docs/manual.py check [PAGE...]     links, excerpts and the spelling of commands
python3 tests/docs/manual.py run PAGE            the page's shell blocks
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from excerpts import FILES_OF, excerpt_fault
from pages import Block, broken_links, manual_of, read_page, unlisted_pages
from shell_blocks import help_of, run_page, shell_faults

ROOT = Path(__file__).resolve().parents[2]


def block_faults(block: Block, root: Path, kiln: Path | None) -> Iterator[str]:
    if block.language == "sh":
        yield from shell_faults(block, root, kiln)
    elif block.language not in (*FILES_OF, "text"):
        yield f"name the block's language: sh, {', '.join(FILES_OF)}, or text for output"
    elif block.marker:
        yield "only sh blocks take a marker"
    elif block.language != "text" and (fault := excerpt_fault(block, root)):
        yield fault


def page_faults(path: Path, root: Path, kiln: Path | None) -> Iterator[str]:
    page = read_page(path)
    yield from page.faults
    yield from broken_links(page, root)
    for block in page.blocks:
        yield from (f"{block.where}: {fault}" for fault in block_faults(block, root, kiln))


def undocumented(root: Path, kiln: Path | None) -> Iterator[str]:
    """Each option, command and flag must be named somewhere."""
    manual = "".join(path.read_text(encoding="utf-8") for path in manual_of(root))
    options = (root / "include/kiln/options.hpp").read_text().partition("struct Options {")[2]
    for option in re.findall(r"(?m)^ +[^/\n]*?(\w+) = .*;", options):
        if not re.search(rf"`(Options::)?{option}`", manual):
            yield f"no page describes Options::{option}"
    for command in re.findall(r"(?m)^  (\w+)  +[A-Z]", help_of(kiln, "help")) if kiln else []:
        if kiln and f"| `{command}" not in (root / "docs/command.md").read_text(encoding="utf-8"):
            yield f"docs/command.md does not list kiln {command}"
        for flag in re.findall(r"(?m)^  (--[\w-]+)", help_of(kiln, command)):
            if not re.search(rf"{flag}(?![\w-])", manual):
                yield f"no page describes {flag}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("check", "run"))
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    given = parser.parse_args()
    build = given.build.resolve()
    if given.action == "run":
        if len(given.pages) != 1:
            parser.error("name one page")
        long = os.environ.get("KILN_LONG_TESTS") == "1"
        return run_page(read_page(given.pages[0]), ROOT, build, long)
    kiln = build / "kiln" if (build / "kiln").is_file() else None
    faults = [fault for path in given.pages or manual_of(ROOT) for fault in page_faults(path, ROOT, kiln)]
    if not given.pages:
        faults += [*unlisted_pages(ROOT), *undocumented(ROOT, kiln)]
    print("\n".join(dict.fromkeys(faults)) or "No faults.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
