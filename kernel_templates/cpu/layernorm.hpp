// Layer normalization, mostly in two passes: one adds x and its squares, and one writes. Where the mean is
// larger than the deviation, the variance would cancel, so the first pass runs again around that mean.
// bulk/rows.hpp shares out the work.
#pragma once

#include "kernel_templates/common/layernorm.hpp"
#include "kernel_templates/cpu/bulk/rows.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

template <Element E, RowsTuning T>
struct LayerNormPasses {
  using Call = LayerNormCall;
  using Summary = Moments;

  static KILN_ON_CPU Summary summarize(const Stretch& s) {
    float shift = 0;
    for (int pass = 0;; ++pass) {
      const Sums<2> sums = add_up<T.unroll, 2>(s.n, [&](Floats* sum, i64 i, auto count) KILN_LAMBDA {
        Ahead::in_first_pass(s, i);
        const Floats distance = padded(read<E>(s.x, i, count) - shift, count, 0);
        sum[0] += distance;
        sum[1] = fma(distance, distance, sum[1]);
      });
      const Moments moments = Moments::of(shift, sums.at[0], sums.at[1], s.n);
      if (pass == 2 || (sums.at[1] <= 2 * moments.squares && sums.at[1] < math::infinity)) return moments;
      shift += moments.offset;
    }
  }

  static KILN_ON_CPU Summary join(const Summary* parts, const Cuts& cuts) {
    const auto mean_of = [&](i64 i)
                             KILN_LAMBDA { return static_cast<double>(parts[i].shift) + parts[i].offset; };
    double above_first = 0;
    for (i64 i = 0; i < cuts.count; ++i)
      above_first += static_cast<double>(cuts.length_of(i)) * (mean_of(i) - mean_of(0));
    const double mean = mean_of(0) + above_first / static_cast<double>(cuts.n);
    double squares = 0;
    for (i64 i = 0; i < cuts.count; ++i)
      squares += parts[i].squares +
                 static_cast<double>(cuts.length_of(i)) * (mean_of(i) - mean) * (mean_of(i) - mean);
    const auto shift = static_cast<float>(mean);
    return {shift, static_cast<float>(mean - shift), static_cast<float>(squares)};
  }

  static KILN_ON_CPU void finish(const Stretch& s, const Summary& /*own*/, const Summary& row,
                                 const LayerNormArgs& args) {
    const float scale = inverse_rms(row.squares, s.row_length, args.eps);
    const Floats level = splat(-row.offset * scale);
    const float shift = row.shift;
    write_run<E, T.unroll, T.stream>(s.y, s.n, [&](i64 i, auto count) KILN_LAMBDA {
      Ahead::in_slowest_pass(s, i);
      const Floats normal = fma(read<E>(s.x, i, count) - shift, splat(scale), level);
      return fma(normal,
                 args.gain != nullptr ? read<Element::f32>(args.gain, s.column + i, count) : splat(1.0F),
                 args.bias != nullptr ? read<Element::f32>(args.bias, s.column + i, count) : Floats{});
    });
  }

  static KILN_ON_CPU void in_lanes(Floats* columns, i64 n, const LayerNormArgs& args) {
    const auto count = static_cast<float>(n);
    Floats shift = {};
    for (i64 i = 0; i < n; ++i) shift += columns[i];
    shift /= count;
    Floats sum = {};
    Floats squares = {};
    for (i64 i = 0; i < n; ++i) {
      columns[i] -= shift;
      sum += columns[i];
      squares = fma(columns[i], columns[i], squares);
    }
    const Floats offset = sum / count;
    const Floats spread = math::at_least(squares - sum * offset, 0) / count + args.eps;
    const Floats scale = spread == 0.0F ? Floats{} : 1.0F / VectorMath::sqrt(spread);
    for (i64 i = 0; i < n; ++i) {
      columns[i] = fma((columns[i] - offset) * scale, splat(args.gain != nullptr ? args.gain[i] : 1.0F),
                       splat(args.bias != nullptr ? args.bias[i] : 0.0F));
    }
  }

 private:
  using Ahead = Lookahead<E, T.prefetch>;
};

}  // namespace bulk

using LayerNormCodes = bulk::RowCodes<bulk::LayerNormPasses>;

}  // namespace KILN_ISA
}  // namespace kiln::cpu
