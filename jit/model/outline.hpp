// What a file and a preset have in common: all that decides a model's problems.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/gguf.hpp"

namespace kiln::detail {

enum class Norm : std::uint8_t { unknown, rms, layer };

// Counts lie between 1 and the largest size of a matrix.
struct Outline {
  std::string name;
  std::vector<GgufTensor> tensors;  // named as llama.cpp names them; their data is not used
  std::optional<std::int64_t> heads = {};
  std::optional<std::int64_t> kv_heads = {};
  std::optional<std::int64_t> experts_used = {};  // by one token
  bool generates = true;                          // an encoder does not, and so has no output head
  std::string architecture = {};
  Norm norm = Norm::unknown;
  std::optional<std::int64_t> head_size = {};
  std::optional<std::int64_t> rotary = {};   // how many of a head's values turn
  std::optional<std::int64_t> context = {};  // that it was trained for
  std::optional<std::int64_t> window = {};   // of some or all layers
};

Outline outline_of_file(const GgufFile& file);
Outline outline_of_preset(std::string_view name, std::string_view quant);

}  // namespace kiln::detail
