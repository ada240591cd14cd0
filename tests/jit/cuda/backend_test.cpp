// NVRTC, the CUBIN reader, and the device against the stand-in driver, which this program links to.
#include "jit/device/backend.hpp"

#include <array>
#include <filesystem>
#include <thread>

#include "jit/compile/cubin.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/cuda/driver.hpp"
#include "jit/support/stop.hpp"
#include "tests/jit/cuda/increment.cuh"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/standin/state.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::detail {
namespace {

using enum ErrorKind;
using test::Refuses;
using test::ScopedVariable;
using testing::ElementsAre;

using Nvrtc = test::WithNvrtc;
using Cuda = test::WithNvrtc;

// ptxas -v reports 400 bytes of shared memory and a stack of 256 for this, on each architecture.
constexpr const char* figures_source = R"(
  struct Call { float* a; long n; char pad[70]; };
  __device__ __noinline__ float pick(float* a, int i) {
    float local[64];
    for (int j = 0; j < 64; ++j) local[j] = a[j];
    return local[i & 63];
  }
  extern "C" __global__ __launch_bounds__(128) void kiln_stage0(Call call) {
    __shared__ float shared[100];
    shared[threadIdx.x] = pick(call.a, call.n);
    __syncthreads();
    call.a[0] = shared[3];
  }
  extern "C" __global__ void kiln_stage1(Call call, int more) { call.a[0] = more; }
  extern "C" __device__ const char kiln_origin[] = "text";)";

Bytes compile(const std::string& source, const std::string& target = "sm_80") {
  return cuda_backend().make_compiler(target, nullptr)->compile(source);
}

Bytes increment_binary(const std::string& target = "sm_80") {
  const Family family{.runs_on = DeviceKind::gpu,
                      .headers = {"tests/jit/cuda/increment.cuh"},
                      .code = [](const Point&) { return "kiln::test::Increment"; }};
  return compile(variant_source(family, {}, 1, {KILN_SOURCE_DIR}), target);
}

std::shared_ptr<Device> open(const std::string& selector = "0") { return cuda_backend().open(selector, {}); }

Plan one_block(std::uint32_t threads = 4, std::uint32_t shared_bytes = 0) {
  return Plan{}.then({.block = {threads}, .shared_bytes = shared_bytes});
}

CUctx_st* current_context() {
  CUctx_st* context = nullptr;
  EXPECT_EQ(cuda::driver().context_current(&context), 0);
  return context;
}

// Four counters on a device, and the kernel that raises them.
struct Counters {
  explicit Counters(std::shared_ptr<Device> on) : device(std::move(on)) {
    device->fill(memory->data(), {}, 16);
  }

  void launch(Stream stream = nullptr, const Plan& plan = one_block()) const {
    module->launch(plan, &call, stream);
  }

  [[nodiscard]] int last() const {
    std::array<int, 4> values{};
    device->wait_for_caller();
    device->read(values.data(), memory->data(), 16);
    return values.back();
  }

  std::shared_ptr<Device> device;
  std::unique_ptr<Memory> memory = device->allocate(16);
  std::unique_ptr<Module> module = device->load(increment_binary(), one_block(4, 100'000));
  test::Increment::Call call{{}, reinterpret_cast<int*>(memory->data()), 0};
};

TEST(Targets, HaveLimitsWithNoGpuAndNoNvrtc) {
  const ScopedVariable no_nvrtc("KILN_NVRTC", "/nonexistent");
  const auto find = cuda_backend().find_target;
  EXPECT_EQ(find("sm_75").value_or(Target{}).limits.max_shared_bytes, 65536);
  EXPECT_EQ(find("SM90A").value_or(Target{}).name, "sm_90a");
  EXPECT_EQ(find("sm_121f").value_or(Target{}).limits.arch, 121);
  EXPECT_FALSE(find("avx2"));
  for (const char* wrong : {"sm_61", "sm_80a", "sm_90f", "sm_", "sm_-90x", "sm_99999999999"})
    EXPECT_THAT([&] { find(wrong); }, Refuses(invalid_input, "sm_75, sm_80")) << wrong;
}

TEST(Targets, RunOnTheGpusThatNvidiaDocuments) {
  const auto gpus_of = [](Sm target) {
    std::vector<int> gpus;
    for (const SmFacts& gpu : known_sms()) {
      if (target.runs_on(gpu.number)) gpus.push_back(gpu.number);
    }
    return gpus;
  };
  EXPECT_THAT(gpus_of({86}), ElementsAre(86, 87, 88, 89));
  EXPECT_THAT(gpus_of({100, 'a'}), ElementsAre(100));
  EXPECT_THAT(gpus_of({100, 'f'}), ElementsAre(100, 103));
  EXPECT_THAT(gpus_of({120, 'f'}), ElementsAre(120, 121));
}

TEST(NvrtcSearch, NamesWhatIsMissing) {
  const test::TempFolder folder;
  const ScopedVariable place("KILN_NVRTC", folder.path());
  EXPECT_THAT([] { compile(""); }, Refuses(unavailable, "not found in " + folder.path()));
  const std::string fake = KILN_BUILD_DIR "/standin/libkiln_fake_nvrtc.so";
  std::filesystem::copy(fake, folder / "libnvrtc.so.12");
  EXPECT_THAT([] { compile(""); }, Refuses(unavailable, "needs libnvrtc-builtins.so.12.99"));
  std::filesystem::copy(fake, folder / "libnvrtc-builtins.so.12.99");
  EXPECT_THAT([] { compile(""); }, Refuses(bad_variant, "left no CUBIN"));
  EXPECT_THAT([] { compile("", "sm_90"); }, Refuses(unavailable, "needs a newer one"));
}

TEST_F(Nvrtc, IsKeyedOnItsBuildAndTarget) {
  const std::string identity = cuda_backend().make_compiler("sm_90a", nullptr)->identity();
  EXPECT_THAT(identity, testing::ContainsRegex("[0-9a-f]{32,}\\+[0-9a-f]{32,} --gpu-architecture=sm_90a "));
  EXPECT_EQ(compile(figures_source), compile(figures_source));
}

TEST_F(Nvrtc, RefusesAGpuOrDriverThatItDoesNotSuit) {
  EXPECT_THAT([] { make_nvrtc_compiler({"sm_35", "K40", 13000}); },
              Refuses(unavailable, "needs an older one"));
  EXPECT_THAT([] { make_nvrtc_compiler({"sm_80", "A100", 11080}); },
              Refuses(unavailable, "for A100 (sm_80, driver for CUDA 11.8): NVRTC 1"));
  if (cuda_backend().make_compiler("sm_80", nullptr)->identity().starts_with("nvrtc 12")) return;
  const Bytes newer = increment_binary();
  const ScopedVariable older("KILN_STANDIN_DRIVER", "12040");
  EXPECT_THAT([] { cuda_backend().make_compiler("sm_80", open().get()); },
              Refuses(unavailable, "driver for CUDA 12.4"));
  EXPECT_THAT([&] { open()->load(newer, one_block()); }, Refuses(bad_variant, "12.4"));
}

TEST_F(Nvrtc, BlamesTheSourceForErrorsAndForTime) {
  EXPECT_THAT([] { compile("int x = undeclared;"); }, Refuses(bad_variant, "\"undeclared\" is undefined"));
  const auto hurried = make_nvrtc_compiler({.target = "sm_80", .time_limit = std::chrono::milliseconds(0)});
  EXPECT_THAT([&] { hurried->compile(figures_source); }, Refuses(bad_variant, "longer than the limit"));
}

TEST_F(Nvrtc, GivesUpWhenItsTunerStops) {
  const std::atomic<bool> stopped = true;
  const StopScope scope(&stopped);
  EXPECT_THAT([] { compile(figures_source); }, Refuses(failed, "stopped"));
}

TEST_F(Nvrtc, CubinsGiveTheirFigures) {
  for (const char* target : {"sm_75", "sm_89", "sm_90", "sm_90a", "sm_100", "sm_120a"}) {
    SCOPED_TRACE(target);
    const Cubin cubin = read_cubin(compile(figures_source, target));
    EXPECT_EQ(cubin.target.name(), target);
    EXPECT_EQ(cubin.variables.at("kiln_origin"), std::string("text") + '\0');
    const KernelFigures& first = cubin.kernels.at("kiln_stage0");
    EXPECT_EQ(first.shared_bytes, 400);
    EXPECT_EQ(first.stack_bytes, 256);
    EXPECT_EQ(first.max_threads, 128);
    EXPECT_GT(first.registers, cubin.kernels.at("kiln_stage1").registers);
    EXPECT_THAT(cubin.kernels.at("kiln_stage1").parameter_bytes, ElementsAre(88, 4));
  }
}

TEST_F(Nvrtc, DamagedCubinsAreRefusedOrReadWithinBounds) {
  Bytes binary = compile(figures_source);
  int refused = 0;
  for (std::size_t i = 0; i < binary.size(); ++i) {
    ASSERT_THROW(read_cubin(std::span(binary).first(i)), Error) << i;
    binary[i] = ~binary[i];
    try {
      read_cubin(binary);
    } catch (const Error& error) {
      refused += error.kind() == bad_variant ? 1 : 0;
    }
    binary[i] = ~binary[i];
  }
  EXPECT_GT(refused, 100);
}

TEST(Driver, ExplainsWhyThereIsNoDevice) {
  const auto refuses = [](const char* name, const char* value, const char* words) {
    const ScopedVariable setting(name, value);
    EXPECT_THAT([] { open(); }, Refuses(unavailable, words));
  };
  refuses("KILN_STANDIN_FAIL", "cuInit=34", "the toolkit's stub");
  refuses("KILN_STANDIN_DEVICES", "0", "sees no GPU");
  refuses("KILN_STANDIN_DRIVER", "11080", "CUDA 11.8");
  EXPECT_THAT([] { open("1"); }, Refuses(unavailable, "the last GPU is cuda:0"));
  for (const char* wrong : {"-1", "0x", "99999999999"})
    EXPECT_THAT([&] { open(wrong); }, Refuses(invalid_input, wrong));
}

TEST(Driver, ReportsOnlyWhatItDetects) {
  EXPECT_FALSE(cuda_backend().list(true).at(0).bandwidth_gbs);
  EXPECT_FALSE(cuda_backend().list(true).at(0).peak_tflops);
  const ScopedVariable clock("KILN_STANDIN_CLOCK_KHZ", "1000000");
  const DeviceInfo info = cuda_backend().list(true).at(0);
  EXPECT_NEAR(info.bandwidth_gbs.value_or(0), 64, 1e-9);
  EXPECT_NEAR(info.peak_tflops.value_or(0), 0.512, 1e-9);
  EXPECT_NEAR(open()->measure_bandwidth().value_or(0), 200, 0.01);
}

TEST(Driver, TellsLackOfMemoryApart) {
  const ScopedVariable memory("KILN_STANDIN_MEMORY", "1000000");
  const auto device = open();
  EXPECT_THAT([&] { device->allocate(2'000'000); }, Refuses(out_of_memory, "2000000 bytes"));
  EXPECT_FALSE(device->measure_bandwidth());
}

TEST_F(Cuda, DropsABinaryFromItsOwnFigures) {
  const auto device = open();
  const Bytes binary = compile(figures_source);
  const auto refuses = [&](const Bytes& bytes, const Plan& plan, const char* words) {
    EXPECT_THAT([&] { device->load(bytes, plan); }, Refuses(bad_variant, words));
  };
  EXPECT_TRUE(device->load(binary, one_block(128, 163 * 1024 - 400)));
  refuses(binary, one_block(128, 163 * 1024 - 399), "bytes of shared memory");
  refuses(binary, one_block(129), "1 to 128");
  refuses(binary, one_block().then(), "takes 2 parameters");
  refuses(increment_binary(), one_block().then(), "no kiln_stage1");
  refuses(increment_binary("sm_86"), one_block(), "is for sm_86");
  refuses(Bytes(100), one_block(), "no ELF file");
  const ScopedVariable registers("KILN_STANDIN_REGISTERS", "1024");
  EXPECT_THAT([&] { open()->load(binary, one_block(128)); }, Refuses(bad_variant, "registers"));
}

TEST_F(Cuda, LaunchesLeanlyAndChecksEachLaunch) {
  const Counters counters(open());
  std::string calls;
  standin::kilnStandinCalls(&calls);
  EXPECT_THAT(calls, testing::HasSubstr("cuFuncLoad")) << "else the first launch would load it";
  counters.launch(nullptr, one_block(4, 100'000));
  standin::kilnStandinCalls(&calls);
  EXPECT_EQ(calls, "cuCtxGetCurrent cuCtxPushCurrent_v2 cuLaunchKernel cuCtxPopCurrent_v2 ");
  counters.launch(nullptr, Plan{}.then({.grid = {0}}));
  const Plan tall = Plan{}.then({.grid = {1, 65536}});
  EXPECT_THAT([&] { counters.launch(nullptr, tall); }, Refuses(bad_variant, "1 x 65536 x 1"));
  EXPECT_THAT([&] { counters.device->time([&](Stream on) { counters.launch(on, tall); }); },
              Refuses(bad_variant, "65536"));
  EXPECT_EQ(counters.last(), 1);

  const ScopedVariable times("KILN_STANDIN_TIMES", "7:Increment");
  const auto twice = [&](Stream stream) {
    counters.launch(stream);
    counters.launch(stream);
  };
  EXPECT_NEAR(counters.device->time(twice), 14, 1e-3);
}

TEST_F(Cuda, KeepsContextsApartAndLeavesNothingBehind) {
  const ScopedVariable two("KILN_STANDIN_DEVICES", "2");
  cuda::driver();
  CUctx_st* own = nullptr;
  ASSERT_EQ(standin::cuCtxCreate_v2(&own, 0, 0), 0);
  CUstream_st* stream = nullptr;
  ASSERT_EQ(standin::cuStreamCreate(&stream, 0), 0);
  const int live = standin::kilnStandinLive();
  {
    const Counters first(open("0"));
    const Counters second(open("1"));
    first.launch(stream);
    EXPECT_THAT([&] { second.launch(stream); }, Refuses(failed, "a stream must belong to it"));
    std::thread([&] {
      first.launch();
      second.launch();
      EXPECT_EQ(current_context(), nullptr);
    }).join();
    EXPECT_EQ(first.last(), 2);
    EXPECT_EQ(second.last(), 1);
    EXPECT_EQ(current_context(), own);
  }
  EXPECT_EQ(standin::kilnStandinLive(), live);

  const Counters orphan(open("0"));
  ASSERT_EQ(standin::cuCtxDestroy_v2(own), 0);
  EXPECT_THAT([&] { orphan.launch(); }, Refuses(failed, "must still exist"));
}

TEST_F(Cuda, NeverSpoilsACapture) {
  const cuda::Driver& api = cuda::driver();
  CUctx_st* own = nullptr;
  ASSERT_EQ(standin::cuCtxCreate_v2(&own, 0, 0), 0);
  for (const unsigned flags : {0, cuda::stream_non_blocking}) {
    const Counters counters(open());
    CUstream_st* stream = nullptr;
    ASSERT_EQ(api.stream_create(&stream, flags) | api.begin_capture(stream, 0), 0);
    counters.launch(stream);
    if (flags == 0) {
      EXPECT_THAT([&] { counters.device->check_ready(); }, Refuses(failed, "before the capture begins"));
    } else {
      const Counters other(counters.device);
      other.device->run([&](Stream on) { other.launch(on); });
      EXPECT_EQ(other.last(), 1);
    }
    CUgraph_st* graph = nullptr;
    CUgraphExec_st* executable = nullptr;
    ASSERT_EQ(api.end_capture(stream, &graph), 0);
    ASSERT_EQ(api.graph_instantiate(&executable, graph, 0), 0);
    for (int replay = 0; replay < 3; ++replay) ASSERT_EQ(api.graph_launch(executable, stream), 0);
    ASSERT_EQ(api.stream_wait(stream), 0);
    EXPECT_EQ(counters.last(), 3);
  }
  EXPECT_EQ(standin::cuCtxDestroy_v2(own), 0);
}

// The tests above would pass against a driver that checked nothing.
TEST(StandIn, IsStrict) {
  const cuda::Driver& api = cuda::driver();
  cuda::Address address = 0;
  EXPECT_EQ(api.allocate(&address, 16), cuda::invalid_context);
  CUctx_st* own = nullptr;
  CUstream_st* stream = nullptr;
  CUgraph_st* graph = nullptr;
  ASSERT_EQ(standin::cuCtxCreate_v2(&own, 0, 0), 0);
  ASSERT_EQ(api.allocate(&address, 16) | api.stream_create(&stream, 0), 0);
  EXPECT_EQ(api.fill(address + 1, 0, 16, stream), cuda::invalid_value);
  ASSERT_EQ(api.begin_capture(stream, 0), 0);
  EXPECT_EQ(api.allocate(&address, 16), standin::capture_unsupported);
  EXPECT_EQ(api.end_capture(stream, &graph), standin::capture_invalidated);
  EXPECT_EQ(standin::cuCtxDestroy_v2(own), 0);
}

// In a child process, since the fault outlasts it.
TEST_F(Cuda, AFaultIsNotBlamedOnLaterVariants) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault = [] {
    Counters counters(open());
    std::array<int, 4> on_the_host{};
    counters.call.args = on_the_host.data();
    EXPECT_THAT([&] { counters.device->run([&](Stream on) { counters.launch(on); }); },
                Refuses(failed, "ILLEGAL_ADDRESS"));
    EXPECT_THAT([&] { counters.device->load(increment_binary(), one_block()); }, Refuses(failed, "restarts"));
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::detail
