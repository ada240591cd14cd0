// Layer normalization: the mean; the distances from it and their squares, which also give what the mean lost
// in rounding; the result. bulk/rows.cuh shares out the work.
#pragma once

#include "kernel_templates/common/layernorm.hpp"
#include "kernel_templates/gpu/bulk/rows.cuh"

namespace kiln::gpu {
namespace bulk {

struct LayerNormPasses {
  using Call = LayerNormCall;
  using Summary = Moments;
  static constexpr float padding = 0;

  template <int Width>
  static KILN_DEVICE bool allows_wide(const LayerNormArgs& args) {
    return is_aligned<Element::f32, Width>(args.gain) && is_aligned<Element::f32, Width>(args.bias);
  }

  template <class Part>
  static KILN_DEVICE Summary summarize(Part& part) {
    const auto total = part.template add_up<1>([](float* sum, float x, bool /*is_inside*/) { *sum += x; });
    const float shift = team_sum<Part::team, 0>(total.at[0]) / static_cast<float>(part.size());
    const auto own = part.template add_up<2>([&](float* sums, float x, bool is_inside) {
      const float distance = is_inside ? x - shift : 0;
      sums[0] += distance;
      sums[1] = multiply_add(distance, distance, sums[1]);
    });
    return around<Part::team>(shift, {own.at[0], own.at[1]}, part.size());
  }

  template <int Team>
  static KILN_DEVICE Summary join(const Summary* parts, const Cuts& cuts) {
    const float level = load<Summary>(parts).shift;
    float above = 0;
    for (i64 i = thread_number(); i < cuts.count; i += Team)
      above += static_cast<float>(cuts.length_of(i)) * load<Summary>(parts + i).mean_above(level);
    const float shift = level + team_sum<Team, 0>(above) / static_cast<float>(cuts.n);
    Distances own{0, 0};
    for (i64 i = thread_number(); i < cuts.count; i += Team) {
      const auto part = load<Summary>(parts + i);
      const float sum = static_cast<float>(cuts.length_of(i)) * part.mean_above(shift);
      own.merge({sum, part.squares + sum * part.mean_above(shift)});
    }
    return around<Team>(shift, own, cuts.n);
  }

  template <class Part>
  static KILN_DEVICE void finish(Part& part, const Summary& row, const LayerNormArgs& args, i64 n, i64 column,
                                 i64 y_start) {
    const float scale = inverse_rms(row.squares, n, args.eps);
    part.write(args.y, y_start, [&](typename Part::Piece piece, i64 at, i64 left) {
      using Columns = typename Part::Columns;
      const auto gain = Columns::template read<Access::read_only>(args.gain, column + at,
                                                                  args.gain != nullptr ? left : 0, 1);
      const auto bias =
          Columns::template read<Access::read_only>(args.bias, column + at, args.bias != nullptr ? left : 0);
      KILN_UNROLL for (u32 j = 0; j < sizeof piece / sizeof(float); ++j)
        piece.at[j] = multiply_add((piece.at[j] - row.shift - row.offset) * scale, gain.at[j], bias.at[j]);
      return piece;
    });
  }

 private:
  struct Distances {
    float sum;
    float squares;

    KILN_DEVICE void merge(const Distances& other) {
      sum += other.sum;
      squares += other.squares;
    }
  };

  template <int Team>
  static KILN_DEVICE Summary around(float shift, Distances own, i64 count) {
    const Distances all = merged<Team, 1>(own);
    return Moments::of(shift, all.sum, all.squares, count);
  }
};

}  // namespace bulk

using LayerNormCodes = bulk::RowCodes<bulk::LayerNormPasses>;

}  // namespace kiln::gpu
