"""The files that the manual's commands name, made up and tiny."""

import gzip
import json
import struct
from pathlib import Path

SIDE = 256
Q4_K, Q4_K_BYTES = 12, 144


def model() -> bytes:
    """A GGUF file whose only tensor is an output head."""
    name = b"output.weight"
    header = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, len(name)) + name
    header += struct.pack("<IQQIQ", 2, SIDE, SIDE, Q4_K, 0)
    return header + bytes(-len(header) % 32) + bytes(SIDE * Q4_K_BYTES)


def recording(best: int) -> bytes:
    rows = [f"{x},{y},{1 + abs(x - best) + y / 10}" for x in range(1, 17) for y in range(1, 9)]
    return gzip.compress("\n".join(["block_x,block_y,time_ms", *rows]).encode())


def write_sample_files(folder: Path) -> None:
    (folder / "model.gguf").write_bytes(model())
    (folder / "x.f32").write_bytes(struct.pack(f"<{SIDE}f", *range(SIDE)))
    (folder / "server.manifest").write_text(f"kiln manifest 1\nmatmul q4_k m=1 n={SIDE} k={SIDE}\n")
    for gpu, best in (("a100", 4), ("a4000", 5), ("mi50", 8)):
        (folder / f"convolution-{gpu}.csv.gz").write_bytes(recording(best))
    speeds = [
        f"{gpu},{name},q4_0,{gbs / gigabytes * 0.6:.1f}"
        for gpu, gbs in (("RTX 4090", 1008), ("A10", 600), ("T4", 320), ("RTX 5090", 1792))
        for name, gigabytes in (("llama-2-7b", 3.8), ("llama-3.2-3b", 1.9), ("qwen2.5-7b", 4.4))
    ]
    (folder / "speeds.csv").write_text("\n".join(["gpu,model,quant,tokens_per_s", *speeds]))
    bench = {
        "gpu_info": "NVIDIA GeForce RTX 4090",
        "backends": "CUDA",
        "model_type": "llama 7B Q4_0",
        "model_size": 3825065984,
        "model_n_params": 6738415616,
        "n_gpu_layers": 99,
        "n_prompt": 0,
        "n_gen": 128,
        "avg_ts": 160.0,
    }
    (folder / "llama-bench.json").write_text(json.dumps([bench]))
