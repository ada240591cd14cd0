// Completes a SPIR-V module with what clang cannot say, and what only a plan knows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kiln/plan.hpp"

namespace kiln::detail {

inline constexpr const char* spirv_target = "spirv64";
inline constexpr int spirv_warp_size = 32;

bool is_spirv(std::span<const std::byte> binary);

struct PlannedSpirv {
  std::vector<std::uint32_t> words;
  std::size_t call_bytes = 0;
};

// Of a binary that gpu/port/spirv_entry.cuh exported. Each stage gets its work-group's size and the warp
// size, and dynamic shared memory the most that a stage asks for. Throws bad_variant if it is malformed, or
// lacks a stage.
PlannedSpirv with_plan(std::span<const std::byte> binary, const Plan& plan);

}  // namespace kiln::detail
