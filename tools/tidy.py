"""Runs clang-tidy on a build's translation units, and on the public and device headers.

Most of clang-tidy's time goes into parsing library headers, so the files of one folder are linted as one
unit. Files that clash there, say by giving two private things one name, are split off and linted alone.
"""

import argparse
import json
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ON_X86 = platform.machine() == "x86_64"

# Device code is compiled at run time, so no build says how. The first pattern that matches gives its flags.
HEADER_FLAGS: list[tuple[str, list[str] | None]] = [
    ("*cuda*.cuh", None),  # needs nvcc's built-in functions, and clang 19 cannot read CUDA 13's headers
    ("port/*", None),  # parts of port.cuh, mma.cuh and entry.cuh, and linted with them
    ("*neon*", ["--target=aarch64-linux-gnu", "-march=armv8.2-a+dotprod"]),
    ("*avx512*", ["-march=icelake-server"] if ON_X86 else None),
    ("*avx*", ["-march=x86-64-v3"] if ON_X86 else None),
    ("*", []),
]
DEVICE_ONLY = ("-xhip", "--cuda-device-only", "-nogpulib", "-nogpuinc")
OTHER_PORTS = ("--offload-arch=gfx1100", "--offload=spirv64")

# Version 22 leaves library headers out of its checks, which makes it three times as fast.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy-19"
# Debian installs omp.h for one version of clang at a time.
OPENMP_HEADERS = "-idirafter/usr/lib/llvm-19/lib/clang/19/include"

SIGNS_OF_A_CLASH = ("clang-diagnostic-error", "readability-redundant-declaration")


@dataclass(frozen=True)
class Unit:
    files: tuple[Path, ...]
    flags: tuple[str, ...]


def compiler_flags(command: str, source: str) -> tuple[str, ...]:
    words = shlex.split(command)[1:]
    output = words.index("-o")
    del words[output : output + 2]
    if precompiled := [i for i, word in enumerate(words) if word.endswith("cmake_pch.hxx")]:  # by GCC
        del words[precompiled[0] - 1 : precompiled[0] + 1]
    return tuple(word for word in words if word not in ("-c", source))


def files_of(entry: dict[str, str]) -> list[Path]:
    """The file that an entry compiles, or those that it unites."""
    file = Path(entry["file"])
    names = (
        re.findall(r'^#include "(.*)"$', file.read_text(), re.M) if file.parent.name == "Unity" else [file]
    )
    return [Path(name).resolve() for name in names]


def source_units(build: Path) -> list[Unit]:
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    # A file that is built for several instruction sets is linted for the last.
    commands = json.loads((build / "compile_commands.json").read_text())
    entries = {file: entry for entry in commands for file in files_of(entry)}
    for file, entry in entries.items():
        if file.suffix == ".cpp" and file.is_relative_to(ROOT) and not file.is_relative_to(build):
            groups[file.parent, compiler_flags(entry["command"], entry["file"])].append(file)
    return [Unit(tuple(sorted(set(files))), flags) for (_, flags), files in groups.items()]


def header_units() -> list[Unit]:
    common = ("-std=c++20", f"-I{ROOT}", f"-I{ROOT / 'include'}")
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for file in sorted([*ROOT.glob("include/**/*"), *ROOT.glob("kernel_templates/**/*")]):
        flags = next(flags for pattern, flags in HEADER_FLAGS if file.match(pattern))
        if file.suffix in (".hpp", ".cuh") and flags is not None:
            groups[(*common, *flags)].append(file)
    ported = [ROOT / "kernel_templates/gpu" / name for name in ("mma.cuh", "entry.cuh")]
    groups.update({(*common, *DEVICE_ONLY, target): ported for target in OTHER_PORTS})
    return [Unit(tuple(files), flags) for flags, files in groups.items()]


def run_tidy(unit: Unit) -> str:
    """Returns the findings, or nothing if there are none."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        if "-xhip" in unit.flags:  # as the run-time compilers do
            joined.write("#pragma clang force_cuda_host_device begin\n")
        joined.writelines(
            f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in unit.files
        )
        joined.flush()
        alone = len(unit.files) == 1 and unit.files[0].suffix == ".cpp"
        source = str(unit.files[0]) if alone else joined.name
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source, "--", OPENMP_HEADERS]
        done = subprocess.run([*command, *unit.flags], capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"clang-tidy failed on {unit.files}"


def lint(unit: Unit) -> bool:
    findings = run_tidy(unit)
    if not findings:
        return True
    if len(unit.files) == 1 or not any(sign in findings for sign in SIGNS_OF_A_CLASH):
        print(findings, flush=True)
        return False
    blamed = [file for file in unit.files if f"\n{file}:" in f"\n{findings}"] or list(unit.files)
    rest = tuple(file for file in unit.files if file not in blamed)
    parts = [Unit((file,), unit.flags) for file in blamed] + ([Unit(rest, unit.flags)] if rest else [])
    results = [lint(part) for part in parts]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("folders", type=Path, nargs="*", help="lint only these (default: all)")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    folders = [folder.resolve() for folder in arguments.folders] or [ROOT]
    units = []
    for unit in source_units(arguments.build.resolve()) + header_units():
        if files := tuple(file for file in unit.files if any(map(file.is_relative_to, folders))):
            units.append(Unit(files, unit.flags))
    units.sort(key=lambda unit: -len(unit.files))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failed = list(pool.map(lint, units)).count(False)
    print(
        f"clang-tidy: {sum(len(unit.files) for unit in units)} files in {len(units)} groups, {failed} failed"
    )
    return 1 if failed or not units else 0


if __name__ == "__main__":
    sys.exit(main())
