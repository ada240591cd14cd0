// The CPU kernels for block-quantized weights, in either layout.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/matmul/tile.hpp"
#include "kiln/kernels/matmul/cpu_policy.hpp"

namespace kiln::cpu {

struct TilePolicy : MatMulPolicy<TileTuning> {
  template <class Quant>
  static constexpr bool supports = LaneReadable<Quant>;

  static constexpr auto axes = make_axes(
      axis<&TileTuning::vectors>(1, 2, 3, 4), axis<&TileTuning::columns>(1, 2, 3, 4, 6, 8),
      axis<&TileTuning::passes>(1, 4, 8, 16, 32), axis<&TileTuning::prefetch>(0, 2048, 4096, 8192, 16384),
      axis<&TileTuning::chunks>(0, 4, 16), axis<&TileTuning::unroll>(false, true));

  template <class Quant>
  static constexpr bool valid(const TileTuning& t) {
    return t.vectors >= 1 && t.columns >= 1 && t.columns <= most_columns && t.passes >= 1 &&
           t.prefetch >= 0 && t.chunks >= 0 && t.vectors * t.columns <= 16 &&
           t.vectors * t.columns * t.passes <= 256;
  }

  template <class Quant>
  static constexpr bool fits(const TileTuning& t, const Site& site) {
    const bool passes_used = t.passes == 1 || std::int64_t{t.columns} * most(t.passes / 2, 1) < site.extent;
    // A tile that is not read in order is fetched a whole tile ahead, so the distance hardly matters.
    const bool in_order = site.problem.layout == Layout::rows16 && t.vectors * lanes_of(site) == rows16::rows;
    const bool one_distance = in_order || t.prefetch == 0 || t.prefetch == 8192;
    return is_sensible(t, site) && passes_used && one_distance && (t.unroll || Quant::weights > run_length) &&
           2 * t.vectors * t.columns <= site.limits.vector_registers;
  }
};

struct Int8Tile : TilePolicy {
  static constexpr std::string_view name = "int8_tile";
  static constexpr Precision precision = Precision::int8;
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/tile.hpp",
                                 .code = "kiln::cpu::Int8TileCode"};

  template <class Quant, TileTuning T, class Shape>
  using Code = Int8TileCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr TileTuning start(const Site& site) {
    const int registers = site.limits.vector_registers;
    if (site.limits.vector_bytes == 32 && site.problem.layout == Layout::rows16 && site.extent > 2 &&
        site.extent % 2 == 0) {
      // AVX2 is bound by its count of instructions, and two vectors share each broadcast of x.
      const int passes = site.extent > 32 ? 32 : site.extent > 16 ? 16 : site.extent > 8 ? 8 : 4;
      return {.vectors = 2,
              .columns = site.extent == 4 ? 4 : 2,
              .passes = site.extent == 4 ? 1 : passes,
              .prefetch = 8192,
              .chunks = chunks_for(site),
              .unroll = Quant::weights == run_length};
    }
    if (site.extent > registers / 4) {
      return {.vectors = most(registers / 16, 1),
              .columns = site.extent > 8 ? 2 : 1,
              .passes = site.extent > 16 ? 16 : 8,
              .prefetch = 8192,
              .chunks = chunks_for(site),
              .unroll = Quant::weights == run_length};
    }
    // One whole strip makes packed weights a single stream. For one row of x, two vectors are faster still.
    const int columns = columns_for(site, 8);
    const int packed = most(rows16::rows / lanes_of(site), site.extent == 1 ? 2 : 1);
    const int strip = site.problem.layout == Layout::rows16 ? packed : 1;
    return {.vectors = least(strip, most(registers / 4 / columns, 1)),
            .columns = columns,
            .prefetch = 8192,
            .chunks = chunks_for(site)};
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return room_for(site,
                    site.problem.k / run_length * std::int64_t{sizeof(Int8Run<run_length / Quant::group>)});
  }

 private:
  // Cores are seldom equally fast, so threads take chunks wherever one is long enough to be read as a stream.
  static constexpr int chunks_for(const Site& site) {
    const double work = static_cast<double>(site.problem.n * site.problem.k) *
                        most(1.0, static_cast<double>(site.extent) / 4);
    const double share = work / site.limits.compute_units;
    if (site.limits.compute_units == 1 || share < 2e6) return 0;
    return share < 16e6 ? 4 : 16;
  }
};

struct FloatTile : TilePolicy {
  static constexpr std::string_view name = "float_tile";
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/tile.hpp",
                                 .code = "kiln::cpu::FloatTileCode"};

  template <class Quant, TileTuning T, class Shape>
  using Code = FloatTileCode<Quant, T, Shape>;

  // A run is four times the code of int8_tile's, so a block of several is never unrolled.
  template <class Quant>
  static constexpr bool fits(const TileTuning& t, const Site& site) {
    return TilePolicy::fits<Quant>(t, site) && t.unroll == (Quant::weights == run_length);
  }

  template <class Quant>
  static constexpr TileTuning start(const Site& site) {
    const int vectors = site.extent > 1 ? 2 : 1;
    return {.vectors = vectors,
            .columns = columns_for(site, 4),
            .passes = site.extent > 16 ? 8 : 1,
            .prefetch = 8192,
            .unroll = Quant::weights == run_length};
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return room_for(site, 4 * site.problem.k);
  }
};

}  // namespace kiln::cpu
