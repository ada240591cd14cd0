// Convolution as a blocked product (dense/gemm.hpp) for each group, with no matrix of patches in memory.
//
// In NHWC the pixels are the rows: each tile reads its patches where they lie in the image, and vectors run
// along the filters. In NCHW the filters are the rows, and patches are gathered as they are packed, a block
// at a time. Stage 0 pads the images, unless they can be read as they are.
#pragma once

#include "kernel_templates/cpu/convolution/padded.hpp"
#include "kernel_templates/cpu/dense/gemm.hpp"

namespace kiln::cpu {

KILN_INLINE constexpr bool reads_in_place(Element type, const ConvolutionProblem& problem) {
  const convolution::Sweep columns = convolution::across(problem);
  if (problem.padding != 0 || columns.padding != 0) return false;
  if (problem.data_format == ImageLayout::nhwc) return type == Element::f32;
  return problem.filter_height == 1 && columns.taps == 1 && problem.stride == 1 && columns.stride == 1;
}

KILN_INLINE constexpr i64 padded_bytes(Element type, const ConvolutionProblem& problem, i64 batch) {
  return reads_in_place(type, problem) ? 0 : PaddedImages{problem}.bytes(batch);
}

KILN_INLINE constexpr GemmSizes gemm_sizes(Element type, const ConvolutionProblem& problem, i64 batch) {
  using namespace convolution;
  const bool narrow = type != Element::f32;
  if (problem.data_format == ImageLayout::nhwc)
    return {problem.groups, batch * output_pixels(problem), group_filters(problem), depth(problem), false,
            narrow};
  return {
      batch * problem.groups, group_filters(problem), output_pixels(problem), depth(problem), narrow, narrow};
}

inline namespace KILN_ISA {
namespace dense {

// A left operand whose rows are the patches of padded NHWC images.
struct PatchRows {
  PaddedImages padded;
  const float* images;

  [[nodiscard]] KILN_ON_CPU const float* row(i64 pixel) const {
    const convolution::Sweep rows = convolution::down(padded.problem);
    const convolution::Sweep columns = convolution::across(padded.problem);
    if (columns.outputs() == columns.size && padded.height() == rows.outputs() && columns.padding == 0 &&
        columns.stride == 1)
      return images + pixel * pitch();
    const u64 line = static_cast<u64>(pixel) / static_cast<u64>(most<i64>(columns.outputs(), 1));
    const auto image = static_cast<i64>(line / static_cast<u64>(most<i64>(rows.outputs(), 1)));
    const auto h = static_cast<i64>(line) - image * rows.outputs();
    return images + padded.axes().at(image, 0, h * rows.stride,
                                     (pixel - static_cast<i64>(line) * columns.outputs()) * columns.stride);
  }

  [[nodiscard]] KILN_ON_CPU i64 pitch() const {
    return convolution::across(padded.problem).stride * padded.problem.channels;
  }

  // With one group and no dilation, a whole row of taps is contiguous.
  [[nodiscard]] KILN_ON_CPU Run run(i64 first, i64 end) const {
    const convolution::Sweep columns = convolution::across(padded.problem);
    const i64 joined = padded.problem.groups == 1 && columns.dilation == 1 ? columns.taps : 1;
    const i64 length = most<i64>(joined * convolution::group_channels(padded.problem), 1);
    const i64 tap = first / length * joined;
    return {padded.offset(first % length, tap / columns.taps, tap % columns.taps),
            least(length - first % length, end - first)};
  }

  static KILN_ON_CPU void stage(Items /*rows*/, Items /*steps*/, float* /*to*/, i64 /*stride*/) {}
};

// A right operand whose columns are the patches of one padded NCHW image.
struct PatchColumns {
  PaddedImages padded;
  const float* image;

  // Stage 0 has just had the image in cache.
  static KILN_ON_CPU Lookahead lookahead(Items /*steps*/, Items /*columns*/) { return {}; }

  // A panel's columns are pieces of the output's rows. They are moved in whole vectors, and what one writes
  // too much, the next overwrites.
  template <bool Far, int Width>
  KILN_ON_CPU void pack(Items steps, Items columns, Panels<Width> to) const {
    const ConvolutionProblem& problem = padded.problem;
    const i64 width = most<i64>(convolution::across(problem).outputs(), 1);
    for (i64 first = columns.begin; first < columns.end; first += Width) {
      i64 sources[Width];
      i64 places[Width];
      int moves = 0;
      for (i64 pixel = first; pixel < least(first + Width, columns.end);
           pixel += least<i64>(lanes, width - pixel % width)) {
        sources[moves] = padded.axes().at(0, 0, pixel / width * problem.stride, pixel % width);
        places[moves++] = pixel - first;
      }
      for (i64 step = steps.begin; step < steps.end; ++step) {
        const i64 line = step / problem.filter_width;
        const float* from = image + padded.offset(line / problem.filter_height, line % problem.filter_height,
                                                  step % problem.filter_width);
        float* place = to.at(step - steps.begin, first - columns.begin);
        for (int i = 0; i < moves; ++i) store(place + places[i], load<Floats>(from + sources[i]));
      }
    }
  }
};

}  // namespace dense

template <class Q, GemmTuning T, class Shape, bool Packs>
struct ConvolutionGemmCode {
  using Call = ConvolutionCall;
  static constexpr int stages = 2;

  template <int Stage>
  __attribute__((flatten)) static void run(const Call& call, int thread, int threads) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    if (convolution::output_pixels(problem) == 0 || problem.filters == 0) return;
    if constexpr (Stage == 0) {
      if (!reads_in_place(Q::element, problem)) dense::pad_images(Q::element, problem, call, thread, threads);
    } else if (problem.data_format == ImageLayout::nhwc) {
      if constexpr (may_be(ImageLayout::nhwc)) multiply_pixels(problem, call, thread, threads);
    } else {
      if constexpr (Packs && may_be(ImageLayout::nchw)) multiply_planes(problem, call, thread, threads);
    }
  }

 private:
  static constexpr ConvolutionProblem known = Shape::resolve(ConvolutionProblem{});

  // Saves compiling what a Fixed shape rules out.
  static constexpr bool may_be(ImageLayout format) {
    return Shape::resolve(ConvolutionProblem{.data_format = format}).data_format == format;
  }

  template <i64 KnownN, class OperandsOf>
  static KILN_FLATTENED void multiply(const ConvolutionProblem& problem, const Call& call, int thread,
                                      int threads, OperandsOf operands_of) {
    dense::multiply<T, Packs, KnownN>(
        gemm_sizes(Q::element, problem, call.args.batch),
        parts::after(call.workspace, padded_bytes(Q::element, problem, call.args.batch)), thread, threads,
        operands_of);
  }

  static KILN_FLATTENED void multiply_pixels(const ConvolutionProblem& problem, const Call& call, int thread,
                                             int threads) {
    using namespace dense;
    const auto* images =
        static_cast<const float*>(reads_in_place(Q::element, problem) ? call.args.x : call.workspace.data);
    multiply<convolution::group_filters(known)>(problem, call, thread, threads, [&](i64 group) KILN_LAMBDA {
      const i64 filter = group * convolution::group_filters(problem);
      return Operands<PatchRows, PlainRight>{
          {{problem}, images + group * convolution::group_channels(problem)},
          {Matrix{Q::element, call.args.weights, problem.filters}.from(0, filter)},
          {.type = Q::element,
           .data = call.args.y,
           .start = filter,
           .stride = problem.filters,
           .column_bias = problem.bias ? call.args.bias + filter : nullptr}};
    });
  }

  static KILN_FLATTENED void multiply_planes(const ConvolutionProblem& problem, const Call& call, int thread,
                                             int threads) {
    using namespace dense;
    const i64 pixels = convolution::output_pixels(problem);
    const i64 filters = convolution::group_filters(problem);
    const i64 channels = convolution::group_channels(problem);
    const auto with = [&]<class Right>(i64 product, Right right) KILN_LAMBDA {
      const i64 filter = product % problem.groups * filters;
      return Operands<PlainLeft, Right>{
          {Matrix{Q::element, call.args.weights, convolution::depth(problem)}.from(filter, 0)},
          right,
          {.type = Q::element,
           .data = call.args.y,
           .start = product * filters * pixels,
           .stride = pixels,
           .row_bias = problem.bias ? call.args.bias + filter : nullptr}};
    };
    constexpr i64 known_pixels = convolution::output_pixels(known);
    if (reads_in_place(Q::element, problem)) {
      multiply<known_pixels>(problem, call, thread, threads, [&](i64 product) KILN_LAMBDA {
        return with(product, PlainRight{Matrix{Q::element, call.args.x, pixels}.from(product * channels, 0)});
      });
      return;
    }
    const PaddedImages padded{problem};
    multiply<known_pixels>(problem, call, thread, threads, [&](i64 product) KILN_LAMBDA {
      return with(product, PatchColumns{padded, static_cast<const float*>(call.workspace.data) +
                                                    product * channels * padded.axes().channel});
    });
  }
};

template <class Q, GemmTuning T, class Shape>
using PackedConvolutionCode = ConvolutionGemmCode<Q, T, Shape, true>;

template <class Q, GemmTuning T, class Shape>
using DirectConvolutionCode = ConvolutionGemmCode<Q, T, Shape, false>;

}  // namespace KILN_ISA
}  // namespace kiln::cpu
