// A matmul from a header that `kiln export` wrote: no library, compiler or cache. docs/export.md builds it.
#include "../sample.hpp"
#include "tuned.hpp"

int main() try {
  Sample sample;
  tuned::Cpu::launch<kiln::MatMul<kiln::Q4K>>(
      {.n = Sample::n, .k = Sample::k},
      {.m = Sample::m, .weights = sample.weights.data(), .x = sample.x.data(), .y = sample.y.data()});
  sample.check();
} catch (const std::exception& error) {
  return report(error);
}
