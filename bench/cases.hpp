// What each benchmark measures.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/command.hpp"
#include "kiln/fields.hpp"

namespace kiln::bench {

// ggml is the peer of all but `general`.
enum class Operation { matmul, rmsnorm, rmsnorm_matmul, qkv, swiglu, attention, general };

struct Case {
  Operation op = Operation::matmul;
  std::string quant = {};
  std::int64_t m = 1;
  Fields fields;  // of the operation's problem
  int threads = 1;
  std::string general = {};  // that operation's name; its fields then start with its extent, which m repeats

  // Null if the case leaves the field at its default.
  [[nodiscard]] const Value* find(std::string_view field) const;
  [[nodiscard]] std::int64_t size(std::string_view field) const {
    return std::get<std::int64_t>(*find(field));
  }

  friend bool operator==(const Case&, const Case&) = default;
};

std::string name_of(Operation op);

// "q4_k m=1 n=4096 k=4096 t=2". Any operation but matmul starts with its name.
std::string name_of(const Case& work);

// The cases of a benchmark whose names hold every word of the filter. Throws invalid_input if there are none.
// Plain products also answer to "matmul", the general operations to "general", and the others to
// "operations".
std::vector<Case> select_cases(const Settings& settings);

}  // namespace kiln::bench
