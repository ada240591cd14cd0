"""llama_convert.py FOLDER FILE: turns Hugging Face's SmolLM2 or GPT-2 into an unquantized GGUF file.

llama.cpp's own converter needs PyTorch, which is far larger than these models.
"""

import json
import re
import struct
import sys
from pathlib import Path
from typing import Any

from gguf_writer import BF16, F32, Tensor, Value, write

NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "ln_2": "ffn_norm",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}
NORMAL_TOKEN, CONTROL_TOKEN = 1, 3


def shape_keys(config: dict[str, Any]) -> dict[str, Value]:
    """The architecture and its sizes."""
    if config["model_type"] == "gpt2":
        sizes = {
            "context_length": config["n_ctx"],
            "embedding_length": config["n_embd"],
            "feed_forward_length": 4 * config["n_embd"],
            "block_count": config["n_layer"],
            "attention.head_count": config["n_head"],
            "attention.layer_norm_epsilon": config["layer_norm_epsilon"],
        }
    else:
        sizes = {
            "context_length": config["max_position_embeddings"],
            "embedding_length": config["hidden_size"],
            "feed_forward_length": config["intermediate_size"],
            "block_count": config["num_hidden_layers"],
            "attention.head_count": config["num_attention_heads"],
            "attention.head_count_kv": config["num_key_value_heads"],
            "attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
            "rope.freq_base": float(config["rope_theta"]),
        }
    family = config["model_type"]
    return {"general.architecture": family} | {f"{family}.{key}": value for key, value in sizes.items()}


def tokenizer_keys(folder: Path, config: dict[str, Any]) -> dict[str, Value]:
    """A byte-pair vocabulary, and the chat template if there is one."""
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    keys: dict[str, Value] = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2" if config["model_type"] == "gpt2" else "smollm",
        "tokenizer.ggml.tokens": sorted(vocabulary, key=vocabulary.get),
        "tokenizer.ggml.token_type": [
            CONTROL_TOKEN if i in special else NORMAL_TOKEN for i in range(len(vocabulary))
        ],
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
    }
    if template := json.loads((folder / "tokenizer_config.json").read_bytes()).get("chat_template"):
        keys["tokenizer.chat_template"] = template
    return keys


def converted(name: str, entry: dict[str, Any], data: memoryview, config: dict[str, Any]) -> Tensor:
    """One tensor under llama.cpp's name, in the order and the type that it expects."""
    sizes = entry["shape"][::-1]
    kind = {"F32": F32, "BF16": BF16}[entry["dtype"]]
    if len(sizes) == 1 and kind == BF16:
        wide = bytearray(2 * len(data))
        wide[2::4], wide[3::4] = bytes(data[0::2]), bytes(data[1::2])
        return Tensor(name, sizes, F32, [bytes(wide)])
    if name.endswith(("attn_q.weight", "attn_k.weight")):
        # The two halves of a head turn together there, and neighbours here.
        size, row = config["hidden_size"] // config["num_attention_heads"], len(data) // sizes[1]
        order = [i - i % size + i % size // 2 + i % 2 * size // 2 for i in range(sizes[1])]
        return Tensor(name, sizes, kind, [data[i * row : (i + 1) * row] for i in order])
    if config["model_type"] == "gpt2" and name.startswith("blk.") and len(sizes) > 1:
        words = data.cast("I")
        return Tensor(name, sizes[::-1], kind, [words[i :: sizes[0]].tobytes() for i in range(sizes[0])])
    return Tensor(name, sizes, kind, [data])


def convert(folder: Path, file: Path) -> None:
    """Does all of it."""
    config = json.loads((folder / "config.json").read_bytes())
    whole = memoryview((folder / "model.safetensors").read_bytes())
    start = 8 + struct.unpack("<Q", whole[:8])[0]
    tensors = []
    for theirs, entry in json.loads(bytes(whole[8:start])).items():
        parts = re.fullmatch(r"(?:model\.)?(?:(?:layers|h)\.(\d+)\.)?(.*)\.(weight|bias)", theirs)
        if parts and parts[2] in NAMES:
            name = (f"blk.{parts[1]}." if parts[1] else "") + f"{NAMES[parts[2]]}.{parts[3]}"
            begin, end = entry["data_offsets"]
            tensors.append(converted(name, entry, whole[start + begin : start + end], config))
    write(file, shape_keys(config) | tokenizer_keys(folder, config), tensors)


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
