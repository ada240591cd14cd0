// kiln replay and kiln export
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

TEST_F(Command, ReplayListsTheRowsThatEachSeedTried) {
  const std::string file = folder / "space.csv";
  write_file(file, "x;time_ms;score\n1;4,0;7\n2;;\n4;2,0;5\n8;1,0;14\n");
  const Json two =
      json({"replay", file, "--trials", "3", "--seeds", "2", "--seed", "5", "--strategy", "Exhaustive"});
  EXPECT_EQ(two["fraction_of_optimum"], 0.5);
  EXPECT_EQ(two["runs"][1]["seed"], 6);
  EXPECT_EQ(two["runs"][1]["tried"], Json({0, 1, 2}));
  const Json guided = json({"replay", file, "--trials", "1", "--prior", file, "--objective", "score"});
  EXPECT_EQ(guided["runs"][0]["tried"], Json::array({2}));
  EXPECT_THAT(kiln({"replay", file, "--objective", "score", "--maximize"}).out,
              testing::HasSubstr("highest score is 14, in row 3: x=8"));
  expect_refused({"replay", file, "--strategy", "baysian"}, "'bayesian'");
  expect_refused({"replay", file, "--prior", folder / "absent.csv"}, "absent.csv: No such file");
  expect_refused({"replay"}, "one recording");
}

TEST_F(Command, ExportWritesTheWorksTrialsAsT4) {
  const Words work = {"--op", "rmsnorm", "--device", "cpu", "--threads", "1", "--shape"};
  const Words exporting = Words{"export", "--format", "t4"} + work;
  const std::string file = folder / "trials.json";
  const Json tuned = json(Words{"tune", "--trials", "2", "--strategy", "random"} + work + Words{"m=1,n=64"});
  EXPECT_EQ(json(exporting + Words{"m=1,n=64", "--out", file})["trials"], tuned["results"][0]["trials"]);
  const Json t4 = Json::parse(read_file(file));
  EXPECT_EQ(json(exporting + Words{"m=1,n=64"}), t4);
  ASSERT_EQ(t4["results"].size(), 2U);
  for (const Json& result : t4["results"]) {
    EXPECT_TRUE(result["configuration"].is_object() && result["times"].is_object());
    EXPECT_EQ(result["invalidity"], "correct");
    EXPECT_EQ(result["correctness"], 1);
  }
  EXPECT_EQ(json({"replay", file})["fraction_of_optimum"], 1);
  expect_refused(exporting + Words{"m=1,n=128", "--out", file}, "run `kiln tune`", 1);
  EXPECT_EQ(Json::parse(read_file(file)), t4);
  expect_refused({"export", "--op", "rmsnorm"}, "--format t4");
}

}  // namespace
}  // namespace kiln::test
