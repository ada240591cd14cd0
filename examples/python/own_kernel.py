"""Tunes a C function whose parameters are macros, as a Kernel Tuner script does, and runs the winner."""

import numpy as np
from kiln import run_kernel, tune_kernel

source = """
extern "C" void add(float* c, const float* a, const float* b, int n) {
  for (int i = 0; i < n; i += TILE)
    for (int j = i; j < i + TILE; ++j) c[j] = a[j] + b[j];
}"""
n = np.int32(4096)
a, b = np.random.default_rng(1).random((2, n), np.float32)
arguments = [np.zeros_like(a), a, b, n]

results, env = tune_kernel(
    "add",
    source,
    int(n),
    arguments,
    {"TILE": [1, 3, 8, 64]},
    restrictions=["4096 % TILE == 0"],
    answer=[a + b, None, None, None],
)
c = run_kernel("add", source, int(n), arguments, env["best_config"])[0]
np.testing.assert_array_equal(c, a + b)
