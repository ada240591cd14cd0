// The program of docs/tutorial.md.
#include <iostream>
#include <kiln/kiln.hpp>
#include <vector>

int main(int argc, char** argv) {
  kiln::Options options{.device = "cpu"};
  if (argc > 1) options = {.device = "cpu", .cache = "", .bundles = {argv[1]}, .compile = false};
  kiln::Tuner tuner(options);
  const auto matmul = tuner.prepare<kiln::MatMul<kiln::F32>>({.m = 8, .n = 512, .k = 512});

  const std::vector<float> weights(512 * 512, 0.5F);
  const std::vector<float> x(8 * 512, 2.0F);
  std::vector<float> y(8 * 512);
  matmul({.m = 8, .weights = weights.data(), .x = x.data(), .y = y.data()});

  const kiln::Result& winner = matmul.results().front();
  std::cout << "y[0] = " << y[0] << ", by " << winner.kernel << ", source: " << to_string(winner.source)
            << '\n';
  return y[0] == 512 ? 0 : 1;
}
