// Bundles from prebuild to serving, waiting for another tuner, and why a problem is tuned again.
#include <fmt/core.h>
#include <sched.h>
#include <sys/stat.h>

#include <locale>

#include "jit/cache/archive.hpp"
#include "jit/cache/store.hpp"
#include "jit/tuner/static_model.hpp"
#include "kiln/prebuild.hpp"
#include "kiln/request.hpp"
#include "kiln/space.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/jit/tuner/deploying.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Deploying, ExplainNamesEachPartThatChanged) {
  EXPECT_THAT(changes(), ElementsAre("no record of this operation is stored"));
  tune();
  EXPECT_THAT(changes(), ElementsAre("the cache holds its winner"));
  EXPECT_THAT(changes(task({.m = 3, .n = 9, .k = 16})), ElementsAre("n: 8 -> 9"));
  EXPECT_THAT(changes(task({.m = 4, .n = 8, .k = 16, .bias = true})),
              ElementsAre("m: 3 -> 4", "bias: 0 -> 1"));
  EXPECT_THAT(changes(task<toy::Narrow>()), ElementsAre("axis toy.delay: 3,2,1,0 -> 3,2"));
  const Options before = options;
  options.threads = 3;
  EXPECT_THAT(changes(), ElementsAre("device threads: 1 -> 3"));
  options = before;
  options.device = "cpu";
  if (const std::string native = Tuner(options).device().target; native != arch) {
    EXPECT_THAT(changes(), ElementsAre(fmt::format("target: {} -> {}", arch, native)));
  }
  options = before;
  options.trials = 3;
  EXPECT_THAT(changes(), ElementsAre(HasSubstr("more effort is asked for than its 1 trial")));
  options = before;
  {
    write_file(folder / "c++", "#!/bin/sh\nc++ -v; echo vendor version 99.0.1\n");
    chmod((folder / "c++").c_str(), 0700);
    const ScopedVariable compiler("KILN_CXX", folder / "c++");
    EXPECT_THAT(changes(), ElementsAre(AllOf(HasSubstr("compiler: "), HasSubstr(" 99.0.1"))));
  }

  write_file(header, read_file(header) + "// edited\n");
  const std::vector<std::string> edit = changes();
  ASSERT_THAT(edit, ElementsAre(testing::StartsWith("source toy_code.hpp: ")));
  std::vector<std::string> said;
  options.log = [&](LogLevel, const std::string& message) { said.push_back(message); };
  tune();
  EXPECT_THAT(said, Contains(HasSubstr(edit[0])));
  EXPECT_THAT(list_cache(*options.cache).at(0).why, HasSubstr(edit[0]));
}

TEST_F(Deploying, AWinnerThatCannotBeLoadedIsReplacedOnce) {
  tune();
  detail::Store(*options.cache, {}).put_binary(cached_record().binary, Bytes(100));
  tune();
  EXPECT_EQ(compiled, 1);
  EXPECT_EQ(tune().source, Origin::cache);
  EXPECT_EQ(compiled, 0);
  EXPECT_THAT(warnings, Contains(HasSubstr("set aside")).Times(1));
}

TEST_F(Deploying, WhileAnotherTunesTheDefaultServesAndNothingIsStored) {
  tune();
  const detail::RecordKey key = cached_record().key;
  const detail::Turn others = detail::Store(*options.cache, {}).take_turn(key, 0);
  options.wait_s = 0.01;
  EXPECT_EQ(tune().source, Origin::cache);
  options.trials = 4;
  EXPECT_EQ(tune().trials, 1);
  clear_cache(*options.cache);
  EXPECT_EQ(tune().source, Origin::default_variant);
  EXPECT_THAT(warnings, Contains(HasSubstr("another process")));
  EXPECT_TRUE(list_cache(*options.cache).empty());

  std::string wrong = read_file(header);
  const std::string_view sum = "sum += weights";
  write_file(header, wrong.replace(wrong.find(sum), sum.size(), "sum -= weights"));
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::failed, "no default variant works"));
}

TEST_F(Deploying, ABackgroundTunerOutwaitsAnother) {
  tune();
  detail::Record record = cached_record();
  detail::Store store(*options.cache, {});
  auto others = std::make_optional(store.take_turn(record.key, 0));
  options.background = true;
  options.wait_s = 0;
  options.trials = 2;
  Tuner tuner(options);
  const AnyPrepared prepared = tuner.prepare(task());
  EXPECT_FALSE(prepared.wait_for(0.1));
  Tuner(options).prepare(task());  // its end does not wait
  record.exhausted = true;
  record.time_us = 7;
  store.put_record(record);
  others.reset();
  prepared.wait();
  EXPECT_EQ(prepared.results().at(0).time_us, 7);
}

TEST_F(Deploying, WithNoRoomToTestTheStoredWinnerServesOrElseTheDefault) {
  Task cramped = task();
  cramped.workload = [](std::int64_t, std::uint64_t) -> Workload { throw std::bad_alloc(); };
  const auto prepare = [&] { return Tuner(options).prepare(cramped).results().at(0); };
  EXPECT_EQ(prepare().source, Origin::default_variant);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("no room"), HasSubstr("a default variant"))));
  EXPECT_TRUE(list_cache(*options.cache).empty());

  const Result tuned = tune();
  const detail::Record before = cached_record();
  options.trials = 2;
  EXPECT_EQ(prepare().time_us, tuned.time_us);
  EXPECT_THAT(warnings.back(), HasSubstr("the stored winner"));
  EXPECT_EQ(cached_record(), before);
}

TEST_F(Deploying, ARaceDoesNotReplaceASearchWhoseBinaryWasEvicted) {
  prebuild({task()}, {arch}, bundle, options);
  const ScopedVariable flags("KILN_CXXFLAGS", "-DOTHER");  // so that the bundle lacks the winner's binary
  tune();
  const detail::Record searched = cached_record();
  std::filesystem::remove_all(folder / "cache/binaries");
  options.bundles = {bundle};
  options.compile = false;
  EXPECT_EQ(tune().source, Origin::bundle);
  EXPECT_EQ(cached_record(), searched);
}

TEST_F(Deploying, AWinnerStaysFinishedWhenALongerSearchIsCutShort) {
  const Result first = tune();
  const auto cut_short = [&](const auto& run) {
    options.trials = 4;
    options.progress = [](const Progress& /*progress*/) { throw std::runtime_error("cut short"); };
    EXPECT_THROW(run(), std::runtime_error);
    options.progress = {};
    options.trials.reset();
  };
  cut_short([&] { tune(); });
  ASSERT_EQ(cached_record().trials.size(), 2U);
  detail::Record idle = cached_record();
  idle.disturbed = 0;
  detail::Store(*options.cache, {}).put_record(idle);
  EXPECT_EQ(tune().time_us, first.time_us);
  Options serving = options;
  serving.background = true;
  EXPECT_EQ(Tuner(serving).prepare(task()).results().at(0).time_us, first.time_us);
  prebuild({task()}, {arch}, bundle, options);
  EXPECT_EQ(list_cache(bundle).at(0).time_us, first.time_us);
  options.trials = 2;
  EXPECT_THAT(changes(), ElementsAre("its search was cut short"));

  // Other axes have had no race.
  cut_short([&] { tune<toy::Flawed>(); });
  EXPECT_THAT(changes(task<toy::Flawed>()), ElementsAre("its search was cut short"));
}

TEST_F(Deploying, CandidatesInMemoryAreRacedOnceWithNoCompilerAndNoCache) {
  EXPECT_EQ(prebuild({task()}, {arch}, bundle, options).variants, 2);
  const std::string image = read_file(bundle);
  std::filesystem::remove(header);
  options.bundle_images = {std::as_bytes(std::span(image))};
  options.cache = bundle + "/no folder can be here";
  const ScopedVariable compiler("KILN_CXX", folder / "no such compiler");
  Tuner tuner(options);
  const Result first = tuner.prepare(task()).results().at(0);
  EXPECT_EQ(first.source, Origin::bundle);
  EXPECT_TRUE(first.time_us && first.default_us);
  EXPECT_EQ(tuner.prepare(task()).results().at(0).time_us, first.time_us);
  EXPECT_THAT(warnings, Contains(HasSubstr("cannot write to the cache")).Times(1));

  EXPECT_THAT([&] { tune({.m = 3, .n = 9, .k = 16}); },
              Refuses(ErrorKind::unavailable, "differs in n: 8 -> 9"));
  options.bundle_images = {std::as_bytes(std::span(image)).first(image.size() - 1)};
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::invalid_input, "bundle_images[0]: damaged"));
}

struct DecimalComma : std::numpunct<char> {
 protected:
  [[nodiscard]] char do_decimal_point() const override { return ','; }
  [[nodiscard]] char do_thousands_sep() const override { return '.'; }
  [[nodiscard]] std::string do_grouping() const override { return "\1"; }
};

TEST_F(Deploying, TheSameBytesComeFromAnotherFolderLocaleOrderAndJobCount) {
  write_file(folder / "c++", "#!/bin/sh\n[ \"$LC_ALL\" = C ] && exec c++ \"$@\"\n");
  chmod((folder / "c++").c_str(), 0700);
  const ScopedVariable compiler("KILN_CXX", folder / "c++");
  const Task other = task({.m = 1, .n = 1024, .k = 16});
  prebuild({task(), other}, {arch}, bundle, options);

  const TempFolder elsewhere;
  std::filesystem::rename(header, elsewhere / "toy_code.hpp");
  options.include_dirs = {elsewhere.path()};
  const ScopedVariable german("LC_ALL", "de_DE.UTF-8");
  const std::locale locale = std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  cpu_set_t all;
  cpu_set_t one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  const std::vector<Bytes> parts = {Prebuilder(options).build(other, arch),
                                    Prebuilder(options).build(task(), arch)};
  join_bundles(parts, elsewhere / "again.kiln");
  sched_setaffinity(0, sizeof all, &all);
  EXPECT_EQ(std::use_facet<std::numpunct<char>>(std::locale::global(locale)).decimal_point(), ',');
  EXPECT_TRUE(read_file(elsewhere / "again.kiln") == read_file(bundle));

  options.compile = false;
  EXPECT_TRUE(Prebuilder(options).build(other, arch, parts) == parts[0]);
}

TEST_F(Deploying, RecordsTravelWithTheirBinariesAndALongerSearchStays) {
  tune();
  const Bytes shorter = Tuner(options).export_records(task());
  options.cache = folder / "other machine";
  Tuner(options).import_records(shorter);
  EXPECT_EQ(tune().source, Origin::cache);
  EXPECT_EQ(compiled, 0);
  options.trials = 2;
  tune();
  Tuner(options).import_records(shorter);
  EXPECT_EQ(cached_record().trials.size(), 2U);

  const detail::Record held = cached_record();
  Tuner(options).import_records(
      detail::image_of({{{.key = held.key, .compiler = "another", .unfinished = true}}}));
  EXPECT_EQ(cached_record(), held);
}

TEST(StaticModel, CountsResidentBlocksAsNvidiasCalculatorDoes) {
  const auto resident = [](const char* arch, std::uint32_t threads, std::uint32_t registers,
                           std::uint32_t shared) {
    return detail::resident_blocks({.block = {threads}, .shared_bytes = shared}, {registers},
                                   limits_of_arch(arch));
  };
  EXPECT_EQ(resident("sm_80", 256, 32, 0), 8);
  EXPECT_EQ(resident("sm_86", 256, 32, 0), 6);
  EXPECT_EQ(resident("sm_80", 256, 33, 0), 6);
  EXPECT_EQ(resident("sm_80", 32, 16, 0), 32);
  EXPECT_EQ(resident("sm_80", 128, 32, 48 << 10), 3);
  EXPECT_EQ(resident("sm_75", 128, 32, 32 << 10), 2);
  EXPECT_EQ(resident("sm_90", 1024, 65, 0), 0);
}

TEST(StaticModel, DislikesSpillsIdleMultiprocessorsAndLowOccupancy) {
  const auto cycles = [](std::uint32_t blocks, const detail::KernelFigures& figures) {
    return detail::modelled_cycles(Plan{}.then({{blocks}, {128}}), {&figures, 1}, {1e8, 1e8},
                                   limits_of_arch("sm_80"));
  };
  const double sound = cycles(1080, {64});
  EXPECT_GT(cycles(1080, {64, 128}), 1.5 * sound);
  EXPECT_GT(cycles(20, {64}), 4 * sound);
  EXPECT_GT(cycles(1080, {64, 0, 100 << 10}), 1.3 * sound);
}

using GpuBundle = WithNvrtc;

TEST_F(GpuBundle, HoldsTheDefaultFirstAndMoreThanOneVariantOfAKernel) {
  const TempFolder folder;
  const Task task = make_task({"matmul", "q8_0", {{"m", 1}, {"n", 4096}, {"k", 256}}, {"dp4a", "generic"}});
  const Prebuilt prebuilt = prebuild({task}, {"sm_80"}, folder / "gpu.kiln", {.cache = ""});
  EXPECT_LE(prebuilt.variants, 6);
  const std::vector<CacheRecord> records = list_cache(folder / "gpu.kiln");
  EXPECT_EQ(records.at(0).kernel, "dp4a");
  EXPECT_GE(std::ranges::count(records, "dp4a", &CacheRecord::kernel), 3);
}

}  // namespace
}  // namespace kiln::test
