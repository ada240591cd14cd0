// The built-in matmul kernels, with a quant type of this program's own.
//
//     own_quant [DEVICE]
#include <filesystem>
#include <iostream>
#include <kiln/operations/matmul.hpp>
#include <kiln/tuner.hpp>
#include <vector>

#include "q2_0.hpp"

namespace {

template <class T>
kiln::Buffer upload(const kiln::Tuner& tuner, const std::vector<T>& values) {
  kiln::Buffer buffer = tuner.allocate(values.size() * sizeof(T));
  buffer.write(values.data(), buffer.size());
  return buffer;
}

}  // namespace

int main(int argc, char** argv) try {
  constexpr int n = 40;
  constexpr int k = 64;
  const std::string here = std::filesystem::absolute(__FILE__).parent_path();
  kiln::Tuner tuner{{.device = argc > 1 ? argv[1] : "", .trials = 1, .include_dirs = {here}}};
  const auto matmul =
      tuner.prepare<kiln::MatMul<Q2_0>>({.n = n, .k = k, .precision = kiln::Precision::exact});
  const kiln::Result& result = matmul.results().front();
  std::cout << result.kernel << " " << to_string(result.params) << " (" << to_string(result.source) << ")\n";

  std::vector<Q2_0::Block> blocks(n * k / 32, {.d = kiln::float_to_f16(0.5F), .q = {}});
  std::vector<float> x(k);
  std::vector<float> expected(n);
  for (int i = 0; i < n * k; ++i) {
    const int code = i * i % 7 % 4;
    blocks[i / 32].q[i % 32 / 4] |= code << (i % 4 * 2);
    x[i % k] = static_cast<float>(i % k % 5);
    expected[i / k] += 0.5F * static_cast<float>(code - 2) * x[i % k];
  }
  const kiln::Buffer weights = upload(tuner, blocks);
  const kiln::Buffer inputs = upload(tuner, x);
  const kiln::Buffer outputs = tuner.allocate(n * sizeof(float));
  matmul({.weights = weights.data(), .x = inputs.data(), .y = outputs.data()});
  std::vector<float> y(n);
  outputs.read(y.data(), outputs.size());
  if (y != expected) throw std::runtime_error("the result is wrong");
  std::cout << "right\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
