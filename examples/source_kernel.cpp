// Tunes a C function whose parameter is a macro, against results of your own.
#include "kiln/source_kernel.hpp"

#include <iostream>
#include <vector>

#include "kiln/tuner.hpp"

int main() try {
  const std::vector<float> x(1 << 16, 0.5F);
  const kiln::SourceKernel kernel{.name = "total",
                                  .language = kiln::Language::c,
                                  .text = R"(void total(float* sum, const float* x, int n) {
                   float part[LANES] = {0};
                   for (int i = 0; i < n; i += LANES)
                     for (int lane = 0; lane < LANES; ++lane) part[lane] += x[i + lane];
                   for (int lane = 0; lane < LANES; ++lane) *sum += part[lane];
                 })",
                                  .compiler_options = {"-O3"},
                                  .parameters = {{"LANES", {1, 4, 12, 16, 64}}},
                                  .restrictions = {"65536 % LANES == 0"},
                                  .arguments = {kiln::arg::in_out<float>("sum", {1}, {32769}),
                                                kiln::arg::in("x", x), kiln::arg::scalar("n", 1 << 16)}};
  kiln::Tuner tuner{{.device = "cpu"}};
  const kiln::SourceResult result = kiln::tune(tuner, kernel);
  std::cout << to_string(result.params) << " is the best of " << result.all_trials.size() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
