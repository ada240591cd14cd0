// The built-in CPU kernels for convolution, in order of preference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernel_templates/cpu/convolution/depthwise.hpp"
#include "kernel_templates/cpu/convolution/gemm.hpp"
#include "kernel_templates/cpu/convolution/winograd.hpp"
#include "kiln/kernels/dense/cpu_gemm.hpp"
#include "kiln/operations/convolution_signature.hpp"

namespace kiln::cpu {

struct ConvolutionProduct {
  using Signature = ConvolutionSignature;
  static constexpr int stages = 2;

  template <class Quant>
  static constexpr GemmSizes sizes(const Site<ConvolutionProblem>& site) {
    return gemm_sizes(Quant::element, site.problem, site.extent);
  }

  template <class Quant>
  static constexpr std::int64_t reserved(const Site<ConvolutionProblem>& site) {
    return padded_bytes(Quant::element, site.problem, site.extent);
  }

  static constexpr double multiply_adds(const Site<ConvolutionProblem>& site) {
    return static_cast<double>(site.extent * convolution::y_axes(site.problem).outer) *
           static_cast<double>(convolution::depth(site.problem));
  }
};

struct DirectConvolution : GemmPolicy<ConvolutionProduct, false> {
  static constexpr std::string_view name = "direct_gemm";
  static constexpr Source source{.header = "kernel_templates/cpu/convolution/gemm.hpp",
                                 .code = "kiln::cpu::DirectConvolutionCode"};

  template <class Quant, GemmTuning T, class Shape>
  using Code = DirectConvolutionCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool handles(const Site& site) {
    return site.problem.data_format == ImageLayout::nhwc;
  }

  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    return site.extent * convolution::output_pixels(site.problem) <= most_unpacked_rows;
  }
};

struct PackedConvolution : GemmPolicy<ConvolutionProduct, true> {
  static constexpr std::string_view name = "packed_gemm";
  static constexpr Source source{.header = "kernel_templates/cpu/convolution/gemm.hpp",
                                 .code = "kiln::cpu::PackedConvolutionCode"};

  template <class Quant, GemmTuning T, class Shape>
  using Code = PackedConvolutionCode<Quant, T, Shape>;
};

struct Winograd : KernelPolicy<ConvolutionSignature, WinogradTuning, DeviceKind::cpu> {
  static constexpr std::string_view name = "winograd";
  static constexpr Source source{.header = "kernel_templates/cpu/convolution/winograd.hpp",
                                 .code = "kiln::cpu::WinogradCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes =
      make_axes(axis<&Tuning::rows>(3, 4, 5, 6, 7, 8), axis<&Tuning::vectors>(1, 2, 3, 4, 6),
                axis<&Tuning::depth>(32, 64, 128, 256), axis<&Tuning::unroll>(1, 2, 4));

  template <class Quant, Tuning T, class Shape>
  using Code = WinogradCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool supports = Quant::element == Element::f32;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return t.rows >= 1 && t.rows <= Tuning::most_rows && t.vectors >= 1 && t.depth >= 16 &&
           t.depth % 16 == 0 && t.depth <= Tuning::most_depth &&
           16 * t.vectors * t.depth <= Tuning::most_panel && t.unroll >= 1;
  }

  template <class Quant>
  static constexpr bool handles(const Site& site) {
    const auto is_plain = [](const convolution::Sweep& s) {
      return s.size != 0 && s.taps == 3 && s.stride == 1 && s.dilation == 1;
    };
    const ConvolutionProblem& p = site.problem;
    return p.data_format == ImageLayout::nhwc && p.groups == 1 && p.channels != 0 && p.filters != 0 &&
           is_plain(convolution::down(p)) && is_plain(convolution::across(p));
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return tiles::is_distinct(t.depth, 32, site.problem.channels) &&
           tiles::is_promising({t.rows, t.vectors}, most<std::int64_t>(squares(site), 3),
                               site.problem.filters, site.limits);
  }

  // The transforms must be small beside the products.
  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    return site.problem.channels >= 16 && site.problem.filters >= 16 && squares(site) >= 9;
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    const std::int64_t four_vectors = 4 * tiles::lanes_of(site.limits);
    const tiles::Size tile = tiles::cheapest(most<std::int64_t>(squares(site), 3),
                                             least(site.problem.filters, four_vectors), site.limits);
    return {tile.rows, tile.vectors, tiles::covering(site.problem.channels, 32, 64), 2};
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    return Plan{}.then().worth(tiles::as_bytes(ConvolutionProduct::multiply_adds(site) / 2, 0));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(4 * Tuning::scratch * site.limits.compute_units);
  }

 private:
  static constexpr std::int64_t squares(const Site& site) {
    return site.extent * winograd_squares(site.problem);
  }
};

struct Depthwise : KernelPolicy<ConvolutionSignature, DepthwiseTuning, DeviceKind::cpu> {
  static constexpr std::string_view name = "depthwise";
  static constexpr Source source{.header = "kernel_templates/cpu/convolution/depthwise.hpp",
                                 .code = "kiln::cpu::DepthwiseCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes =
      make_axes(axis<&Tuning::outputs>(1, 2, 3, 4, 7, 8), axis<&Tuning::vectors>(1, 2, 3, 4, 8));

  template <class Quant, Tuning T, class Shape>
  using Code = DepthwiseCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return t.outputs >= 1 && t.vectors >= 1 && t.outputs * t.vectors <= 32;
  }

  // In NCHW a channel may have several filters.
  template <class Quant>
  static constexpr bool handles(const Site& site) {
    const ConvolutionProblem& p = site.problem;
    return p.channels == p.groups &&
           (p.data_format == ImageLayout::nchw ? p.filters != 0 : p.filters == p.groups);
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return tiles::fits_registers({t.outputs, t.vectors}, site.limits) &&
           t.vectors <= most<std::int64_t>(vectors_of(site), 1);
  }

  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    return convolution::group_filters(site.problem) <= 2;
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    const int vectors =
        static_cast<int>(least<std::int64_t>(vectors_of(site), site.limits.vector_registers / 8));
    return {.outputs = vectors > 1 ? 4 : 7, .vectors = most(vectors, 1)};
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    return Plan{}.then().then().worth(tiles::as_bytes(2 * ConvolutionProduct::multiply_adds(site), 0));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return site.problem.data_format == ImageLayout::nchw
               ? static_cast<std::size_t>(PaddedImages{site.problem}.bytes(site.extent))
               : 0;
  }

 private:
  static constexpr std::int64_t vectors_of(const Site& site) {
    const ConvolutionProblem& p = site.problem;
    return ceil_div(p.data_format == ImageLayout::nhwc ? p.channels : convolution::across(p).outputs(),
                    tiles::lanes_of(site.limits));
  }
};

using ConvolutionKernels = Kernels<Depthwise, Winograd, DirectConvolution, PackedConvolution>;

}  // namespace kiln::cpu
