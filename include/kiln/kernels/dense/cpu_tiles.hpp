// What the CPU's dense kernels share in choosing a tile of registers, and a number of threads.
#pragma once

#include <cstdint>

#include "kernel_templates/common/types.hpp"
#include "kiln/plan.hpp"

namespace kiln::cpu::tiles {

struct Size {
  int rows;
  int vectors;
};

constexpr int lanes_of(const DeviceLimits& limits) { return most(limits.vector_bytes / 4, 1); }

// The sums, one step's vectors, and a broadcast value.
constexpr bool fits_registers(Size tile, const DeviceLimits& limits) {
  return (tile.rows + 1) * tile.vectors + 1 <= most(limits.vector_registers, 16);
}

// Roughly what one step costs over an m x n product. Few sums cannot hide a multiply-add's latency, and
// vectors come from further away than broadcast values.
constexpr double cost(Size tile, std::int64_t m, std::int64_t n, const DeviceLimits& limits) {
  const auto count = static_cast<double>(ceil_div(m, tile.rows));
  const double rows = most(static_cast<double>(m) / most(count, 1.0), tile.rows - 1.0);
  const auto of = [&](std::int64_t width) {
    const auto vectors = static_cast<double>(width);
    return width == 0 ? 0 : count * (most(rows * vectors, 7.0) + rows / 4 + vectors / 2);
  };
  const std::int64_t vectors = ceil_div(n, lanes_of(limits));
  const std::int64_t whole = vectors / tile.vectors;
  return static_cast<double>(whole) * of(tile.vectors) + of(vectors % tile.vectors);
}

constexpr bool is_possible(Size tile, std::int64_t m, std::int64_t n, const DeviceLimits& limits) {
  return fits_registers(tile, limits) && tile.rows <= most<std::int64_t>(m, 1) &&
         tile.vectors <= most<std::int64_t>(ceil_div(n, lanes_of(limits)), 1);
}

constexpr Size cheapest(std::int64_t m, std::int64_t n, const DeviceLimits& limits) {
  Size best = {1, 1};
  for (const int vectors : {1, 2, 4, 3, 5, 6}) {
    for (int rows = 1; rows <= 8; ++rows) {
      // The usual widths divide the usual sizes, so another must be clearly better.
      const double margin = vectors == 3 || vectors > 4 ? 0.98 : 1;
      if (is_possible({rows, vectors}, m, n, limits) &&
          cost({rows, vectors}, m, n, limits) < margin * cost(best, m, n, limits))
        best = {rows, vectors};
    }
  }
  return best;
}

// Leaves out tiles that are larger than the product, or far from the cheapest.
constexpr bool is_promising(Size tile, std::int64_t m, std::int64_t n, const DeviceLimits& limits) {
  return is_possible(tile, m, n, limits) &&
         cost(tile, m, n, limits) <= 1.15 * cost(cheapest(m, n, limits), m, n, limits);
}

// Of block sizes that double, only the first to cover `size` differs from those after it.
constexpr bool is_distinct(std::int64_t block, std::int64_t smallest, std::int64_t size) {
  return block <= smallest || block / 2 < size;
}

// The first of `smallest`, its double, and so on, to cover `size`, but at most `largest`.
constexpr int covering(std::int64_t size, int smallest, int largest) {
  while (smallest < size && 2 * smallest <= largest) smallest *= 2;
  return smallest;
}

// For Plan::worth. A thread does about five operations in the time that it reads a byte from memory.
constexpr double as_bytes(double multiply_adds, double bytes) { return 0.4 * multiply_adds + bytes / 4; }

}  // namespace kiln::cpu::tiles
