// 2-D convolution as neural networks define it: filters slide unflipped over images with a border of zeros.
#pragma once

#include "kernel_templates/common/call.hpp"
#include "kernel_templates/common/element.hpp"

namespace kiln {

// The order of the axes of x and y. The weights' order follows from it.
enum class ImageLayout : i32 {
  nhwc,  // weights are [filter_height][filter_width][channels / groups][filters], as in TensorFlow
  nchw,  // weights are [filters][channels / groups][filter_height][filter_width], as in PyTorch
};

struct ConvolutionProblem {
  static constexpr i64 same = -1;

  Range batch = {};
  i64 channels = 0;
  i64 height = 0;
  i64 width = 0;
  i64 filters = 0;  // the channels of y
  i64 filter_height = 1;
  i64 filter_width = 1;
  i64 stride = 1;
  i64 padding = 0;  // on each side
  i64 dilation = 1;
  i64 groups = 1;  // a filter sees only the channels of its own group
  // Along the width, where that differs from the height.
  i64 stride_w = same;
  i64 padding_w = same;
  i64 dilation_w = same;
  ImageLayout data_format = ImageLayout::nhwc;
  Precision precision = Precision::f16;  // F32 tensors are exact whatever it says
  bool bias = false;
};

// x, the weights and y are all of the operation's type, and have no gaps.
struct ConvolutionArgs {
  i64 batch = 1;
  const void* weights = nullptr;
  const void* x = nullptr;
  void* y = nullptr;
  const float* bias = nullptr;  // [filters]; read only if the problem has one
};

using ConvolutionCall = Call<ConvolutionArgs, ConvolutionProblem>;

namespace convolution {

// How a filter moves along one axis of an image.
struct Sweep {
  i64 size;
  i64 taps;
  i64 stride;
  i64 padding;
  i64 dilation;

  [[nodiscard]] KILN_INLINE constexpr i64 reach() const { return (taps - 1) * dilation + 1; }
  [[nodiscard]] KILN_INLINE constexpr i64 outputs() const {
    return size == 0 ? 0 : (size + 2 * padding - reach()) / stride + 1;
  }
  // Outside 0 to size - 1 it lies in the padding.
  [[nodiscard]] KILN_INLINE constexpr i64 source(i64 output, i64 tap) const {
    return output * stride - padding + tap * dilation;
  }
  [[nodiscard]] KILN_INLINE constexpr bool holds(i64 position) const {
    return static_cast<u64>(position) < static_cast<u64>(size);
  }
};

KILN_INLINE constexpr Sweep down(const ConvolutionProblem& p) {
  return {p.height, p.filter_height, p.stride, p.padding, p.dilation};
}

KILN_INLINE constexpr i64 own_or(i64 own, i64 shared) {
  return own == ConvolutionProblem::same ? shared : own;
}

KILN_INLINE constexpr Sweep across(const ConvolutionProblem& p) {
  return {p.width, p.filter_width, own_or(p.stride_w, p.stride), own_or(p.padding_w, p.padding),
          own_or(p.dilation_w, p.dilation)};
}

KILN_INLINE constexpr i64 group_channels(const ConvolutionProblem& p) { return p.channels / p.groups; }
KILN_INLINE constexpr i64 group_filters(const ConvolutionProblem& p) { return p.filters / p.groups; }
KILN_INLINE constexpr i64 output_pixels(const ConvolutionProblem& p) {
  return down(p).outputs() * across(p).outputs();
}
// How many products one output sums.
KILN_INLINE constexpr i64 depth(const ConvolutionProblem& p) {
  return p.filter_height * p.filter_width * group_channels(p);
}

// Where a tensor's elements are. For the weights, `outer` counts filters, and `channel` within a group.
struct Axes {
  i64 outer;
  i64 channel;
  i64 row;
  i64 column;

  [[nodiscard]] KILN_INLINE constexpr i64 at(i64 n, i64 c, i64 h, i64 w) const {
    return n * outer + c * channel + h * row + w * column;
  }
};

KILN_INLINE constexpr Axes image_axes(ImageLayout layout, i64 channels, i64 height, i64 width) {
  const i64 image = channels * height * width;
  return layout == ImageLayout::nhwc ? Axes{image, 1, width * channels, channels}
                                     : Axes{image, height * width, width, 1};
}

KILN_INLINE constexpr Axes x_axes(const ConvolutionProblem& p) {
  return image_axes(p.data_format, p.channels, p.height, p.width);
}

KILN_INLINE constexpr Axes y_axes(const ConvolutionProblem& p) {
  return image_axes(p.data_format, p.filters, down(p).outputs(), across(p).outputs());
}

KILN_INLINE constexpr Axes weight_axes(const ConvolutionProblem& p) {
  const i64 tap = group_channels(p) * p.filters;
  return p.data_format == ImageLayout::nhwc
             ? Axes{1, p.filters, p.filter_width * tap, tap}
             : Axes{depth(p), p.filter_height * p.filter_width, p.filter_width, 1};
}

}  // namespace convolution
}  // namespace kiln
