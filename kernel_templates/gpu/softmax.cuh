// Softmax: the maximum, the sum of the exponentials, the division. For values that stay in registers the
// compiler computes each exponential once. bulk/rows.cuh shares out the work.
#pragma once

#include "kernel_templates/common/softmax.hpp"
#include "kernel_templates/gpu/bulk/rows.cuh"

namespace kiln::gpu {
namespace bulk {

struct SoftmaxPasses {
  using Call = SoftmaxCall;
  using Summary = Exponentials<float>;
  static constexpr float padding = -math::infinity;

  template <int Width>
  static KILN_DEVICE bool allows_wide(const SoftmaxArgs& /*args*/) {
    return true;
  }

  template <class Part>
  static KILN_DEVICE Summary summarize(Part& part) {
    const Summary summary{merged<Part::team>(part.largest()).value, 0};
    const float base = summary.base();
    const auto sum = part.template add_up<1>(
        [&](float* sums, float x, bool /*is_inside*/) { *sums += math::exp(x - base); });
    return {summary.peak, team_sum<Part::team, 1>(sum.at[0])};
  }

  template <int Team>
  static KILN_DEVICE Summary join(const Summary* parts, const Cuts& cuts) {
    Largest peak{-math::infinity};
    for (i64 i = thread_number(); i < cuts.count; i += Team) peak.merge({load<Summary>(parts + i).peak});
    const Summary row{merged<Team>(peak).value, 0};
    float sum = 0;
    for (i64 i = thread_number(); i < cuts.count; i += Team) {
      const auto part = load<Summary>(parts + i);
      sum += part.sum * math::exp(part.peak - row.base());
    }
    return {row.peak, team_sum<Team, 1>(sum)};
  }

  template <class Part>
  static KILN_DEVICE void finish(Part& part, const Summary& row, const SoftmaxArgs& args, i64 /*n*/,
                                 i64 /*column*/, i64 y_start) {
    const float base = row.base();
    const float factor = row.factor();
    part.write(args.y, y_start, [&](typename Part::Piece piece, i64 /*at*/, i64 /*left*/) {
      KILN_UNROLL for (float& x : piece.at)
        x = math::exp(x - base) * factor;
      return piece;
    });
  }
};

}  // namespace bulk

using SoftmaxCodes = bulk::RowCodes<bulk::SoftmaxPasses>;

}  // namespace kiln::gpu
