"""Checks and runs a page's blocks of shell commands."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pages import Block, Page
from sample_files import write_sample_files

MARKERS = ("", "no-compile", "long", "gpu")
LINKED = ("bench", "examples", "include", "kernel_templates", "tools")
SKIPPED = 77


def commands_of(block: Block) -> Iterator[list[str]]:
    """Each simple command's words, without the variables set before it."""
    text = re.sub(r"<<-?\s*'?(\w+)'?(.*?\n).*?^\1$", r"\2", block.text, flags=re.DOTALL | re.MULTILINE)
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        words: list[str] = []
        for word in [*lexer, ";"]:
            if word in (";", "&&", "||", "|"):
                if words:
                    yield words
                words = []
            elif words or not re.match(r"\w+=", word):
                words.append(word)


def flags_in(words: list[str]) -> list[str]:
    return [word.partition("=")[0] for word in words if re.match(r"--\w", word)]


@cache
def help_of(kiln: Path, command: str) -> str:
    return subprocess.run([kiln, command, "--help"], capture_output=True, text=True).stdout


def command_faults(words: list[str], root: Path, kiln: Path | None) -> Iterator[str]:
    if words[0].startswith(("tools/", "bench/")):
        script = root / words[0]
        if not script.is_file():
            yield f"there is no {words[0]}"
        elif words[0] == "bench/run" and not re.search(rf"\b{re.escape(words[1])}\b", script.read_text()):
            yield f"bench/run has no benchmark {words[1]}"
    start = 0 if words[0] != "mpirun" or "kiln" not in words else words.index("kiln")
    if kiln and Path(words[start]).name == "kiln" and len(words) > start + 1:
        command = words[start + 1]
        known = re.findall(r"--[\w-]+", help_of(kiln, command))
        if not help_of(kiln, command):
            yield f"kiln has no command {command}"
        for flag in flags_in(words[start + 2 :]):
            if flag not in (*known, "--help"):
                yield f"kiln {command} has no {flag}"


def shell_faults(block: Block, root: Path, kiln: Path | None) -> Iterator[str]:
    syntax = subprocess.run(["bash", "-n"], input=block.text, capture_output=True, text=True)
    if syntax.returncode != 0:
        yield syntax.stderr.strip()
        return
    for words in commands_of(block):
        yield from command_faults(words, root, kiln)
    if block.marker.startswith("by "):
        test = root / block.marker.removeprefix("by ")
        text = test.read_text(encoding="utf-8") if test.is_file() else ""
        for words in commands_of(block):
            for word in [Path(words[0]).name, *flags_in(words)]:
                if word not in text:
                    yield f"{test} does not hold {word}"
    elif block.marker not in MARKERS:
        yield f"unknown marker '{block.marker}'"


def has_gpu(kiln: Path) -> bool:
    listed = subprocess.run([kiln, "devices", "--json"], capture_output=True, check=True).stdout
    return any(device["backend"] in ("cuda", "rocm") for device in json.loads(listed))


def script_of(page: Page, kiln: Path, long: bool) -> str:
    """The blocks that are to run, in one shell. Unless `long`, they do as little as still tests them."""
    script = ""
    for block in page.blocks:
        if block.language != "sh" or block.marker.startswith("by "):
            continue
        if block.marker in ("long", "gpu") and not (long and (block.marker == "long" or has_gpu(kiln))):
            needs = "KILN_LONG_TESTS=1" + (" and a GPU" if block.marker == "gpu" else "")
            print(f"{block.where}: not run, as it needs {needs}")
            continue
        haste = "--no-compile" if block.marker == "no-compile" else "--trials 1"
        script += f"echo {shlex.quote('== ' + block.where)}\nHASTE='{'' if long else haste}'\n{block.text}"
    return script


def run_page(page: Page, root: Path, build: Path, long: bool) -> int:
    """Returns an exit status for CTest."""
    script = script_of(page, build / "kiln", long)
    if not script:
        return SKIPPED
    with tempfile.TemporaryDirectory(prefix="kiln-manual-") as name:
        folder, programs = Path(name, "work"), Path(name, "bin")
        folder.mkdir()
        programs.mkdir()
        write_sample_files(folder)
        for linked in LINKED:
            (folder / linked).symlink_to(root / linked)
        (folder / "build").symlink_to(build)
        wrapper = programs / "kiln"
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(str(build / "kiln"))} "$@" $HASTE\n')
        wrapper.chmod(0o755)
        variables = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "KILN_CACHE": f"{name}/cache",
            "OUT": str(folder),
            # Containers often have only root, and fewer cores than a page has ranks.
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
        }
        # `set -e` alone would pass over a failure before `&&`, and so each line's status is tested.
        strict = re.sub(r"(?m)^(\w.* && .*?)(\s+#.*)?(?<!\\)$", r"{ \1; } || exit", script)
        ran = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", "export HASTE\n" + strict],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    print(ran.stdout)
    return 1 if ran.returncode else 0
