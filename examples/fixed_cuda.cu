// GPU variants built by nvcc: headers only, no NVRTC, no cache.
#include <kiln/kernels/matmul/dp4a.hpp>
#include <kiln/launch.hpp>

#include "cuda_memory.cuh"
#include "sample.hpp"

constexpr kiln::MatMulProblem problem{.n = Sample::n, .k = Sample::k};

using AnyShape = kiln::Variant<kiln::gpu::Dp4a, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .rows = 2}>;
// With n and k as constants, and weights staged through shared memory.
using OneShape =
    kiln::Variant<kiln::gpu::Dp4a, kiln::Q4K, kiln::gpu::Dp4aTuning{.buffers = 2}, kiln::Fixed<problem>>;

template <class Variant>
void run() {
  Sample sample;
  void* weights = upload(sample.weights);
  void* x = upload(sample.x);
  void* y = upload(sample.y);
  kiln::launch<Variant>(problem, {.m = Sample::m, .weights = weights, .x = x, .y = y});
  check(cudaMemcpy(sample.y.data(), y, size_in_bytes(sample.y), cudaMemcpyDeviceToHost));
  sample.check();
  for (void* data : {weights, x, y}) check(cudaFree(data));
}

int main() try {
  run<AnyShape>();
  run<OneShape>();
} catch (const std::exception& error) {
  return report(error);
}
