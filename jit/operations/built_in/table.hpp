// The variants that are compiled into the library, with dynamic shapes and one tuning for every extent.
//
// The files in variants/ are built once for each instruction set. So they must emit no inline function that
// another file could share: all their code is in KILN_ISA, local to the file, or inlined by force.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "kiln/executor.hpp"
#include "kiln/plan.hpp"

namespace kiln::detail {

struct BuiltInVariant {
  std::string_view op;
  std::string_view quant;
  std::string_view kernel;
  std::array<std::int64_t, 16> point = {};
  std::array<CpuStage, Plan::max_stages> stages = {};
};

using BuiltInList = std::span<const BuiltInVariant>;

// One list for each file in variants/.
using BuiltInLists = std::array<const BuiltInList*, 3>;

extern const BuiltInLists built_in_baseline;
extern const BuiltInLists built_in_avx2;
extern const BuiltInLists built_in_avx512vnni;
extern const BuiltInLists built_in_neon_dotprod;

}  // namespace kiln::detail
