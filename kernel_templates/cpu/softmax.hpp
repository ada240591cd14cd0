// Softmax in three passes: the maximum; the exponentials and their sum; the division. The exponentials wait
// in y or in spare memory where they can, and are else computed twice. bulk/rows.hpp shares out the work.
#pragma once

#include "kernel_templates/common/softmax.hpp"
#include "kernel_templates/cpu/bulk/rows.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

template <Element E, RowsTuning T>
struct SoftmaxPasses {
  using Call = SoftmaxCall;
  using Summary = Exponentials<float>;

  static KILN_ON_CPU Summary summarize(const Stretch& s) {
    Floats peaks[T.unroll];
    KILN_UNROLLED for (Floats& peak : peaks) peak = splat(-math::infinity);
    each_vector<T.unroll>(0, s.n, [&](i64 i, auto count, int chain) KILN_LAMBDA {
      Ahead::in_first_pass(s, i);
      peaks[chain] = VectorMath::larger(padded(read<E>(s.x, i, count), count, -math::infinity), peaks[chain]);
    });
    KILN_UNROLLED for (int chain = 1; chain < T.unroll; ++chain) peaks[0] =
        VectorMath::larger(peaks[0], peaks[chain]);

    Summary summary{largest_of(peaks[0]), 0};
    const float base = summary.base();
    summary.sum = add_up<T.unroll, 1>(s.n, [&](Floats* sum, i64 i, auto count) KILN_LAMBDA {
                    Ahead::in_slowest_pass(s, i);
                    const Floats power = power_at(s, i, count, base);
                    if (keeps(s)) write<Element::f32>(kept(s), i, count, power);
                    *sum += padded(power, count, 0);
                  }).at[0];
    return summary;
  }

  static KILN_ON_CPU Summary join(const Summary* parts, const Cuts& cuts) {
    Summary row{-math::infinity, 0};
    for (i64 i = 0; i < cuts.count; ++i) row.peak = most(row.peak, parts[i].peak);
    double sum = 0;
    for (i64 i = 0; i < cuts.count; ++i) sum += static_cast<double>(parts[i].sum) * weight_of(parts[i], row);
    return {row.peak, static_cast<float>(sum)};
  }

  static KILN_ON_CPU void finish(const Stretch& s, const Summary& own, const Summary& row,
                                 const SoftmaxArgs& /*args*/) {
    const float factor = s.n == s.row_length || !keeps(s) ? row.factor() : row.factor() * weight_of(own, row);
    const float base = row.base();
    write_run<E, T.unroll, T.stream>(s.y, s.n, [&](i64 i, auto count) KILN_LAMBDA {
      if (keeps(s)) return read<Element::f32>(kept(s), i, count) * factor;
      look_ahead<E, T.prefetch>(s.x, i);
      return power_at(s, i, count, base) * factor;
    });
  }

  static KILN_ON_CPU void in_lanes(Floats* columns, i64 n, const SoftmaxArgs& /*args*/) {
    Exponentials<Floats> rows{splat(-math::infinity), {}};
    for (i64 i = 0; i < n; ++i) rows.peak = VectorMath::larger(columns[i], rows.peak);
    const Floats base = rows.base();
    for (i64 i = 0; i < n; ++i) {
      columns[i] = VectorMath::exp_of_bounded(columns[i] - base);
      rows.sum += columns[i];
    }
    const Floats factor = rows.factor();
    for (i64 i = 0; i < n; ++i) columns[i] *= factor;
  }

 private:
  using Ahead = Lookahead<E, T.prefetch>;

  // y is the better place: the stores that fetch its lines then hide behind the arithmetic.
  static constexpr bool keeps_in_y = E == Element::f32 && !T.stream;
  static KILN_ON_CPU bool keeps(const Stretch& s) { return keeps_in_y || s.spare != nullptr; }
  static KILN_ON_CPU void* kept(const Stretch& s) { return keeps_in_y ? s.y : s.spare; }

  template <class Count>
  static KILN_ON_CPU Floats power_at(const Stretch& s, i64 i, Count count, float base) {
    return VectorMath::exp_of_bounded(read<E>(s.x, i, count) - base);
  }

  static KILN_ON_CPU float weight_of(const Summary& part, const Summary& row) {
    return VectorMath::exp_of_bounded(splat(part.peak - row.base()))[0];
  }
};

}  // namespace bulk

using SoftmaxCodes = bulk::RowCodes<bulk::SoftmaxPasses>;

}  // namespace KILN_ISA
}  // namespace kiln::cpu
