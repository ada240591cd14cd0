// What becomes of records and bundles when the kernel, its space or the machine changes under them.
#include <sys/stat.h>

#include "kiln/prebuild.hpp"
#include "tests/jit/tuner/deploying.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/full_disk.hpp"

namespace kiln::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Outdated = Deploying;

TEST_F(Outdated, ABinaryOfOlderSourcesServesOnlyUntilThereIsACompiler) {
  prebuild({task()}, {arch}, bundle, options);
  write_file(header, read_file(header) + "// edited\n");
  options.bundles = {bundle};
  options.compile = false;
  EXPECT_EQ(tune().source, Origin::bundle);
  EXPECT_THAT(warnings, Contains(HasSubstr("built from other kernel sources")));
  const MatMulProblem borrower{.m = 1, .n = 8, .k = 16};
  EXPECT_EQ(tune(borrower).source, Origin::bundle);

  options.compile = true;
  EXPECT_EQ(tune().source, Origin::tuned);
  EXPECT_EQ(tune(borrower).source, Origin::tuned);
}

TEST_F(Outdated, AnAddedValueKeepsTheTrialsAndTheBetterWinnerEvenBesideABundle) {
  prebuild({task<toy::Narrow>()}, {arch}, bundle, options);
  const ScopedVariable flags("KILN_CXXFLAGS", "-DOTHER");  // so that the bundle lacks the winner's binary
  options.trials = 9;
  EXPECT_EQ(params(tune<toy::Ends>()), "flaw=0 delay=0");
  options.bundles = {bundle};
  options.trials = 1;
  EXPECT_THAT(changes(), ElementsAre("axis toy.delay: 3,0 -> 3,2,1,0"));
  const Result wider = tune();
  EXPECT_EQ(wider.trials, 3);
  EXPECT_EQ(params(wider), "flaw=0 delay=0");
}

struct NeverDelayed3 : toy::Sound {
  template <class Quant>
  static constexpr bool fits(const toy::Tuning& tuning, const Site& /*site*/) {
    return tuning.delay != 3;
  }
};

TEST_F(Outdated, AWinnerThatANewConstraintRulesOutIsReplaced) {
  EXPECT_EQ(params(tune()), "flaw=0 delay=3");
  EXPECT_THAT(changes(task<NeverDelayed3>()), ElementsAre(HasSubstr("constraints")));
  EXPECT_NE(params(tune<NeverDelayed3>()), "flaw=0 delay=3");
  EXPECT_EQ(tune<NeverDelayed3>().source, Origin::cache);
}

TEST_F(Outdated, AHeaderThatOnlyTheEnvironmentFindsIsPartOfTheKey) {
  const TempFolder outside;
  std::filesystem::create_directory(outside / "lib");
  write_file(outside / "lib/outer.h", "#include \"inner.h\"\n");
  const std::string own = read_file(header);
  const auto expect_noticed = [&](const char* variable, const std::string& value) {
    const ScopedVariable setting(variable, value);
    write_file(outside / "lib/inner.h", "constexpr int gain = 1;\n");
    tune();
    EXPECT_THAT(changes(), ElementsAre("the cache holds its winner")) << value;
    write_file(outside / "lib/inner.h", "constexpr int gain = 2;\n");
    EXPECT_FALSE(Tuner(options).explain(task()).at(0).served) << value;
  };
  expect_noticed("KILN_CXXFLAGS", "-include " + outside / "lib/outer.h");
  write_file(header, own + "#include <lib/outer.h>\nstatic_assert(gain > 0);\n");
  expect_noticed("KILN_CXXFLAGS", "-I" + outside.path());
  expect_noticed("CPATH", "/nonexistent:" + outside.path());
}

struct Prefixed : toy::Sound {
  static constexpr std::array compiler_options = {"-include", "first.h", "-include", "stddef.h"};
};

TEST_F(Outdated, AHeaderThatAKernelsOptionsIncludeIsPartOfTheKey) {
  write_file(folder / "first.h", "constexpr int gain = 1;\n");
  write_file(header, read_file(header) + "static_assert(gain * sizeof(size_t) > 0);\n");
  EXPECT_EQ(tune<Prefixed>().source, Origin::tuned);
  write_file(folder / "first.h", "constexpr int gain = 2;\n");
  EXPECT_THAT(changes(task<Prefixed>()), ElementsAre(HasSubstr("first.h")));
}

TEST_F(Outdated, ABinaryForAWiderInstructionSetIsNeverLoaded) {
  Options native = options;
  native.device = "cpu";
  const std::string wider = Tuner(native).device().target;
  if (wider == arch) GTEST_SKIP() << "this processor has one instruction set";
  prebuild({task()}, {arch}, bundle, options);
  detail::Bundle relabelled = detail::read_bundle(bundle);
  for (detail::Record& record : relabelled.records) record.key.target = wider;
  detail::write_bundle(relabelled, bundle);
  options.bundles = {bundle};
  options.compile = false;
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::unavailable, "runs none of these"));
}

struct Steady : toy::Sound {
  static constexpr bool row_invariant = true;
};

TEST_F(Outdated, InDeterministicModeOneTargetServesEveryBucket) {
  options.deterministic = true;
  options.device = "cpu";
  const std::string native = Tuner(options).device().target;
  if (native == arch) GTEST_SKIP() << "this processor has one instruction set";
  const Task both = task<Steady>({.m = {1, 2}, .n = 8, .k = 16});
  prebuild({both}, {arch}, bundle, options);
  options.bundles = {bundle};
  Options serving = options;
  serving.compile = false;
  EXPECT_EQ(Tuner(serving).prepare(both).results().back().source, Origin::bundle);
  // A third bucket would be compiled for this processor, so these two must be as well.
  EXPECT_EQ(Tuner(options).prepare(both).results().back().source, Origin::tuned);

  const std::string own_binary = cached_record().binary;
  serving.bundles.push_back(folder / "native.kiln");
  prebuild({both}, {native}, serving.bundles.back(),
           {.cache = "", .include_dirs = {folder.path()}, .deterministic = true});
  serving.cache = folder / "serving";
  serving.margin = 0.99;  // a race would go to the one that counts as the default last
  Tuner(serving).prepare(both);
  for (const CacheRecord& record : list_cache(*serving.cache)) EXPECT_EQ(record.binary, own_binary);
}

struct Atomic : Steady {
  static constexpr bool repeatable = false;
};

TEST_F(Outdated, AKernelMayDeclareThatItsBitsVary) {
  const auto varies = Contains(HasSubstr("from run to run"));
  EXPECT_THAT(tune<Atomic>().notes, varies);
  EXPECT_THAT(tune<Steady>().notes, testing::Not(varies));
  options.deterministic = true;
  EXPECT_THAT([&] { tune<Atomic>(); }, Refuses(ErrorKind::invalid_input, "not repeatable: toy"));
}

TEST_F(Outdated, AHitWritesNothingNotEvenALock) {
  tune();
  const auto long_ago = std::filesystem::last_write_time(*options.cache) - std::chrono::hours(1);
  const auto each_path = [&](const auto& visit) {
    visit(*options.cache);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(*options.cache))
      visit(entry.path());
  };
  detail::Record idle = cached_record();
  idle.disturbed = 0;
  detail::Store(*options.cache, {}).put_record(idle);
  each_path([&](const std::filesystem::path& path) { std::filesystem::last_write_time(path, long_ago); });
  EXPECT_EQ(tune().source, Origin::cache);
  each_path([&](const std::filesystem::path& path) {
    EXPECT_TRUE(std::filesystem::last_write_time(path) == long_ago) << path;
  });
}

TEST_F(Outdated, ATunerKeepsToItsCacheLimitAndTrustsASharedCacheOnlyIfAllowed) {
  tune();
  chmod(options.cache->c_str(), 0777);
  options.compile = false;
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::unavailable, "no usable binary"));
  options.allow_shared_cache = true;
  EXPECT_EQ(tune().source, Origin::cache);

  options.compile = true;
  options.cache_limit_bytes = 1;
  tune({.m = 3, .n = 9, .k = 16});
  EXPECT_LE(verify_cache(*options.cache).entries, 1U);
}

TEST_F(Outdated, WhereCodeCannotBeLoadedOrCompiledTheBuiltInVariantServes) {
  EXPECT_EQ(Tuner(options).tune_matmul(1, 8, 16).source, Origin::tuned);
  const auto source_of = [&](std::int64_t n) {
    warnings.clear();
    const FullDisk cramped(0);  // for the compiler's input, and the memory file of loaded code
    return Tuner(options).tune_matmul(1, n, 16).source;
  };
  EXPECT_EQ(source_of(8), Origin::default_variant);
  EXPECT_THAT(warnings, Contains(HasSubstr("memory file")));
  EXPECT_EQ(source_of(9), Origin::default_variant);
  EXPECT_THAT(warnings, Contains(HasSubstr("is the disk full")));
  options.background = true;
  EXPECT_EQ(source_of(8), Origin::default_variant);
}

}  // namespace
}  // namespace kiln::test
