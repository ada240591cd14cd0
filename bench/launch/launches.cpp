// A prepared launch beside a direct call of the very same code, on a problem so small that little else
// counts.
#include <array>

#include "bench/launch/figures.hpp"
#include "jit/device/cuda/driver.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

namespace kiln::bench {
namespace {

using MatMulLaunch = Prepared<MatMulSignature>;

constexpr double allowed_us = 0.05;
constexpr int rounds = 201;
constexpr int launches = 500;
constexpr std::int64_t size_n = 16;
constexpr std::int64_t size_k = 256;

// `settle` runs between the timed spans.
Figure race(const auto& ours, const auto& direct, const std::string& peer, const auto& settle) {
  const auto lap_us = [&](const auto& launch) {
    settle();
    const detail::Stopwatch clock;
    for (int i = 0; i < launches; ++i) launch();
    return clock.seconds() * 1e6 / launches;
  };
  std::vector<double> ours_us;
  std::vector<double> direct_us;
  for (int round = 0; round < rounds; ++round) {
    ours_us.push_back(lap_us(ours));
    direct_us.push_back(lap_us(direct));
  }
  settle();
  return {median(ours_us), peer, median(direct_us), median(direct_us) + allowed_us};
}

// Q4_0 quantizes its activations first, so a launch has two stages and needs a workspace.
struct Bench {
  Bench(const Options& options, Range m) : tuner(options), problem{.m = m, .n = size_n, .k = size_k} {
    // As weights they are finite blocks too. All is written, since prefetching an absent page can take long.
    const std::vector<float> values(inputs.size() / sizeof(float), 0.37F);
    inputs.write(values.data(), inputs.size());
  }

  [[nodiscard]] MatMulLaunch prepare() {
    Task task = make_task({"matmul", "q4_0", {{"m", 1}, {"n", size_n}, {"k", size_k}}});
    task.extent = problem.m;
    return {tuner.prepare(task), problem};
  }

  [[nodiscard]] std::array<float, size_n> take_result() {
    std::array<float, size_n> result{};
    constexpr std::array<float, size_n> zeros{};
    outputs.read(result.data(), sizeof result);
    outputs.write(zeros.data(), sizeof zeros);
    return result;
  }

  void expect_agreement(const auto& ours, const auto& direct) {
    ours();
    const auto result = take_result();
    direct();
    if (result != take_result() || result[0] == 0)
      throw Error(ErrorKind::failed, "the prepared launch and the direct call disagree");
  }

  Tuner tuner;
  MatMulProblem problem;
  Buffer inputs = tuner.allocate(size_n * size_k * sizeof(float));
  Buffer outputs = tuner.allocate(size_n * size_k * sizeof(float));
};

class StageRecorder final : public Executor {
 public:
  void run(std::span<const CpuStage> given, const void* /*call*/, int /*threads*/) override {
    stages.assign(given.begin(), given.end());
  }

  std::vector<CpuStage> stages;
};

Figure launch_on_cpu(const std::string& cache, bool own_workspace) {
  Options options{.device = "cpu", .cache = cache, .trials = 1, .threads = 1};
  Bench bench(options, 1);
  const MatMulLaunch matmul = bench.prepare();
  const Buffer scratch = bench.tuner.allocate(matmul.workspace_bytes());
  const MatMulCall call{{scratch.data(), scratch.size()},
                        {.weights = bench.inputs.data(), .x = bench.inputs.data(), .y = bench.outputs.data()},
                        bench.problem};

  // A second tuner loads the same binary from the cache, and shows its entries to an executor.
  const auto recorder = std::make_shared<StageRecorder>();
  options.executor = recorder;
  const MatMulLaunch recorded = Bench(options, 1).prepare();
  recorded(call.args);

  const Workspace workspace = own_workspace ? call.workspace : Workspace{};
  const auto ours = [&] { matmul(call.args, nullptr, workspace); };
  const auto direct = [&] {
    for (const CpuStage stage : recorder->stages) stage(&call, 0, 1);
  };
  bench.expect_agreement(ours, direct);
  return race(ours, direct, "the kernel's stages, called directly", [] {});
}

// One call of cuLaunchKernel.
struct DriverLaunch {
  CUfunc_st* function;
  std::array<unsigned, 7> sizes;
  MatMulCall call;
};

// The extent lies inside its bucket, so that each launch works out its grids.
Figure launch_on_gpu(const std::string& cache, bool stand_in) {
  // NOLINTNEXTLINE(*-const-cast): the table itself is not constant
  auto& api = const_cast<detail::cuda::Driver&>(detail::cuda::driver());
  static CUctx_st* context = nullptr;
  api.check(api.primary_retain(&context, 0), "open the GPU");
  api.check(api.context_push(context), "enter its context");
  Bench bench({.device = "cuda:0", .cache = cache, .trials = 1}, {3, 4});
  const MatMulLaunch matmul = bench.prepare();
  const MatMulArgs args{3, bench.inputs.data(), bench.inputs.data(), bench.outputs.data()};

  static std::vector<DriverLaunch> seen;
  const detail::cuda::Driver real = api;
  api.launch = [](CUfunc_st* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                  unsigned bz, unsigned shared, CUstream_st*, void** parameters, void**) {
    seen.push_back({function, {gx, gy, gz, bx, by, bz, shared}, *static_cast<MatMulCall*>(*parameters)});
    return 0;
  };
  matmul(args);
  api = real;

  const auto ours = [&] { matmul(args); };
  const auto direct = [&] {
    for (auto& [function, n, call] : seen) {
      void* parameter = &call;
      api.launch(function, n[0], n[1], n[2], n[3], n[4], n[5], n[6], nullptr, &parameter, nullptr);
    }
  };
  bench.expect_agreement(ours, direct);
  if (stand_in) {
    api.launch = [](auto... /*arguments*/) { return 0; };
    api.context_current = [](CUctx_st** current) { return (*current = context) == nullptr ? 1 : 0; };
  }
  Figure figure =
      race(ours, direct, stand_in ? "an empty function for each cuLaunchKernel" : "cuLaunchKernel",
           [&] { api.check(api.stream_wait(nullptr), "finish the launches"); });
  api = real;
  return figure;
}

}  // namespace

std::vector<Overhead> launch_cases(const Settings& settings, const std::string& folder) {
  const std::string cache = folder + "/launch";
  std::vector<Overhead> cases = {{"launch cpu", [=] { return launch_on_cpu(cache, false); }},
                                 {"launch cpu own workspace", [=] { return launch_on_cpu(cache, true); }}};
  if (list_devices().devices.front().backend == "cuda") {
    cases.push_back({settings.stand_in ? "launch cuda empty driver" : "launch cuda",
                     [=] { return launch_on_gpu(cache, settings.stand_in); }});
  }
  return cases;
}

}  // namespace kiln::bench
