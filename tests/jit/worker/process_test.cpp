// Forks, Ctrl-C, busy compilers and noexec mounts.
#include <omp.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "jit/support/machine.hpp"
#include "jit/tuner/workshop.hpp"
#include "kiln/cache.hpp"
#include "tests/jit/worker/trap.hpp"
#include "tests/support/command.hpp"

namespace trap {
namespace {

namespace fs = std::filesystem;
using kiln::test::read_file;
using kiln::test::run_program;
using testing::HasSubstr;
using Words = std::vector<std::string>;

using Fork = Fixture;

TEST_F(Fork, AChildWorksAfterTheHostHasUsedOpenMp) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  ++threads;
  if (threads != 2) GTEST_SKIP() << "OpenMP is held to one thread";
  options.threads = 2;
  EXPECT_EQ(in_child([&] { EXPECT_TRUE(doubles(kiln::Tuner(options).prepare(task({none})))); }), 0);
}

TEST_F(Fork, AChildUsesAndDestroysItsParentsTunerAndBothGoOn) {
  auto tuner = std::make_unique<kiln::Tuner>(options);
  const kiln::AnyPrepared before = tuner->prepare(task({none}));
  EXPECT_EQ(in_child([&] {
              EXPECT_TRUE(doubles(before));
              EXPECT_TRUE(doubles(tuner->prepare(task({bad_address, slow}, 2)), 2));
              tuner.reset();
            }),
            0);
  EXPECT_TRUE(doubles(tuner->prepare(task({killed_on_request}, 3)), 3));
  tuner.reset();
  EXPECT_TRUE(left_no_litter());
}

TEST_F(Fork, AChildOfABackgroundSearchLaunchesAndIsToldToMakeItsOwnTuner) {
  options.background = true;
  options.trial_limit_s = 1000;
  auto tuner = std::make_unique<kiln::Tuner>(options);
  const kiln::AnyPrepared prepared = tuner->prepare(task({none, sleeps}));
  ASSERT_TRUE(has_started(sleeps));
  EXPECT_EQ(in_child([&] {
              EXPECT_TRUE(doubles(prepared));
              prepared.wait();
              EXPECT_THAT([&] { tuner->prepare(task({none})); },
                          kiln::test::Refuses(kiln::ErrorKind::failed, "make a new Tuner"));
              tuner.reset();
            }),
            0);
  EXPECT_FALSE(is_gone(runs_of(sleeps).at(0)));
}

class Process : public Fixture {
 protected:
  // The real compiler, after `first` has run in the shell.
  [[nodiscard]] kiln::test::ScopedVariable compiler_after(const std::string& first) const {
    kiln::test::write_file(folder / "c++", "#!/bin/sh\n[ \"$1\" = -v ] && exec c++ -v\nhere='" +
                                               folder.path() + "'\n" + first + "\nexec c++ \"$@\"\n");
    chmod((folder / "c++").c_str(), 0700);
    return {"KILN_CXX", folder / "c++"};
  }

  [[nodiscard]] Words tune_words() const {
    return {kiln::test::kiln_command,
            "tune",
            "--op",
            "rmsnorm",
            "--shape",
            "m=1,n=64",
            "--threads",
            "1",
            "--device",
            device,
            "--cache",
            folder / "cache",
            "--json"};
  }
};

TEST_F(Process, NoMoreCompilersRunAtOnceThanThereAreCores) {
  const auto compiler = compiler_after(
      R"(mkdir -p "$here/live"; touch "$here/live/$$"; sleep 0.1; ls "$here/live" | wc -l >>"$here/counts"
         c++ "$@"; status=$?; rm "$here/live/$$"; exit $status)");
  failures({none, slow, writes_near, killed_on_request, crashes_late});
  std::istringstream counts(read_file(folder / "counts"));
  std::size_t most = 0;
  for (std::size_t count = 0; counts >> count;) most = std::max(most, count);
  EXPECT_GE(most, 1U);
  EXPECT_LE(most, kiln::detail::usable_cpus());
  constexpr std::uint64_t gibibyte = 1 << 30;
  EXPECT_EQ(kiln::detail::Workshop::jobs_within(96, 256 * gibibyte), 16);
  EXPECT_EQ(kiln::detail::Workshop::jobs_within(96, 2 * gibibyte), 4);
  EXPECT_EQ(kiln::detail::Workshop::jobs_within(96, gibibyte / 4), 1);
}

TEST_F(Process, ThreadsAndCompilersFollowTheProcessesCpusEvenWhereOpenMpBindsItsThreads) {
  const auto compiler = compiler_after(R"(grep Cpus_allowed: /proc/self/status >"$here/compilers")");
  const auto threads = [&](Words words) {
    std::ranges::copy(Words{kiln::test::kiln_command, "devices", "--json"}, std::back_inserter(words));
    for (const nlohmann::json& found : nlohmann::json::parse(run_program(words).out)) {
      if (found.at("id") == "cpu") return found.at("compute_units").get<int>();
    }
    return 0;
  };
  EXPECT_EQ(threads({"taskset", "-c", std::to_string(sched_getcpu())}), 1);
  EXPECT_EQ(threads({"env", "OMP_PROC_BIND=true"}), kiln::detail::usable_cpus());
  Words words = tune_words();
  words.insert(words.end(), {"--trials", "1"});
  ASSERT_EQ(run_program(words, {"OMP_PROC_BIND=true"}).status, 0);
  EXPECT_THAT(read_file("/proc/self/status"),
              testing::AllOf(HasSubstr("Cpus_allowed:"), HasSubstr(read_file(folder / "compilers"))));
}

TEST_F(Process, CtrlCKeepsTheTrialsAndLeavesNothingBehind) {
  const auto compiler = compiler_after(
      R"sh(if [ -n "$(find "$here/cache" -name '*.record')" ]; then sleep 600 & echo $! >"$here/stuck"; wait; fi)sh");
  const pid_t command = start_child([&] {
    Words words = tune_words();
    words.insert(words.end(), {"--budget", "600"});
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    signal(SIGINT, SIG_DFL);
    execv(argv[0], argv.data());
  });
  ASSERT_TRUE(eventually([&] { return read_file(folder / "stuck").ends_with('\n') || is_gone(command); }));
  kill(command, SIGINT);
  ASSERT_EQ(status_of(command), 128 + SIGINT);
  EXPECT_TRUE(eventually([&] { return is_gone(std::stoi(read_file(folder / "stuck"))); }));
  EXPECT_TRUE(left_no_litter());
  const kiln::CacheRecord kept = kiln::list_cache(folder / "cache").at(0);
  EXPECT_TRUE(kept.unfinished);
  ASSERT_FALSE(kept.trials.empty());

  const kiln::test::ScopedVariable same_compiler = compiler_after("");
  Words words = tune_words();
  words.insert(words.end(), {"--trials", std::to_string(kept.trials.size() + 1)});
  ASSERT_EQ(run_program(words).status, 0);
  const kiln::CacheRecord resumed = kiln::list_cache(folder / "cache").at(0);
  EXPECT_EQ(resumed.trials.size(), kept.trials.size() + 1);
  EXPECT_EQ(resumed.trials.front().time_us, kept.trials.front().time_us);
}

// The code that a variant runs cannot lie in the cache or the temporary folder.
TEST_F(Process, TunesAndServesWhereNothingMayBeExecuted) {
  fs::create_directory(folder / "cache");
  fs::permissions(folder / "cache", fs::perms::owner_all);
  const std::string mount =
      R"(for at in cache tmp; do mount -t tmpfs -o noexec,mode=700 none "$0/$at" || exit; done)";
  if (run_program({"env", "unshare", "-rm", "sh", "-c", mount, folder.path()}).status != 0)
    GTEST_SKIP() << "this user may not mount in a namespace of its own";
  Words words = {"unshare",    "-rm", "sh", "-c", mount + R"(; "$@" --trials 1 && "$@" --no-compile)",
                 folder.path()};
  std::ranges::copy(tune_words(), std::back_inserter(words));
  const kiln::test::Outcome outcome = run_program(words);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\"tuned\"(.|\n)*\"source\": ?\"cache\""));
}

}  // namespace
}  // namespace trap
