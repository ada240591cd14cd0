#include <zlib.h>

#include "jit/formats/text.hpp"
#include "kiln/export.hpp"
#include "kiln/replay.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

// "a=1 b=2: 1.5; ..."
std::string summary(const Recording& recording) {
  std::ostringstream text;
  for (std::size_t row = 0; row < recording.trials.size(); ++row) {
    text << to_string(recording.params(row)) << ": ";
    (recording.trials[row].value ? text << *recording.trials[row].value : text << "failed") << "; ";
  }
  return text.str();
}

std::string summary(std::string_view bytes, const std::string& objective = "time") {
  return summary(parse_recording(bytes, "f", objective));
}

std::string gzipped(std::string_view text) {
  const TempFolder folder;
  gzFile file = gzopen((folder / "z").c_str(), "wb1");
  gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
  gzclose(file);
  return read_file(folder / "z");
}

std::string as_utf16(std::string_view ascii) {
  std::string text = "\xff\xfe";
  for (const char c : ascii) text += {c, '\0'};
  return text;
}

const std::string three_rows = "a=1 b=1024: 1.5; a=2 b=16: failed; a=2 b=32: 1234.25; ";

TEST(Recordings, CsvReadsTheSameHoweverItWasSaved) {
  const std::string plain = "a,b,time_ms\n1,1024,1.5\n2,16,\n2,32,1234.25\n";
  for (const std::string& text : std::vector<std::string>{
           plain, gzipped(plain), gzipped(plain.substr(0, 9)) + gzipped(plain.substr(9)),
           as_utf16("a\tb\ttime_ms\r\n1\t1024\t1.5\r\n2\t16\t\r\n2\t32\t1234.25"),
           std::string("\xef\xbb\xbfRun 7, GPU 0") +
               ";;\r\n;;\r\na;b;time_ms\r\n1;1024;1,5\r\n\r\n2;16;\r\n2;32;1234,25\r\n;;\r\n",
           "sep=;\na;b;Time (ms);\n1;1.024;1,5E+00;\n2;16;#N/A;\n2;32;1.234,25;\n",
           "\"a\", \"b\", \"time_ms\"\r1,\"1,024\",1.5\r2,16\r2.0,32,\"1,234.25\"\r",
           "a,b,time_ms\n1,1024,\"1,5\"\n2,16,RuntimeFailedConfig\na,b,time_ms\n2,32,\"1 234,25\"\n",
           std::string("# made by hand, it's \"rough\n") +
               ",a,b,time_us,watts\n0,1,1024,1500,71\n1,2,16,,\n2,2,32,1234250,80\n",
           "time_ms,a,b\n1.5,1,1024\n,2,16\n1234.25,2,32\n"}) {
    EXPECT_EQ(summary(text), three_rows) << text;
  }
  EXPECT_EQ(summary("a;time\n1;1,250\n2;3\n"), "a=1: 1.25; a=2: 3; ");
  EXPECT_EQ(summary("mode,f,time,joules\n\"x,\"\"y\"\"\",0.5,1,-3\nz,0.5,,4\n", "Joules"),
            "mode=x,\"y\" f=0.5: -3; mode=z f=0.5: failed; ");
}

TEST(Recordings, EachJsonFormatReadsTheSame) {
  const std::string entries =
      R"("x": {"a": true, "b": 1024, "time": 1.5, "times": [NaN, -Infinity], "watts": 9},
      "y": {"a": 2, "b": 16, "time": 1e20}, "z": {"b": 32.0, "a": 2, "time": 1234.25})";
  const std::string cache = R"({"tune_params_keys": ["a", "b"], "cache": {)" + entries;
  const std::string t4 = R"({"results": [
      {"configuration": {"a": 1, "b": 1024}, "invalidity": "correct", "times": {"runtimes": [1000, 2000]}},
      {"configuration": {"a": 2, "b": 16}, "invalidity": "correctness", "measurements": [{"name": "time", "value": 1}]},
      {"configuration": {"a": 2, "b": 32}, "invalidity": "correct",
       "measurements": [{"name": "TotalDuration", "value": 1.23425, "unit": "Seconds"}]}],
      "metadata": {"timeunit": "microseconds"}})";
  const std::string ktt = R"({"Metadata": {"TimeUnit": "Microseconds"}, "Results": [
      {"Configuration": [{"Name": "a", "Value": 1}, {"Name": "b", "Value": 1024}], "Status": "Ok", "TotalDuration": 1500},
      {"Configuration": [{"Name": "a", "Value": 2}, {"Name": "b", "Value": 16}], "Status": "ValidationFailed", "TotalDuration": 0},
      {"Configuration": [{"Name": "a", "Value": 2}, {"Name": "b", "Value": 32}], "Status": "Ok", "TotalDuration": 1234250}]})";
  for (const std::string& text :
       {cache + "}}", cache + "}", cache + ",", cache + R"(, "w": {"a": 3, "time": 0.)",
        R"({"cache": {)" + entries + R"(}, "tune_params_keys": ["a", "b"]})", t4, gzipped(ktt)}) {
    EXPECT_EQ(summary(text), three_rows) << text;
  }
  EXPECT_EQ(summary(cache, "watts"), "a=1 b=1024: 9; a=2 b=16: failed; a=2 b=32: failed; ");
  EXPECT_THAT([&] { summary(cache, "wats"); }, Refuses(ErrorKind::invalid_input, "did you mean 'watts'"));
}

TEST(Recordings, RefusalsNameTheFileAndTheCause) {
  const std::string zipped = gzipped("a,time\n1,2\n");
  std::string wide;
  for (int i = 0; i < 1100; ++i) wide += "c" + std::to_string(i) + ",";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {" \n", "f: it is empty"},
           {"a,time\n", "no results"},
           {"1,2,3\n4,5,6\n", "no header"},
           {"a,b\n1,2\n", "objective 'time'"},
           {"a,a,time\n1,2,3\n", "two columns"},
           {"a,time\n1,2,5\n", "line 2: '5' is in column 3"},
           {"a;time\n1;1.250\n2;900\n", "line 2, column 'time': '1.250' is ambiguous"},
           {"a,time\n-,ms\n1,2\n", "line 2, column 'time': 'ms' is not a number"},
           {"a,time\n1,2\n2,fast\n", "line 3, column 'time': 'fast' is not a number"},
           {"a,time\n1,2\n2,3\n1O,4\n", "line 4, column 'a': '1O'"},
           {"a,b,time\n1,2,3\n1", "line 3, column 'b'"},
           {"a,time\n1,\"2\n", "never closed"},
           {wide, "limit of 1024 columns"},
           {zipped.substr(0, zipped.size() - 6), "cut short"},
           {zipped + "junk", "damaged"},
           {"PK\x03\x04", "save the table as CSV"},
           {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
           {R"({"results": [{"configuration": {}},)", "cut short"},
           {R"({"cache": {"x": ]}})", "not valid JSON"},
           {R"({"results": [3]})", "result 0 has no configuration"},
           {R"({"ConfigurationSpace": {"a": 1}})", "T1"},
           {"{\"a\":" + std::string(100000, '['), "limit of 32 deep"}}) {
    EXPECT_THAT([&] { summary(text); }, Refuses(ErrorKind::invalid_input, cause)) << text.substr(0, 80);
  }
  EXPECT_THAT([] { detail::decode_text(gzipped(std::string(2 << 20, 'x')), "f", 1 << 20); },
              Refuses(ErrorKind::invalid_input, "limit of 1 MiB"));
}

TEST(Recordings, ExportedTrialsReadBack) {
  CacheRecord record{.objective = "max score"};
  record.trials = {{"tile", {{"rows", 4}}, 1500, "", {{"score", -2}}},
                   {"dot", {{"lanes", 8}}, {}, "it does not compile:\n\xff"},
                   {"dot", {{"lanes", 2}}, {}, "y[3] is 1, but the reference is 2"}};
  const std::string t4 = to_t4({record});
  EXPECT_EQ(summary(t4), "kernel=tile rows=4: 1.5; kernel=dot lanes=8: failed; kernel=dot lanes=2: failed; ");
  EXPECT_THAT(summary(t4, "score"), testing::StartsWith("kernel=tile rows=4: -2;"));
  EXPECT_THAT(t4, testing::ContainsRegex(R"("invalidity": "compile".*"invalidity": "correctness")"));
  EXPECT_EQ(replay(parse_recording(to_t4({record, record}), "f")).runs[0].tried.size(), 6U);
}

TEST(Recordings, OtherTunersOwnFilesGiveTheirKnownOptima) {
  KILN_NEED_DATA("formats");
  struct Known {
    std::string file;
    std::size_t results;
    std::size_t failures;
    std::string best;
    double value;
    std::string objective = "time";
  };
  for (const Known& known : std::vector<Known>{
           {"t4/convolution-a100-excerpt.json", 30, 5, "80,8,3,3,1,1,1,1,15,15,", 1.272384},
           {"kernel_tuner/convolution-a100-excerpt.json", 30, 5, "80,8,3,3,1,1,1,1,15,15,", 1.272384},
           {"t4/vector-add.json", 4, 0, "64,", 0.053792},
           {"ktt/vector-add.json", 4, 0, "64,", 0.053792},
           {"kernel_tuner/dedispersion-a6000-unclosed.json", 114, 0, "1,32,1,1,3,0,1,0,", 98.70169},
           {"kernel_tuner/vector-add-energy.json", 15, 0, "832,1080,", 2.976755},
           {"kernel_tuner/vector-add-energy.json", 15, 0, "896,1080,", 0.224857, "energy"}}) {
    SCOPED_TRACE(known.file);
    const Recording recording = read_recording(data_file("formats/" + known.file), known.objective);
    const RecordedTrial& best = recording.trials[replay(recording, {.trials = 1}).optimum];
    std::string settings;
    for (const Value& setting : best.settings) settings += to_string(setting) + ",";
    EXPECT_EQ(recording.trials.size(), known.results);
    EXPECT_EQ(recording.failures(), known.failures);
    EXPECT_EQ(settings, known.best);
    EXPECT_NEAR(best.value.value() / known.value, 1, 1e-5);
  }
}

}  // namespace
}  // namespace kiln::test
