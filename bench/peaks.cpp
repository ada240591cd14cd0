// Built for this very processor, as ggml is.
#include "bench/peaks.hpp"

#include <algorithm>
#include <chrono>

#include "kernel_templates/cpu/simd/simd.hpp"
#include "kiln/openmp.hpp"

namespace kiln::bench {
namespace {

constexpr int chains = 12;  // enough to hide the latency of two units
constexpr int rounds = 200'000;
constexpr int steps = 8;  // as many products of 4-bit weights as AVX2 can add before it must widen them
constexpr int pass_count = 9;

template <class Vector, class Advance>
void repeat(Advance advance) {
  volatile int zero = 0;
  Vector sums[chains];
  KILN_UNROLLED for (int chain = 0; chain < chains; ++chain) sums[chain] =
      Vector{} + static_cast<decltype(+sums[0][0])>(zero);
  for (int round = 0; round < rounds; ++round) {
    KILN_UNROLLED for (int chain = 0; chain < chains; ++chain) advance(sums[chain]);
  }
  [[maybe_unused]] volatile Vector kept;
  KILN_UNROLLED for (int chain = 0; chain < chains; ++chain) kept = sums[chain];
}

void multiply_floats(const void* /*call*/, int /*thread*/, int /*threads*/) {
  const cpu::Floats half = cpu::splat(0.5F);
  repeat<cpu::Floats>([&](cpu::Floats& sum) KILN_LAMBDA {
    KILN_UNROLLED for (int step = 0; step < steps; ++step) sum = cpu::fma(sum, half, half);
  });
}

void multiply_bytes(const void* /*call*/, int /*thread*/, int /*threads*/) {
  cpu::Words ones = cpu::splat(0x01010101U);
  repeat<cpu::Ints>([&](cpu::Ints& sum) KILN_LAMBDA {
    cpu::ByteDot<15, steps> dot{sum};
    KILN_UNROLLED for (int step = 0; step < steps; ++step) {
      cpu::settle(ones);  // or the compiler would multiply only once
      dot.add(ones, ones, step);
    }
    sum = dot.total;
  });
}

double peak_of(CpuStage stage, int products_per_vector, int threads) {
  using Clock = std::chrono::steady_clock;
  const double operations = 2.0 * products_per_vector * steps * chains * rounds * threads;
  OpenMpExecutor executor;
  double peak = 0;
  for (int pass = 0; pass < pass_count; ++pass) {
    const auto start = Clock::now();
    executor.run({&stage, 1}, nullptr, threads);
    peak =
        std::max(peak, operations / std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  return peak;
}

}  // namespace

double measure_f32_peak(int threads) { return peak_of(multiply_floats, cpu::lanes, threads); }

double measure_int8_peak(int threads) { return peak_of(multiply_bytes, cpu::vector_bytes, threads); }

}  // namespace kiln::bench
