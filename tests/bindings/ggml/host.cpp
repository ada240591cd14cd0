// kiln_ggml_test_host THREADS ROWS...: a program that finds the back end as llama-bench does, and has a model
// of one matrix.
#include <cstdio>
#include <string>

#include "tests/bindings/ggml/rig.hpp"

int main(int argc, char** argv) try {
  ggml_backend_load_all();
  if (argc < 2 || ggml_backend_dev_by_name("KILN") == nullptr) return 3;
  for (int i = 2; i < argc; ++i) {
    const auto graph = [&](kiln::test::Rig& rig) {
      return ggml_mul_mat(rig.context(), rig.weight(GGML_TYPE_Q8_0, {64, 48, 1, 1}),
                          rig.input(GGML_TYPE_F32, {64, std::stoi(argv[i]), 1, 1}));
    };
    if (const double error = kiln::test::compare(graph, std::stoi(argv[1])).nmse; !(error < 2e-4)) return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
