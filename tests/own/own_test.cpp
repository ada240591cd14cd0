// Operations, kernels and quant types of a user's own.
#include <gmock/gmock.h>

#include <array>

#include "examples/own_kernel/axpy.hpp"
#include "kiln/dispatch.hpp"
#include "kiln/operations/matmul.hpp"
#include "kiln/quants.hpp"
#include "kiln/tuner.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/own/quants.hpp"
#include "tests/support/command.hpp"
#include "tests/support/errors.hpp"
// Last, for its macros.
#include "tests/own/filter_code.hpp"

// NOLINTBEGIN(misc-use-internal-linkage, bugprone-crtp-constructor-accessibility): as a user writes them
namespace mine {

template <class Self>
struct FilterBase : kiln::Operation<Self, FilterProblem, FilterArgs> {
  static constexpr auto name = "filter";
  static constexpr auto shape = kiln::members<&FilterProblem::n>;
};

// The test data is given, and so is what it must become.
struct Given : FilterBase<Given> {
  static void test_data(const Problem& /*problem*/, Data& data) {
    data.in<&Args::x>({1, 2, 4, 8});
    data.out<&Args::y>({2 * (1 + 4 + 12), 2 * (2 + 8 + 24)},
                       kiln::Tolerance{.absolute = 0.002, .relative = 0});
    data.in_out<&Args::calls>(std::vector{7}, {8});
  }
};

struct Unreferenced : FilterBase<Unreferenced> {
  static void test_data(const Problem& problem, Data& data) {
    data.in<&Args::x>(data.args.m * (problem.n + 2));
    data.out<&Args::y>(data.args.m * problem.n);
    data.in_out<&Args::calls>(data.args.m);
  }
};

struct Outputless : FilterBase<Outputless> {
  static void test_data(const Problem& /*problem*/, Data& data) { data.in<&Args::x>(4); }
};

template <class Base>
struct FilterPolicy : Base {
  static constexpr auto source = Base::in_header("filter_code.hpp");
  static constexpr auto axes = kiln::make_axes(kiln::axis<&FilterTuning::error>(0, 1, 5));

  static constexpr std::array compiler_options = {"-DFILTER_GAIN=2"};
  template <class Type>
  static std::vector<kiln::Constant> constants(const FilterProblem& /*problem*/) {
    return {{"mine::taps", kiln::bytes_of_array<float>({1, 2, 3})}};
  }
};

template <class Op>
struct FilterOnGpu : FilterPolicy<kiln::GpuKernel<Op, FilterTuning, GpuFilter>> {
  template <class Type>
  static constexpr kiln::Plan plan(const FilterTuning& /*tuning*/, const kiln::Site<FilterProblem>& site) {
    return FilterOnGpu::launch_of(site.extent, site.problem.n);
  }
};

template <class Op>
kiln::Task filter_task(const FilterProblem& problem) {
  using OnCpu = FilterPolicy<kiln::CpuKernel<Op, FilterTuning, CpuFilter>>;
  return kiln::make_task<Op, kiln::Kernels<FilterOnGpu<Op>, OnCpu>>(problem);
}

}  // namespace mine
// NOLINTEND(misc-use-internal-linkage, bugprone-crtp-constructor-accessibility)

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* axpy_folder = KILN_SOURCE_DIR "/examples/own_kernel";

class Own : public WithNvrtc {
 protected:
  void SetUp() override {}

  [[nodiscard]] Options options_for(const std::string& device) const {
    return {.device = device,
            .cache = folder / "cache",
            .trials = 3,
            .threads = 1,
            .include_dirs = {folder.path(), KILN_SOURCE_DIR "/tests/own"}};
  }

  [[nodiscard]] std::string output_of(const std::vector<std::string>& words) const {
    const Outcome outcome =
        run_program(words, {"KILN_CACHE=" + folder / "cache", "LD_LIBRARY_PATH=" KILN_BUILD_DIR "/standin",
                            std::string("CPLUS_INCLUDE_PATH=") + axpy_folder});
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  // The other variant that errs is within the tolerance.
  void expect_one_filter_to_fail(const std::string& device) const {
    const Verification checked = Tuner(options_for(device)).verify(mine::filter_task<mine::Given>({1, 2}), 3);
    EXPECT_EQ(checked.checked, 3);
    ASSERT_EQ(checked.failures.size(), 1U) << device << ": " << checked.failures.at(0).why;
    EXPECT_EQ(to_string(checked.failures[0].params), "error=5");
  }

  TempFolder folder;
  const std::string own_kernel = KILN_BUILD_DIR "/examples/own_kernel";
};

class OwnWithNvrtc : public Own {
 protected:
  void SetUp() override { WithNvrtc::SetUp(); }  // NOLINT(bugprone-parent-virtual-call): Own skips it
};

TEST_F(OwnWithNvrtc, TheExampleIsTunedCachedBundledAndExported) {
  EXPECT_THAT(output_of({own_kernel, "cuda:0"}),
              AllOf(HasSubstr("GpuAxpy block="), HasSubstr("(tuned)\nright")));
  EXPECT_THAT(output_of({own_kernel, "cpu"}),
              AllOf(HasSubstr("CpuAxpy chunk="), HasSubstr("(tuned)\nright")));
  EXPECT_THAT(output_of({own_kernel, "cpu", folder.path()}), HasSubstr("(cache)\nright"));

  Tuner serving({.device = "cpu", .cache = "", .bundles = {folder / "axpy.kiln"}, .compile = false});
  EXPECT_EQ(serving.prepare<Axpy>({.m = 3, .n = 1000}).results().front().source, Origin::bundle);

  EXPECT_THAT(read_file(folder / "axpy_tuned.hpp"),
              AllOf(HasSubstr("CpuAxpy, the winner on"), HasSubstr("GpuAxpy, the winner on")));
  write_file(folder / "main.cpp", R"(#include "axpy_tuned.hpp"
int main() {
  std::vector<float> y(5000, 1);
  tuned::Cpu::launch<Axpy>({.n = 1000}, {.m = 4, .a = 2, .x = y.data(), .y = y.data()});
  return y[3999] != 3 || y[4000] != 1;
})");
  EXPECT_EQ(
      output_of({KILN_CXX, "-std=c++20", "-I", KILN_SOURCE_DIR, "-I",
                 std::string(KILN_SOURCE_DIR) + "/include", folder / "main.cpp", "-o", folder / "exported"}),
      "");
  EXPECT_EQ(output_of({folder / "exported"}), "");
}

TEST_F(Own, AnIncludedHeaderIsPartOfTheKeyAndErrorsNameItsLine) {
  std::string code = read_file(std::string(axpy_folder) + "/axpy_code.hpp");
  write_file(folder / "axpy_code.hpp", code + "#include \"inner.hpp\"\n");
  const auto origin_with = [&](const std::string& inner) {
    write_file(folder / "inner.hpp", inner);
    Options options = options_for("cpu");
    options.trials = 1;
    return Tuner(options).prepare<Axpy>({.m = 2, .n = 9}).results().front().source;
  };
  EXPECT_EQ(origin_with("int first;\n"), Origin::tuned);
  EXPECT_EQ(origin_with("int first;\n"), Origin::cache);
  EXPECT_EQ(origin_with("int second;\n"), Origin::tuned);
  EXPECT_THAT([&] { origin_with("\n\nint third = unknown;\n"); }, Refuses(ErrorKind::failed, "inner.hpp:3:"));
}

TEST_F(Own, AKernelThatIgnoresTheReferenceOrTheExtentFails) {
  const std::string code = read_file(std::string(axpy_folder) + "/axpy_code.hpp");
  const auto failure_with = [&](const std::string& right, const std::string& wrong) {
    write_file(folder / "axpy_code.hpp", std::string(code).replace(code.find(right), right.size(), wrong));
    return Tuner(options_for("emulator"))
        .verify(make_task<Axpy>({.m = {3, 4}, .n = 70}), 1)
        .failures.at(0)
        .why;
  };
  EXPECT_THAT(failure_with("y[i] +=", "y[i] ="), HasSubstr("y[0] is"));
  EXPECT_THAT(failure_with("size = call.args.m", "size = 4"),
              AllOf(HasSubstr("outside y"), HasSubstr("m=3")));
}

TEST_F(Own, OptionsConstantsAndGivenDataReachBothKindsOfKernel) {
  expect_one_filter_to_fail("cpu");
  expect_one_filter_to_fail("emulator");
}

TEST_F(OwnWithNvrtc, PlainCudaMayIncludeAToolkitHeader) {
  if (std::string_view(KILN_NVCC).empty()) GTEST_SKIP() << "no CUDA toolkit";
  const ScopedVariable for_twins("CPLUS_INCLUDE_PATH", KILN_SOURCE_DIR "/tests/own");
  expect_one_filter_to_fail("cuda:0");
}

TEST_F(Own, WithNoReferenceTheDefaultVariantGivesTheAnswersAndTheResultSaysSo) {
  Tuner tuner(options_for("cpu"));
  const Task task = mine::filter_task<mine::Unreferenced>({2, 5});
  const Result result = tuner.prepare(task).results().front();
  EXPECT_EQ(to_string(result.params), "error=0");
  EXPECT_THAT(result.notes, testing::Contains(HasSubstr("compared with the default one")));
  std::vector<std::string> failed;
  for (const Failure& failure : tuner.verify(task, 3).failures)
    failed.push_back(to_string(failure.params) + ": " + failure.why);
  EXPECT_THAT(failed, testing::UnorderedElementsAre(HasSubstr("error=1:"), HasSubstr("error=5:")));
}

TEST_F(Own, RefusesAnOperationThatCannotBeChecked) {
  EXPECT_THAT([] { mine::filter_task<mine::Outputless>({1, 2}).workload(1, 1); },
              Refuses(ErrorKind::invalid_input, "names no output"));
  EXPECT_THAT([] { make_task<Axpy>({.n = -1}); }, Refuses(ErrorKind::invalid_input, "axpy: n=-1"));
}

TEST_F(Own, TheQuantExampleIsRightOnBothKindsOfDevice) {
  for (const char* device : {"cpu", "emulator"})
    EXPECT_THAT(output_of({KILN_BUILD_DIR "/examples/own_quant", device}), HasSubstr("(tuned)\nright"));
}

template <class Quant>
void expect_right(Tuner& tuner, Layout layout) {
  const Verification checked =
      tuner.verify(make_task<MatMul<Quant>>({.m = 3, .n = 37, .k = 256, .layout = layout}), 1);
  EXPECT_GE(checked.checked, 1);
  for (const Failure& failure : checked.failures)
    ADD_FAILURE() << Quant::name << " " << failure.kernel << failure.why;
}

TEST_F(Own, UnusualBlocksWorkWithTheBuiltInKernels) {
  Tuner cpu(options_for("cpu"));
  expect_right<mine::OddEnds>(cpu, Layout::rows16);
  expect_right<mine::Nibbles>(cpu, Layout::gguf);
}

TEST_F(Own, EveryUnusualBlockOnEveryDevice) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  for (const auto& [device, layout] : {std::pair{"cpu", Layout::gguf}, std::pair{"cpu", Layout::rows16},
                                       std::pair{"emulator", Layout::gguf}}) {
    Tuner tuner(options_for(device));
    expect_right<mine::Nibbles>(tuner, layout);
    expect_right<mine::ThreeBits>(tuner, layout);
    expect_right<mine::OddEnds>(tuner, layout);
    expect_right<mine::Wide>(tuner, layout);
  }
}

// Each pick's kernel works in chunks of its own size, and only thread 0 runs, so the result shows which it
// was.
struct FirstThreadOnly final : Executor {
  void run(std::span<const CpuStage> stages, const void* call, int /*threads*/) override {
    stages[0](call, 0, 1000);
  }
};

template <int Chunk, i64 N>
using Chunked = Variant<OnCpu, F32, CpuTuning{Chunk}, Fixed<AxpyProblem{.n = N}>>;

TEST(TestData, OneValueInBracesIsNoCount) {
  struct Args {
    int *a, *b, *c;
    const void* raw;
  };
  TestData<Args> data;
  data.in<&Args::a>({42});
  data.out<&Args::b>({42});
  data.in_out<&Args::c>({42});
  data.in<&Args::raw>(std::vector{42});
  for (const detail::TestArray& array : data.take_arrays())
    EXPECT_EQ(std::max(array.argument.data, array.argument.expected), bytes_of_object(42))
        << array.argument.name;
}

TEST(Dispatch, ChoosesByShapeAndExtent) {
  using Picks =
      Dispatch<Pick<Chunked<1, 8>, 1>, Pick<Chunked<2, 8>, 4>, Pick<Chunked<3, 8>>, Pick<Chunked<4, 9>>>;
  const auto chunk_at = [](i64 m, i64 n) {
    std::vector<float> y(100, 1);
    FirstThreadOnly executor;
    Picks::launch<Axpy>({.n = n}, {.m = m, .a = 1, .x = y.data(), .y = y.data()}, executor, 1);
    return std::ranges::count(y, 2);
  };
  EXPECT_THAT((std::array{chunk_at(0, 8), chunk_at(1, 8), chunk_at(2, 8), chunk_at(4, 8), chunk_at(5, 8),
                          chunk_at(1, 9)}),
              testing::ElementsAre(0, 1, 2, 2, 3, 4));
  EXPECT_TRUE(Picks::serves<Axpy>({.n = 9}));
  EXPECT_FALSE(Picks::serves<Axpy>({.n = 10}));
  EXPECT_THAT([&] { chunk_at(1, 10); },
              Refuses(ErrorKind::invalid_input, "no variant was exported for axpy f32 n=10"));
}

TEST(Dispatch, GivesAGpuOnlyWhatSuitsIt) {
  constexpr MatMulProblem problem{.n = 64, .k = 4096};
  using Staged = Pick<Variant<gpu::Dp4a, Q4K, gpu::Dp4aTuning{.buffers = 2}, Fixed<problem>>, any_extent, 80>;
  const auto serves = [&](int arch, int shared_bytes) {
    return Staged::serves(
        {problem,
         1,
         {.kind = DeviceKind::gpu, .arch = arch, .warp_size = 32, .max_shared_bytes = shared_bytes}});
  };
  EXPECT_TRUE(serves(80, 1 << 17) && serves(120, 1 << 17));
  EXPECT_FALSE(serves(75, 1 << 17) || serves(120, 16));
}

}  // namespace
}  // namespace kiln::test
