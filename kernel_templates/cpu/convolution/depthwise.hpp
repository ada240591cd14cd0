// Convolution in which each filter has a channel to itself, so that there is no product of matrices to
// exploit.
//
// A tile holds `outputs` x `vectors` sums in registers, and loads each tap once for all of them. In NHWC,
// vectors run along the channels, the outputs are neighbours in a row, and x is read in place. In NCHW,
// vectors run along a row of the padded copy that stage 0 makes, and the outputs are successive rows.
#pragma once

#include "kernel_templates/cpu/convolution/padded.hpp"
#include "kernel_templates/cpu/dense/tile.hpp"

namespace kiln::cpu {

struct DepthwiseTuning {
  int outputs = 4;
  int vectors = 2;
};

inline namespace KILN_ISA {

template <class Q, DepthwiseTuning T, class Shape>
struct DepthwiseCode {
  using Call = ConvolutionCall;
  static constexpr int stages = 2;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    const ConvolutionArgs args = call.args;
    if (convolution::output_pixels(problem) == 0) return;
    const i64 height = convolution::down(problem).outputs();
    if (problem.data_format == ImageLayout::nhwc) {
      const Items mine = even_share(Stage == 0 ? 0 : args.batch * height, thread, threads);
      for (i64 line = mine.begin; line < mine.end; ++line) {
        each_piece(problem.channels,
                   [&](i64 channel, i64 used) KILN_LAMBDA { sweep_row(problem, args, line, channel, used); });
      }
    } else if constexpr (Stage == 0) {
      dense::pad_images(Q::element, problem, call, thread, threads);
    } else {
      const i64 bands = ceil_div(height, T.outputs);
      const Items mine = even_share(args.batch * problem.filters * bands, thread, threads);
      for (i64 item = mine.begin; item < mine.end; ++item) {
        each_piece(convolution::across(problem).outputs(), [&](i64 column, i64 used) KILN_LAMBDA {
          filter_plane(problem, args, static_cast<const float*>(call.workspace.data), item / bands,
                       item % bands * T.outputs, column, used);
        });
      }
    }
  }

 private:
  using Tile = dense::Tile<T.outputs, T.vectors>;
  static constexpr int width = T.vectors * lanes;

  template <class Visit>
  static KILN_ON_CPU void each_piece(i64 size, Visit visit) {
    for (i64 first = 0; first + width <= size; first += width) visit(first, width);
    if (size % width != 0) visit(size - size % width, size % width);
  }

  // `line` counts y's rows through all the images.
  static KILN_ON_CPU void sweep_row(const ConvolutionProblem& problem, const ConvolutionArgs& args, i64 line,
                                    i64 channel, i64 used) {
    const convolution::Sweep columns = convolution::across(problem);
    for (i64 first = 0; first < columns.outputs(); first += T.outputs) {
      if (columns.holds(columns.source(first, 0)) &&
          columns.holds(columns.source(first + T.outputs - 1, columns.taps - 1))) {
        filter_pixels<true>(problem, args, line, first, channel, used);
      } else {
        filter_pixels<false>(problem, args, line, first, channel, used);
      }
    }
  }

  template <bool Inside>
  static KILN_ON_CPU void filter_pixels(const ConvolutionProblem& problem, const ConvolutionArgs& args,
                                        i64 line, i64 first, i64 channel, i64 used) {
    const convolution::Sweep rows = convolution::down(problem);
    const convolution::Sweep columns = convolution::across(problem);
    const auto count = [&](int v) KILN_LAMBDA { return lanes_below(used, v * lanes); };
    Tile tile;
    for (i64 r = 0; r < rows.taps; ++r) {
      const i64 row = rows.source(line % rows.outputs(), r);
      if (!rows.holds(row)) continue;
      const auto x = dense::Matrix{Q::element, args.x, problem.channels}.from(
          (line / rows.outputs() * rows.size + row) * columns.size, channel);
      const auto weights =
          dense::Matrix{Q::element, args.weights, problem.channels}.from(r * columns.taps, channel);
      KILN_ROLLED for (i64 s = 0; s < columns.taps; ++s) {
        Floats taps[T.vectors];
        KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) taps[v] = weights.at(s, v * lanes, count(v));
        tile.each([&](int output, int v, Floats& sum) KILN_LAMBDA {
          const i64 column = columns.source(first + output, s);
          if (Inside || columns.holds(column)) sum = fma(taps[v], x.at(column, v * lanes, count(v)), sum);
        });
      }
    }
    tile.each([&](int output, int v, Floats sum) KILN_LAMBDA {
      if (!Inside && first + output >= columns.outputs()) return;
      if (problem.bias) sum += load_first(Element::f32, args.bias, channel + v * lanes, count(v));
      store_first(Q::element, args.y,
                  (line * columns.outputs() + first + output) * problem.channels + channel + v * lanes, sum,
                  count(v));
    });
  }

  // `plane` counts y's channels through all the images.
  static KILN_ON_CPU void filter_plane(const ConvolutionProblem& problem, const ConvolutionArgs& args,
                                       const float* images, i64 plane, i64 first, i64 column, i64 used) {
    const PaddedImages padded{problem};
    const i64 height = convolution::down(problem).outputs();
    const i64 filter = plane % problem.filters;
    const float* x = images + plane / convolution::group_filters(problem) * padded.axes().channel + column;
    Tile tile;
    for (i64 r = 0; r < problem.filter_height; ++r) {
      for (i64 s = 0; s < problem.filter_width; ++s) {
        const Floats tap = splat(
            load_element(Q::element, args.weights, convolution::weight_axes(problem).at(filter, 0, r, s)));
        tile.each([&](int output, int v, Floats& sum) KILN_LAMBDA {
          const i64 row = least(first + output, height - 1) * problem.stride;
          if (v * lanes < used)
            sum =
                fma(tap, load<Floats>(x + row * padded.axes().row + padded.offset(0, r, s) + v * lanes), sum);
        });
      }
    }
    tile.each([&](int output, int v, Floats sum) KILN_LAMBDA {
      if (first + output >= height || v * lanes >= used) return;
      if (problem.bias) sum += args.bias[filter];
      const i64 index =
          (plane * height + first + output) * convolution::across(problem).outputs() + column + v * lanes;
      store_first(Q::element, args.y, index, sum, lanes_below(used, v * lanes));
    });
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
