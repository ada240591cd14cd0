// hipRTC, the reader of code objects, and the device against the stand-in runtime, which this program links
// to.
#include "jit/device/backend.hpp"

#include "jit/compile/code_object.hpp"
#include "jit/compile/machine_code.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/rocm/runtime.hpp"
#include "kiln/source_kernel.hpp"
#include "kiln/space.hpp"
#include "kiln/tuner.hpp"
#include "tests/jit/cuda/increment.cuh"
#include "tests/jit/rocm/need_hiprtc.hpp"
#include "tests/standin/state.hpp"
#include "tests/support/command.hpp"
#include "tests/support/errors.hpp"

extern "C" {
int hipGetDevice(int* device);
int hipGetLastError();
int hipStreamBeginCapture(CUstream_st* stream, int mode);
int hipStreamEndCapture(CUstream_st* stream, CUgraph_st** graph);
int hipGraphInstantiateWithFlags(CUgraphExec_st** executable, CUgraph_st* graph, unsigned long long flags);
int hipGraphLaunch(CUgraphExec_st* executable, CUstream_st* stream);
}

namespace kiln::detail {
namespace {

using enum ErrorKind;
using test::Refuses;
using test::ScopedVariable;
using testing::ElementsAre;
using testing::HasSubstr;

using Hiprtc = test::WithHiprtc;
using Rocm = test::WithHiprtc;

// The second stage holds more values than a thread of a full block has registers.
constexpr const char* figures_source = R"(
  struct Call { float* a; long n; char pad[70]; };
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void kiln_stage0(Call call) {
    static __attribute__((shared)) float shared[100];
    volatile float local[64];
    local[call.n] = 1;
    shared[call.n] = local[3];
    __builtin_amdgcn_s_barrier();
    call.a[0] = shared[3];
  }
  extern "C" __attribute__((global)) void kiln_stage1(Call call, int more) {
    volatile float* own = call.a + __builtin_amdgcn_workitem_id_x();
    float held[300];
    _Pragma("unroll") for (int i = 0; i < 300; ++i) held[i] = own[i];
    _Pragma("unroll") for (int i = 0; i < 300; ++i) own[i] = held[299 - i];
  }
  extern "C" __attribute__((device, used)) const char kiln_origin[] = "text";)";

Bytes compile(const std::string& source, const std::string& target = "gfx90a") {
  return rocm_backend().make_compiler(target, nullptr)->compile(source);
}

Bytes increment_binary(const std::string& target = "gfx90a") {
  const Family family{.runs_on = DeviceKind::gpu,
                      .headers = {"tests/jit/cuda/increment.cuh"},
                      .code = [](const Point&) { return "kiln::test::Increment"; }};
  return compile(variant_source(family, {}, 1, {KILN_SOURCE_DIR}), target);
}

std::shared_ptr<Device> open(const std::string& id = "rocm:0") { return open_device({.device = id}); }

Plan one_block(std::uint32_t threads = 4, std::uint32_t shared_bytes = 0) {
  return Plan{}.then({.block = {threads}, .shared_bytes = shared_bytes});
}

// A counter on a device, and the kernel that raises it.
struct Counter {
  explicit Counter(const std::string& id) : device(open(id)) { device->fill(memory->data(), {}, 16); }

  void launch(Stream stream = nullptr, const Plan& plan = one_block()) const {
    module->launch(plan, &call, stream);
  }

  [[nodiscard]] int value() const {
    int first = 0;
    device->wait_for_caller();
    device->read(&first, memory->data(), 4);
    return first;
  }

  std::shared_ptr<Device> device;
  std::unique_ptr<Memory> memory = device->allocate(16);
  std::unique_ptr<Module> module = device->load(increment_binary(), one_block());
  test::Increment::Call call{{}, reinterpret_cast<int*>(memory->data()), 0};
};

TEST(AmdTargets, HaveLimitsWithNoGpuAndNoHiprtc) {
  const ScopedVariable none("KILN_HIPRTC", "/nonexistent");
  EXPECT_EQ(limits_of_arch("GFX90A").warp_size, 64);
  EXPECT_EQ(limits_of_arch("gfx1100").warp_size, 32);
  EXPECT_EQ(find_target("gfx942:sramecc+:xnack-").target.name, "gfx942");
  for (const char* wrong : {"gfx", "gfx943", "gfx90a -O0"})
    EXPECT_THAT([&] { find_target(wrong); }, Refuses(invalid_input, "gfx90a, gfx942")) << wrong;
  EXPECT_THAT([] { compile(""); }, Refuses(unavailable, "not found in /nonexistent"));
}

// A refusal lists the devices, which would load PoCL and keep hipRTC from the tests after it.
ScopedVariable without_opencl() { return {"KILN_OPENCL", "/nonexistent"}; }

TEST(Backends, ThoseThatAreNotBuiltSaySo) {
  const ScopedVariable alone = without_opencl();
  for (const char* name : {"vulkan:0", "Metal", "TPU"})
    EXPECT_THAT([&] { open(name); }, Refuses(unavailable, "is not built yet")) << name;
}

TEST_F(Hiprtc, IsRepeatableAndBlamesTheRightParty) {
  EXPECT_EQ(increment_binary(), increment_binary());
  EXPECT_NE(make_hiprtc_compiler("gfx90a")->identity(), make_hiprtc_compiler("gfx942")->identity());
  EXPECT_THAT([] { compile("int x = undeclared;"); }, Refuses(bad_variant, "'undeclared'"));
  EXPECT_THAT([] { compile("", "gfx9fe"); }, Refuses(unavailable, "does not build for it"));
  const Bytes with_header =
      compile("extern \"C\" __global__ void f(float* a) { a[threadIdx.x] = sqrtf(*a); }");
  EXPECT_TRUE(read_code_object(with_header).kernels.contains("f"));
}

// Those of tools/setup each bring a clang, and an LLVM of the same name.
TEST(HiprtcDeathTest, AndPoclDoNotEndAProcessThatAsksForBoth) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto ask = [](bool pocl_first) {
    if (pocl_first) list_devices();
    try {
      make_hiprtc_compiler("gfx90a");
    } catch (const Error& error) {
      if (error.kind() != unavailable) throw;
    }
    list_devices();
    std::_Exit(0);
  };
  EXPECT_EXIT(ask(true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(ask(false), testing::ExitedWithCode(0), "");
}

TEST_F(Hiprtc, CodeObjectsGiveTheirFigures) {
  for (const std::string target : {"gfx90a", "gfx1100"}) {
    SCOPED_TRACE(target);
    const CodeObject object = read_code_object(compile(figures_source, target));
    EXPECT_EQ(object.target, target);
    EXPECT_EQ(object.variables.at("kiln_origin"), std::string("text") + '\0');
    const KernelFigures& first = object.kernels.at("kiln_stage0");
    EXPECT_EQ(first.shared_bytes, 400);
    EXPECT_GE(first.stack_bytes, 256);
    EXPECT_EQ(first.max_threads, 128);
    EXPECT_EQ(first.warp_size, target == "gfx90a" ? 64 : 32);
    EXPECT_EQ(first.spilled_registers, 0);
    const KernelFigures& second = object.kernels.at("kiln_stage1");
    EXPECT_GT(second.registers, first.registers);
    EXPECT_GT(second.spilled_registers, 0);
    EXPECT_THAT(second.parameter_bytes, ElementsAre(88, 4));
  }
}

TEST_F(Hiprtc, MachineCodeIsToldApartByItsConstantsAndNotItsName) {
  const auto hash = [](const std::string& origin, const std::string& value) {
    return machine_code_of(
               compile("extern \"C\" __attribute__((global)) void kiln_stage0(int* a) {"
                       "  const int table[] = {3, 1, 4, 1, 5, 9, 2, 6, " +
                       value +
                       "}; *a = table[*a]; }\n"
                       "extern \"C\" __attribute__((device, used)) const char kiln_origin[] = \"" +
                       origin + "\";"))
        .hash;
  };
  EXPECT_EQ(hash("one", "5"), hash("two", "5"));
  EXPECT_NE(hash("one", "5"), hash("one", "7"));
}

TEST_F(Hiprtc, DamagedCodeObjectsAreRefusedOrReadWithinBounds) {
  Bytes binary = increment_binary();
  int refused = 0;
  for (std::size_t i = 0; i < binary.size(); ++i) {
    ASSERT_THROW(read_code_object(std::span(binary).first(i)), Error) << i;
    binary[i] = ~binary[i];
    try {
      read_code_object(binary);
    } catch (const Error& error) {
      refused += error.kind() == bad_variant ? 1 : 0;
    }
    binary[i] = ~binary[i];
  }
  EXPECT_GT(refused, 100);
}

// The compiler works these out from its own model of each instruction.
TEST_F(Hiprtc, BytesMoveAsThePortPromises) {
  const std::string checks = R"(
    __attribute__((device, error("wrong"))) void wrong();
    extern "C" __attribute__((global)) void check() {
      using namespace kiln::gpu;
      if (byte_perm(0x33221100, 0x77665544, 0x5072) != 0x55007722) wrong();
      if (funnel_shift(0x33221100, 0x77665544, 40) != 0x44332211) wrong();
      if (round_to_int(2.5F) != 2 || round_to_int(-3.5F) != -4 || round_to_int(1e20F) != SATURATED) wrong();
    })";
  const std::string port = flatten({"kernel_templates/gpu/port.cuh"}, {});
  EXPECT_NO_THROW(compile(port + "#define SATURATED 0x7FFFFFFF" + checks));
  EXPECT_THAT([&] { compile(port + "#define SATURATED 0" + checks); }, Refuses(bad_variant, "wrong"));
}

TEST(HipRuntime, ReportsWhatItDetectsAndExplainsWhatIsMissing) {
  const ScopedVariable alone = without_opencl();
  const ScopedVariable clock("KILN_STANDIN_CLOCK_KHZ", "1000000");
  const DeviceInfo info = open("HIP")->info();
  EXPECT_EQ(info.id + " " + info.backend + " " + info.target, "rocm:0 rocm gfx90a");
  EXPECT_EQ(info.warp_size, 64);
  EXPECT_NEAR(info.bandwidth_gbs.value_or(0), 64, 1e-9);
  EXPECT_NEAR(info.peak_tflops.value_or(0), 1.024, 1e-9);
  EXPECT_NEAR(open()->measure_bandwidth().value_or(0), 200, 0.01);
  EXPECT_THAT([] { open()->allocate(std::size_t{1} << 40); }, Refuses(out_of_memory, "hipErrorOutOfMemory"));
  EXPECT_EQ(hipGetLastError(), 0) << "the caller would take it for a failure of their own";
  {
    const ScopedVariable radeon("KILN_STANDIN_GFX", "gfx1100");
    EXPECT_EQ(cold_bytes(open()->info()), 6 * (96 << 20))
        << "HIP reports only the L2, which is not its last level";
  }
  EXPECT_THAT([] { open("rocm:1"); }, Refuses(unavailable, "the last GPU is rocm:0"));
  EXPECT_THAT([] { open("rocm:x"); }, Refuses(invalid_input, "as in rocm:0"));
  const ScopedVariable none("KILN_STANDIN_DEVICES", "0");
  EXPECT_THAT([] { open(); }, Refuses(unavailable, "HIP sees no GPU"));
}

TEST_F(Rocm, DropsABinaryFromItsOwnFigures) {
  const auto device = open();
  const Bytes binary = compile(figures_source);
  const auto refuses = [&](const Bytes& bytes, const Plan& plan, const char* words) {
    EXPECT_THAT([&] { device->load(bytes, plan); }, Refuses(bad_variant, words));
  };
  EXPECT_TRUE(device->load(binary, one_block(128, 65536 - 400)));
  refuses(binary, one_block(128, 65536 - 399), "bytes of shared memory");
  refuses(binary, one_block(129), "1 to 128");
  refuses(binary, one_block().then(), "takes 2 parameters");
  refuses(increment_binary("gfx942"), one_block(), "is for gfx942");
  refuses(Bytes(100), one_block(), "no ELF file");
}

TEST_F(Rocm, LaunchesLeanlyAndTimesBehindAGate) {
  const Counter counter("rocm:0");
  std::string calls;
  standin::kilnStandinCalls(&calls);
  counter.launch();
  standin::kilnStandinCalls(&calls);
  EXPECT_EQ(calls, "hipGetDevice hipModuleLaunchKernel ");
  const Plan wide = Plan{}.then({.grid = {1U << 30}, .block = {4}});
  EXPECT_THAT([&] { counter.device->time([&](Stream on) { counter.launch(on, wide); }); },
              Refuses(bad_variant, "1073741824 x 1 x 1"));
  EXPECT_EQ(counter.value(), 1);

  const ScopedVariable times("KILN_STANDIN_TIMES", "7:Increment");
  EXPECT_NEAR(counter.device->time([&](Stream on) { counter.launch(on); }), 7, 1e-3);
  standin::kilnStandinCalls(&calls);
  EXPECT_THAT(calls, HasSubstr("hipLaunchHostFunc hipEventRecord hipGetDevice hipModuleLaunchKernel "
                               "hipEventRecord hipStreamSynchronize"));
}

TEST_F(Rocm, KeepsGpusApartAndLeavesTheCurrentOneAsItWas) {
  const ScopedVariable two("KILN_STANDIN_DEVICES", "2");
  const Counter first("rocm:0");
  const Counter second("rocm:1");
  const int live = standin::kilnStandinLive();
  Counter("rocm:1").launch();
  EXPECT_EQ(standin::kilnStandinLive(), live);

  CUstream_st* stream = nullptr;
  ASSERT_EQ(rocm::runtime().stream_create(&stream, 0), 0);
  first.launch(stream);
  EXPECT_THAT([&] { second.launch(stream); }, Refuses(failed, "be on the tuner's GPU"));
  second.launch();
  second.launch();
  EXPECT_EQ(first.value(), 1);
  EXPECT_EQ(second.value(), 2);
  int current = -1;
  EXPECT_EQ(hipGetDevice(&current) | current, 0);
}

TEST_F(Rocm, ALaunchIsCapturedAndTheCaptureIsNeverSpoiled) {
  const Counter counter("rocm:0");
  CUstream_st* stream = nullptr;
  ASSERT_EQ(rocm::runtime().stream_create(&stream, 0), 0);
  ASSERT_EQ(hipStreamBeginCapture(stream, 0), 0);
  counter.launch(stream);
  EXPECT_THAT([&] { counter.device->check_ready(); }, Refuses(failed, "before the capture begins"));
  EXPECT_TRUE(counter.device->allocate(4));
  CUgraph_st* graph = nullptr;
  CUgraphExec_st* executable = nullptr;
  ASSERT_EQ(hipStreamEndCapture(stream, &graph), 0);
  ASSERT_EQ(hipGraphInstantiateWithFlags(&executable, graph, 0), 0);
  for (int replay = 0; replay < 3; ++replay) ASSERT_EQ(hipGraphLaunch(executable, stream), 0);
  EXPECT_EQ(counter.value(), 3);
}

TEST_F(Rocm, TunesAUsersOwnKernelWithItsOptionsAndConstants) {
  const SourceKernel kernel{
      .name = "scale<float>",
      .text = R"(
        #include <cuda_runtime.h>
        #include <stdint.h>
        __constant__ float factor[2];
        template <class T> __global__ void scale(T* y, const T* x, uint32_t n) {
          const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) y[i] = x[i] * factor[WHICH] + OFFSET;
        })",
      .compiler_options = {"-DOFFSET=1", "--use_fast_math", "-Xptxas", "-v", "-std=c++17"},
      .parameters = {{"WHICH", {0, 1}}},
      .arguments = {arg::out<float>("y", {4, 7}), arg::in<float>("x", {1, 2}), arg::scalar("n", 2U)},
      .constants = {{"factor", bytes_of_array<float>({2, 3})}}};
  Tuner tuner({.device = "rocm:0", .cache = "", .trials = 2});
  const SourceResult result = tune(tuner, kernel);
  EXPECT_THAT(result.best, ElementsAre(Choice(1)));
  EXPECT_EQ(result.all_trials.at(0).outcome, "correctness") << result.all_trials.at(0).failure;
}

TEST_F(Rocm, AForkedChildIsToldThatItHasNoHip) {
  const Counter counter("rocm:0");
  const pid_t child = fork();
  if (child == 0) {
    EXPECT_THAT([&] { counter.launch(); }, Refuses(failed, "with exec"));
    std::_Exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace kiln::detail
