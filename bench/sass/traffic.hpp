// What a GPU kernel asks of memory, from the addresses that its threads use on the emulator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "jit/compile/compiler.hpp"
#include "kiln/plan.hpp"

namespace kiln::bench {

inline constexpr int sector_bytes = 32;

// Of one stage.
struct Traffic {
  // Of the watched bytes. A warp fetches a sector once if it loads through the cache, and else once for each
  // instruction that touches it.
  std::uint64_t sectors = 0;
  std::uint64_t distinct_sectors = 0;
  std::map<int, std::uint64_t> bytes_by_load_bits;
  // Shared memory serves a warp in passes of 128 bytes, and repeats one for each further word of one bank.
  std::uint64_t shared_passes = 0;
  std::uint64_t bank_conflicts = 0;
  // By all threads together.
  std::uint64_t dots = 0;
  std::uint64_t multiply_adds = 0;
  std::uint64_t barriers = 0;
};

// For the emulator, with reports of each access.
std::unique_ptr<detail::Compiler> tracing_compiler();

using Watched = std::vector<std::span<const std::byte>>;

// Runs the stages of one of that compiler's binaries.
std::vector<Traffic> trace(const Bytes& binary, const Plan& plan, const void* call, const Watched& watched,
                           const DeviceLimits& limits);

}  // namespace kiln::bench
