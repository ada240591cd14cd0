// The profiler on the host and over the stand-in driver, which this program links to; and the commands.
#include <sched.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "jit/device/cuda/context.hpp"
#include "jit/profile/schedule.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/tuner.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/standin/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(Profilers, CountNestedTimeOnceAndNothingWhileOff) {
  Profiler profiler;
  const auto work = [&] {
    const auto outer = profiler.scope(Category::ffn, "a \"block\"\xff");
    const auto inner = profiler.scope(Category::norm, "norm", nullptr);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    profiler.add_tokens(3);
  };
  work();
  const Profile profile = profiler.take();
  ASSERT_EQ(profile.spans.size(), 2);
  EXPECT_GE(profile.time_us(Category::norm), 2000);
  EXPECT_NEAR(profile.total_us(), profile.spans[1].time_us, 1e-6);
  EXPECT_DOUBLE_EQ(*profile.tokens_per_s(), 3e6 / profile.total_us());
  const Json last = Json::parse(profile.trace_json())["traceEvents"].back();
  EXPECT_EQ(last["name"], "a \"block\"\uFFFD");
  EXPECT_EQ(last["ph"], "X");

  std::thread(work).join();
  EXPECT_NE(profiler.take().spans.at(0).track, profile.spans[0].track);
  profiler.switch_on(false);
  work();
  EXPECT_TRUE(profiler.take().spans.empty());
  EXPECT_FALSE(profiler.take().tokens_per_s());
}

std::string driver_calls() {
  std::string calls;
  standin::kilnStandinCalls(&calls);
  return calls;
}

TEST(Profilers, TimeAGpuWithEventsAndNeverWait) {
  const Tuner tuner({.device = "cuda:0", .cache = ""});
  const detail::cuda::Driver& api = detail::cuda::driver();
  const detail::cuda::Context context(api, 0);
  const detail::cuda::Current current(context);
  CUstream_st* stream = nullptr;
  ASSERT_EQ(api.stream_create(&stream, 0), 0);
  Profiler profiler(tuner);
  const auto work = [&] {
    const auto host = profiler.scope(Category::other, "step");
    const auto gpu = profiler.scope(Category::ffn, "launch", stream);
  };
  driver_calls();
  work();
  EXPECT_EQ(profiler.take().pending, 1);
  EXPECT_THAT(driver_calls(), testing::AllOf(HasSubstr("cuEventRecord"), Not(HasSubstr("Synchronize"))));
  api.stream_wait(stream);
  const Profile done = profiler.take();
  EXPECT_EQ(done.pending, 0);
  EXPECT_TRUE(done.spans.at(0).on_gpu);

  CUgraph_st* graph = nullptr;
  ASSERT_EQ(api.begin_capture(stream, 0), 0);
  work();
  EXPECT_EQ(profiler.take().dropped, 1);
  EXPECT_EQ(api.end_capture(stream, &graph), 0);

  profiler.switch_on(false);
  driver_calls();
  work();
  EXPECT_EQ(driver_calls(), "");
  api.graph_destroy(graph);
  api.stream_destroy(stream);
}

TEST(Steps, GoThroughEachLayerInOrder) {
  for (const char* preset : {"qwen3-0.6b", "mixtral-8x7b"}) {
    const Model model = describe_preset(preset, "q4_k_m");
    const std::vector<detail::ScheduledLaunch> launches = detail::schedule_step(model);
    for (std::size_t i = 0; i < model.problems.size(); ++i)
      EXPECT_EQ(std::ranges::count(launches, i, &detail::ScheduledLaunch::problem),
                model.problems[i].step_uses);
    EXPECT_EQ(launches.back().category, Category::other);
  }
  std::vector<std::string> layer;
  for (const detail::ScheduledLaunch& launch :
       detail::schedule_step(describe_preset("qwen3-0.6b", "q4_k_m"))) {
    if (launch.name.starts_with("blk.11."))
      layer.push_back(launch.name.substr(7) + " " + std::string(to_string(launch.category)));
  }
  EXPECT_THAT(layer, ElementsAre("attn_norm rmsnorm norm", "attn_q qkv attention", "attn_q_norm rmsnorm norm",
                                 "attn_k_norm rmsnorm norm", "rope_append attention", "attention attention",
                                 "attn_output matmul attention", "ffn_norm rmsnorm norm",
                                 "ffn_gate swiglu ffn", "ffn_down matmul ffn"));
}

using GpuSteps = WithNvrtc;

// The stand-in's clock gives each launch 100 microseconds.
TEST_F(GpuSteps, AreTimedByTheGpusClock) {
  Tuner tuner({.device = "cuda:0", .cache = "", .tune = false, .worker = ""});
  const Request request{"rmsnorm", "f32", {{"m", 2}, {"n", 64}}};
  const Task task = make_task(request);
  Model model{.has_layers = true, .problems = {{request, 2, 3, {}, 3}}};
  const StepProfile step = profile_step(tuner, model, {&task, 1}, 0);
  EXPECT_NEAR(step.profile.time_us(Category::norm), 300, 0.01);
  EXPECT_TRUE(step.profile.spans.at(2).on_gpu);
  EXPECT_EQ(step.profile.tokens, 2);
  EXPECT_FALSE(step.disturbed);
  EXPECT_EQ(step.kernels.at(0).launches, 3);
  model.problems[0].step_uses = 1'000'000'000;
  EXPECT_THAT([&] { profile_step(tuner, model, {&task, 1}); },
              Refuses(ErrorKind::out_of_memory, "does not fit"));
}

// Gives its core to another thread at each launch.
struct Interrupted : Executor {
  void run(std::span<const CpuStage> stages, const void* call, int /*threads*/) override {
    std::atomic<bool> done = false;
    const std::jthread rival([&] {
      for (const detail::Stopwatch clock; clock.seconds() < 0.005;) {
      }
      done = true;
    });
    while (!done) std::this_thread::yield();
    for (const CpuStage stage : stages) stage(call, 0, 1);
  }
};

TEST(CpuSteps, SayWhenEveryOneWasInterrupted) {
  if (read_file("/proc/self/schedstat").empty()) GTEST_SKIP() << "this kernel keeps no account of waiting";
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    Options options{.device = "cpu", .cache = "", .compile = false, .threads = 1};
    options.executor = std::make_shared<Interrupted>();
    Tuner tuner(options);
    const Request request{"rmsnorm", "f32", {{"m", 1}, {"n", 64}}};
    const Task task = make_task(request);
    EXPECT_TRUE(profile_step(tuner, {.has_layers = true, .problems = {{request, 1, 1, {}, 1}}}, {&task, 1}, 0)
                    .disturbed);
  }).join();
}

class Advice : public Command {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kiln_command)) GTEST_SKIP() << "the command was not built";
  }

  Words llama = {"advise", "--model", "llama-2-7b", "--quant", "q4_0"};
  std::string table = KILN_SOURCE_DIR "/jit/advisor/data/decode.csv";
};

TEST_F(Advice, IsTheSameForAGpusNameAndItsFigures) {
  const Json named = json(llama + Words{"--gpu", "rtx 4090"});
  EXPECT_NEAR(named["tokens_per_s"], 186.21, 15);
  EXPECT_EQ(named["kernel"], "coalesced");
  EXPECT_EQ(named["features"].size(), 42);
  EXPECT_EQ(named["model_version"], "1.0.0-pretrained");
  const Json described =
      json(llama + Words{"--bandwidth", "1008", "--tflops", "82.6", "--sms", "128", "--cc", "8.9"});
  EXPECT_EQ(described["interval"], named["interval"]);
  EXPECT_EQ(json({"advise", "--model", "llama-3.1-70b", "--gpu", "T4"})["fits_in_memory"], false);
  expect_refused(llama + Words{"--gpu", "RTX 4091"}, "RTX 4090");
  expect_refused(llama + Words{"--bandwidth", "nan"}, "--bandwidth");
  expect_refused(llama + Words{"--gpu", "T4", "--advisor", x}, x);
  expect_refused(llama + Words{"--device", "emulator"}, "no speed");
}

TEST_F(Advice, ComesFromATrainedFileThatBadInputLeavesAlone) {
  EXPECT_EQ(json({"train", table, "--out", y})["samples"], 28);
  const std::string saved = read_file(y);
  write_file(x, "gpu,model,quant,tokens_per_s\nT4,llama-2-7b,q4_0,46\n");
  expect_refused({"train", x, "--out", y}, "only 1");
  expect_refused({"train", x, "--out", x}, "would destroy");
  EXPECT_EQ(read_file(y), saved);
  EXPECT_EQ(json(llama + Words{"--gpu", "T4", "--advisor", y})["model_version"], "1.0.0");
}

TEST_F(Advice, RecallsAProfile) {
  const Words work = {"--op", "rmsnorm", "--shape", "n=64", "--device", "cpu", "--threads", "1"};
  const Json profile = json(Words{"profile", "--trace", y} + work);
  if (profile["disturbed"]) GTEST_SKIP() << "no step had a core to itself, so the profile was not kept";
  EXPECT_EQ(profile["bottleneck"], "LaunchBound");
  EXPECT_EQ(Json::parse(read_file(y))["traceEvents"].back()["name"], "rmsnorm");
  const Json advice = json(Words{"advise"} + work);
  EXPECT_EQ(advice["tokens_per_s"], profile["tokens_per_s"]);
  EXPECT_EQ(advice["prediction"]["trained"], false);
  write_file(x, profile.dump(2));
  expect_refused({"train", x, cache}, "only 2");
}

}  // namespace
}  // namespace kiln::test
