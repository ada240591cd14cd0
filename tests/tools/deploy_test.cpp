// The command in a crowd: killed, racing, and under mpirun.
#include <fmt/core.h>
#include <sys/stat.h>

#include <future>
#include <set>

#include "jit/support/random.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/cache.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

// Problems that compile quickly, in the instruction set with no intrinsics header.
class Crowd : public Command {
 protected:
  void list_problems(int count, int first = 0) const {
    std::string text = "kiln manifest 1\n";
    for (int i = first; i < first + count; ++i) text += fmt::format("matmul f32 m=1 n={} k=16\n", 8 + i);
    write_file(manifest, text);
  }

  static std::vector<std::string> each(const Json& results, const char* field) {
    std::vector<std::string> values;
    for (const Json& result : results) values.push_back(result.at(field).dump());
    return values;
  }

  [[nodiscard]] std::map<std::string, std::optional<double>> finished_records() const {
    std::map<std::string, std::optional<double>> times;
    for (const CacheRecord& record : list_cache(cache)) {
      if (!record.unfinished && record.has_binary) times[record.id] = record.time_us;
    }
    return times;
  }

#if defined(__x86_64__)
  std::string arch = "x86-64";
#else
  std::string arch = "neon";
#endif
  std::string manifest = folder / "problems";
  Words tune = {"tune", manifest, "--device", "cpu:" + arch, "--trials", "1", "--threads", "1"};
  Words prebuild = {"prebuild", manifest, "--arch", arch, "--kernel", "row_dot", "--out"};
};

TEST_F(Crowd, AManifestOfOneRunPrebuildsWhatTheNextNeeds) {
  const Words problem = {"--op", "matmul", "--quant", "f32", "--shape", "m=2,n=8,k=16"};
  const Words serve = Words{"tune", "--device", "cpu:" + arch, "--no-compile"} + problem;
  EXPECT_EQ(json(serve + Words{"--manifest", manifest}).at("results").at(0).at("source"), "default");
  const std::string bundle = folder / "served.kiln";
  EXPECT_GE(json({"prebuild", manifest, "--arch", arch, "--out", bundle}).at("variants"), 2);
  EXPECT_EQ(json(serve + Words{"--bundle", bundle, "--threads", "1"}).at("results").at(0).at("source"),
            "bundle");

  const Words explain = {"cache", "explain", manifest, "--device", "cpu:" + arch, "--threads", "3"};
  EXPECT_EQ(json(explain).at(0).at("changes"),
            Json::parse(R"([{"part": "device threads", "before": "1", "now": "3"}])"));
  EXPECT_THAT(kiln(explain + Words{"--bundle", bundle}).out, HasSubstr("raced once"));
  EXPECT_THAT(kiln({"cache", "explain", manifest, "--device", "emulator", "--bundle", bundle}).out,
              HasSubstr("The bundles hold it for " + arch));

  expect_refused({"prebuild", manifest, "--arch", arch, "--out", manifest}, "would destroy");
  expect_refused({"prebuild", manifest, "--arch", arch, "--bundle", bundle, "--out", "/dev/full"},
                 "/dev/full", 1);
  expect_refused({"tune", manifest, "--tensor-parallel", "2"}, "is a manifest");
  expect_refused({"cache", "prune", "--cache-limit", "1.5G"}, "--cache-limit");
  EXPECT_EQ(json({"cache", "prune", "--cache-limit", "1MiB"}).at("removed"), 0);
  EXPECT_EQ(json({"cache", "prune", "--cache-limit", "1"}).at("removed"), 2);
}

TEST_F(Crowd, EightProcessesTuneAProblemOnce) {
  list_problems(1);
  std::vector<std::future<Json>> runs(8);
  for (std::future<Json>& one : runs)
    one = std::async(std::launch::async, [&] { return json(tune + Words{"--wait", "500"}); });
  int compiled = 0;
  for (std::future<Json>& one : runs) compiled += one.get().at("compiled").get<int>();
  EXPECT_EQ(compiled, 1);
  const CacheReport report = verify_cache(cache);
  EXPECT_EQ(report.records, 1U);
  EXPECT_EQ(report.damaged.size() + report.leftovers, 0U);
}

TEST_F(Crowd, KilledRunsLoseNoFinishedRecord) {
  const int runs = std::getenv("KILN_LONG_TESTS") != nullptr ? 200 : 4;
  list_problems(1);
  const detail::Stopwatch clock;
  ASSERT_EQ(kiln(tune).status, 0);
  auto one_problem_s = static_cast<float>(clock.seconds());
  detail::Random random(1);
  auto finished = finished_records();
  for (int killed = 0; killed < runs;) {
    list_problems(8, static_cast<int>(finished.size()));
    const std::string delay = fmt::format("{:.4f}", random.uniform(0.005F, 1.5F * one_problem_s));
    const Outcome outcome = run_program(Words{"timeout", "--signal=KILL", delay, kiln_command} + tune,
                                        {"KILN_CACHE=" + cache, "TMPDIR=" + folder.path()});
    ASSERT_THAT(outcome.status, testing::AnyOf(0, 128 + SIGKILL)) << outcome;
    killed += outcome.status != 0 ? 1 : 0;
    if (outcome.status == 0) one_problem_s /= 2;  // the machine was busier when that was timed
    ASSERT_EQ(verify_cache(cache).damaged.size(), 0U);
    const auto now = finished_records();
    ASSERT_THAT(now, testing::IsSupersetOf(finished));
    finished = now;
  }
  list_problems(static_cast<int>(finished.size()) + 1);
  const Json results = json(tune + Words{"--wait", "0"}).at("results");
  EXPECT_THAT(each(results, "source"), Each(testing::Ne("\"default\"")));
  EXPECT_EQ(finished_records().size(), finished.size() + 1);
  std::printf("%d runs were killed, and %zu records finished\n", runs, finished.size());
}

TEST_F(Crowd, WithoutMpiRankZeroSaysSoAndWorksAlone) {
  list_problems(1);
  fs::copy_file(kiln_command, folder / "kiln");
  const auto as_rank = [&](const char* rank) {
    return run_program(Words{folder / "kiln", "--no-compile", "--cache", cache} + tune,
                       {"OMPI_COMM_WORLD_SIZE=2", std::string("OMPI_COMM_WORLD_RANK=") + rank});
  };
  const Outcome first = as_rank("0");
  EXPECT_THAT(first.err, HasSubstr("built without MPI"));
  EXPECT_THAT(first.out, HasSubstr("matmul"));
  const Outcome second = as_rank("1");
  EXPECT_EQ(first.status + second.status, 0);
  EXPECT_EQ(second.out + second.err, "");
  const std::string t1 = KILN_SOURCE_DIR "/examples/t1/smooth.json";
  const Words of_t1 = {folder / "kiln", "tune", t1, "--cache", cache};
  const Outcome idle = run_program(of_t1, {"OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=1"});
  EXPECT_EQ(idle.out + idle.err, "");
  EXPECT_THAT(run_program(Words{folder / "kiln", "--no-compile", "--no-mpi", "--cache", cache} + tune,
                          {"OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_RANK=1"})
                  .out,
              HasSubstr("matmul"));
  EXPECT_THAT(run_program({"ldd", kiln_command}).out,
              AllOf(HasSubstr("libc"), testing::Not(HasSubstr("libmpi"))));
}

// Two ranks on this machine, over shared memory and loopback. Rank 1 has its own cache, and a manifest that
// is not there.
class TwoRanks : public Crowd {
 protected:
  void SetUp() override {
    if (!fs::exists(KILN_BUILD_DIR "/kiln-mpi.so")) GTEST_SKIP() << "kiln was built without MPI";
    if (run_program({"env", "mpirun", "--version"}).out.find("Open MPI") == std::string::npos)
      GTEST_SKIP() << "no mpirun of Open MPI";
    for (const std::string name : {"kiln", "kiln-mpi.so"})
      fs::copy_file(KILN_BUILD_DIR "/" + name, folder / name);
    // mpirun is not to be run by root.
    if (geteuid() == 0) {
      ASSERT_EQ(chown(folder.path().c_str(), 65534, 65534), 0);
      launcher = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
    }
  }

  [[nodiscard]] Outcome mpirun(const Words& words, const Words& for_second = {}, const Words& wrapper = {},
                               const Words& for_first = {}) const {
    Words second = words + Words{"--cache", folder / "second cache"} + for_second;
    second[1] = folder / "not shared";
    // Open MPI leaks, in modules that it unloads before they could be named in a suppression.
    return run_program(Words{"env", "--chdir", folder.path(), "HOME=" + folder.path(),
                             "TMPDIR=" + folder.path(), "PATH=/usr/bin:/bin", "ASAN_OPTIONS=detect_leaks=0"} +
                       launcher + Words{"mpirun",      "--host",
                                        "localhost:2", "--oversubscribe",
                                        "--bind-to",   "none",
                                        "--mca",       "pml",
                                        "ob1",         "--mca",
                                        "btl",         "self,vader",
                                        "--mca",       "oob_tcp_if_include",
                                        "lo",          "-np",
                                        "1",           folder / "kiln",
                                        "--cache",     cache,
                                        "--json"} +
                       words + for_first + Words{":", "-np", "1"} + wrapper + Words{folder / "kiln"} +
                       second);
  }

  [[nodiscard]] Json mpirun_json(const Words& words, const Words& for_second = {}) const {
    const Outcome outcome = mpirun(words, for_second);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Json::parse(outcome.out);
  }

  // Makes rank 1 kill itself when it comes to compile the problem of that size, or any later one, once rank 0
  // has stored a file whose name ends so.
  [[nodiscard]] Words dying_at(int size, const std::string& suffix) const {
    write_file(
        folder / "c++",
        fmt::format("#!/bin/sh\nfor n in $(cat *.cpp | grep -o '[.]n = [0-9]*' | tr -dc '0-9\\n'); do\n"
                    "  [ $n -ge {} ] || continue\n"
                    "  until find \"$HOME\" -name '*{}' | grep -q .; do sleep 0.05; done\n"
                    "  kill -9 $RANK_PID\ndone\nexec c++ \"$@\"\n",
                    size, suffix));
    chmod((folder / "c++").c_str(), 0755);
    return {"sh", "-c", R"(export RANK_PID=$$ KILN_CXX="$HOME/c++"; exec "$@")", "sh"};
  }

  Words launcher;
};

TEST_F(TwoRanks, PrebuildTheSameBytesAsOneEvenAfterLosingOne) {
  list_problems(2);
  const Outcome alone =
      run_kiln(prebuild + Words{folder / "one.kiln"}, {"KILN_CACHE=" + cache, "PATH=/usr/bin:/bin"});
  ASSERT_EQ(alone.status, 0) << alone;
  const std::string bundle = folder / "two.kiln";
  EXPECT_NE(mpirun(prebuild + Words{bundle}, {}, dying_at(9, ".kiln-part")).status, 0);
  EXPECT_FALSE(fs::exists(bundle));
  // Rank 0 gets the first problem again, and cannot build it anew.
  const Outcome resumed = mpirun(prebuild + Words{bundle}, {}, {}, {"--no-compile"});
  ASSERT_EQ(resumed.status, 0) << resumed;
  EXPECT_EQ(Json::parse(resumed.out).at("bytes"), fs::file_size(folder / "one.kiln"));
  EXPECT_TRUE(read_file(bundle) == read_file(folder / "one.kiln"));
  EXPECT_FALSE(fs::exists(bundle + ".parts"));
}

TEST_F(TwoRanks, ShareTuningAndRankZeroKeepsItAll) {
  list_problems(2);
  const Outcome lost = mpirun(tune, {}, dying_at(9, ".record"));
  EXPECT_NE(lost.status, 0) << lost;
  EXPECT_EQ(list_cache(cache).size(), 1U);
  const Json first = mpirun_json(tune);
  EXPECT_THAT(each(first.at("results"), "rank"), testing::ElementsAre("0", "1"));
  EXPECT_EQ(first.at("compiled"), 1);
  EXPECT_EQ(finished_records().size(), 2U);

  // Rank 1 comes back as another machine.
  fs::remove_all(folder / "second cache");
  const Json again = mpirun_json(tune);
  EXPECT_EQ(again.at("compiled"), 0);
  EXPECT_EQ(each(again.at("results"), "params"), each(first.at("results"), "params"));
}

TEST_F(TwoRanks, TakeOneGpuEachOrStandBy) {
  if (!fs::exists(KILN_BUILD_DIR "/standin/libcuda.so.1")) GTEST_SKIP() << "no stand-in driver";
  fs::copy_file(KILN_BUILD_DIR "/standin/libcuda.so.1", folder / "libcuda.so.1");
  const ScopedVariable driver("LD_LIBRARY_PATH", folder.path());
  list_problems(1);
  const auto with_gpus = [&](const char* count) {
    const ScopedVariable gpus("KILN_STANDIN_DEVICES", count);
    return mpirun({"tune", manifest, "--device", "cuda", "--no-compile"}).err;
  };
  EXPECT_THAT(with_gpus("1"), HasSubstr("rank 1 stands by, since an earlier rank has cuda:0"));
  EXPECT_THAT(with_gpus("2"), AllOf(HasSubstr("no usable binary"), testing::Not(HasSubstr("stands by"))));
}

TEST_F(TwoRanks, WithUnlikeDevicesEachTunesEverything) {
  list_problems(1);
  const Json tuned = mpirun_json(tune, {"--threads", "2"});
  EXPECT_EQ(tuned.at("results").at(0).at("rank"), 0);
  EXPECT_EQ(tuned.at("other_devices").at(0).at("results").at(0).at("rank"), 1);
  EXPECT_EQ(finished_records().size(), 2U);

  const Outcome refused = mpirun(tune, {"--device", "cup"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("rank 1: unknown device"));
}

}  // namespace
}  // namespace kiln::test
