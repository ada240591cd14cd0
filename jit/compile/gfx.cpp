#include "jit/compile/gfx.hpp"

#include <algorithm>
#include <array>

namespace kiln::detail {

std::span<const GfxFacts> known_gfxs() {
  static constexpr auto facts = std::to_array<GfxFacts>({
      {"gfx906", 64, 64, 2, 60, 0},       // MI50
      {"gfx908", 64, 64, 2, 120, 0},      // MI100
      {"gfx90a", 64, 128, 2, 110, 0},     // half of an MI250X
      {"gfx942", 64, 128, 4, 304, 256},   // MI300X
      {"gfx950", 160, 128, 0, 256, 256},  // MI355X
      {"gfx1030", 64, 128, 0, 40, 128},   // RX 6900 XT
      {"gfx1031", 64, 128, 0, 20, 96},    // RX 6700 XT
      {"gfx1032", 64, 128, 0, 16, 32},    // RX 6600 XT
      {"gfx1100", 64, 256, 0, 48, 96},    // RX 7900 XTX
      {"gfx1101", 64, 256, 0, 30, 64},    // RX 7800 XT
      {"gfx1102", 64, 256, 0, 16, 32},    // RX 7600
      {"gfx1103", 64, 256, 0, 6, 0},      // Radeon 780M
      {"gfx1150", 64, 256, 0, 8, 0},      // Radeon 890M
      {"gfx1151", 64, 256, 0, 20, 32},    // Radeon 8060S
      {"gfx1200", 64, 256, 0, 16, 32},    // RX 9060 XT
      {"gfx1201", 64, 256, 0, 32, 64},    // RX 9070 XT
  });
  return facts;
}

const GfxFacts* find_gfx(std::string_view name) {
  const auto found = std::ranges::find(known_gfxs(), name, &GfxFacts::name);
  return found != known_gfxs().end() ? &*found : nullptr;
}

bool is_gfx_name(std::string_view name) {
  return name.starts_with("gfx") && (name.size() == 6 || name.size() == 7) &&
         name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
}

int wave_size_of(std::string_view name) { return name.size() == 6 ? 64 : 32; }

}  // namespace kiln::detail
