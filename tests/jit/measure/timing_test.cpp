// The rules of measuring, on rigs whose times are scripted.
#include <sched.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <set>
#include <thread>

#include "jit/device/backend.hpp"
#include "jit/device/sensors.hpp"
#include "jit/measure/contention.hpp"
#include "jit/measure/gate.hpp"
#include "jit/measure/local_rig.hpp"
#include "jit/measure/race.hpp"
#include "jit/support/machine.hpp"
#include "jit/support/random.hpp"
#include "jit/support/stopwatch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)
using namespace std::chrono_literals;

// Variant i takes times[i], times what `weather` makes of the number of runs so far.
class Script final : public Rig {
 public:
  explicit Script(std::vector<double> scripted) : times(std::move(scripted)), variants(times.size()) {}

  double check(const Runnable& /*variant*/) override { return 0; }
  Lap time(const Runnable& variant, int /*launches*/) override {
    const auto i = static_cast<std::size_t>(&variant - variants.data());
    if (++runs[i] > 5 && i == crashing) throw Error(ErrorKind::bad_variant, "it crashed");
    const Lap factor = weather(all_runs++);
    return {times[i] * factor.us * (1 + noise * random.bell()), factor.clean};
  }

  RaceResult race_all(const RaceRules& rules) {
    std::vector<Runner> runners;
    runners.reserve(times.size());
    for (std::size_t i = 0; i < times.size(); ++i) runners.push_back({&variants[i], times[i]});
    return race(*this, runners, rules);
  }
  TrialTime second_beside_first() {
    return time_trial(*this, variants[1], Runner{variants.data(), times[0]});
  }

  std::vector<double> times;
  std::vector<Runnable> variants;
  std::function<Lap(int)> weather = [](int) { return Lap{1}; };
  double noise = 0;
  std::optional<std::size_t> crashing;
  std::map<std::size_t, int> runs;
  int all_runs = 0;
  Random random{1};
};

TEST(Trial, LeavesOutTheFirstRunAndStopsOnceItIsSure) {
  Script rig({100});
  rig.weather = [](int run) { return Lap{run == 0 ? 50.0 : 1.0}; };
  EXPECT_EQ(time_trial(rig, rig.variants[0], {}).us, 100);
  EXPECT_EQ(rig.all_runs, 1 + 4);

  Script noisy({100});
  noisy.noise = 0.2;
  time_trial(noisy, noisy.variants[0], {});
  EXPECT_EQ(noisy.all_runs, 1 + 10);
}

TEST(Trial, DropsAClearLoserEarly) {
  for (const auto& [time, runs] : {std::pair{120.0, 4}, {130.0, 2}, {400.0, 1}}) {
    Script rig({100, time});
    EXPECT_NEAR(rig.second_beside_first().ratio.value_or(0), time / 100, 1e-9);
    EXPECT_EQ(rig.runs[1], 1 + runs);
  }
}

TEST(Trial, IsComparedWithTheLeaderAsItRunsNow) {
  Script rig({100, 90});
  rig.weather = [](int) { return Lap{1.5}; };
  const TrialTime time = rig.second_beside_first();
  EXPECT_EQ(time.us, 135);
  EXPECT_NEAR(time.ratio.value_or(0), 0.9, 1e-9);
}

TEST(Trial, EndsWithATimeEvenIfEveryRunIsSpoiled) {
  Script rig({100, 90});
  rig.weather = [](int) { return Lap{2, false}; };
  const TrialTime time = rig.second_beside_first();
  EXPECT_TRUE(time.disturbed);
  EXPECT_EQ(time.us, 180);
}

TEST(Race, TellsTwoPercentApartThroughNoiseAndDrift) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    Script rig({150, 102, 100, 104, 200});
    rig.random = Random(seed);
    rig.noise = 0.03;
    rig.weather = [](int run) { return Lap{1 + 0.4 * std::sin(run / 40.0)}; };
    const RaceResult result = rig.race_all({3, 10, 600, {0}});
    EXPECT_EQ(std::ranges::min_element(result.placings, {}, &Placing::ratio) - result.placings.begin(), 2);
    EXPECT_NEAR(result.placings[0].ratio, 1.5, 0.06);
    EXPECT_EQ(rig.runs[0], rig.runs[2]);
    EXPECT_EQ(rig.runs[4], 3 + 4);
  }
}

TEST(Race, MakesTheRunsThatAreAskedForAndReportsTheirMedian) {
  Script rig({100});
  rig.weather = [](int run) { return Lap{run == 9 ? 0.1 : 1.0}; };
  EXPECT_EQ(rig.race_all({7, 21, 0}).placings[0].median_us, 100);
  EXPECT_EQ(rig.all_runs, 7 + 21);
}

TEST(Race, LeavesOutSpoiledRunsOrSaysThatItCouldNot) {
  Script rig({100});
  rig.weather = [](int run) { return run % 3 == 0 ? Lap{1} : Lap{40, false}; };
  const RaceResult some = rig.race_all({0, 12, 0});
  EXPECT_EQ(some.placings[0].median_us, 100);
  EXPECT_EQ(some.spoiled_runs, 8);
  EXPECT_FALSE(some.disturbed);

  rig.weather = [](int) { return Lap{40, false}; };
  const RaceResult all = rig.race_all({0, 12, 600});
  EXPECT_EQ(all.placings[0].median_us, 4000);
  EXPECT_TRUE(all.disturbed);
}

TEST(Race, GoesOnWithoutARunnerThatCrashes) {
  Script rig({50, 100});
  rig.crashing = 0;
  const RaceResult result = rig.race_all({3, 10, 0});
  EXPECT_EQ(result.placings[0].failure, "it crashed");
  EXPECT_TRUE(result.placings[1].finished);
}

struct Halving final : Module {
  struct Call {
    Workspace workspace;
    float* y;
    const std::byte* weights;
  };
  void launch(const Plan& /*plan*/, const void* call, Stream /*stream*/) const override {
    float& y = *static_cast<const Call*>(call)->y;
    seen.push_back(y);
    weights.insert(static_cast<const Call*>(call)->weights);
    y /= 2;
  }
  mutable std::vector<float> seen;
  mutable std::set<const std::byte*> weights;
};

TEST(Rig, GivesEveryTimedLaunchColdWeightsAndAFreshOutputToUpdate) {
  const auto device = open_device({.device = "cpu", .threads = 1});
  const Output y{.array = {"y", offsetof(Halving::Call, y), 300'000, bytes_of_object(8.0F)}};
  const Workload workload{.weights = {{"weights", offsetof(Halving::Call, weights), 1 << 20}},
                          .cases = {{.call = bytes_of_object(Halving::Call{}), .outputs = {y}}}};
  const auto module = std::make_shared<Halving>();
  LocalRig(*device, std::make_shared<Workload>(workload), 0, true)
      .time({module, [](std::int64_t) { return Plan{}; }}, 10);
  EXPECT_EQ(module->seen, std::vector<float>(10, 8));
  EXPECT_EQ(module->weights.size(), 10U);
}

TEST(Contention, IsNoticedWhenAnotherThreadTakesTheCore) {
  if (first_line("/proc/self/schedstat").empty()) GTEST_SKIP() << "this kernel keeps no account of waiting";
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const std::jthread hog([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
    const WaitWatch waits;
    const Stopwatch clock;
    while (waits.spared(1e6 * clock.seconds()) && clock.seconds() < 60) {
    }
    EXPECT_LT(clock.seconds(), 60);
  }).join();
}

TEST(Gate, KeepsWorkAndCpuMeasurementsApart) {
  const auto cpu = open_device({.device = "cpu"});
  std::atomic<int> working = 0;
  std::atomic<int> measuring = 0;
  const auto take_turns = [&](bool measures) {
    for (int turn = 0; turn < 20; ++turn) {
      const Slot slot = measures ? Slot::to_measure(*cpu) : Slot::to_work();
      const Slot nested = Slot::to_work();
      ++(measures ? measuring : working);
      std::this_thread::sleep_for(200us);
      EXPECT_EQ(measuring, measures ? 1 : 0);
      EXPECT_EQ(working == 0, measures);
      --(measures ? measuring : working);
    }
  };
  std::vector<std::jthread> threads;
  for (const bool measures : {false, true, false, true}) threads.emplace_back(take_turns, measures);
}

TEST(CpuSensors, AddUpPackagesAndMemoryAcrossAWrap) {
  const TempFolder root;
  const ScopedVariable unset("KILN_POWERCAP", "");
  const auto set = [&](const std::string& zone, const char* name, const char* count) {
    const std::string folder = root / ("sys/class/powercap/" + zone);
    std::filesystem::create_directories(folder);
    write_file(folder + "/name", name);
    write_file(folder + "/energy_uj", count);
    write_file(folder + "/max_energy_range_uj", "10000000\n");
  };
  EXPECT_THAT([&] { open_cpu_sensors(1, root.path())->joules(); },
              Refuses(ErrorKind::unavailable, "no RAPL"));
  set("intel-rapl:0", "package-0\n", "9000000\n");
  set("intel-rapl:0:0", "core\n", "0\n");
  set("intel-rapl:0:1", "dram\n", "0\n");
  const auto sensors = open_cpu_sensors(1, root.path());
  const double before = sensors->joules();
  set("intel-rapl:0", "package-0\n", "1000000\n");
  set("intel-rapl:0:0", "core\n", "1500000\n");
  set("intel-rapl:0:1", "dram\n", "500000\n");
  EXPECT_EQ(sensors->joules() - before, 2.5);
  set("intel-rapl:0", "package-0\n", "");
  EXPECT_THAT([&] { sensors->joules(); }, Refuses(ErrorKind::unavailable, "energy_uj cannot be read"));
}

TEST(CpuSensors, NoticeThermalThrottling) {
  const TempFolder root;
  const std::string folder = root / "sys/devices/system/cpu/cpu3/thermal_throttle";
  std::filesystem::create_directories(folder);
  write_file(folder + "/core_throttle_count", "7\n");
  const auto sensors = open_cpu_sensors(1, root.path());
  EXPECT_FALSE(sensors->throttling());
  write_file(folder + "/core_throttle_count", "9\n");
  EXPECT_TRUE(sensors->throttling());
  EXPECT_FALSE(sensors->throttling());
}

TEST(Machine, ReadsTheTightestMemoryLimit) {
  const TempFolder root;
  for (const char* path : {"proc/self", "sys/fs/cgroup/a/b", "sys/fs/cgroup/memory"})
    std::filesystem::create_directories(root / path);
  write_file(root / "proc/self/cgroup", "0::/a/b\n");
  write_file(root / "sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(memory_quota(root.path()), std::nullopt);
  write_file(root / "sys/fs/cgroup/a/memory.max", "8589934592\n");
  EXPECT_EQ(memory_quota(root.path()), 8589934592);
  write_file(root / "proc/self/cgroup", "5:memory:/docker/1f\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(memory_quota(root.path()), 4096);
}

}  // namespace
}  // namespace kiln::test
