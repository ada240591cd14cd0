// write_identity FILE: writes the source that defines `built_for`.
#include <cstdio>

#include "bindings/ggml/identity.hpp"

int main(int argc, char** argv) {
  std::FILE* file = argc == 2 ? std::fopen(argv[1], "w") : nullptr;
  if (file == nullptr) return 1;
  std::fprintf(file, "namespace kiln::ggml {\nextern const char* const built_for = R\"ggml(%s)ggml\";\n}\n",
               kiln::ggml::identity().c_str());
  return std::fclose(file) == 0 ? 0 : 1;
}
