#include <cmath>

#include "jit/cache/bundle.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* hostile = "<script>'\"&{}\x1b\xff";
constexpr const char* as_text = "&#60;script&#62;&#39;&#34;&#38;{}\\x1b\\xff";

// rows=1 doubles the time, and `idle` does nothing, though the search tried it mostly with rows=4.
detail::Record gpu_record() {
  detail::Record record{.key = {.op = "matmul",
                                .quant = "f32",
                                .shape = {{"n", 1000}, {"k", 1000}},
                                .extent_name = "m",
                                .backend = "cuda",
                                .target = "sm_89",
                                .device = "NVIDIA GeForce RTX 4090 x 128"},
                        .kernel = "fast",
                        .binary = std::string(32, 'a'),
                        .time_us = 10,
                        .default_us = 25};
  record.trials.push_back({.kernel = "slow", .time_us = 45, .score = 30});  // the clock drifted
  for (int i = 0; i < 200; ++i) {
    const std::int64_t rows = i < 100 ? 1 : 4;
    const std::int64_t idle = (i % 5 != 0) == (rows == 4) ? 1 : 0;
    record.trials.push_back({"fast", {{"idle", idle}, {"rows", rows}}, rows == 1 ? 20 : 10});
  }
  return record;
}

class Report : public Command {
 protected:
  [[nodiscard]] std::string page(const Words& words) const {
    const Outcome outcome = kiln(Words{"report", "--out", file} + words);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return read_file(file);
  }

  [[nodiscard]] std::string page_of(std::vector<detail::Record> records) const {
    detail::write_bundle({std::move(records), {{std::string(32, 'a'), Bytes(1)}}}, bundle);
    return page({"--bundle", bundle});
  }

  // The page's words, with a space for each run of tags.
  static std::string words_of(const std::string& page) {
    std::string words;
    bool in_tag = false;
    for (const char c : page.substr(page.find("<body>"))) {
      in_tag = in_tag || c == '<';
      const char shown = in_tag ? ' ' : c;
      if (shown != ' ' || !words.ends_with(' ')) words += shown;
      in_tag = in_tag && c != '>';
    }
    return words;
  }

  std::string file = folder / "report.html";
  std::string bundle = folder / "some.kiln";
};

TEST_F(Report, ShowsAnotherMachinesRecords) {
  const std::string html = page_of({gpu_record()});
  const std::string words = words_of(html);
  for (const char* part :
       {"Gains by shape 1 matmul f32 m=1 n=1000 k=1000 2.50× 25.0 µs → 10.0 µs", "200.0 GFLOP/s, 400.8 GB/s",
        "The roof is 1008.0 GB/s", "from its data sheet", "Best time against trials Time in µs",
        "kernel best fast, worst slow 3.00×", "rows best 4, worst 1 2.00× idle", "rows/s predicted"}) {
    EXPECT_THAT(words, HasSubstr(part));
  }
  EXPECT_THAT(words, testing::ContainsRegex("idle best ., worst . 1.00×"));
  for (const char* outside : {"<script", "src=", "href=", "url(", "@import"})
    EXPECT_THAT(html, Not(HasSubstr(outside)));
}

TEST_F(Report, ASoftmaxGetsNoAdviceAboutWeights) {
  detail::Record record = gpu_record();
  EXPECT_THAT(page_of({record}), HasSubstr("Experiments"));
  record.key.op = "softmax";
  record.key.shape = {{"n", 1000}};
  EXPECT_THAT(page_of({record}),
              AllOf(HasSubstr("Bottleneck"), Not(HasSubstr("Q4K")), Not(HasSubstr("KV cache"))));
}

TEST_F(Report, NamesStayTextAndWildTimesAreLeftOut) {
  detail::Record record = gpu_record();
  record.key.op = record.key.quant = record.key.device = record.key.target = record.key.scope = hostile;
  record.key.settings = record.params = {{hostile, hostile}};
  record.notes = {hostile};
  record.default_us = INFINITY;
  record.trials = {{hostile, record.params, 5},
                   {hostile, {}, {}, hostile},
                   {"a", {}, NAN},
                   {"b", {}, -1},
                   {"c", {}, 0},
                   {"d", {}, 9}};
  bundle = folder / "<b>.kiln";
  const std::string html = page_of({record});
  EXPECT_THAT(html,
              AllOf(HasSubstr(as_text), HasSubstr("<h1>&#60;b&#62;.kiln</h1>"), HasSubstr("1. The first: ")));
  for (const char* wrong : {"<script", "\x1b", "\xff", "nan%", "inf%", "inf×"})
    EXPECT_THAT(html, Not(HasSubstr(wrong)));
}

TEST_F(Report, TheEmulatorHasNoTimes) {
  detail::Record record = gpu_record();
  record.key.backend = "emulator";
  EXPECT_THAT(words_of(page_of({record})),
              AllOf(HasSubstr("measures no time"), Not(HasSubstr("µs")), Not(HasSubstr("×"))));
}

TEST_F(Report, ALargeCacheShowsItsSlowestProblems) {
  std::vector<detail::Record> records;
  for (int m = 1; m <= 203; ++m) {
    detail::Record& record = records.emplace_back(gpu_record());
    record.time_us = record.key.extent = m;
    record.trials.resize(1);
  }
  EXPECT_THAT(words_of(page_of(records)),
              AllOf(HasSubstr("leaves out 3."), HasSubstr(" m=4 "), Not(HasSubstr(" m=3 "))));
}

TEST_F(Report, TunesWhatIsMissingAndThenReadsTheCache) {
  EXPECT_THAT(page({}), HasSubstr("No results are stored"));
  EXPECT_THAT(page({model, "--no-tune"}), HasSubstr("no search of it is stored"));
  EXPECT_THAT(words_of(page(Words{model} + quickly)),
              AllOf(HasSubstr("blk.0.attn_q.weight, blk.1.attn_q.weight"), HasSubstr("odd\\x1b[2J\\xff"),
                    HasSubstr("measured as this page was made"), Not(HasSubstr("no search of it"))));
  EXPECT_EQ(json({"report", "--out", file, "--threads", "2"})["problems"], 0);
  EXPECT_EQ(json({"report", model, "--out", file}), (Json{{"problems", 1}, {"trials", 1}}));
}

TEST_F(Report, RefusesAWrongCallAndKeepsItsInputs) {
  expect_refused({"report"}, "--out FILE.html");
  expect_refused({"report", model, "--out", model}, "would destroy the model");
  expect_refused({"report", "--out", file, "--quant", "q4_k"}, "need WORK");
  expect_refused({"report", "--out", file, "--bundle", bundle}, bundle);
  expect_refused({"report", "--out", folder / "gone/report.html"}, "there is no folder", 1);
  EXPECT_FALSE(std::filesystem::exists(file));
}

}  // namespace
}  // namespace kiln::test
