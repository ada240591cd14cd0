"""tools/llama-setup after the build: it times, tunes, times again, and tries the commands."""

import argparse
import http.client
import json
import os
import shlex
import signal
import socket
import time
from pathlib import Path

from llama_programs import Failure, Llama, Running, proved, run_main, say, tuned

PROMPT = "Once upon a time"
START_LIMIT_S = 600


def ask(port: int, path: str, body: object = None) -> int:
    """The status of one request to the server that this script started; 0 if it does not listen yet."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=START_LIMIT_S)
    try:
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
    except (ConnectionError, http.client.HTTPException):
        return 0
    finally:
        connection.close()
    return response.status


def complete_once(server: Running, port: int) -> None:
    """Waits for the model to load, asks for a few tokens, and stops the server."""
    deadline = time.monotonic() + START_LIMIT_S
    while ask(port, "/health") != http.HTTPStatus.OK:
        if server.process.poll() is not None:
            return
        if time.monotonic() > deadline:
            raise Failure(f"llama-server was not ready after {START_LIMIT_S} s")
        time.sleep(0.2)
    status = ask(port, "/completion", {"prompt": PROMPT, "n_predict": 8})
    if status != http.HTTPStatus.OK:
        raise Failure(f"llama-server answered a completion with status {status}")
    server.process.send_signal(signal.SIGINT)


def tested_commands(llama: Llama, common: list[object]) -> list[list[str]]:
    """Runs llama-cli and llama-server briefly, and gives their command lines."""
    brief = ["-c", 512]
    llama.run("llama-cli", [*common, *brief, "-p", PROMPT, "-n", 8, "--single-turn"], with_kiln=True)
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    command = llama.command(
        "llama-server", [*common, *brief, "--host", "127.0.0.1", "--port", port], with_kiln=True
    )
    with llama.start(command, with_kiln=True) as server:
        complete_once(server, port)
        proved("llama-server", server.finish(), with_kiln=True)
    return [llama.command(program, common, with_kiln=True) for program in ("llama-cli", "llama-server")]


def main() -> None:
    """Does all of it."""
    parser = argparse.ArgumentParser()
    Llama.add_arguments(parser)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--budget", type=float, default=4)
    options = parser.parse_args()
    llama = Llama(options.programs, options.backend, options.kiln)
    common: list[object] = [
        "-m",
        options.model.absolute(),
        *(["-t", options.threads] if options.threads else []),
    ]
    timing = [*common, "-p", 512, "-n", 64, "-r", 2, "-o", "jsonl"]

    say("Timing llama.cpp as it is")
    before = llama.run("llama-bench", timing, with_kiln=False).rows()
    threads = before[0]["n_threads"]
    say(f"Tuning for {threads} threads, {options.budget:g} s for each shape and batch bucket")
    share = llama.tune(options.model.absolute(), threads, options.budget)
    say("Timing it with kiln")
    after = tuned(llama.run("llama-bench", timing, with_kiln=True)).rows()

    print(f"\nkiln takes {share}. Tokens per second on {threads} threads:\n")
    print(f"  {'':10} {'before':>9} {'after':>9}")
    for name, old, new in zip(("prompt", "generation"), before, after, strict=True):
        print(
            f"  {name:10} {old['avg_ts']:9.1f} {new['avg_ts']:9.1f} {new['avg_ts'] / old['avg_ts']:6.2f}x",
            flush=True,
        )

    say("\nTrying llama-cli and llama-server")
    commands = tested_commands(llama, common)
    variables = {"GGML_BACKEND_PATH": str(llama.backend)}
    if os.environ.get("KILN_CACHE"):
        variables["KILN_CACHE"] = str(Path(os.environ["KILN_CACHE"]).absolute())
    prefix = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    print(
        "\nBoth of these ran kiln's kernels. Keep the -ot flag: without it they do not load the back end.\n"
    )
    for command in commands:
        print(f"  {prefix} {shlex.join(command)}")


if __name__ == "__main__":
    run_main("llama-setup", main)
