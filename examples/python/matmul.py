"""Tunes a Q4_K matmul, launches it on NumPy arrays, and asks the advisor about a GPU."""

import kiln
import numpy as np

# Q4_K blocks as a GGUF file holds them: two F16 scales, 12 bytes of sub-scales and 256 weights of 4 bits.
block = np.array([0.5, 0], "f2").tobytes() + bytes([1] * 12) + bytes([0x33] * 128)  # each weight is 1.5
weights = np.frombuffer(block * 64 * 2, np.uint8).reshape(64, 288)

tuner = kiln.Tuner("cpu", trials=2)
matmul = tuner.prepare("matmul", "q4_k", m=(3, 4), n=64, k=512)
x = np.ones((3, 512), np.float32)
y = np.empty((3, 64), np.float32)
matmul(weights=weights, x=x, y=y)
print(matmul.result.kernel, matmul.result.params, matmul.result.time_us, matmul.result.source)
np.testing.assert_allclose(y, 1.5 * 512, rtol=1e-3)

advice = kiln.advise(model="qwen2.5-1.5b", quant="q4_k_m", gpu="RTX 4090", batch=1)
print(advice["tokens_per_s"], advice["kernel"], advice["bottleneck"])
