// Source kernels through the library: C on the CPU, and CUDA on the emulator.
#include <gmock/gmock.h>

#include <cstring>
#include <map>
#include <numeric>

#include "kiln/source_kernel.hpp"
#include "kiln/tuner.hpp"
#include "tests/support/command.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class SourceKernels : public testing::Test {
 protected:
  [[nodiscard]] SourceResult tuned(const std::string& device, const SourceKernel& kernel) const {
    Tuner tuner({.device = device,
                 .cache = folder / "cache",
                 .trials = 100,
                 .threads = 1,
                 .warmup_runs = 0,
                 .timed_runs = 1,
                 .strategy = "exhaustive"});
    return tune(tuner, kernel);
  }

  // By the first parameter's value.
  static std::map<std::string, std::string> outcomes(const SourceResult& result) {
    std::map<std::string, std::string> found;
    for (const SourceTrial& trial : result.all_trials)
      found[to_string(trial.configuration[0])] = trial.outcome;
    return found;
  }

  static std::string failures(const SourceResult& result) {
    std::string text;
    for (const SourceTrial& trial : result.all_trials) text += trial.failure + "\n";
    return text;
  }

  static SourceKernel adding(std::vector<Choice> ways) {
    return {.name = "add",
            .language = Language::c,
            .file = "add.c",
            .text = R"(enum { right, off, wild, beyond, meddling, also_right };
              void add(int* restrict sums, int* steps, long count) {
                if (sums[0] != 1 || WAY == wild) __builtin_trap();
                for (long i = 0; i < count + (WAY == beyond); ++i) sums[i] += steps[0] + (WAY == off && i == 2);
                if (WAY == meddling) steps[0] = 0;
              })",
            .parameters = {{"WAY", std::move(ways)}},
            .arguments = {arg::in_out<int>("sums", {1, 2, 3}), arg::in<int>("steps", {10}),
                          arg::scalar("count", 3L)}};
  }

  TempFolder folder;
};

// The kernel traps unless its sums are restored before every launch, timed ones too.
TEST_F(SourceKernels, OnlyRightVariantsPass) {
  SourceKernel kernel = adding({"off", "wild", "beyond", "meddling", "no_such_way", "right"});
  kernel.arguments[0].expected = bytes_of_array<int>({11, 12, 13});
  const SourceResult result = tuned("cpu", kernel);
  EXPECT_THAT(outcomes(result), ElementsAre(Pair("beyond", "correctness"), Pair("meddling", "correctness"),
                                            Pair("no_such_way", "compile"), Pair("off", "correctness"),
                                            Pair("right", "correct"), Pair("wild", "runtime")));
  EXPECT_THAT(failures(result), HasSubstr("sums[2] is 14, but the reference has 13"));
  EXPECT_THAT(failures(result), HasSubstr("add.c:3:"));
  EXPECT_THAT(result.best, ElementsAre(Choice("right")));
  EXPECT_GT(result.time_us, 0);
  EXPECT_TRUE(result.has_reference);
}

TEST_F(SourceKernels, OtherGeneratedCodeStartsANewSearch) {
  SourceKernel kernel{.name = "fill",
                      .language = Language::c,
                      .text = "const int base = 40;",
                      .parameters = {{"STEP", {1, 2}}},
                      .arguments = {arg::out<int>("y", {42})}};
  for (const std::string times : {"1", "2"}) {
    kernel.generate = [&](const Configuration& point) {
      return "void fill(int* y) { *y = base + " + times + " * " + to_string(point[0]) + "; }";
    };
    EXPECT_THAT(tuned("cpu", kernel).best, ElementsAre(Choice(times == "1" ? 2 : 1)));
  }
}

// The worker that had the default's outputs dies in between.
TEST_F(SourceKernels, WithNoReferenceTheDefaultGivesTheAnswers) {
  SourceKernel kernel = adding({"wild", "off", "also_right", "right"});
  kernel.parameters[0].default_value = "right";
  const SourceResult result = tuned("cpu", kernel);
  EXPECT_THAT(outcomes(result), ElementsAre(Pair("also_right", "correct"), Pair("off", "correctness"),
                                            Pair("right", "correct"), Pair("wild", "runtime")));
  EXPECT_FALSE(result.has_reference);
  EXPECT_THAT(result.notes, Contains(HasSubstr("compared with the default one")));
  EXPECT_THAT(tuned("cpu", adding({"wild", "right"})).notes, Contains(HasSubstr("the default one failed")));
}

TEST_F(SourceKernels, AreTunedAgainWhenAHeaderAnOptionOrTheDataChanges) {
  write_file(folder / "step.h", "#define STEP 1\n");
  SourceKernel kernel{
      .name = "fill",
      .language = Language::c,
      .text = "#include <step.h>\nfloat base;\nvoid fill(float* y) { *y = base + STEP * SCALE * SIGN; }",
      .compiler_options = {"-I", folder.path(), "-DSIGN=1", "-std=c++11"},
      .parameters = {{"SCALE", {0.5, 0.75}}},
      .arguments = {arg::out<float>("y", {2.5F}, Tolerance{0.1})},
      .constants = {{"base", bytes_of_object(2.0F)}}};
  EXPECT_THAT(tuned("cpu", kernel).best, ElementsAre(Choice(0.5)));
  const SourceResult again = tuned("cpu", kernel);
  EXPECT_EQ(again.source, Origin::cache);
  EXPECT_THAT(outcomes(again), ElementsAre(Pair("0.5", "correct"), Pair("0.75", "correctness")));
  write_file(folder / "step.h", "#define STEP 0.7\n");
  EXPECT_THAT(tuned("cpu", kernel).best, ElementsAre(Choice(0.75)));
  kernel.constants[0].bytes = bytes_of_object(2.15F);
  EXPECT_THAT(tuned("cpu", kernel).best, ElementsAre(Choice(0.5)));
  kernel.compiler_options.emplace_back("-no-such-option");
  EXPECT_THAT([&] { static_cast<void>(tuned("cpu", kernel)); },
              Refuses(ErrorKind::failed, "-no-such-option"));
}

TEST_F(SourceKernels, OneVariantRuns) {
  Tuner tuner({.device = "cpu", .cache = ""});
  EXPECT_EQ(run(tuner, adding({"right"}), {"off"})[0], bytes_of_array<int>({11, 12, 14}));
  EXPECT_THAT([&] { run(tuner, adding({"right"}), {"wild"}); }, Refuses(ErrorKind::bad_variant, "crashed"));
}

TEST_F(SourceKernels, WrongDescriptionsAreRefused) {
  const auto refused = [&](const auto& change, const std::string& why,
                           ErrorKind kind = ErrorKind::invalid_input) {
    SourceKernel kernel = adding({"right"});
    change(kernel);
    EXPECT_THAT([&] { static_cast<void>(tuned("cpu", kernel)); }, Refuses(kind, why));
  };
  using Kernel = SourceKernel&;
  refused([](Kernel k) { k.name = "add; int x"; }, "no name of a function");
  refused([](Kernel k) { k.parameters[0].values = {"1\n#include <x>"}; }, "one line");
  refused([](Kernel k) { k.restrictions = {"WAY == 'other'"}; }, "no point meets");
  refused([](Kernel k) { k.restrictions = {"way"}; }, "did you mean 'WAY'");
  refused([](Kernel k) { k.arguments[0].expected.resize(8); }, "3 elements, and 2 expected");
  refused([](Kernel k) { k.text.clear(); }, "add.c: there is no such file");
  refused([](Kernel k) { k.language = Language::cuda; }, "emulator");
  refused([](Kernel k) { k.arguments.pop_back(); }, "takes more arguments", ErrorKind::failed);
  refused([](Kernel k) { k.arguments[2] = arg::scalar("count", 3.0); }, "is given a float",
          ErrorKind::failed);
}

TEST_F(SourceKernels, OrdinaryCudaRunsOnTheEmulator) {
  std::vector<float> x(4 * 200);
  std::iota(x.begin(), x.end(), 0.0F);
  const SourceKernel kernel{
      .name = "sums::total<float4, FAULT>",
      .text = R"(#include <cuda_runtime.h>
        namespace sums {
        __constant__ float scale;
        template <class Four, int Fault>
        __global__ void __launch_bounds__(64) total(float* sum, const Four* __restrict__ x, int n) {
          extern __shared__ float parts[];
          __shared__ float offset;
          const int thread = threadIdx.y * blockDim.x + threadIdx.x;
          const int i = blockIdx.x * 64 + thread;
          const Four four = i < n ? __ldg(x + i) : make_float4(0, 0, 0, 0);
          float value = four.x + four.y + four.z + four.w;
          for (int step = 4; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step, 8);
          if (thread % 8 == 0) parts[thread / 8 + (Fault == 2)] = value;
          if (thread == 63) offset = 1;
          if (thread >= 8) return;
          if (Fault != 1) __syncthreads();
          value = parts[thread];
          for (int bit = 4; bit > 0; bit /= 2) value += __shfl_xor_sync(0xFF, value, bit);
          if (thread == 0) atomicAdd(sum, scale * value + offset);
        }
        })",
      .compiler_options = {"-use_fast_math"},
      .parameters = {{"FAULT", {0, 1, 2}}},
      .problem_size = {"200"},
      .grid_divisors = {"64", "1"},
      .block = {"16", "4"},
      .shared_bytes = "8 * 4",
      .arguments = {arg::in_out<float>("sum", {0}, {799 * 800 + 4}), arg::in("x", x), arg::scalar("n", 200)},
      .constants = {{"sums::scale", bytes_of_object(2.0F)}}};
  const SourceResult result = tuned("emulator", kernel);
  EXPECT_THAT(outcomes(result),
              ElementsAre(Pair("0", "correct"), Pair("1", "correctness"), Pair("2", "runtime")))
      << failures(result);
  EXPECT_THAT(failures(result), HasSubstr("past the dynamic shared memory"));
  EXPECT_FALSE(result.time_us);
}

TEST_F(SourceKernels, TheExampleRuns) {
  const Outcome outcome =
      run_program({KILN_BUILD_DIR "/examples/source_kernel"}, {"KILN_CACHE=" + folder / "cache"});
  EXPECT_THAT(outcome.out, HasSubstr("is the best of ")) << outcome;
}

}  // namespace
}  // namespace kiln::test
