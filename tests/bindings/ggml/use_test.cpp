// The back end and its scripts, as a user meets them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/command.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* setup_script = KILN_SOURCE_DIR "/tools/llama-setup";
constexpr const char* bench_script = KILN_SOURCE_DIR "/bench/run";

class GgmlUse : public testing::Test {
 protected:
  // With no compiler to be found.
  [[nodiscard]] Outcome run_host(std::vector<std::string> words,
                                 const std::string& backend = KILN_GGML_BACKEND) const {
    words.insert(words.begin(), KILN_GGML_HOST);
    return run_program(words, {"GGML_BACKEND_PATH=" + backend, "KILN_CACHE=" + cache, "KILN_CXX=/nowhere"});
  }

  TempFolder folder;
  std::string cache = folder / "kiln's cache";
};

TEST_F(GgmlUse, AColdCacheLeavesAManifestAndItsWinnersServeAnyThreadCount) {
  const Outcome cold = run_host({"2", "1", "3", "40"});
  ASSERT_EQ(cold.status, 0) << cold;
  EXPECT_THAT(cold.err, HasSubstr("ran 3 products (3 on default variants)"));
  EXPECT_THAT(cold.err, HasSubstr("kiln tune '" + folder / "kiln" +
                                  "'\\''s cache/llama.manifest' --device cpu --threads 2\n"));
  EXPECT_EQ(cold.err.find("not tuned"), cold.err.rfind("not tuned"));
  const std::string manifest = read_file(cache + "/llama.manifest");
  EXPECT_EQ(std::ranges::count(manifest, '\n'), 1 + 7) << manifest;
  EXPECT_THAT(manifest, HasSubstr("matmul q8_0 m=512 n=48 k=64 layout=rows16"));

  // To save time, only the bucket of 3 and 4 rows.
  const std::size_t line = manifest.find("matmul q8_0 m=4 ");
  write_file(folder / "one",
             "kiln manifest 1\n" + manifest.substr(line, manifest.find('\n', line) + 1 - line));
  const Outcome tuning = run_kiln(
      {"tune", folder / "one", "--device", "cpu", "--threads", "2", "--trials", "1", "--cache", cache});
  ASSERT_EQ(tuning.status, 0) << tuning;
  for (const char* threads : {"2", "1", "5"}) {
    const Outcome warm = run_host({threads, "3", "4"});
    EXPECT_EQ(warm.status, 0) << warm;
    EXPECT_THAT(warm.err,
                AllOf(HasSubstr("ran 2 products (0 on default variants)"), Not(HasSubstr("not tuned"))));
  }
  EXPECT_THAT(run_host({"2", "3", "5"}).err, HasSubstr("ran 2 products (1 on default variants)"));
}

TEST_F(GgmlUse, ACacheThatCannotBeUsedCostsOnlyAWarning) {
  write_file(cache, "a file");
  const Outcome outcome = run_host({"1", "2"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("cannot add to the manifest"), HasSubstr("ran 1 products")));
}

TEST_F(GgmlUse, AnotherGgmlIsRefused) {
  const Outcome outcome = run_host({"1", "1"}, KILN_GGML_STALE_BACKEND);
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.err,
              ContainsRegex("not used: it was built for ggml 0.1.0 .*, but this is ggml .*--llama-src"));
}

TEST_F(GgmlUse, TheScriptsRefuseWrongCallsBeforeTheyBuild) {
  const std::string text = folder / "notes.txt";
  write_file(text, "no model");
  for (const auto& [words, complaint] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{setup_script}, "name a model"},
           {{setup_script, folder / "absent.gguf"}, "cannot read the file " + folder / "absent.gguf"},
           {{setup_script, text}, text + " is not a GGUF file"},
           {{setup_script, text, "--llama-src", folder.path()}, "needs a llama.cpp checkout"},
           {{setup_script, text, "--threads=0"}, "--threads needs a number"},
           {{bench_script, "llama", text}, text + " is not a GGUF file"},
           {{bench_script, "llama", "--filter", "q9_9"}, "no case has"}}) {
    const Outcome outcome = run_program(words);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
  }
  EXPECT_EQ(run_program({bench_script, "llama", "--list", "--threads", "2", "--filter", "prompt q4_k_m"}).out,
            "prompt smollm2-135m q4_k_m t=2\nprompt qwen2.5-1.5b q4_k_m t=2\n");
}

}  // namespace
}  // namespace kiln::test
