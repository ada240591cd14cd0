// The worker, the journal and background tuning over the stand-in driver.
#include <future>

#include "jit/device/cuda/driver.hpp"
#include "jit/tuner/engine.hpp"
#include "kernel_templates/common/matmul.hpp"
#include "kiln/prebuild.hpp"
#include "kiln/request.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/jit/worker/trap.hpp"
#include "tests/standin/state.hpp"

namespace kiln::test {
namespace {

using testing::HasSubstr;

constexpr MatMulProblem served_problem{.m = 3, .n = 72, .k = 512};

class CudaServing : public WithNvrtc {
 protected:
  static Task task(const std::vector<std::string>& kernels = {"dp4a", "coalesced"}) {
    return make_task({"matmul", "q4_k", {{"m", 3}, {"n", 72}, {"k", 512}}, kernels});
  }

  TempFolder folder;
  Options options{.device = "cuda:0", .cache = folder / "cache", .trials = 2};
};

TEST_F(CudaServing, AFaultPoisonsOnlyTheWorkersContext) {
  const ScopedVariable fault("KILN_STANDIN_FAULT", "Dp4aCode");
  Tuner tuner(options);
  EXPECT_EQ(tuner.prepare(task()).results().at(0).kernel, "coalesced");
  int value = 0;
  EXPECT_NO_THROW(tuner.allocate(4).read(&value, 4));
  EXPECT_THAT(tuner.verify(task({"dp4a"}), 1).failures.at(0).why,
              testing::AllOf(HasSubstr("ILLEGAL_ADDRESS"), HasSubstr("not run again")));
}

TEST_F(CudaServing, AKernelThatNeverEndsIsGivenUp) {
  const ScopedVariable hang("KILN_STANDIN_HANG", "Dp4aCode");
  options.trial_limit_s = 0.3;
  EXPECT_THAT(Tuner(options).verify(task({"dp4a"}), 1).failures.at(0).why, HasSubstr("it hung"));
}

// In a process of its own, since the fault outlasts it.
TEST_F(CudaServing, WithNoWorkerAFaultEndsOneRunAndNotTheNext) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ScopedVariable cache("SERVING_CACHE",
                             getenv("SERVING_CACHE") != nullptr ? getenv("SERVING_CACHE") : *options.cache);
  options.cache = getenv("SERVING_CACHE");
  options.worker = "";
  const auto fault = [&] {
    const ScopedVariable faulty("KILN_STANDIN_FAULT", "Dp4aCode");
    EXPECT_THAT([&] { Tuner(options).prepare(task()); },
                Refuses(ErrorKind::failed, "until the process restarts"));
    std::filesystem::remove_all(folder.path());
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(0), "");
  const ScopedVariable times("KILN_STANDIN_TIMES", "1:Dp4aCode");
  EXPECT_EQ(Tuner(options).prepare(task()).results().at(0).kernel, "coalesced");
}

TEST_F(CudaServing, AForkedChildIsToldThatItHasNoCuda) {
  Tuner tuner(options);
  EXPECT_EQ(trap::in_child([&] {
              EXPECT_THAT([&] { tuner.prepare(task()); }, Refuses(ErrorKind::failed, "with exec"));
              EXPECT_THAT([&] { Tuner{options}; }, Refuses(ErrorKind::unavailable, "with exec"));
            }),
            0);
}

TEST_F(CudaServing, EachStreamHasAWorkspaceOfItsOwnAndPrepareRefusesDuringACapture) {
  const detail::cuda::Driver& api = detail::cuda::driver();
  CUctx_st* context = nullptr;
  ASSERT_EQ(standin::cuCtxCreate_v2(&context, 0, 0), 0);
  {
    options.trials = 1;
    options.streams = 2;
    Tuner tuner(options);
    const AnyPrepared matmul = tuner.prepare(task({"dp4a"}));
    const Buffer data = tuner.allocate(72 * 512);
    std::array<CUstream_st*, 3> streams{};
    for (CUstream_st*& stream : streams) ASSERT_EQ(api.stream_create(&stream, 0), 0);
    const auto workspace_on = [&](CUstream_st* stream) {
      MatMulCall call{{}, {3, data.data(), data.data(), data.data()}, served_problem};
      matmul.launch(call.workspace, 3, stream);
      return static_cast<std::byte*>(call.workspace.data);
    };
    const std::byte* first = workspace_on(streams[0]);
    EXPECT_GE(std::abs(workspace_on(streams[1]) - first), matmul.workspace_bytes());
    EXPECT_EQ(workspace_on(streams[0]), first);
    EXPECT_THAT([&] { workspace_on(streams[2]); }, Refuses(ErrorKind::invalid_input, "Options::streams"));

    CUgraph_st* graph = nullptr;
    ASSERT_EQ(api.begin_capture(streams[0], 0), 0);
    EXPECT_THAT([&] { tuner.prepare(task()); }, Refuses(ErrorKind::failed, "before the capture begins"));
    EXPECT_EQ(api.end_capture(streams[0], &graph), 0);
  }
  EXPECT_EQ(standin::cuCtxDestroy_v2(context), 0);
}

TEST_F(CudaServing, ABundlesCandidatesAreCheckedHereAndRacedInTheBackground) {
  const Task three = task({"dp4a", "vectorized", "coalesced"});
  options.bundles = {folder / "candidates.kiln"};
  prebuild({three}, {"sm_80"}, options.bundles[0], {.cache = ""});
  const ScopedVariable newer("KILN_STANDIN_ARCH", "86");
  const ScopedVariable wrong("KILN_STANDIN_WRONG", "Dp4aCode");
  const ScopedVariable times("KILN_STANDIN_TIMES", "1:Dp4aCode;20:CoalescedCode");
  options.compile = false;
  options.background = true;
  Tuner tuner(options);
  // Nothing is raced while another has the turn.
  detail::Engine other(options);
  auto turn = std::make_optional(other.store().take_turn(other.key(other.workshop(three), 3), 0));
  const AnyPrepared matmul = tuner.prepare(three);
  EXPECT_EQ(matmul.results().at(0).kernel, "vectorized");
  EXPECT_FALSE(matmul.wait_for(0));
  turn.reset();
  matmul.wait();
  EXPECT_EQ(matmul.results().at(0).kernel, "coalesced");
}

// The whole search, and the swap, happen while this thread captures on a stream that the default one joins.
TEST_F(CudaServing, BackgroundTuningSpoilsNoCaptureAndUnloadsNothingUnderAGraph) {
  const ScopedVariable times("KILN_STANDIN_TIMES", "20:CoalescedCode");
  const detail::cuda::Driver& api = detail::cuda::driver();
  CUctx_st* context = nullptr;
  ASSERT_EQ(standin::cuCtxCreate_v2(&context, 0, 0), 0);
  for (const char* worker : {KILN_BUILD_DIR "/kiln-worker", ""}) {
    std::promise<void> capturing;
    options = {.device = "cuda:0", .cache = "", .trials = 2, .background = true, .worker = worker};
    options.progress = [go = capturing.get_future().share()](const Progress& /*progress*/) { go.wait(); };
    Tuner tuner(options);
    const AnyPrepared matmul = tuner.prepare(task());
    EXPECT_EQ(matmul.results().at(0).kernel, "dp4a");

    const std::vector<char> zeros(72 * 512);
    std::vector<float> y(3 * 72, 1);
    Buffer inputs = tuner.allocate(zeros.size());
    Buffer output = tuner.allocate(4 * y.size());
    inputs.write(zeros.data(), zeros.size());
    output.write(y.data(), output.size());
    CUstream_st* stream = nullptr;
    EXPECT_EQ(api.stream_create(&stream, 0) | api.begin_capture(stream, 0), 0);
    MatMulCall call{{}, {3, inputs.data(), inputs.data(), output.data()}, served_problem};
    matmul.launch(call.workspace, 3, stream);
    capturing.set_value();
    matmul.wait();
    EXPECT_EQ(matmul.results().at(0).kernel, "coalesced");

    CUgraph_st* graph = nullptr;
    CUgraphExec_st* executable = nullptr;
    ASSERT_EQ(api.end_capture(stream, &graph), 0);
    ASSERT_EQ(api.graph_instantiate(&executable, graph, 0), 0);
    ASSERT_EQ(api.graph_launch(executable, stream), 0);
    output.read(y.data(), output.size());
    EXPECT_THAT(y, testing::Each(0));
  }
  EXPECT_EQ(standin::cuCtxDestroy_v2(context), 0);
}

}  // namespace
}  // namespace kiln::test
