// A copy of x in F32 with its border of zeros, at the start of the workspace, so that no tap needs a test.
//
// In NCHW a row's columns are sorted by their remainder modulo the stride. What one tap reads for successive
// outputs is then contiguous.
#pragma once

#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/common/parts.hpp"
#include "kernel_templates/cpu/dense/matrix.hpp"
#include "kernel_templates/cpu/share.hpp"

namespace kiln::cpu {

struct PaddedImages {
  ConvolutionProblem problem;

  [[nodiscard]] KILN_INLINE constexpr i64 height() const { return problem.height + 2 * problem.padding; }
  [[nodiscard]] KILN_INLINE constexpr i64 phases() const {
    return problem.data_format == ImageLayout::nchw ? convolution::across(problem).stride : 1;
  }
  [[nodiscard]] KILN_INLINE constexpr i64 phase_width() const {
    return ceil_div(problem.width + 2 * convolution::across(problem).padding, phases());
  }
  [[nodiscard]] KILN_INLINE constexpr convolution::Axes axes() const {
    return convolution::image_axes(problem.data_format, problem.channels, height(), phases() * phase_width());
  }
  // From where a filter's first tap is to where another is.
  [[nodiscard]] KILN_INLINE constexpr i64 offset(i64 channel, i64 r, i64 s) const {
    const i64 column = s * convolution::across(problem).dilation;
    return axes().at(0, channel, r * problem.dilation, column % phases() * phase_width() + column / phases());
  }
  // Kernels may read up to 128 floats past the end.
  [[nodiscard]] KILN_INLINE constexpr i64 bytes(i64 batch) const {
    return parts::room_for_floats(1, batch * axes().outer + 128);
  }
};

inline namespace KILN_ISA {
namespace dense {

KILN_ON_CPU void fill_zeros(float* to, i64 size) {
  each_vector(size, [&](i64 i, i64 count) KILN_LAMBDA { store_first(Element::f32, to, i, Floats{}, count); });
}

KILN_ON_CPU void pad_row(Matrix from, i64 size, i64 border, float* to) {
  fill_zeros(to, border);
  each_vector(size, [&](i64 i, i64 count) KILN_LAMBDA {
    store_first(Element::f32, to, border + i, from.at(0, i, count), count);
  });
  fill_zeros(to + border + size, border);
}

KILN_ON_CPU void pad_strided_row(Matrix from, const convolution::Sweep& sweep, i64 phase_width, float* to) {
  for (i64 phase = 0; phase < least(sweep.stride, sweep.reach()); ++phase) {
    const i64 first = least(ceil_div(most<i64>(sweep.padding - phase, 0), sweep.stride), phase_width);
    const i64 end = ceil_div(most<i64>(sweep.size + sweep.padding - phase, 0), sweep.stride);
    float* line = to + phase * phase_width;
    fill_zeros(line, first);
    for (i64 i = first; i < end; ++i)
      line[i] = load_element(from.type, from.data, sweep.source(i, 0) + phase);
    fill_zeros(line + end, phase_width - end);
  }
}

// One thread's share. Rows and phases that a stride skips are left as they are.
KILN_ON_CPU void pad_images(Element type, const ConvolutionProblem& problem, const ConvolutionCall& call,
                            int thread, int threads) {
  const PaddedImages padded{problem};
  const convolution::Sweep rows = convolution::down(problem);
  const convolution::Sweep columns = convolution::across(problem);
  const bool is_planar = problem.data_format == ImageLayout::nchw;
  const i64 pixel = is_planar ? 1 : problem.channels;
  const Matrix x{type, call.args.x, problem.width * pixel};
  const Items mine =
      even_share(call.args.batch * (is_planar ? problem.channels : 1) * padded.height(), thread, threads);
  for (i64 line = mine.begin; line < mine.end; ++line) {
    const i64 row = line % padded.height();
    if (row % rows.stride >= rows.reach()) continue;
    float* to = static_cast<float*>(call.workspace.data) + line * padded.axes().row;
    if (!rows.holds(row - rows.padding)) {
      fill_zeros(to, padded.axes().row);
      continue;
    }
    const Matrix from = x.from(line / padded.height() * rows.size + row - rows.padding, 0);
    if (padded.phases() == 1) {
      pad_row(from, x.stride, columns.padding * pixel, to);
    } else {
      pad_strided_row(from, columns, padded.phase_width(), to);
    }
  }
}

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
