"""Runs llama.cpp's programs with kiln's back end and without it, and proves which of the two happened."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

# Most of the programs read GGML_BACKEND_PATH only while they parse this flag. Its pattern matches no tensor.
LOAD_FLAG = ("-ot", "nothing=CPU")


class Failure(Exception):
    """Ends the script with a message."""


@dataclass(frozen=True)
class Outcome:
    """What a program printed, and the most memory that it held."""

    output: str
    errors: str
    peak_bytes: int

    def counts(self) -> tuple[int, int, int]:
        """The products that kiln ran, those of them on default variants, and the attentions."""
        found = re.search(
            r"kiln: ran (\d+) products \((\d+) on default variants\) and (\d+) attentions", self.errors
        )
        return (int(found[1]), int(found[2]), int(found[3])) if found else (0, 0, 0)

    def share(self) -> str:
        """What the back end said of the weights that it took."""
        found = re.search(r"kiln: took (.*)", self.errors)
        return found[1] if found else ""

    def rows(self) -> list[dict[str, Any]]:
        """The lines of JSON that a benchmark printed."""
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]


class Running:
    """A program that has been started."""

    def __init__(
        self, command: Sequence[str], environment: dict[str, str], files: tuple[IO[bytes], IO[bytes]]
    ) -> None:
        self.command = command
        self.files = files
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=files[0], stderr=files[1]
        )

    def finish(self) -> Outcome:
        """Waits for it, and fails if it did."""
        peak_bytes = 0
        if self.process.returncode is None:
            _, status, usage = os.wait4(self.process.pid, 0)
            self.process.returncode = os.waitstatus_to_exitcode(status)
            peak_bytes = 1024 * usage.ru_maxrss
        output, errors = (os.pread(file.fileno(), 1 << 28, 0).decode(errors="replace") for file in self.files)
        if self.process.returncode != 0:
            last = "\n".join(errors.splitlines()[-15:])
            raise Failure(f"{shlex.join(self.command)} ended with status {self.process.returncode}:\n{last}")
        return Outcome(output, errors, peak_bytes)


@dataclass(frozen=True)
class Llama:
    """One build of llama.cpp, with the back end that was built for it."""

    programs: Path
    backend: Path
    kiln: Path

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        """The flags by which the shell scripts pass on what they have built."""
        for name in ("--programs", "--backend", "--kiln"):
            parser.add_argument(name, type=Path, help=argparse.SUPPRESS)

    def command(self, program: str, arguments: Sequence[object], *, with_kiln: bool) -> list[str]:
        """A program's whole command line."""
        flag = LOAD_FLAG if with_kiln and program not in ("llama-bench", "test-backend-ops") else ()
        return [str(part) for part in (self.programs / program, *arguments, *flag)]

    @contextmanager
    def start(self, command: Sequence[str], *, with_kiln: bool, **variables: str) -> Iterator[Running]:
        """Starts a program, which does not outlive the block."""
        environment = {k: v for k, v in os.environ.items() if k not in ("GGML_BACKEND_PATH", "KILN_GGML_LOG")}
        if with_kiln:
            environment["GGML_BACKEND_PATH"] = str(self.backend)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            running = Running(command, environment | variables, (output, errors))
            try:
                yield running
            finally:
                running.process.kill()
                running.process.wait()

    def run(self, program: str, arguments: Sequence[object], *, with_kiln: bool, **variables: str) -> Outcome:
        """Runs a program to its end."""
        with self.start(
            self.command(program, arguments, with_kiln=with_kiln), with_kiln=with_kiln, **variables
        ) as one:
            return proved(program, one.finish(), with_kiln=with_kiln)

    def tune(self, model: Path, threads: int, budget: float) -> str:
        """Tunes every bucket of each of the model's products. Gives the share of weights that kiln takes."""
        with tempfile.TemporaryDirectory() as folder:
            manifest = Path(folder, "llama.manifest")
            probe = ["-m", model, "-t", threads, "-p", 2, "-n", 0, "-r", 1, "--no-warmup"]
            variables = {"KILN_CACHE": f"{folder}/empty", "KILN_GGML_MANIFEST": str(manifest)}
            share = self.run("llama-bench", probe, with_kiln=True, **variables).share()
            if manifest.exists():
                limits = ["--threads", str(threads), "--budget", str(budget)]
                command = [str(self.kiln), "tune", str(manifest), "--device", "cpu", *limits]
                if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
                    raise Failure(f"tuning for {model} failed")
        return share


def proved(program: str, outcome: Outcome, *, with_kiln: bool) -> Outcome:
    """Fails unless kiln's kernels ran just if they were meant to."""
    products, _, attentions = outcome.counts()
    ran = products > 0 or (attentions > 0 and outcome.share().startswith("0.0%"))
    if ran != with_kiln:
        said = "".join(f"\n{line}" for line in outcome.errors.splitlines() if "kiln" in line)
        raise Failure(f"kiln's kernels {'did not run' if with_kiln else 'ran'} in {program}{said}")
    return outcome


def tuned(outcome: Outcome) -> Outcome:
    """Fails if a default variant ran."""
    if outcome.counts()[1] != 0:
        raise Failure(
            f"{outcome.counts()[1]} products ran default variants after tuning. Can kiln's cache be written?"
        )
    return outcome


def say(message: str) -> None:
    """Progress goes to standard error."""
    print(message, file=sys.stderr, flush=True)


def run_main(name: str, main: Callable[[], None]) -> None:
    """Turns a failure into a message and an exit status."""
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"{name}: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
