"""Times llama.cpp with kiln's back end and without it, in turns. docs/llama.md has the method."""

import argparse
import json
import os
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from llama_models import GENERATED, OWN, Model, provide
from llama_programs import Failure, Llama, Outcome, run_main, say, tuned

PROMPT_TOKENS, NEW_TOKENS, SHARED_PROMPT_TOKENS = 512, 32, 128
PERPLEXITY_CHUNKS, PERPLEXITY_LIMIT = 8, 0.005
TARGETS = {"prompt": 1.5, "parallel": 1.4, "generate": 1.0}


@dataclass(frozen=True)
class Case:
    """What is timed on a model."""

    kind: str
    sequences: int = 1

    def name(self, model: Model, threads: int) -> str:
        """As the output and --filter have it."""
        return f"{self.kind} {model} t={threads}" + (
            f" sequences={self.sequences}" if self.sequences > 1 else ""
        )


@dataclass(frozen=True)
class Side:
    """kiln's side has llama.cpp's default settings."""

    with_kiln: bool = False
    flash: str = "auto"
    repack: bool = True


@dataclass(frozen=True)
class Sample:
    """One run of one case."""

    token_us: float
    peak_bytes: int


CASES = [Case("prompt"), Case("parallel", 4), Case("parallel", 8), Case("generate")]
KILN = Side(with_kiln=True)


@dataclass(frozen=True)
class Track:
    """One model file on one number of threads."""

    llama: Llama
    file: Path
    threads: int

    def run(self, program: str, side: Side, *arguments: object) -> Outcome:
        """Every run of kiln's side proves that tuned kernels ran."""
        repack = (
            ["--repack", int(side.repack)]
            if program == "llama-bench"
            else []
            if side.repack
            else ["--no-repack"]
        )
        common = ["-m", self.file, "-t", self.threads, "-fa", side.flash, *repack]
        return tuned(self.llama.run(program, [*common, *arguments], with_kiln=side.with_kiln))

    def sample(self, case: Case, side: Side) -> Sample:
        """The faster of two repetitions in one process; the first also warms up."""
        if case.kind == "parallel":
            sizes = ["-c", 2048, "-npp", SHARED_PROMPT_TOKENS, "-ntg", NEW_TOKENS // 2, "-pps"]
            twice = f"{case.sequences},{case.sequences}"
            outcome = self.run("llama-batched-bench", side, *sizes, "-npl", twice, "--output-format", "jsonl")
            speeds = [row["speed_tg"] for row in outcome.rows()]
        else:
            sizes = ["-p", PROMPT_TOKENS, "-n", 0] if case.kind == "prompt" else ["-p", 0, "-n", NEW_TOKENS]
            outcome = self.run("llama-bench", side, *sizes, "-r", 2, "--no-warmup", "-o", "jsonl")
            speeds = outcome.rows()[0]["samples_ts"]
        return Sample(1e6 / max(speeds), outcome.peak_bytes)

    def race(self, case: Case, rounds: int) -> dict[str, Any]:
        """The first round finds stock's best settings, one after the other."""
        tried = {side: self.sample(case, side) for side in (Side(flash="on"), Side(flash="on", repack=False))}
        other = Side(flash="off", repack=min(tried, key=lambda side: tried[side].token_us).repack)
        tried[other] = self.sample(case, other)
        best = min(tried, key=lambda side: tried[side].token_us)
        peer, ours = [tried[best]], [self.sample(case, KILN)]
        for _ in range(rounds - 1):
            peer.append(self.sample(case, best))
            ours.append(self.sample(case, KILN))
        return {
            "ours_us": statistics.median(sample.token_us for sample in ours),
            "peer": f"llama.cpp, flash attention {best.flash}, repack {'on' if best.repack else 'off'}",
            "peer_us": statistics.median(sample.token_us for sample in peer),
            "limit_us": None,
            "ours_peak_bytes": max(sample.peak_bytes for sample in ours),
            "peer_peak_bytes": max(sample.peak_bytes for sample in peer),
            "peer_least_peak_bytes": min(sample.peak_bytes for sample in tried.values()),
        }

    def perplexities(self, text: Path) -> dict[str, float]:
        """Fails unless the two sides agree."""
        found = {}
        for name, side in (("peer_perplexity", Side()), ("ours_perplexity", KILN)):
            outcome = self.run(
                "llama-perplexity", side, "-f", text, "-c", 512, "-b", 512, "--chunks", PERPLEXITY_CHUNKS
            )
            estimate = re.search(r"Final estimate: PPL = ([0-9.]+)", outcome.errors + outcome.output)
            if not estimate:
                raise Failure(f"llama-perplexity gave no estimate for {self.file}")
            found[name] = float(estimate[1])
        if abs(found["ours_perplexity"] / found["peer_perplexity"] - 1) > PERPLEXITY_LIMIT:
            raise Failure(
                f"the perplexities of {self.file} differ by more than {PERPLEXITY_LIMIT:.1%}: {found}"
            )
        return found


def print_table(results: list[dict[str, Any]]) -> None:
    """For people: speeds, and not times."""
    width = max(len(result["case"]) for result in results)
    print(f"{'Tokens per second':{width}}     kiln    stock  ratio target memory  stock's best settings")
    perplexities = {}
    for result in results:
        ours, peer = 1e6 / result["ours_us"], 1e6 / result["peer_us"]
        memory = result["ours_peak_bytes"] / result["peer_peak_bytes"]
        target = TARGETS[result["case"].split()[0]]
        figures = f"{ours:8.1f} {peer:8.1f} {ours / peer:6.2f} {target:6.1f} {memory:6.2f}"
        print(f"{result['case']:{width}} {figures}  {result['peer'].partition(', ')[2]}")
        if "ours_perplexity" in result:
            perplexities[result["model"]] = result["ours_perplexity"], result["peer_perplexity"]
    for model, (ours, peer) in perplexities.items():
        print(f"Perplexity of {model}: kiln {ours}, stock {peer}")


def core_count() -> int:
    """One thread for each physical core, as llama.cpp takes: it is slower with more."""
    lists = [
        Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings") for cpu in os.sched_getaffinity(0)
    ]
    return len({file.read_text() if file.exists() else file for file in lists})


def parse() -> argparse.Namespace:
    """A wrong call ends with status 2."""
    parser = argparse.ArgumentParser(prog="bench/run llama")
    Llama.add_arguments(parser)
    for name in ("--peers", "--text"):
        parser.add_argument(name, type=Path, help=argparse.SUPPRESS)
    parser.add_argument("files", nargs="*", type=Path, metavar="MODEL.gguf")
    parser.add_argument("--filter", default="")
    parser.add_argument("--threads", type=int, default=core_count())
    parser.add_argument("--budget", type=float, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    for name in ("--json", "--list"):
        parser.add_argument(name, action="store_true")
    options = parser.parse_intermixed_args()
    if options.threads < 1 or options.rounds < 1 or not options.budget >= 0:
        parser.error("--threads and --rounds must be 1 or more, and --budget 0 or more")
    for file in options.files:
        if not file.is_file():
            parser.error(f"cannot read the file {file}")
        with file.open("rb") as start:
            if start.read(4) != b"GGUF":
                parser.error(f"{file} is not a GGUF file")
    return options


def main() -> None:
    """Does all of it."""
    options = parse()
    words = set(options.filter.lower().split())
    wanted = {
        model: [case for case in CASES if words <= set(case.name(model, options.threads).lower().split())]
        for model in [Model(file.stem, given=file.absolute()) for file in options.files] or OWN
    }
    names = [case.name(model, options.threads) for model, cases in wanted.items() for case in cases]
    if not names:
        say(f"bench/run llama: no case has all the words of '{options.filter}'; --list names them")
        sys.exit(2)
    if options.list:
        print(json.dumps(names) if options.json else "\n".join(names))
        return
    llama = Llama(options.programs, options.backend, options.kiln)
    results = []
    for asked in (model for model in wanted if wanted[model]):
        model, file = provide(asked, options.peers, llama.programs)
        say(f"Tuning for {model}")
        shared: dict[str, Any] = {
            "model": str(model),
            "share": llama.tune(file, options.threads, options.budget),
        }
        track = Track(llama, file, options.threads)
        if model.name != GENERATED and not model.given:
            shared |= track.perplexities(options.text)
        for case in wanted[asked]:
            say(case.name(model, options.threads))
            results.append(
                {"case": case.name(model, options.threads), **track.race(case, options.rounds), **shared}
            )
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        print_table(results)


if __name__ == "__main__":
    run_main("bench/run llama", main)
