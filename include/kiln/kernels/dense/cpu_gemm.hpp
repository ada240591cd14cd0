// The base of every CPU kernel that is a blocked product. `Product` gives its Signature, its number of
// stages, and for a quant type and a site its sizes() and the reserved() bytes that come first in the
// workspace.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel_templates/cpu/dense/gemm.hpp"
#include "kiln/kernels/dense/cpu_tiles.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::cpu {

template <class Product, bool Packs>
struct GemmPolicy : KernelPolicy<typename Product::Signature, GemmTuning, DeviceKind::cpu> {
  using Site = kiln::Site<typename Product::Signature::Problem>;

  static constexpr bool row_invariant = true;
  static constexpr std::int64_t most_unpacked_rows = 64;  // for which packing costs more than it saves
  static constexpr auto axes = make_axes(
      axis<&GemmTuning::rows>(1, 2, 3, 4, 5, 6, 7, 8, 12), axis<&GemmTuning::vectors>(1, 2, 3, 4, 5, 6, 7, 8),
      axis<&GemmTuning::depth>(64, 128, 256, 512, 1024, 2048), axis<&GemmTuning::panels>(1, 2, 4, 8, 16, 32),
      axis<&GemmTuning::unroll>(1, 2, 4), axis<&GemmTuning::prefetch>(0, 8, 24));

  template <class Quant>
  static constexpr bool supports = DenseQuant<Quant>;

  // With the widest vectors, of 16 floats.
  template <class Quant>
  static constexpr bool valid(const GemmTuning& t) {
    const std::int64_t columns = std::int64_t{16} * t.vectors * t.panels;
    return t.rows >= 1 && t.rows <= GemmSizes::most_rows && t.vectors >= 1 && t.vectors <= 8 &&
           t.panels >= 1 && t.depth >= 16 && t.depth % 16 == 0 && t.depth <= GemmSizes::most_depth &&
           columns <= GemmSizes::most_columns && columns * t.depth <= GemmSizes::most_block &&
           t.unroll >= 1 && t.prefetch >= 0;
  }

  template <class Quant>
  static constexpr bool fits(const GemmTuning& t, const Site& site) {
    const GemmSizes sizes = Product::template sizes<Quant>(site);
    return tiles::is_distinct(t.depth, 64, sizes.k) &&
           tiles::is_distinct(t.panels, 1, panels_of(t, sizes, site)) && (!Packs || t.prefetch <= 8) &&
           tiles::is_promising({t.rows, t.vectors}, sizes.m, sizes.n, site.limits);
  }

  template <class Quant>
  static constexpr GemmTuning start(const Site& site) {
    const GemmSizes sizes = Product::template sizes<Quant>(site);
    const tiles::Size tile = tiles::cheapest(sizes.m, sizes.n, site.limits);
    GemmTuning t{.rows = tile.rows, .vectors = tile.vectors, .unroll = tile.rows * tile.vectors > 16 ? 2 : 4};
    // With few rows the right operand is a stream, which a deep and narrow block reads in order.
    const bool streams = sizes.m <= 32 && !Packs;
    // Processors with AVX-512 have a second-level cache of 1 MiB or more. With few rows it holds two blocks.
    const bool is_roomy = site.limits.vector_bytes == 64 && sizes.m > GemmSizes::few_rows;
    t.depth = tiles::covering(sizes.k, 64, streams || is_roomy ? 1024 : 512);
    const int room = (is_roomy ? 128 : site.limits.vector_bytes == 64 ? 96 : 48) * 1024;
    const int width = tile.vectors * tiles::lanes_of(site.limits);
    t.panels = streams ? 1
                       : tiles::covering(panels_of(t, sizes, site), 1,
                                         least(room / t.depth / width, 64 / tile.vectors));
    // In place, rows that are far apart crowd into few of the cache's sets.
    if (!Packs && !streams && sizes.m <= most_unpacked_rows && t.depth > 256) {
      t.depth = 256;
      t.panels = least(t.panels, 2);
    }
    t.prefetch = bytes_of(sizes) > 512 * 1024 ? (Packs ? 8 : 24) : 0;
    return t;
  }

  template <class Quant>
  static constexpr Plan plan(const GemmTuning& /*tuning*/, const Site& site) {
    const GemmSizes sizes = Product::template sizes<Quant>(site);
    Plan plan;
    for (int stage = 0; stage < Product::stages; ++stage) plan = plan.then();
    const double outputs =
        static_cast<double>(sizes.count * sizes.m) * static_cast<double>(round_up(sizes.n, 16));
    return plan.worth(tiles::as_bytes(outputs * static_cast<double>(sizes.k), bytes_of(sizes)));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    const std::int64_t scratch = Product::template sizes<Quant>(site).scratch_floats(Packs);
    return static_cast<std::size_t>(Product::template reserved<Quant>(site) +
                                    4 * scratch * site.limits.compute_units);
  }

 private:
  static constexpr std::int64_t panels_of(const GemmTuning& t, const GemmSizes& sizes, const Site& site) {
    return ceil_div(sizes.n, std::int64_t{t.vectors} * tiles::lanes_of(site.limits));
  }

  static constexpr double bytes_of(const GemmSizes& s) {
    const auto m = static_cast<double>(s.m);
    const auto n = static_cast<double>(s.n);
    return 4 * static_cast<double>(s.count) * (m * n + (m + n) * static_cast<double>(s.k));
  }
};

}  // namespace kiln::cpu
