#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <vector>

#include "jit/tuner/buckets.hpp"
#include "jit/tuner/engine.hpp"
#include "kiln/prebuild.hpp"
#include "tests/jit/tuner/toy.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Tuning = toy::Fixture;

TEST_F(Tuning, FindsTheFastestAndServesItAgainWithoutCompiling) {
  const Result first = tune();
  EXPECT_EQ(params(first), "flaw=0 delay=0");
  EXPECT_EQ(first.source, Origin::tuned);
  EXPECT_EQ(first.trials, 4);
  EXPECT_EQ(compiled, 4);
  EXPECT_LT(first.time_us, first.default_us);

  options.trials = 100;  // the space is exhausted, so there is nothing to go on with
  const Result second = tune();
  EXPECT_EQ(second.source, Origin::cache);
  EXPECT_EQ(second.time_us, first.time_us);
  EXPECT_EQ(compiled, 0);
}

// An engine that prepares each layer's operations would else run out of file descriptors.
TEST_F(Tuning, OperationsWithOneWinnerShareItsCodeUntilTheLastIsGone) {
  const auto open_files = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
  };
  options.trials = 1;
  tune();
  Tuner tuner(options);
  const auto before = open_files();
  std::vector<Prepared<toy::Op>> layers;
  while (layers.size() < 20) layers.push_back(tuner.prepare<toy::Op, Kernels<toy::Sound>>(toy::problem));
  EXPECT_EQ(open_files(), before + 1);
  layers.clear();
  EXPECT_EQ(open_files(), before);
}

TEST_F(Tuning, TheDefaultStaysUnlessBeatenByTheMargin) {
  options.margin = 0.99;
  const Result result = tune<toy::Narrow>();
  EXPECT_EQ(params(result), "flaw=0 delay=3");
  EXPECT_EQ(result.time_us, result.default_us);
}

TEST_F(Tuning, AWrongVariantNeverWinsHoweverFast) {
  const Result result = tune<toy::Flawed>();
  EXPECT_EQ(result.trials, 9);
  EXPECT_EQ(params(result), "flaw=0 delay=3");
}

TEST_F(Tuning, VerifyNamesEachFlaw) {
  const Verification found =
      Tuner(options).verify(make_task<toy::Op, Kernels<toy::Flawed>>(toy::problem), 100);
  EXPECT_EQ(found.checked, 9);
  std::map<std::string, std::string> why;
  for (const Failure& failure : found.failures) why[to_string(failure.params.front().value)] = failure.why;
  EXPECT_EQ(why.size(), 8U);
  EXPECT_THAT(why["1"], HasSubstr("y[4] was not written"));
  EXPECT_THAT(why["2"], HasSubstr("y[3] is"));
  EXPECT_THAT(why["3"], HasSubstr("but the reference is"));
  EXPECT_THAT(why["4"], HasSubstr("wrote outside y"));
  EXPECT_THAT(why["5"], HasSubstr("not finite"));
  EXPECT_THAT(why["6"], HasSubstr("odd strides"));
  EXPECT_THAT(why["8"], HasSubstr("it changed x"));
  EXPECT_THAT(why["7"], AllOf(HasSubstr("as asked"), HasSubstr("toy_code.hpp:")));
}

TEST_F(Tuning, WhenAllFailTheFirstCauseIsShown) {
  EXPECT_THAT([&] { tune<toy::Broken>(); }, Refuses(ErrorKind::failed, "as asked"));
}

TEST_F(Tuning, ALargerLimitGoesOnFromTheOldTrials) {
  options.trials = 2;
  EXPECT_EQ(tune().trials, 2);
  EXPECT_EQ(tune().source, Origin::cache);
  options.trials.reset();
  EXPECT_EQ(tune().source, Origin::cache);
  options.trials = 4;
  const Result result = tune();
  EXPECT_EQ(result.trials, 4);
  EXPECT_EQ(params(result), "flaw=0 delay=0");
}

TEST_F(Tuning, ASpentBudgetIsNotSpentAgain) {
  options.budget_s = 0;
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_EQ(tune().source, Origin::cache);
}

TEST_F(Tuning, FollowsAxesThatGrowOrShrink) {
  EXPECT_EQ(tune<toy::Narrow>().trials, 2);
  EXPECT_EQ(params(tune()), "flaw=0 delay=0");
  EXPECT_THAT(params(tune<toy::Narrow>()), testing::AnyOf("flaw=0 delay=2", "flaw=0 delay=3"));
}

TEST_F(Tuning, AnEditedHeaderOrOtherFlagsMeanANewBinary) {
  options.trials = 1;
  tune();
  write_file(header, read_file(header) + "\nconstexpr int added = 1;\n");
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_EQ(compiled, 1);
  const ScopedVariable flags("KILN_CXXFLAGS", "-DOTHER");
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_EQ(tune().source, Origin::cache);
}

TEST_F(Tuning, EveryFieldOfTheProblemAndTheThreadCountHasARecordOfItsOwn) {
  options.trials = 1;
  tune();
  using Change = void (*)(MatMulProblem&);
  for (const Change change : std::initializer_list<Change>{
           [](MatMulProblem& p) { p.m = 4; }, [](MatMulProblem& p) { p.n = 9; },
           [](MatMulProblem& p) { p.k = 17; }, [](MatMulProblem& p) { p.precision = Precision::exact; },
           [](MatMulProblem& p) { p.y_type = Element::f16; }, [](MatMulProblem& p) { p.bias = true; },
           [](MatMulProblem& p) { p.residual = true; }}) {
    MatMulProblem other = toy::problem;
    change(other);
    EXPECT_EQ(tune(other).source, Origin::tuned);
  }
  EXPECT_EQ(tune().source, Origin::cache);
  options.threads = 2;
  EXPECT_EQ(tune().source, Origin::tuned);
}

TEST_F(Tuning, LayoutActivationTypeAndMaskArePartOfTheKey) {
  options.device = "cpu";
  options.compile = false;
  const auto expect_apart = [&](Request request, const Field& change) {
    const Task task = make_task(request);
    detail::Engine engine(options);
    const detail::RecordKey key = engine.key(engine.workshop(task), 1);
    engine.store().put_record({.key = key});
    request.fields.push_back(change);
    const Task other = make_task(request);
    EXPECT_TRUE(engine.store().find_record(key));
    EXPECT_FALSE(engine.store().find_record(engine.key(engine.workshop(other), 1))) << change.name;
  };
  const Request product{"matmul", "q4_0", {{"m", 1}, {"n", 16}, {"k", 32}}};
  expect_apart(product, {"layout", "rows16"});
  expect_apart(product, {"x_type", "f16"});
  for (const Field& change : Fields{{"batch", 2}, {"x_transposed", 1}, {"weights_transposed", 1}})
    expect_apart({"matmul", "f32", product.fields}, change);
  expect_apart({"prefill_attention", "f32", {{"tokens", 1}, {"heads", 2}, {"head_size", 64}}}, {"causal", 0});
  expect_apart(
      {"attention", "f16", {{"m", 1}, {"heads", 2}, {"kv_heads", 2}, {"head_size", 64}, {"context", 64}}},
      {"window", 16});
}

TEST_F(Tuning, DamagedEntriesAreRebuilt) {
  options.trials = 1;
  tune();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "cache")) {
    if (!entry.is_regular_file()) continue;
    std::string bytes = read_file(entry.path());
    bytes[bytes.size() / 2] ^= 1;
    write_file(entry.path(), bytes);
  }
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_EQ(tune().source, Origin::cache);
  EXPECT_EQ(compiled, 0);
}

TEST_F(Tuning, ServesFromTheCacheWithNoCompilerAndNoSources) {
  options.trials = 1;
  tune();
  std::filesystem::remove(header);
  const ScopedVariable compiler("KILN_CXX", folder / "no such compiler");
  EXPECT_EQ(tune().source, Origin::cache);
  EXPECT_THAT([&] { tune({.n = 9, .k = 16}); }, Refuses(ErrorKind::unavailable, "no such compiler"));
}

// A script that answers -v as the real compiler does, and else runs `body`.
ScopedVariable compiler_that(const std::string& path, const std::string& body) {
  write_file(path, "#!/bin/sh\n[ \"$1\" = -v ] && exec c++ -v\n" + body + "\n");
  chmod(path.c_str(), 0700);
  return {"KILN_CXX", path};
}

TEST_F(Tuning, ACompilerThatLeavesNothingCountsAsMissing) {
  const ScopedVariable compiler = compiler_that(folder / "my c++", "exit 0");
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::unavailable, "left no binary"));
  EXPECT_EQ(Tuner(options).tune_matmul(1, 8, 16).source, Origin::default_variant);
  EXPECT_THAT(warnings, Contains(HasSubstr("cannot build even a trivial")));
}

TEST_F(Tuning, AKilledCompilerCostsNoWinner) {
  options.trials = 1;
  const Result first = tune();
  {
    const ScopedVariable compiler =
        compiler_that(folder / "c++", "echo 'fatal error: Killed signal terminated program'; exit 1");
    options.trials = 2;
    EXPECT_EQ(tune().time_us, first.time_us);
    EXPECT_THAT(warnings, Contains(AllOf(HasSubstr("was killed"), HasSubstr("the stored winner"))));
  }
  options.trials = 1;
  EXPECT_EQ(tune().time_us, first.time_us);
}

TEST_F(Tuning, FlagsMayNotWidenTheTarget) {
  const ScopedVariable flags("KILN_CXXFLAGS", "-mtune=native -march=native");
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::invalid_input, "has -march=native"));
}

TEST_F(Tuning, ABundleNeitherHidesAnEditNorReplacesASearch) {
  options.trials = 1;
  prebuild({make_task<toy::Op, Kernels<toy::Sound>>(toy::problem)}, {"native"}, folder / "toy.kiln", options);
  options.bundles = {folder / "toy.kiln"};
  options.device = "cpu";
  write_file(header, read_file(header) + "\nconstexpr int added = 1;\n");
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_THAT(warnings, Contains(HasSubstr("other kernel sources")));

  prebuild({make_task<toy::Op, Kernels<toy::Sound>>(toy::problem)}, {"native"}, options.bundles[0],
           {.cache = "", .include_dirs = {folder.path()}});
  options.trials = 3;
  EXPECT_EQ(tune().trials, 3);
}

}  // namespace

struct Shifted : Q4_0 {  // NOLINT(misc-use-internal-linkage): generated code names it
  static constexpr const char* header = "shifted.hpp";
  static constexpr int zero = 5;
};

namespace {

TEST_F(Tuning, AUsersTypeNeverRunsAnothersCodeUnderAnInheritedName) {
  options.trials = 1;
  const MatMulProblem problem{.n = 1, .k = 32};
  EXPECT_NE(make_task<MatMul<Shifted>>(problem).contract, make_task<MatMul<Q4_0>>(problem).contract);
  options.compile = false;
  EXPECT_THAT([&] { Tuner(options).prepare<MatMul<Shifted>>(problem); },
              Refuses(ErrorKind::unavailable, "no usable binary"));

  write_file(folder / "shifted.hpp",
             "#include \"kernel_templates/common/quant/q4_0.hpp\"\n"
             "namespace kiln::test { struct Shifted : Q4_0 { static constexpr int zero = 5; }; }\n");
  options.compile = true;
  const Shifted::Block block{float_to_f16(1), {}};
  const std::vector<float> x(32, 1);
  float y = 0;
  Tuner(options).prepare<MatMul<Shifted>>(problem)({.weights = &block, .x = x.data(), .y = &y});
  EXPECT_FLOAT_EQ(y, -160);
}

TEST_F(Tuning, AForkedChildLaunchesOnItsOwnThread) {
  options = {.device = "cpu", .cache = "", .compile = false, .threads = 2};
  const auto matmul = Tuner(options).prepare<toy::Op>({.n = 256, .k = 256});
  const std::vector<float> ones(65536, 1);
  const auto last_output = [&] {
    std::vector<float> y(256);
    matmul({.weights = ones.data(), .x = ones.data(), .y = y.data()});
    return static_cast<int>(y.back());
  };
  ASSERT_EQ(last_output(), 256);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(last_output() == 256 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Tuning, ABundlesCandidatesServeAnyExtentAndLeaveRoomForARealSearch) {
  const std::string file = folder / "toy.kiln";
  const std::string arch = Tuner(options).device().target;
  EXPECT_EQ(
      prebuild({make_task<toy::Op, Kernels<toy::Sound>>(toy::problem)}, {arch, arch}, file, options).variants,
      2);
  options.bundles = {file};
  options.compile = false;
  EXPECT_EQ(tune().source, Origin::bundle);
  EXPECT_EQ(tune({.m = 40, .n = 8, .k = 16}).source, Origin::bundle);
  EXPECT_THAT([&] { tune({.n = 9, .k = 16}); }, Refuses(ErrorKind::unavailable, "do not hold this problem"));

  options.bundles.clear();
  options.compile = true;
  const Result tuned = tune();
  EXPECT_EQ(params(tuned), "flaw=0 delay=0");
  prebuild({make_task<toy::Op, Kernels<toy::Sound>>(toy::problem)}, {arch}, file, options);
  options = {.device = device, .cache = "", .bundles = {file}, .compile = false, .threads = 1};
  EXPECT_EQ(tune().time_us, tuned.time_us);
}

struct Replanned : toy::Sound {
  template <class Quant>
  static constexpr std::size_t workspace(const Site& /*site*/) {
    return 512;
  }
};

TEST_F(Tuning, ABinaryWithAnotherContractIsNeverLaunched) {
  options.trials = 1;
  tune();
  options.compile = false;
  EXPECT_THAT([&] { tune<Replanned>(); }, Refuses(ErrorKind::unavailable, "no usable binary"));
  EXPECT_THAT(warnings, Contains(HasSubstr("set aside")));
}

TEST_F(Tuning, ThreadsThatPrepareOneProblemTuneItOnceAndLaunchAtOnce) {
  options.trials = 1;
  options.cache = "";
  Tuner tuner(options);
  const auto work = [&](float value) {
    const auto matmul = tuner.prepare<toy::Op, Kernels<toy::Sound>>({.m = {1, 2}, .n = 8, .k = 16});
    const std::vector<float> weights(128, 1);
    const std::vector<float> x(32, value);
    std::vector<float> y(16);
    matmul({.m = 2, .weights = weights.data(), .x = x.data(), .y = y.data()});
    return y.back();
  };
  auto other = std::async(std::launch::async, work, 2.0F);
  EXPECT_EQ(work(1), 16);
  EXPECT_EQ(other.get(), 32);
  EXPECT_EQ(tuner.compiled(), 1);  // both buckets share the default variant
}

TEST_F(Tuning, AnOperationThatAddsToItsOutputDoesSoOnceFromTheFirstCall) {
  options.trials = 1;
  const auto matmul =
      Tuner(options).prepare<toy::Op, Kernels<toy::Sound>>({.n = 1, .k = 16, .residual = true});
  const std::vector<float> ones(16, 1);
  for (int call = 0; call < 2; ++call) {
    float y = 5;
    matmul({.weights = ones.data(), .x = ones.data(), .y = &y, .residual = &y});
    EXPECT_EQ(y, 21);
  }
}

TEST_F(Tuning, RefusesBadArgumentsBeforeLaunching) {
  options.trials = 1;
  const auto matmul = Tuner(options).prepare<toy::Op, Kernels<toy::Sound>>(toy::problem);
  alignas(256) std::array<float, 128> data{};
  const MatMulArgs good{.m = 3, .weights = data.data(), .x = data.data(), .y = data.data()};
  const auto refused = [&](auto member, auto value, const char* words) {
    MatMulArgs args = good;
    args.*member = value;
    EXPECT_THAT([&] { matmul(args); }, Refuses(ErrorKind::invalid_input, words));
  };
  refused(&MatMulArgs::m, 4, "m=4 is outside");
  refused(&MatMulArgs::m, -1, "m=-1 is outside");
  refused(&MatMulArgs::x, nullptr, "x is null");
  refused(&MatMulArgs::y_stride, 7, "y_stride");
  refused(&MatMulArgs::bias, data.data(), "prepared without");
  EXPECT_THAT([&] { matmul(good, nullptr, {data.data(), 255}); },
              Refuses(ErrorKind::invalid_input, "hold 256"));
  EXPECT_NO_THROW(matmul({.m = 0}));
}

TEST_F(Tuning, RefusesImpossibleShapesAndOptions) {
  const auto shape = [&](const MatMulProblem& problem, const char* words) {
    EXPECT_THAT([&] { Tuner(options).prepare<MatMul<Q4K>>(problem); },
                Refuses(ErrorKind::invalid_input, words));
  };
  shape({.n = 8, .k = 100}, "k=100 is no multiple of 256");
  shape({.n = 0, .k = 256}, "n=0");
  shape({.m = {4, 2}, .n = 8, .k = 256}, "m=2");
  shape({.m = 1 << 19, .n = 1 << 20, .k = 1 << 20}, "but the device has");
  EXPECT_THAT([] { Tuner({.device = "cpu", .trials = 0}); }, Refuses(ErrorKind::invalid_input, "trials"));
  EXPECT_THAT([] { Tuner({.device = "cup"}); }, Refuses(ErrorKind::invalid_input, "did you mean"));
}

TEST_F(Tuning, TunesAPlainMatMulByItsSizes) {
  options.trials = 1;
  const Result result = Tuner(options).tune_matmul(8, 16, 32);
  EXPECT_EQ(to_string(result.shape), "m=8 n=16 k=32");
  EXPECT_GT(result.time_us, 0);
}

TEST(Buckets, ShareTheirTopsBetweenRanges) {
  EXPECT_THAT(detail::bucket_extents({1, 4096}), ElementsAre(1, 2, 4, 8, 32, 128, 512));
  EXPECT_THAT(detail::bucket_extents({3, 20}), ElementsAre(4, 8, 20));
  EXPECT_THAT(detail::bucket_extents(3), ElementsAre(3));
  EXPECT_THAT(detail::bucket_extents({0, 1}), ElementsAre(1));
  EXPECT_THAT(detail::bucket_extents(2048), ElementsAre(2048));
}

}  // namespace
}  // namespace kiln::test
