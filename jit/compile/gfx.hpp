// AMD's architectures: their names and their limits. A binary runs only on the one that it was built for.
#pragma once

#include <span>
#include <string_view>

namespace kiln::detail {

// From AMD's tables of hardware specifications. A unit is what HIP counts as a multiprocessor: a compute unit
// before gfx10, and a pair of them since.
struct GfxFacts {
  std::string_view name;
  int shared_kib;  // per block
  int fp32_lanes;  // per unit
  // In one tick of the memory clock that HIP reports; 0 where that depends on the board.
  int transfers;
  // Of a common GPU of this architecture. It guides defaults where no device is at hand.
  int typical_units;
  int last_cache_mib;  // that GPU's Infinity Cache, behind the second level
};

std::span<const GfxFacts> known_gfxs();
const GfxFacts* find_gfx(std::string_view name);  // null if unknown

// Whether it has the form of "gfx90a", known or not.
bool is_gfx_name(std::string_view name);
// The one that HIP compiles for.
int wave_size_of(std::string_view name);

}  // namespace kiln::detail
