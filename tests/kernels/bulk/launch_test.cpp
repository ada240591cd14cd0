// The memory-bound operations as a program calls them, against plain loops that share nothing with the
// library's references.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "kiln/kiln.hpp"
#include "tests/kernels/bulk/own_functions.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/harsh.hpp"

namespace kiln::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::IsNan;
using testing::Pointwise;
using Values = std::vector<float>;

constexpr float inf = math::infinity;

using Runs = Variant<cpu::ElementwiseRuns, F32, cpu::ElementwiseTuning{.unroll = 1}>;
using Lines = Variant<cpu::ReductionLines, F32, cpu::LinesTuning{.rows = 2}>;
using Direct = Variant<cpu::TransposeDirect, F32, cpu::TransposeTuning{.rows = 16, .columns = 16}>;
using SoftmaxRows = Variant<cpu::SoftmaxRows, F32, cpu::RowsTuning{.unroll = 1}>;
using LayerNormRows = Variant<cpu::LayerNormRows, F32, cpu::RowsTuning{.unroll = 1}>;

template <class V>
void run(const typename V::Problem& problem, const typename V::Args& args) {
  Backwards executor;
  launch<V>(problem, args, executor, 5);
}

Values counting(std::int64_t count) {
  Values values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

Tuner quick_tuner(const char* device) {
  return Tuner({.device = device, .cache = "", .trials = 1, .include_dirs = {KILN_SOURCE_DIR}});
}

// Address space that takes memory only where it is touched.
class Sparse {
 public:
  explicit Sparse(std::int64_t floats)
      : bytes_(static_cast<std::size_t>(4 * floats)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                   0)) {}
  Sparse(const Sparse&) = delete;
  Sparse& operator=(const Sparse&) = delete;
  ~Sparse() { munmap(data_, bytes_); }

  [[nodiscard]] float* data() const { return data_ == MAP_FAILED ? nullptr : static_cast<float*>(data_); }

 private:
  std::size_t bytes_;
  void* data_;
};

TEST(Softmax, IsStableAndWorksInPlace) {
  for (const char* device : {"cpu", "emulator"}) {
    Values x = {1e4F, 1e4F + 1, -inf, -inf, -inf, -inf, 2, 2, 2};
    quick_tuner(device).prepare<Softmax<F32>>({.m = 3, .n = 3})({.m = 3, .x = x.data(), .y = x.data()});
    EXPECT_THAT(x, Pointwise(FloatNear(2e-7F),
                             Values{0.26894142F, 0.73105858F, 0, 0, 0, 0, 1 / 3.F, 1 / 3.F, 1 / 3.F}));
  }
}

TEST(LayerNorm, KeepsASmallVarianceBesideALargeMean) {
  const Values x = {1e6F, 1e6F, 1e6F + 0.0625F};  // whose mean no float holds
  const Values gain = {1, 2, 3};
  const Values bias = {0, 0, 10};
  const float root = std::sqrt(2.0F);
  Values y(3);
  run<LayerNormRows>({.n = 3}, {.x = x.data(), .y = y.data(), .eps = 0});
  EXPECT_THAT(y, Pointwise(FloatNear(1e-6F), Values{-1 / root, -1 / root, root}));
  run<LayerNormRows>({.n = 3},
                     {.gain = gain.data(), .bias = bias.data(), .x = x.data(), .y = y.data(), .eps = 0});
  EXPECT_THAT(y, Pointwise(FloatNear(3e-6F), Values{-1 / root, -root, 3 * root + 10}));
}

TEST(Elementwise, BroadcastsEverySetOfAxes) {
  const std::array<std::int64_t, 4> sizes = {3, 5, 2, 7};
  const Values a = counting(210);
  for (int sets = 0; sets < 256; ++sets) {
    Values y(210);
    run<Runs>({3, 5, 2, 7, Function::add, static_cast<AxisSet>(sets % 16), static_cast<AxisSet>(sets / 16)},
              {.m = 3, .a = a.data(), .b = a.data(), .y = y.data()});
    const auto source = [&](int set, std::int64_t i) {
      const std::array<std::int64_t, 4> at = {i / 70, i / 14 % 5, i / 7 % 2, i % 7};
      std::int64_t index = 0;
      for (std::size_t axis = 0; axis < 4; ++axis)
        index = (set >> axis & 1) != 0 ? index * sizes[axis] + at[axis] : index;
      return static_cast<float>(index);
    };
    Values expected;
    for (std::int64_t i = 0; i < 210; ++i) expected.push_back(source(sets % 16, i) + source(sets / 16, i));
    ASSERT_EQ(y, expected) << sets;
  }
}

TEST(Elementwise, ShapesBroadcastAsInNumPy) {
  const ElementwiseProblem problem = broadcast({8, 1, 64}, {5, 1}, Function::multiply);
  EXPECT_THAT((std::array{problem.m.max, problem.n, problem.k, problem.l}), ElementsAre(8, 5, 64, 1));
  EXPECT_EQ(problem.a_axes, AxisSet::mkl);
  EXPECT_EQ(problem.b_axes, AxisSet::nl);
  EXPECT_EQ(broadcast({1, 3}, {0, 1}).m.max, 0);
  EXPECT_THAT([] { broadcast({2, 3}, {2}); },
              Refuses(ErrorKind::invalid_input, "[2, 3] and [2] do not broadcast"));
  EXPECT_THAT([] { broadcast({1, 1, 1, 1, 2}, {}); }, Refuses(ErrorKind::invalid_input, "5 axes"));
  EXPECT_THAT([] { broadcast({2, -3}, {}); }, Refuses(ErrorKind::invalid_input, "n=-3"));
}

TEST(Elementwise, ActivationsAreAccurateOverTheirWholeRange) {
  Values x = counting(20'001);
  for (float& value : x) value = value / 100 - 100;
  Values gelu(x.size());
  Values silu(x.size());
  run<Runs>({.n = 20'001, .function = Function::gelu}, {.a = x.data(), .y = gelu.data()});
  run<Runs>({.n = 20'001, .function = Function::silu}, {.a = x.data(), .y = silu.data()});
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double v = x[i];
    ASSERT_NEAR(gelu[i], v * std::erfc(-v / std::sqrt(2.0)) / 2, 2.5e-7 + 1e-7 * std::max(v, 0.0)) << v;
    ASSERT_NEAR(silu[i], v / (1 + std::exp(-v)), 2e-7 + 2e-7 * std::max(v, 0.0)) << v;
  }
}

TEST(Elementwise, TakesTheUsersOwnFunction) {
  for (const char* device : {"cpu", "emulator"}) {
    Tuner tuner = quick_tuner(device);
    const Values a = {-8, 0, 50, 0};
    const Values b = {2, 6};
    Values y(4);
    const auto gate = tuner.prepare<Elementwise<F32, mine::Gate>>(broadcast({2, 2}, {2}));
    gate({.m = 2, .a = a.data(), .b = b.data(), .y = y.data()});
    EXPECT_THAT(y, Pointwise(FloatNear(1e-6F), Values{6.707e-4F, 3, 2, 3}));
    EXPECT_EQ(gate.results().at(0).op, "elementwise:mine::Gate");
    tuner.prepare<Elementwise<F32, mine::LeakyRelu>>({.n = 4})({.a = a.data(), .y = y.data()});
    EXPECT_THAT(y, ElementsAre(-1, 0, 50, 0));
  }
}

TEST(Elementwise, ABuiltInPolicyIsTheRunTimeFunction) {
  const Task typed = make_task<Elementwise<F32, Relu>>({.n = 3});
  const Task named = make_task({"elementwise", "f32", {{"n", 3}, {"function", "relu"}}});
  EXPECT_EQ(typed.op, named.op);
  EXPECT_EQ(typed.settings, named.settings);
  Values x = {-1, 2, NAN};
  quick_tuner("emulator").prepare<Elementwise<F32, Relu>>({.n = 3})({.a = x.data(), .y = x.data()});
  EXPECT_THAT(x, ElementsAre(0, 2, IsNan()));
  const auto both = [] { make_task<Elementwise<F32, Relu>>({.function = Function::gelu}); };
  EXPECT_THAT(both, Refuses(ErrorKind::invalid_input, "the policy another"));
}

TEST(Reduction, SumsAlongEachAxis) {
  const std::array<std::int64_t, 4> sizes = {3, 5, 2, 19};
  const Values x = counting(570);
  for (std::int64_t axis = 0, inner = 570; const std::int64_t length : sizes) {
    inner /= length;
    Values expected(static_cast<std::size_t>(570 / length));
    for (std::int64_t i = 0; i < 570; ++i) expected[i / inner / length * inner + i % inner] += x[i];
    Values y(expected.size());
    run<Lines>({3, 5, 2, 19, Reduce::sum, axis++}, {.m = 3, .x = x.data(), .y = y.data()});
    EXPECT_EQ(y, expected);
  }
}

TEST(Reduction, TiesGoToTheFirstIndexAndNanWins) {
  const Values x = {1, 7, 3, 7, 7, 1, NAN, inf, NAN, 0, -inf, -inf, -inf, -inf, -inf};
  std::vector<std::int64_t> where(3);
  run<Lines>({.n = 5, .function = Reduce::argmax}, {.m = 3, .x = x.data(), .y = where.data()});
  EXPECT_THAT(where, ElementsAre(1, 1, 0));
  Values y(3);
  run<Lines>({.n = 5, .function = Reduce::min}, {.m = 3, .x = x.data(), .y = y.data()});
  EXPECT_THAT(y, ElementsAre(1, IsNan(), -inf));
}

TEST(Reduction, AnEmptyAxisHasAResult) {
  Values y(3, 9);
  const auto reduce = [&](Reduce function) {
    run<Lines>({.n = 3, .function = function, .axis = 0}, {.m = 0, .y = y.data()});
    return y;
  };
  EXPECT_THAT(reduce(Reduce::mean), Each(IsNan()));
  EXPECT_THAT(reduce(Reduce::max), Each(-inf));
  EXPECT_THAT(reduce(Reduce::min), Each(inf));
  quick_tuner("emulator").prepare<Reduction<F32>>({.m = {0, 1}, .n = 3, .axis = 0})({.m = 0, .y = y.data()});
  EXPECT_THAT(y, Each(0));
}

TEST(Transpose, TakesEveryPermutation) {
  for (const std::array<std::int64_t, 4> sizes :
       {std::array<std::int64_t, 4>{3, 5, 2, 19}, {18, 1, 4, 3}, {1, 7, 6, 1}}) {
    const Values x = counting(sizes[0] * sizes[1] * sizes[2] * sizes[3]);
    const std::array<std::int64_t, 4> strides = {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3],
                                                 sizes[3], 1};
    std::array axes = {0, 1, 2, 3};
    do {
      Values expected;
      for (std::int64_t i = 0; i < std::ssize(x); ++i) {
        std::int64_t source = 0;
        for (std::int64_t rest = i, place = 3; place >= 0; rest /= sizes[axes[place--]])
          source += rest % sizes[axes[place]] * strides[axes[place]];
        expected.push_back(x[source]);
      }
      Values y(x.size());
      run<Direct>(
          {sizes[0], sizes[1], sizes[2], sizes[3], permutation_of({axes[0], axes[1], axes[2], axes[3]})},
          {.m = sizes[0], .x = x.data(), .y = y.data()});
      ASSERT_EQ(y, expected) << testing::PrintToString(axes);
    } while (std::ranges::next_permutation(axes).found);
  }
  static_assert(permutation_of({1, 0}) == Permutation::nmkl &&
                permutation_of({0, 2, 3, 1}) == Permutation::mkln);
  EXPECT_THAT([] { permutation_of({0, 2}); }, Refuses(ErrorKind::invalid_input, "once"));
}

// Each runs the last of a million shares of a tensor of 2^33 elements.
TEST(BulkLaunch, OffsetsHave64Bits) {
  constexpr std::int64_t m = 1 << 20;
  constexpr std::int64_t n = 1 << 13;
  const Sparse from(m * n);
  const Sparse to(m * n);
  if (from.data() == nullptr || to.data() == nullptr)
    GTEST_SKIP() << "this machine does not overcommit memory";
  float* x = from.data();
  float* y = to.data();
  const std::int64_t last = m * n - 1;
  x[last] = 100;
  SoftmaxRows::Code::run<0>({{}, {.m = m, .x = x, .y = y}, {.n = n}}, m - 1, m);
  EXPECT_EQ(y[last], 1);
  Runs::Code::run<0>({{}, {.m = m, .a = x, .b = x, .y = y}, {.n = n}}, m - 1, m);
  EXPECT_EQ(y[last], 200);
  Direct::Code::run<0>({{}, {.m = m, .x = x, .y = y}, {.n = n}}, m - 1, m);
  EXPECT_EQ(y[last], 100);
  Lines::Code::run<0>({{}, {.m = m, .x = x, .y = y}, {.n = n}}, m - 1, m);
  EXPECT_EQ(y[m - 1], 100);

  // And the last thread of a folded grid.
  using Flat = gpu::ElementwiseCode<F32, gpu::FlatTuning{.warps = 1, .width = 1, .unroll = 1}, Dynamic>;
  gpu::Machine machine{.thread = {31, 0, 0}, .block = {(1 << 26) - 1, 3, 0}, .grid_size = {1 << 26, 4, 1}};
  gpu::emulated::machine = &machine;
  Flat::run<0>({{}, {.m = m, .a = x, .b = x, .y = y}, {.n = n, .function = Function::multiply}});
  gpu::emulated::machine = nullptr;
  EXPECT_EQ(y[last], 1e4);
}

TEST(BulkLaunch, BadArgumentsAreRefused) {
  Values data(16);
  float* x = data.data();
  float* y = x + 8;
  const auto refuses = [](const char* words) { return Refuses(ErrorKind::invalid_input, words); };
  EXPECT_THAT([&] { run<SoftmaxRows>({.n = 4}, {.x = x}); }, refuses("y is null"));
  EXPECT_THAT([&] { run<SoftmaxRows>({.n = 4}, {.x = reinterpret_cast<char*>(x) + 2, .y = y}); },
              refuses("x must be aligned to 4"));
  EXPECT_THAT([&] { run<SoftmaxRows>({.n = 4}, {.m = 2, .x = x, .y = x, .y_stride = 5}); },
              refuses("strides agree"));
  EXPECT_THAT([&] { run<LayerNormRows>({.n = 4}, {.x = x, .y = y, .eps = -1}); }, refuses("eps"));
  EXPECT_THAT([&] { run<Runs>({.n = 4}, {.a = x, .y = y}); }, refuses("b is null"));
  EXPECT_THAT([&] { run<Runs>({.n = 4, .b_axes = AxisSet::none}, {.a = x, .b = y, .y = y}); },
              refuses("y cannot be b"));
  EXPECT_THAT([&] { run<Lines>({.n = 4, .function = Reduce::argmax}, {.x = x, .y = y + 1}); },
              refuses("aligned to 8"));
  EXPECT_THAT([&] { run<Direct>({.n = 4}, {.x = x, .y = x}); }, refuses("y cannot be x"));
  EXPECT_NO_THROW(run<Direct>({.n = 0}, {.m = 3}));
}

}  // namespace
}  // namespace kiln::test
