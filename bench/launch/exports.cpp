// A winner built from an exported header, beside the same winner from the JIT.
#include "bench/launch/exported.hpp"
#include "bench/launch/figures.hpp"
#include "jit/measure/local_rig.hpp"
#include "kiln/export.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

namespace kiln::bench {
namespace {

constexpr double allowed = 1.03;
constexpr int rounds = 301;
constexpr double lap_us = 1000;

Figure race(const Options& options, const Request& request, const std::string& operation) {
  const Task task = make_task(request);
  Tuner tuner(options);
  const AnyPrepared prepared = tuner.prepare(task);
  HeaderWriter writer(options);
  writer.add(task, tuner.device().target);
  const detail::Runnable ours =
      build_exported(writer.text(), tuner.device().target, {operation}, options.threads).front();
  const detail::Runnable jit = as_runnable([&](const void* call) {
    prepared.launch(*static_cast<Workspace*>(const_cast<void*>(call)), task.extent.max, nullptr);
  });

  Workload workload = task.workload(task.extent.max, options.seed);
  workload.cases.resize(1);
  detail::LocalRig rig(*detail::device_of(tuner), std::make_shared<Workload>(std::move(workload)),
                       prepared.workspace_bytes(), true);
  rig.check(ours);
  rig.check(jit);
  const int launches = 1 + static_cast<int>(lap_us / rig.time(jit, 4).us);
  std::vector<double> ours_us;
  std::vector<double> jit_us;
  for (int round = 0; round < rounds; ++round) {
    ours_us.push_back(rig.time(ours, launches).us);
    jit_us.push_back(rig.time(jit, launches).us);
  }
  return {median(ours_us), "the JIT's " + prepared.results().front().kernel, median(jit_us),
          allowed * median(jit_us)};
}

}  // namespace

std::vector<Overhead> export_cases(const std::string& folder) {
  std::vector<Overhead> cases;
  const auto add = [&](const Request& request, const std::string& operation, int threads) {
    const Options options{.device = "cpu", .cache = folder + "/export", .trials = 6, .threads = threads};
    cases.push_back({fmt::format("export {} {} t={}", request.op == "matmul" ? request.quant : request.op,
                                 to_string(request.fields), threads),
                     [=] { return race(options, request, operation); }});
  };
  const auto product = [](std::int64_t m, std::int64_t size) {
    return Fields{{"m", m}, {"n", size}, {"k", size}};
  };
  add({"matmul", "q4_k", product(1, 4096)}, "kiln::MatMul<kiln::Q4K>", 2);
  add({"matmul", "q8_0", product(32, 1024)}, "kiln::MatMul<kiln::Q8_0>", 1);
  add({"matmul", "f32", product(128, 128)}, "kiln::MatMul<kiln::F32>", 1);
  add({"softmax", "f32", {{"m", 8}, {"n", 1024}}}, "kiln::Softmax<kiln::F32>", 1);
  return cases;
}

}  // namespace kiln::bench
