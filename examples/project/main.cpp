// Tunes and runs a kernel of its own and a Q4_K matmul, and serves a norm with no compiler. It reads no
// source file: the build has put the kernel's header and the norm's bundle into it.
#include <kiln/kiln.hpp>

#include "../own_kernel/axpy.hpp"
#include "../run_sample.hpp"
#include "norm_bundle.hpp"

namespace {

void run_own_kernel(kiln::Tuner& tuner) {
  const auto axpy = tuner.prepare<Axpy>({.m = 1, .n = 1000});
  std::vector<float> x(1000, 1);
  std::vector<float> y(1000, 1);
  axpy({.m = 1, .a = 2, .x = x.data(), .y = y.data()});
  if (y != std::vector<float>(1000, 3)) throw std::runtime_error("axpy is wrong");
  std::cout << "axpy is right (" << to_string(axpy.results().front().source) << ")\n";
}

void serve_norm() {
  kiln::Tuner tuner{{.device = "cpu", .cache = "", .compile = false, .bundle_images = {norm_bundle()}}};
  const auto norm = tuner.tune_operation("rmsnorm", {1, 64});
  const std::vector<float> gain(64, 2);
  std::vector<float> x(64, 4);
  norm.as<kiln::RmsNormSignature>()({.m = 1, .gain = gain.data(), .x = x.data(), .y = x.data(), .eps = 0});
  if (x != gain) throw std::runtime_error("the norm is wrong");
  std::cout << "the norm is right (" << to_string(norm.source) << ")\n";
}

}  // namespace

int main() try {
  kiln::Tuner tuner{{.device = "cpu", .trials = 2}};
  run_own_kernel(tuner);
  run_sample(tuner);
  serve_norm();
} catch (const std::exception& error) {
  return report(error);
}
