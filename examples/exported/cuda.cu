// The same as cpu.cpp, on the current GPU. It needs the CUDA runtime and nothing else.
#include "../cuda_memory.cuh"
#include "../sample.hpp"
#include "tuned.hpp"

int main() try {
  Sample sample;
  void* weights = upload(sample.weights);
  void* x = upload(sample.x);
  void* y = upload(sample.y);
  tuned::Gpu::launch<kiln::MatMul<kiln::Q4K>>({.n = Sample::n, .k = Sample::k},
                                              {.m = Sample::m, .weights = weights, .x = x, .y = y});
  check(cudaMemcpy(sample.y.data(), y, size_in_bytes(sample.y), cudaMemcpyDeviceToHost));
  sample.check();
  for (void* data : {weights, x, y}) check(cudaFree(data));
} catch (const std::exception& error) {
  return report(error);
}
