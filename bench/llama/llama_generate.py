"""llama_generate.py LIBGGML_BASE FILE: writes a Q4_K_M model of qwen2.5-1.5b's shapes, with random weights.

ggml quantizes a few hundred rows of each length and type, and the matrices repeat them. It has no vocabulary.
"""

import ctypes
import random
import sys
from array import array
from functools import cache
from pathlib import Path

from gguf_writer import F32, Q4_K, Q6_K, Tensor, Value, write

LAYERS, HIDDEN, INNER, HEADS, KV_HEADS, VOCABULARY = 28, 1536, 8960, 12, 2, 151936
DISTINCT_ROWS = 251
MOSTLY_Q4_K_M = 15


def generate(library: ctypes.CDLL, file: Path) -> None:
    """Does all of it."""
    numbers = random.Random(1)
    library.ggml_quantize_chunk.restype = ctypes.c_size_t
    library.ggml_quantize_chunk.argtypes = [
        ctypes.c_int,
        *[ctypes.c_char_p] * 2,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
    ]

    @cache
    def rows_of(kind: int, k: int) -> memoryview:
        values = array("f", (numbers.gauss(0, k**-0.5) for _ in range(DISTINCT_ROWS * k))).tobytes()
        blocks = ctypes.create_string_buffer(len(values))
        size = library.ggml_quantize_chunk(kind, values, blocks, 0, DISTINCT_ROWS, k, None)
        return memoryview(blocks.raw[:size])

    def matrix(name: str, n: int, k: int, kind: int = Q4_K) -> Tensor:
        rows = rows_of(kind, k)
        whole, rest = divmod(n, DISTINCT_ROWS)
        return Tensor(
            f"{name}.weight", (k, n), kind, [rows] * whole + [rows[: len(rows) // DISTINCT_ROWS * rest]]
        )

    def vector(name: str, size: int, mean: float) -> Tensor:
        return Tensor(
            name, (size,), F32, [array("f", (numbers.gauss(mean, 0.1) for _ in range(size))).tobytes()]
        )

    kv = HIDDEN // HEADS * KV_HEADS
    tensors = [matrix("token_embd", VOCABULARY, HIDDEN, Q6_K), vector("output_norm.weight", HIDDEN, 1)]
    for layer in range(LAYERS):
        # llama-quantize gives more bits to the outer eighths of the layers, and to every third between.
        is_fine = layer < LAYERS // 8 or layer >= 7 * LAYERS // 8 or (layer - LAYERS // 8) % 3 == 2
        fine, block = Q6_K if is_fine else Q4_K, f"blk.{layer}"
        tensors += [vector(f"{block}.{name}_norm.weight", HIDDEN, 1) for name in ("attn", "ffn")]
        for name, n, kind in (("q", HIDDEN, Q4_K), ("k", kv, Q4_K), ("v", kv, fine)):
            tensors += [
                matrix(f"{block}.attn_{name}", n, HIDDEN, kind),
                vector(f"{block}.attn_{name}.bias", n, 0),
            ]
        tensors += [matrix(f"{block}.ffn_{name}", INNER, HIDDEN) for name in ("gate", "up")]
        tensors += [
            matrix(f"{block}.attn_output", HIDDEN, HIDDEN),
            matrix(f"{block}.ffn_down", HIDDEN, INNER, fine),
        ]
    keys: dict[str, Value] = {
        "general.architecture": "qwen2",
        "general.file_type": MOSTLY_Q4_K_M,
        "qwen2.context_length": 32768,
        "qwen2.embedding_length": HIDDEN,
        "qwen2.feed_forward_length": INNER,
        "qwen2.block_count": LAYERS,
        "qwen2.attention.head_count": HEADS,
        "qwen2.attention.head_count_kv": KV_HEADS,
        "qwen2.attention.layer_norm_rms_epsilon": 1e-6,
        "qwen2.rope.freq_base": 1e6,
        "qwen2.vocab_size": VOCABULARY,
        "tokenizer.ggml.model": "no_vocab",
    }
    write(file, keys, tensors)


if __name__ == "__main__":
    generate(ctypes.CDLL(sys.argv[1]), Path(sys.argv[2]))
