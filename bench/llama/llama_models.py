"""The benchmark's model files. Each is made once, and kept beside the peers."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from llama_programs import Failure, say

HERE = Path(__file__).parent
HUB_CLIENT = "huggingface_hub==2.8.0"
REAL = {"smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}
GENERATED = "qwen2.5-1.5b"
FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")


@dataclass(frozen=True)
class Model:
    """One of the benchmark's own, or a user's file."""

    name: str
    quant: str = ""
    given: Path | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.quant}".strip()


OWN = [*(Model("smollm2-135m", quant) for quant in ("q4_k_m", "q8_0", "q4_0")), Model(GENERATED, "q4_k_m")]


def call(*command: object) -> None:
    """Runs a command, and shows its output only if it fails."""
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode != 0:
        raise Failure(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def once(file: Path, make: Callable[[Path], None]) -> Path:
    """Makes a file unless it is there. An interrupted run leaves none."""
    if not file.exists():
        say(f"Making {file}")
        file.parent.mkdir(parents=True, exist_ok=True)
        make(file.with_suffix(".part"))
        file.with_suffix(".part").rename(file)
    return file


def unquantized(name: str, peers: Path) -> Path:
    """Downloads and converts a real model. Converting is a process of its own, since it takes much memory."""

    def make(file: Path) -> None:
        client, folder = peers / "hub" / "bin", peers / "models" / name
        if not (client / "hf").exists():
            call(sys.executable, "-m", "venv", client.parent)
            call(client / "pip", "install", HUB_CLIENT)
        call(client / "hf", "download", REAL[name], *FILES, "--local-dir", folder)
        call(sys.executable, "-B", HERE / "llama_convert.py", folder, file)

    return once(peers / "models" / f"{name}.gguf", make)


def provide(model: Model, peers: Path, programs: Path) -> tuple[Model, Path]:
    """The model's file, or GPT-2's if it cannot be had."""
    if model.given:
        return model, model.given
    file = peers / "models" / f"{model.name}-{model.quant}.gguf"
    if model.name == GENERATED:
        script = (sys.executable, "-B", HERE / "llama_generate.py", programs / "libggml-base.so")
        return model, once(file, lambda part: call(*script, part))
    try:
        source = file if file.exists() else unquantized(model.name, peers)
    except Failure as failure:
        if model.name == "gpt2":
            raise
        say(f"{failure}\nTaking GPT-2 in place of {model.name}")
        return provide(Model("gpt2", model.quant), peers, programs)
    return model, once(
        file, lambda part: call(programs / "llama-quantize", source, part, model.quant.upper())
    )
