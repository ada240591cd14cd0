// The CPU kernels for F32, F16 and BF16 weights: one for each layout.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/matmul/outer.hpp"
#include "kernel_templates/cpu/matmul/row_dot.hpp"
#include "kiln/kernels/matmul/cpu_policy.hpp"

namespace kiln::cpu {

// Both hold `Height` vectors of weights, one of x, and a sum for each pair, in registers.
template <class Tuning, int Tuning::* Height, Layout Reads>
struct DensePolicy : MatMulPolicy<Tuning> {
  using Base = MatMulPolicy<Tuning>;
  using Site = typename Base::Site;

  template <class Quant>
  static constexpr bool supports = DenseQuant<Quant>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return t.*Height >= 1 && t.columns >= 1 && t.columns <= Base::most_columns &&
           t.*Height * t.columns <= 32 && t.prefetch >= 0 && t.chunks >= 0;
  }

  template <class Quant>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Reads && is_plain(site.problem);
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return Base::is_sensible(t, site) &&
           t.*Height * t.columns + least(t.*Height, t.columns) < site.limits.vector_registers;
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    Tuning t{.prefetch = 4096};
    t.*Height = site.extent > 2 && site.limits.vector_registers < 32 ? 2 : 4;
    if (site.extent == 1)
      t.*Height = Reads == Layout::gguf ? 1 : rows16::rows / Base::lanes_of(site);  // one stream
    t.columns = Base::columns_for(site, 6);
    return t;
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return Base::room_for(site, 4 * round_up(site.problem.k, 16));
  }
};

struct RowDot : DensePolicy<RowDotTuning, &RowDotTuning::rows, Layout::gguf> {
  static constexpr std::string_view name = "row_dot";
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/row_dot.hpp",
                                 .code = "kiln::cpu::RowDotCode"};
  static constexpr auto axes =
      make_axes(axis<&RowDotTuning::rows>(1, 2, 3, 4, 6, 8), axis<&RowDotTuning::columns>(1, 2, 3, 4, 6, 8),
                axis<&RowDotTuning::prefetch>(0, 2048, 4096, 8192), axis<&RowDotTuning::chunks>(0, 4, 16));

  template <class Quant, RowDotTuning T, class Shape>
  using Code = RowDotCode<Quant, T, Shape>;
};

struct Outer : DensePolicy<OuterTuning, &OuterTuning::vectors, Layout::rows16> {
  static constexpr std::string_view name = "outer";
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/outer.hpp",
                                 .code = "kiln::cpu::OuterCode"};
  static constexpr auto axes = make_axes(
      axis<&OuterTuning::vectors>(1, 2, 3, 4, 6, 8), axis<&OuterTuning::columns>(1, 2, 3, 4, 6, 8, 11, 13),
      axis<&OuterTuning::prefetch>(0, 2048, 4096, 8192), axis<&OuterTuning::chunks>(0, 4, 16));

  template <class Quant, OuterTuning T, class Shape>
  using Code = OuterCode<Quant, T, Shape>;
};

}  // namespace kiln::cpu
