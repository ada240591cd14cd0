// 3 x 3 convolution of F32 images in NHWC by Winograd's F(2 x 2, 3 x 3): 16 products for a square of four
// outputs, in place of 36. Its transforms only add, subtract and halve, and an output still depends on its
// own patch alone, so it is about as accurate as the plain sum.
//
// A thread transforms the weights of `depth` channels and one tile's width of filters into the second-level
// cache. Then, for `rows` squares at a time, it transforms their inputs, takes 16 tiles of products, and adds
// their transforms to y. Nothing transformed ever goes to memory.
#pragma once

#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/cpu/dense/lookahead.hpp"
#include "kernel_templates/cpu/dense/split.hpp"
#include "kernel_templates/cpu/dense/tile.hpp"

namespace kiln::cpu {

struct WinogradTuning {
  static constexpr int most_rows = 8;
  static constexpr int most_depth = 256;
  static constexpr int most_panel = 8192;  // depth times the tile's width, in floats
  // One thread's, in floats: zeros, 16 panels of weights, and 16 sets of rows.
  static constexpr i64 scratch = most_depth + 16 * (most_panel + 16) + 16 * (most_rows * most_depth + 16);

  int rows = 6;
  int vectors = 2;
  int depth = 64;
  int unroll = 1;
};

KILN_INLINE constexpr i64 winograd_squares(const ConvolutionProblem& problem) {
  return ceil_div(convolution::down(problem).outputs(), 2) *
         ceil_div(convolution::across(problem).outputs(), 2);
}

inline namespace KILN_ISA {

template <class Q, WinogradTuning T, class Shape>
class WinogradCode {
 public:
  using Call = ConvolutionCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    const dense::Seat seat(call.workspace, WinogradTuning::scratch, thread, threads);
    if (!seat.is_taken()) return;
    const dense::Share mine =
        dense::share_among(ceil_div(problem.filters, width), T.vectors, ceil_div(problem.filters, lanes),
                           call.args.batch * winograd_squares(problem), 6, thread, seat.threads);
    for (int i = 0; i < T.depth; i += lanes) store(seat.scratch + i, Floats{});
    for (i64 panel = mine.panels.begin; panel < mine.panels.end; ++panel) {
      for (i64 channel = 0; channel < problem.channels; channel += T.depth) {
        const Block block{call, seat.scratch, panel * width, channel};
        transform_weights(block);
        const bool is_last = channel + T.depth >= problem.channels;
        dense::Lookahead next = lookahead(
            {call, seat.scratch, (is_last ? panel + 1 : panel) * width, is_last ? 0 : channel + T.depth});
        i64 tall = dense::tall_tiles<T.rows>(mine.rows.end - mine.rows.begin);
        for (i64 first = mine.rows.begin; first < mine.rows.end;) {
          const int count = tall-- > 0 ? T.rows : static_cast<int>(least<i64>(fewer, mine.rows.end - first));
          Floats products[T.rows][T.vectors][16];
          for (int row = 0; row < count; ++row) transform_input(block, first + row, row);
          count <= fewer ? multiply<fewer>(block, products, next) : multiply<T.rows>(block, products, next);
          for (int row = 0; row < count; ++row) add_outputs(block, first + row, products[row]);
          first += count;
        }
      }
    }
  }

 private:
  static constexpr int width = T.vectors * lanes;
  static constexpr int fewer = most(T.rows - 1, 1);
  // A line apart, so that the 16 do not share a set of the cache.
  static constexpr i64 weights_apart = T.depth * width + 16;
  static constexpr i64 inputs_apart = T.rows * T.depth + 16;

  struct Block {
    const Call& call;
    float* scratch;
    i64 filter;  // the first
    i64 channel;

    [[nodiscard]] KILN_ON_CPU ConvolutionProblem problem() const { return Shape::resolve(call.problem); }
    [[nodiscard]] KILN_ON_CPU i64 channels() const {
      return problem().channels % T.depth == 0 ? T.depth : least<i64>(T.depth, problem().channels - channel);
    }
    [[nodiscard]] KILN_ON_CPU i64 filters(int v) const {
      return problem().filters % width == 0 ? lanes : lanes_below(problem().filters, filter + v * lanes);
    }
    [[nodiscard]] KILN_ON_CPU float* weights() const { return scratch + T.depth; }
    [[nodiscard]] KILN_ON_CPU float* inputs() const { return weights() + 16 * weights_apart; }
  };

  struct Square {
    i64 image;
    i64 row;  // of its first output
    i64 column;

    KILN_ON_CPU Square(const ConvolutionProblem& problem, i64 number) {
      const i64 across = ceil_div(convolution::across(problem).outputs(), 2);
      image = number / winograd_squares(problem);
      row = number % winograd_squares(problem) / across * 2;
      column = number % across * 2;
    }
  };

  static KILN_ON_CPU void spread_taps(Floats a, Floats b, Floats c, Floats (&to)[4]) {
    const Floats ends = (a + c) * 0.5F;
    to[0] = a;
    to[1] = fma(b, splat(0.5F), ends);
    to[2] = fma(b, splat(-0.5F), ends);
    to[3] = c;
  }

  static KILN_ON_CPU void spread_pixels(const Floats (&from)[4], Floats (&to)[4]) {
    to[0] = from[0] - from[2];
    to[1] = from[1] + from[2];
    to[2] = from[2] - from[1];
    to[3] = from[1] - from[3];
  }

  static KILN_ON_CPU dense::Matrix first_taps(const Block& block) {
    return dense::Matrix{Element::f32, block.call.args.weights, block.problem().filters}.from(block.channel,
                                                                                              block.filter);
  }

  static KILN_ON_CPU dense::Lookahead lookahead(const Block& block) {
    return {first_taps(block), block.channels(), least<i64>(width, block.problem().filters - block.filter), 9,
            block.problem().channels};
  }

  __attribute__((noinline)) static void transform_weights(const Block block) {
    const ConvolutionProblem problem = block.problem();
    const dense::Matrix weights = first_taps(block);
    for (i64 c = 0; c < block.channels(); ++c) {
      KILN_ROLLED for (int v = 0; v < T.vectors; ++v) {
        const auto tap = [&](int number) KILN_LAMBDA {
          weights.prefetch<2>(number * problem.channels + c + 3, v * lanes);
          return weights.at(number * problem.channels + c, v * lanes, block.filters(v));
        };
        Floats lines[3][4];
        KILN_UNROLLED for (int r = 0; r < 3; ++r)
            spread_taps(tap(3 * r), tap(3 * r + 1), tap(3 * r + 2), lines[r]);
        KILN_UNROLLED for (int j = 0; j < 4; ++j) {
          Floats column[4];
          spread_taps(lines[0][j], lines[1][j], lines[2][j], column);
          KILN_UNROLLED for (int i = 0; i < 4; ++i)
              store(block.weights() + (4 * i + j) * weights_apart + c * width + v * lanes, column[i]);
        }
      }
    }
  }

  static KILN_ON_CPU void transform_input(const Block& block, i64 number, int row) {
    const ConvolutionProblem problem = block.problem();
    const Square square(problem, number);
    const float* pixels[4][4];
    KILN_UNROLLED for (int i = 0; i < 16; ++i) {
      const i64 h = convolution::down(problem).source(square.row, i / 4);
      const i64 w = convolution::across(problem).source(square.column, i % 4);
      pixels[i / 4][i % 4] = convolution::down(problem).holds(h) && convolution::across(problem).holds(w)
                                 ? static_cast<const float*>(block.call.args.x) +
                                       convolution::x_axes(problem).at(square.image, block.channel, h, w)
                                 : block.scratch;
    }
    const i64 channels = block.channels();
    KILN_ROLLED for (i64 c = 0; c < channels; c += lanes) {
      const i64 count = problem.channels % lanes == 0 ? lanes : lanes_below(channels, c);
      Floats lines[4][4];
      KILN_UNROLLED for (int i = 0; i < 4; ++i) {
        Floats line[4];
        KILN_UNROLLED for (int j = 0; j < 4; ++j) line[j] = load_first(Element::f32, pixels[i][j], c, count);
        KILN_UNROLLED for (int j = 2; j < 4; ++j)
            dense::fetch<2>(pixels[i][j], 4 * (c + 2 * T.rows * problem.channels));
        spread_pixels(line, lines[i]);
      }
      KILN_UNROLLED for (int j = 0; j < 4; ++j) {
        Floats column[4];
        spread_pixels({lines[0][j], lines[1][j], lines[2][j], lines[3][j]}, column);
        KILN_UNROLLED for (int i = 0; i < 4; ++i)
            store(block.inputs() + (4 * i + j) * inputs_apart + row * T.depth + c, column[i]);
      }
    }
  }

  // Rows that hold no square hold stale values, whose products are dropped.
  template <int Rows>
  __attribute__((noinline)) static void multiply(const Block block, Floats (&products)[T.rows][T.vectors][16],
                                                 dense::Lookahead& ahead) {
    dense::Lookahead next = ahead;  // in registers
    KILN_ROLLED for (int place = 0; place < 16; ++place) {
      dense::Tile<Rows, T.vectors> tile;
      tile.template accumulate<T.unroll>(block.channels(), block.inputs() + place * inputs_apart, T.depth, 1,
                                         block.weights() + place * weights_apart,
                                         [&](i64 step) KILN_LAMBDA { next.at_step(step); });
      tile.each([&](int r, int v, Floats sum) KILN_LAMBDA { products[r][v][place] = sum; });
    }
    ahead = next;
  }

  static KILN_ON_CPU void add_outputs(const Block& block, i64 number,
                                      const Floats (&products)[T.vectors][16]) {
    const ConvolutionProblem problem = block.problem();
    const Square square(problem, number);
    const convolution::Axes axes = convolution::y_axes(problem);
    float* y = static_cast<float*>(block.call.args.y) +
               axes.at(square.image, block.filter, square.row, square.column);
    const i64 rows = convolution::down(problem).outputs() - square.row;
    const i64 columns = convolution::across(problem).outputs() - square.column;
    KILN_ROLLED for (int v = 0; v < T.vectors; ++v) {
      const Floats* p = products[v];
      Floats lines[2][4];
      KILN_UNROLLED for (int j = 0; j < 4; ++j) {
        lines[0][j] = p[j] + p[4 + j] + p[8 + j];
        lines[1][j] = p[4 + j] - p[8 + j] - p[12 + j];
      }
      const i64 count = block.filters(v);
      const Floats bias =
          problem.bias ? load_first(Element::f32, block.call.args.bias, block.filter + v * lanes, count)
                       : Floats{};
      KILN_UNROLLED for (int i = 0; i < 4; ++i) {
        if (i / 2 >= rows || i % 2 >= columns) continue;
        const Floats* line = lines[i / 2];
        const Floats sum = i % 2 == 0 ? line[0] + line[1] + line[2] : line[1] - line[2] - line[3];
        const i64 index = axes.at(0, v * lanes, i / 2, i % 2);
        dense::fetch<2>(y, 4 * (index + 2 * T.rows * axes.column));
        store_first(Element::f32, y, index,
                    sum + (block.channel == 0 ? bias : load_first(Element::f32, y, index, count)), count);
      }
    }
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
