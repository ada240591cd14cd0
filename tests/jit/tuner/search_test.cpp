// What a live search does beyond trying variants: transfer, resuming, objectives; and the tuner's own calls.
#include <filesystem>
#include <future>
#include <limits>
#include <map>
#include <thread>

#include "jit/operations/shapes.hpp"
#include "kiln/cache.hpp"
#include "tests/jit/tuner/toy.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Searching = toy::Fixture;

struct Gauge final : Meter {
  using Read = std::function<double(const Subject&)>;
  Gauge(std::string named, Read read) : label(std::move(named)), reading(std::move(read)) {}
  [[nodiscard]] std::string name() const override { return label; }
  double measure(const Subject& subject) override { return reading(subject); }

  std::string label;
  Read reading;
};

double delay_of(const Subject& subject) {
  return static_cast<double>(std::get<std::int64_t>(subject.params[1].value));
}

std::string names_of(const Measurements& measurements) {
  std::string names;
  for (const Measurement& measurement : measurements) names += measurement.name + " ";
  return names;
}

TEST_F(Searching, ANearbyWinnerIsTriedEarlyOrServesWithTuningOff) {
  options.tune = false;
  const Result standard = tune();
  EXPECT_EQ(params(standard), "flaw=0 delay=3");
  EXPECT_EQ(standard.source, Origin::default_variant);
  EXPECT_FALSE(standard.time_us);
  EXPECT_THAT(list_cache(folder / "cache"), IsEmpty());

  options.tune = true;
  ASSERT_EQ(params(tune()), "flaw=0 delay=0");
  options.tune = false;
  EXPECT_TRUE(tune().time_us);
  const MatMulProblem unseen{.m = 3, .n = 12, .k = 16};
  const Result borrowed = tune(unseen);
  EXPECT_EQ(params(borrowed), "flaw=0 delay=0");
  EXPECT_FALSE(borrowed.time_us);
  EXPECT_EQ(borrowed.trials, 0);
  EXPECT_THAT(borrowed.notes, ElementsAre(HasSubstr("m=3 n=8 k=16")));
  EXPECT_EQ(params(tune(unseen)), "flaw=0 delay=0");
  EXPECT_EQ(compiled, 0);
  EXPECT_EQ(params(tune<toy::Narrow>(unseen)), "flaw=0 delay=3");  // that winner is not in this space

  options.tune = true;
  options.trials = 2;
  EXPECT_EQ(params(tune(unseen)), "flaw=0 delay=0");
}

TEST_F(Searching, AnInterruptedSearchResumes) {
  options.progress = [](const Progress& progress) {
    if (progress.trials == 2) throw std::runtime_error("cut short");
  };
  EXPECT_THROW(tune(), std::runtime_error);
  const CacheRecord cut = list_cache(folder / "cache").at(0);
  EXPECT_TRUE(cut.unfinished);
  ASSERT_EQ(cut.trials.size(), 2U);

  options.progress = {};
  EXPECT_EQ(params(tune()), "flaw=0 delay=0");
  const CacheRecord whole = list_cache(folder / "cache").at(0);
  EXPECT_FALSE(whole.unfinished);
  ASSERT_EQ(whole.trials.size(), 4U);
  EXPECT_EQ(whole.trials[1].time_us, cut.trials[1].time_us);
}

// The code knows neither of these flaws.
struct Twins : toy::Sound {
  static constexpr auto axes =
      make_axes(axis<&Tuning::flaw>(toy::Flaw{100}, toy::Flaw{1'000'000'000}), axis<&Tuning::delay>(3));
};

TEST_F(Searching, AVariantWithTheSameCodeIsNotTimedAgain) {
  tune<Twins>();
  const std::vector<CacheTrial> trials = list_cache(folder / "cache").at(0).trials;
  ASSERT_EQ(trials.size(), 2U);
  EXPECT_EQ(trials[0].time_us, trials[1].time_us);
}

TEST_F(Searching, AUsersMeasurementCanBeTheObjectiveEitherWay) {
  options.meters = {std::make_shared<Gauge>("oddness", [](const Subject& subject) {
    subject.launch(2);
    return delay_of(subject) == 0 ? std::numeric_limits<double>::quiet_NaN()
                                  : std::abs(delay_of(subject) - 2.25);
  })};
  options.objective = "Oddness";
  const Result least = tune();
  EXPECT_EQ(params(least), "flaw=0 delay=2");
  EXPECT_THAT(least.measurements, Contains(Measurement{"oddness", 0.25}));
  EXPECT_TRUE(least.time_us && least.default_us);
  options.maximize = true;
  EXPECT_EQ(params(tune()), "flaw=0 delay=1");
  EXPECT_EQ(tune().source, Origin::cache);

  const std::vector<CacheRecord> records = list_cache(folder / "cache");
  ASSERT_EQ(records.size(), 2U);
  EXPECT_THAT((std::vector{records[0].objective, records[1].objective}),
              testing::UnorderedElementsAre("oddness", "max oddness"));
  EXPECT_THAT(names_of(records[0].trials[0].measurements),
              AllOf(HasSubstr("time error "), HasSubstr("oddness")));
  EXPECT_THAT(records[0].trials, Contains(testing::Field(&CacheTrial::failure, HasSubstr("gave nan"))));
}

TEST_F(Searching, AnObjectiveThatCannotBeMeasuredIsRefused) {
  const ScopedVariable powercap("KILN_POWERCAP", folder.path());
  const auto open = [&] { const Tuner tuner(options); };
  options.objective = "eror";
  EXPECT_THAT(open, Refuses(ErrorKind::invalid_input, "did you mean 'error'"));
  options.objective = "energy";
  EXPECT_THAT(open, Refuses(ErrorKind::unavailable, "no RAPL counter"));
  options.device = "emulator";
  EXPECT_THAT(open, Refuses(ErrorKind::unavailable, "no energy counter"));
  options.meters = {std::make_shared<Gauge>("time", delay_of)};
  EXPECT_THAT(open, Refuses(ErrorKind::invalid_input, "cannot be named 'time'"));
}

TEST_F(Searching, EnergyComesFromRapl) {
  const ScopedVariable powercap("KILN_POWERCAP", folder.path());
  const std::string zone = folder / "intel-rapl:0";
  std::filesystem::create_directory(zone);
  write_file(zone + "/name", "package-0\n");
  write_file(zone + "/energy_uj", "0\n");
  options.objective = "energy";
  options.trials = 1;
  EXPECT_THAT([&] { tune(); }, Refuses(ErrorKind::failed, "does not move"));

  const std::jthread fifty_watts([&](const std::stop_token& stop) {
    for (const auto start = std::chrono::steady_clock::now(); !stop.stop_requested();) {
      const auto elapsed = std::chrono::steady_clock::now() - start;
      write_file(zone + "/next", std::to_string(50 * (elapsed / std::chrono::microseconds(1))));
      std::filesystem::rename(zone + "/next", zone + "/energy_uj");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  const Result result = tune();
  ASSERT_EQ(names_of(result.measurements), "time error energy ");
  const double watts = result.measurements[2].value / result.measurements[0].value * 1e6;
  EXPECT_THAT(watts, AllOf(testing::Gt(1), testing::Lt(2500)));  // the unit; a loaded machine allows no more
}

TEST_F(Searching, WinnersStayInMemoryUntilSavedOrCleared) {
  options.cache = "";
  options.trials = 1;
  Tuner tuner(options);
  const auto source = [](Tuner& on) {
    return on.prepare<toy::Op, Kernels<toy::Sound>>(toy::problem).results()[0].source;
  };
  EXPECT_EQ(source(tuner), Origin::tuned);
  EXPECT_EQ(source(tuner), Origin::cache);
  const Statistics counts = tuner.statistics();
  EXPECT_THAT((std::vector{counts.cached, counts.hits, counts.misses}), ElementsAre(1, 1, 1));
  EXPECT_THAT(counts.backends, ElementsAre("cpu"));
  EXPECT_THAT(counts.operations, ElementsAre("matmul"));
  EXPECT_GT(counts.tuning_seconds, 0);

  EXPECT_THROW(tuner.save_cache(), Error);
  tuner.save_cache(folder / "saved");
  tuner.save_cache(folder / "saved.kiln");
  tuner.clear_cache();
  EXPECT_EQ(tuner.statistics().cached, 0U);
  EXPECT_EQ(list_cache(folder / "saved.kiln").size(), 1U);
  options.cache = folder / "saved";
  Tuner reader(options);
  EXPECT_EQ(source(reader), Origin::cache);
  reader.clear_cache();
  EXPECT_THAT(list_cache(folder / "saved"), IsEmpty());
}

TEST_F(Searching, AnOperationNamedAtRunTimeIsMeasuredAndLaunches) {
  options.trials = 1;
  Tuner tuner(options);
  const TunedOperation tuned = tuner.tune_operation("MatMul", {2, 3, 4});
  EXPECT_EQ(tuned.op + " " + tuned.quant + " " + to_string(tuned.shape), "matmul f32 m=2 n=3 k=4");
  EXPECT_GT(tuned.time_us, 0);
  EXPECT_FALSE(tuned.threads_per_block || tuned.grid_size || tuned.uses_shared_memory);
  const std::vector<float> twos(12, 2);
  std::vector<float> y(6);
  tuned.as<MatMulSignature>()({.m = 2, .weights = twos.data(), .x = twos.data(), .y = y.data()});
  EXPECT_THAT(y, testing::Each(16));
  EXPECT_THROW(static_cast<void>(tuned.as<MatMul<F16>>()), Error);
  EXPECT_EQ(tuner.tune_operation("matmul", {{"k", 4}, {"m", 2}, {"n", 3}}).source, Origin::cache);

  const TunedOperation empty = tuner.tune_matmul(0, 3, 4);
  EXPECT_EQ(to_string(empty.shape), "m=0 n=3 k=4");
  EXPECT_FALSE(empty.time_us);
  empty.as<MatMulSignature>()({.m = 0});
  tuner.tune_operation("reduction", {{"m", 0}, {"n", 6}, {"axis", 0}})
      .as<ReductionSignature>()({.m = 0, .y = y.data()});
  EXPECT_THAT(y, testing::Each(0));
}

TEST_F(Searching, AnOperationNamedAtRunTimeKeepsItsFunction) {
  options.compile = false;
  const TunedOperation sum = Tuner(options).tune_operation("elementwise", {8, 8});
  EXPECT_EQ((sum.as<Elementwise<F32, Add>>().problem().function), Function::add);
  EXPECT_THROW(static_cast<void>(sum.as<Elementwise<F32, Relu>>()), Error);
}

TEST_F(Searching, ALaunchPastTheLastBucketGetsTheThreadsThatItIsWorth) {
  struct Counting final : Executor {
    int threads = 0;
    void run(std::span<const CpuStage> /*stages*/, const void* /*call*/, int most) override {
      threads = most;
    }
  };
  const auto executor = std::make_shared<Counting>();
  options.compile = false;
  options.threads = 8;
  options.executor = executor;
  const auto softmax = Tuner(options).prepare<Softmax<F32>>({.m = {1, 1 << 18}, .n = 10});
  std::vector<float> values(10 << 18);
  softmax({.m = 1 << 18, .x = values.data(), .y = values.data()});
  EXPECT_EQ(executor->threads, 8);
}

TEST(Shapes, AreListsOrNamedFields) {
  const auto named = [](const char* operation, const std::vector<std::int64_t>& sizes) {
    return to_string(detail::named_sizes(operation, sizes));
  };
  EXPECT_EQ(named("softmax", {2, 3, 5}), "m=6 n=5");
  EXPECT_EQ(named("elementwise", {7}), "m=1 n=7");
  EXPECT_EQ(named("reduction", {2, 3, 5}), "m=2 n=3 k=5 axis=2");
  EXPECT_EQ(named("prefill_attention", {9, 4, 64}), "tokens=9 heads=4 head_size=64");
  for (const auto& [operation, sizes] :
       std::map<std::string, std::vector<std::int64_t>>{{"convolution", {1, 4, 9, 9, 6, 3, 3, 2, 1, 1, 2}},
                                                        {"prefill_attention", {9, 4, 64, 2, 3}},
                                                        {"matmul", {1, 2, 3, 4}},
                                                        {"layernorm", {7}},
                                                        {"transpose", {2, 3, 4, 5}}}) {
    EXPECT_NO_THROW(make_task(detail::request_for(operation, detail::named_sizes(operation, sizes), "f16")))
        << operation;
  }
  for (const OperationInfo& info : operations())
    EXPECT_NO_THROW(make_task(detail::request_for(info.name, info.small_shape, info.typical_quant)))
        << info.name;

  Tuner tuner({.device = "cpu", .cache = ""});
  const auto refused = [&](const char* operation, const std::vector<std::int64_t>& sizes, const char* words) {
    EXPECT_THAT([&] { tuner.tune_operation(operation, sizes); }, Refuses(ErrorKind::invalid_input, words));
  };
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  refused("matmul", {8, 16}, "rank 2 is wrong; it takes 3 to 4 sizes: m, n, k");
  refused("transpose", {1, 2, 3, 4, 5}, "rank 5");
  refused("layernorm", {}, "rank 0");
  refused("softmax", {-2, -3, 5}, "negative size, -2");
  refused("softmax", {huge, huge, 5}, "overflows");
  refused("matmul", {huge, 1, 1}, "must lie between");
  refused("matmull", {1, 1, 1}, "did you mean 'matmul'");
  EXPECT_THAT([&] { tuner.tune_operation("matmul", {{"m", 1}, {"n", 1}}); },
              Refuses(ErrorKind::invalid_input, "lacks k"));
}

TEST(Platform, AnAbsentBackEndNamesThoseThatAreThere) {
  EXPECT_EQ(Tuner({.device = "CPU", .cache = ""}).device().backend, "cpu");
  for (const char* absent : {"ROCm:99", "oneAPI", "Vulkan", "Metal", "TPU", "CUDA:99"}) {
    EXPECT_THAT([&] { Tuner({.device = absent}); }, Refuses(ErrorKind::unavailable, "cpu, emulator"))
        << absent;
  }
}

TEST(Platform, HasFactsAndABlockSizeForEveryOperation) {
  Tuner cpu({.device = "cpu", .cache = "", .threads = 1});
  const DeviceInfo facts = cpu.platform();
  EXPECT_GT(facts.bandwidth_gbs, 0);
  EXPECT_GT(facts.peak_tflops, 0);
  const Tuner gpu({.device = "emulator", .cache = ""});
  for (const OperationInfo& info : operations()) {
    EXPECT_GE(cpu.suggested_block_size(info.name), 16) << info.name;
    EXPECT_EQ(gpu.suggested_block_size(info.name) % 32, 0) << info.name;
  }
}

TEST(Platform, HasOneTunerForTheProcess) {
  const Tuner* first = &Tuner::global({.device = "cpu", .cache = ""});
  EXPECT_EQ(std::async(std::launch::async, [] { return &Tuner::global(); }).get(), first);
  EXPECT_THAT([] { Tuner::global({.device = "cpu"}); }, Refuses(ErrorKind::invalid_input, "exists already"));
}

}  // namespace
}  // namespace kiln::test
