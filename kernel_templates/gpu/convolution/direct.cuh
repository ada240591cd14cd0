// Convolution with no shared memory, for depthwise filters and small groups, where a tile of a dense product
// would be mostly empty. A thread keeps `rows` x `columns` pixels of `filters` filters. It holds a window of
// taps in registers, and loads each value of x under them once. Neighbouring threads follow y's last axis.
#pragma once

#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu {

struct DirectTuning {
  int warps = 4;
  int filters = 1;
  int rows = 1;
  int columns = 1;
};

// Threads along each axis of one image.
struct DirectCounts {
  KILN_INLINE constexpr DirectCounts(DirectTuning t, const ConvolutionProblem& p)
      : filters(ceil_div(p.filters, t.filters)),
        rows(ceil_div(convolution::down(p).outputs(), t.rows)),
        columns(ceil_div(convolution::across(p).outputs(), t.columns)),
        all(filters * rows * columns) {}

  i64 filters;
  i64 rows;
  i64 columns;
  i64 all;
};

// The taps along one axis that a thread holds at once: all, if its outputs share inputs and there are few.
KILN_INLINE constexpr int window_taps(convolution::Sweep sweep, int most_taps) {
  const bool overlaps = sweep.dilation == 1 && sweep.stride <= sweep.taps;
  return overlaps && sweep.taps <= least(most_taps, 7) ? static_cast<int>(sweep.taps) : 1;
}

// Output i reads slot i * step + tap.
template <int Outputs, int Taps, int Stride>
struct Window {
  static constexpr int taps = Taps;
  static constexpr int step = Taps > 1 ? Stride : 1;
  static constexpr int slots = (Outputs - 1) * step + Taps;

  static KILN_DEVICE int distance(convolution::Sweep sweep, int slot) {
    return slot * (Taps > 1 ? 1 : static_cast<int>(sweep.stride));
  }
};

// With `Wide`, a thread's filters are one aligned vector in the weights and in y.
template <class Q, DirectTuning T, bool Wide, class Down, class Across>
class DirectThread {
 public:
  KILN_DEVICE DirectThread(const ConvolutionProblem& problem, const ConvolutionArgs& args, i64 image,
                           int filter, int row, int column)
      : p_(problem), args_(args), image_(image), filter_(filter), row_(row), column_(column) {}

  KILN_DEVICE void run() {
    KILN_UNROLL for (int f = 0; f < T.filters; ++f) {
      const float bias = p_.bias ? args_.bias[own_filter(f)] : 0.0F;
      KILN_UNROLL for (int i = 0; i < T.rows * T.columns; ++i)
        sums_[i / T.columns][i % T.columns].at[f] = bias;
    }
    KILN_NO_UNROLL for (int channel = 0; channel < convolution::group_channels(p_); ++channel) {
      KILN_NO_UNROLL for (int down = 0; down < p_.filter_height; down += Down::taps) {
        KILN_NO_UNROLL for (int across = 0; across < p_.filter_width; across += Across::taps)
            add_window(channel, down, across);
      }
    }
    KILN_UNROLL for (int i = 0; i < T.rows * T.columns; ++i)
      store_pixel(row_ + i / T.columns, column_ + i % T.columns, sums_[i / T.columns][i % T.columns]);
  }

 private:
  using Values = Floats<T.filters>;

  // Past the last filter, this repeats it.
  [[nodiscard]] KILN_DEVICE u32 own_filter(int i) const {
    return p_.filters % T.filters == 0 ? filter_ + i : least(filter_ + i, static_cast<int>(p_.filters) - 1);
  }

  static KILN_DEVICE float value_at(const void* data, i64 index, bool inside = true) {
    const u32 bits =
        load_bits(Q::element, static_cast<const u8*>(data) + index * bytes_of(Q::element), inside);
    return element_in(Q::element, &bits, 0);
  }

  [[nodiscard]] KILN_DEVICE Values weights_at(int channel, int down, int across) const {
    const convolution::Axes axes = convolution::weight_axes(p_);
    const i64 tap = axes.at(0, channel, down, across);
    if constexpr (Wide) {
      return load_elements<T.filters, true>(Q::element, args_.weights, tap + filter_);
    } else {
      Values values;
      KILN_UNROLL for (int i = 0; i < T.filters; ++i)
        values.at[i] = value_at(args_.weights, tap + own_filter(i) * axes.outer);
      return values;
    }
  }

  // `index` is that of the first group's channel.
  [[nodiscard]] KILN_DEVICE Values inputs_at(i64 index, bool inside) const {
    const auto group = static_cast<u32>(convolution::group_filters(p_));
    const i64 group_stride = convolution::group_channels(p_) * convolution::x_axes(p_).channel;
    if constexpr (Wide) {
      if (group == 1 && group_stride == 1)
        return inside ? load_elements<T.filters, true>(Q::element, args_.x, index + filter_) : Values{};
    }
    Values values;
    KILN_UNROLL for (int i = 0; i < T.filters; ++i) {
      // Filters share a load where they are sure to share a group.
      const bool shares = (i & ((group & -group) - 1)) != 0;
      values.at[i] = shares ? values.at[most(i - 1, 0)]
                            : value_at(args_.x, index + own_filter(i) / group * group_stride, inside);
    }
    return values;
  }

  KILN_DEVICE void add_window(int channel, int down, int across) {
    Values weights[Down::taps][Across::taps];
    KILN_UNROLL for (int i = 0; i < Down::taps * Across::taps; ++i)
      weights[i / Across::taps][i % Across::taps] =
          weights_at(channel, down + i / Across::taps, across + i % Across::taps);
    const auto top = static_cast<int>(convolution::down(p_).source(row_, down));
    const auto left = static_cast<int>(convolution::across(p_).source(column_, across));
    const convolution::Axes axes = convolution::x_axes(p_);
    const i64 corner = axes.at(image_, channel, top, left);
    KILN_UNROLL for (int y = 0; y < Down::slots; ++y) {
      const int below = Down::distance(convolution::down(p_), y);
      const bool has_row = static_cast<u32>(top + below) < static_cast<u32>(p_.height);
      Values inputs[Across::slots];
      KILN_UNROLL for (int x = 0; x < Across::slots; ++x) {
        const int beside = Across::distance(convolution::across(p_), x);
        inputs[x] = inputs_at(corner + axes.at(0, 0, below, beside),
                              has_row && static_cast<u32>(left + beside) < static_cast<u32>(p_.width));
      }
      KILN_UNROLL for (int row = 0; row < T.rows; ++row) {
        const int tap = y - row * Down::step;
        if (tap >= 0 && tap < Down::taps) add_row(inputs, weights[tap], sums_[row]);
      }
    }
  }

  static KILN_DEVICE void add_row(const Values* inputs, const Values* weights, Values* sums) {
    KILN_UNROLL for (int i = 0; i < Across::taps * T.columns; ++i) {
      const int tap = i / T.columns;
      const int column = i % T.columns;
      KILN_UNROLL for (int f = 0; f < T.filters; ++f)
        sums[column].at[f] =
            multiply_add(inputs[column * Across::step + tap].at[f], weights[tap].at[f], sums[column].at[f]);
    }
  }

  KILN_DEVICE void store_pixel(int row, int column, Values sums) const {
    if (row >= convolution::down(p_).outputs() || column >= convolution::across(p_).outputs()) return;
    const convolution::Axes axes = convolution::y_axes(p_);
    const i64 index = axes.at(image_, filter_, row, column);
    if constexpr (Wide) {
      store_elements<T.filters>(Q::element, args_.y, index, sums.at);
    } else {
      KILN_UNROLL for (int i = 0; i < T.filters; ++i) {
        if (filter_ + i < p_.filters)
          store_element(Q::element, args_.y, index + i * axes.channel, sums.at[i]);
      }
    }
  }

  const ConvolutionProblem p_;
  const ConvolutionArgs& args_;
  const i64 image_;
  const int filter_;
  const int row_;
  const int column_;
  Values sums_[T.rows][T.columns];
};

// The grid's x runs through an image, and its y and z count images.
template <class Q, DirectTuning T, class Shape>
struct DirectCode {
  using Call = ConvolutionCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;
  template <int Stage>
  static constexpr int resident = 1;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    if constexpr (T.filters > 1 && likely.data_format == ImageLayout::nhwc &&
                  likely.filters % T.filters == 0) {
      const ConvolutionProblem problem = Shape::resolve(call.problem);
      if (problem.data_format == ImageLayout::nhwc && problem.filters % T.filters == 0) {
        run_as<DirectThread<Q, T, true, Down, Across>>(call);
      } else {
        run_as<DirectThread<Q, T, false, Window<T.rows, 1, 1>, Window<T.columns, 1, 1>>>(call);
      }
    } else {
      run_as<DirectThread<Q, T, false, Down, Across>>(call);
    }
  }

 private:
  static constexpr int most_weights = 72;  // in a thread's registers
  static constexpr ConvolutionProblem likely = Shape::resolve(ConvolutionProblem{});
  using Across = Window<T.columns, window_taps(convolution::across(likely), most_weights / T.filters),
                        static_cast<int>(convolution::across(likely).stride)>;
  using Down = Window<T.rows, window_taps(convolution::down(likely), most_weights / T.filters / Across::taps),
                      static_cast<int>(likely.stride)>;

  template <class Thread>
  static KILN_DEVICE void run_as(const Call& call) {
    const ConvolutionProblem problem = Shape::resolve(call.problem);
    const DirectCounts counts(T, problem);
    const i64 image = block_index().z * grid_size().y + block_index().y;
    u64 rest = u64{block_index().x} * threads<0> + thread_index().x;
    if (image >= call.args.batch || rest >= static_cast<u64>(counts.all)) return;
    const auto take = [&](i64 count) {
      const u64 above =
          counts.all >> 32 == 0 ? static_cast<u32>(rest) / static_cast<u32>(count) : rest / count;
      const auto own = static_cast<int>(rest - above * count);
      rest = above;
      return own;
    };
    const bool nhwc = problem.data_format == ImageLayout::nhwc;
    const int filter = nhwc ? take(counts.filters) : 0;
    const int column = take(counts.columns);
    const int row = take(counts.rows);
    Thread(problem, call.args, image, (nhwc ? filter : static_cast<int>(rest)) * T.filters, row * T.rows,
           column * T.columns)
        .run();
  }
};

}  // namespace kiln::gpu
