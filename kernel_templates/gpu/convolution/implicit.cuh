// Convolution as one dense product for each group: a Form for gemm/code.cuh. The matrix of patches is never
// stored. In NHWC its lines are the product's rows, and in NCHW its columns, so that y's neighbours are
// neighbouring columns either way.
#pragma once

#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/gpu/gemm/code.cuh"

namespace kiln::gpu::gemm {

// Whether x itself is the matrix of patches.
KILN_INLINE constexpr bool is_pointwise(const ConvolutionProblem& p) {
  return p.filter_height * p.filter_width * p.stride * convolution::across(p).stride == 1 &&
         p.padding + convolution::across(p).padding == 0;
}

KILN_INLINE constexpr bool has_patch_vectors(const ConvolutionProblem& p, int count) {
  if (p.data_format == ImageLayout::nhwc) return convolution::group_channels(p) % count == 0;
  return is_pointwise(p) && p.height * p.width % count == 0;
}

// A Source (see gemm/loader.cuh) with a line for each output pixel. k runs in the order of the weights.
template <bool Nhwc, bool Gathers>
struct Patches {
  static constexpr bool along_k = Nhwc;
  static constexpr bool gathers = Gathers;

  struct Line {
    const u8* corner;
    int row;
    int column;
  };

  struct Tap {
    i64 offset;
    int row;
    int column;
  };

  Element element;
  const u8* data;  // the group's first channel
  i64 lines;
  ConvolutionProblem problem;

  [[nodiscard]] KILN_DEVICE bool has_vectors(int count) const { return has_patch_vectors(problem, count); }

  [[nodiscard]] KILN_DEVICE Line line(u64 index) const {
    const auto width = static_cast<u64>(convolution::across(problem).outputs());
    const auto height = static_cast<u64>(convolution::down(problem).outputs());
    const i64 row = convolution::down(problem).source(index / width % height, 0);
    const i64 column = convolution::across(problem).source(index % width, 0);
    return {kept(data +
                 convolution::x_axes(problem).at(index / width / height, 0, row, column) * bytes_of(element)),
            static_cast<int>(row), static_cast<int>(column)};
  }

  [[nodiscard]] KILN_DEVICE Tap depth(u32 k) const {
    const auto channels = static_cast<u32>(convolution::group_channels(problem));
    const auto width = static_cast<u32>(problem.filter_width);
    const auto taps = static_cast<u32>(problem.filter_height * width);
    const u32 tap = taps == 1 ? 0 : Nhwc ? k / channels : k % taps;
    const u32 channel = Nhwc ? k - tap * channels : k / taps;
    const u32 row = tap / width * static_cast<u32>(problem.dilation);
    const u32 column = tap % width * static_cast<u32>(convolution::across(problem).dilation);
    const convolution::Axes axes = convolution::x_axes(problem);
    // 32 bits save instructions wherever an image allows them.
    const i64 offset = axes.at(0, channel, row, column) * bytes_of(element);
    const i64 furthest =
        axes.at(1, 0, convolution::down(problem).reach(), convolution::across(problem).reach());
    return {furthest < (1 << 29) ? static_cast<u32>(offset) : offset, static_cast<int>(row),
            static_cast<int>(column)};
  }

  [[nodiscard]] KILN_DEVICE Spot spot(const Line& line, const Tap& tap) const {
    const bool has_row = holds(convolution::down(problem), line.row, tap.row);
    const bool has_column = holds(convolution::across(problem), line.column, tap.column);
    return {line.corner + tap.offset, has_row && has_column};
  }

 private:
  static KILN_DEVICE bool holds(convolution::Sweep sweep, u32 corner, u32 tap) {
    return sweep.padding == 0 || corner + tap < static_cast<u32>(sweep.size);
  }
};

// What the host knows of it too.
template <class Q, bool Tensor>
struct ConvolutionFacts {
  static constexpr int value_bytes = Tensor ? 2 : 4;

  static KILN_INLINE constexpr Sizes sizes_at(const ConvolutionProblem& p, i64 batch) {
    const i64 pixels = batch * convolution::output_pixels(p);
    const i64 filters = convolution::group_filters(p);
    return p.data_format == ImageLayout::nhwc ? Sizes{p.groups, pixels, filters, convolution::depth(p)}
                                              : Sizes{p.groups, filters, pixels, convolution::depth(p)};
  }

  static KILN_INLINE constexpr Feed feed_of(const ConvolutionProblem& p) {
    constexpr int vector = 16 / value_bytes;
    constexpr bool converts = bytes_of(Q::element) != value_bytes;
    const bool x_gathers = converts || !has_patch_vectors(p, vector);
    return p.data_format == ImageLayout::nhwc
               ? Feed{value_bytes, x_gathers, converts || convolution::group_filters(p) % vector != 0}
               : Feed{value_bytes, converts || convolution::depth(p) % vector != 0, x_gathers};
  }

  static KILN_INLINE constexpr i64 sums_offset(const ConvolutionProblem& /*p*/, i64 /*batch*/) { return 0; }
};

template <class Q, bool Tensor, class Shape>
struct ConvolutionForm : ConvolutionFacts<Q, Tensor> {
  using Facts = ConvolutionFacts<Q, Tensor>;
  using Call = ConvolutionCall;
  static constexpr bool prepares = false;
  static constexpr ConvolutionProblem first =
      Shape::resolve(ConvolutionProblem{.data_format = ImageLayout::nhwc});
  static constexpr ConvolutionProblem last =
      Shape::resolve(ConvolutionProblem{.filter_height = 3, .data_format = ImageLayout::nchw});
  static constexpr Feed feed = Facts::feed_of(last);
  static constexpr Feed nhwc_feed = Facts::feed_of(first);

  static KILN_DEVICE Sizes sizes(const Call& call) {
    return Facts::sizes_at(Shape::resolve(call.problem), call.args.batch);
  }

  static KILN_DEVICE void* sums(const Call& call) { return call.workspace.data; }

  template <class Product>
  static KILN_DEVICE void multiply(Product& product, const Call& call) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    const i64 pixels = call.args.batch * convolution::output_pixels(problem);
    const i64 filters = convolution::group_filters(problem);
    const i64 depth = convolution::depth(problem);
    const u8* x = element_at(call.args.x, product.matrix() * convolution::group_channels(problem) *
                                              convolution::x_axes(problem).channel);
    const u8* weights =
        element_at(call.args.weights, product.matrix() * filters * convolution::weight_axes(problem).outer);
    with_flag<first.data_format == ImageLayout::nchw, last.data_format == ImageLayout::nchw>(
        problem.data_format == ImageLayout::nchw, [&](auto nchw) {
          constexpr bool is_nchw = decltype(nchw)::value;
          if constexpr (is_nchw) {
            product.add(Matrix<is_nchw, feed.a_gathers>{Q::element, weights, filters, depth, depth},
                        Patches<!is_nchw, feed.b_gathers>{Q::element, x, pixels, problem});
          } else {
            product.add(
                Patches<!is_nchw, nhwc_feed.a_gathers>{Q::element, x, pixels, problem},
                Matrix<is_nchw, nhwc_feed.b_gathers>{Q::element, weights, filters, problem.filters, filters});
          }
        });
  }

  static KILN_DEVICE Results results(const Call& call, i64 group) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    const convolution::Axes axes = convolution::y_axes(problem);
    const bool nhwc = problem.data_format == ImageLayout::nhwc;
    const i64 filter = group * convolution::group_filters(problem);
    return {.element = Q::element,
            .data = call.args.y,
            .first = filter * axes.channel,
            .row_stride = nhwc ? axes.column : axes.channel,
            .columns = sizes(call).columns,
            .run = nhwc ? 0 : axes.channel,
            .run_stride = nhwc ? 0 : axes.outer,
            .bias = !problem.bias ? Bias::none
                    : nhwc        ? Bias::by_column
                                  : Bias::by_row,
            .biases = problem.bias ? call.args.bias + filter : nullptr};
  }

 private:
  static KILN_DEVICE const u8* element_at(const void* data, i64 index) {
    return static_cast<const u8*>(data) + index * bytes_of(Q::element);
  }
};

template <class Q, Tuning T, class Shape>
using SimtConvolution = Code<ConvolutionForm<Q, false, Shape>, SimtMath<Q, T>, T>;

template <class Q, Tuning T, class Shape>
using TensorConvolution = Code<ConvolutionForm<Q, true, Shape>, TensorMath<Q, T>, T>;

}  // namespace kiln::gpu::gemm
