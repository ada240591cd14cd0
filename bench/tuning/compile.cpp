// Both sides turn the same variants' sources into CUBINs, on all cores, taking turns.
#include <fmt/format.h>

#include <atomic>
#include <fstream>
#include <future>

#include "bench/tuning/benchmarks.hpp"
#include "jit/compile/batch.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/process.hpp"
#include "jit/compile/scratch.hpp"
#include "jit/compile/source.hpp"
#include "jit/search/search.hpp"
#include "jit/support/stopwatch.hpp"
#include "jit/tuner/workshop.hpp"
#include "kiln/error.hpp"
#include "kiln/request.hpp"

namespace kiln::bench {
namespace {

using detail::Candidate;
using detail::Workshop;

constexpr int turns = 3;

class Nvcc {
 public:
  Nvcc(const detail::Space& space, std::string arch) : space_(space), arch_(std::move(arch)) {
    const std::optional<std::string> found = detail::find_program("nvcc");
    if (!found) throw Error(ErrorKind::unavailable, "the peer is nvcc; put the CUDA toolkit's on the PATH");
    program_ = *found;
  }

  [[nodiscard]] std::vector<Bytes> compile_all(const std::vector<Candidate>& variants) const {
    std::vector<Bytes> cubins(variants.size());
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> jobs(Workshop::jobs());
    for (std::future<void>& job : jobs) {
      job = std::async(std::launch::async, [&] {
        for (std::size_t i = next++; i < variants.size(); i = next++) cubins[i] = compile(variants[i], i);
      });
    }
    for (std::future<void>& job : jobs) job.get();
    return cubins;
  }

 private:
  [[nodiscard]] Bytes compile(const Candidate& variant, std::size_t number) const {
    const std::string stem = scratch_.path() / std::to_string(number);
    std::ofstream(stem + ".cu") << detail::variant_source(space_.families()[variant.family], variant.point,
                                                          space_.plan(variant).count, {});
    const detail::Outcome outcome = detail::run_process(
        {program_, "-std=c++20", "-arch=" + arch_, "-cubin", stem + ".cu", "-o", stem + ".cubin"},
        scratch_.path(), std::chrono::minutes(2));
    if (!outcome.succeeded) throw Error(ErrorKind::failed, "nvcc failed: " + outcome.output);
    std::ifstream file(stem + ".cubin", std::ios::binary);
    Bytes cubin(std::filesystem::file_size(stem + ".cubin"));
    file.read(reinterpret_cast<char*>(cubin.data()), std::ssize(cubin));
    return cubin;
  }

  const detail::Space& space_;
  std::string arch_;
  std::string program_;
  detail::ScratchFolder scratch_;
};

// With no GPU to run them on, agreement means the same stages with the same launch contract.
void check_agreement(const detail::Binary& ours, const Bytes& theirs, int stages) {
  if (!ours.failure.empty()) throw Error(ErrorKind::failed, ours.failure);
  const detail::Entries entries = detail::entries_of(ours.bytes);
  const detail::Cubin own = detail::read_cubin(entries.image);
  const detail::Cubin other = detail::read_cubin(theirs);
  for (int stage = 0; stage < stages; ++stage) {
    const detail::KernelFigures& a = own.kernels.at(entries.stage(stage));
    const detail::KernelFigures& b = other.kernels.at(detail::entries_of(theirs).stage(stage));
    if (a.parameter_bytes != b.parameter_bytes || a.max_threads != b.max_threads ||
        a.shared_bytes != b.shared_bytes)
      throw Error(ErrorKind::failed,
                  "NVRTC and nvcc disagree on a stage's parameters, threads or shared memory");
  }
}

Row race_compilers(const std::string& quant, const std::string& arch) {
  const Task task = make_task({"matmul", quant, {{"m", 1}, {"n", 4096}, {"k", 4096}}});
  const detail::FoundTarget found = detail::find_target(arch);
  const std::vector<std::string> no_folders;
  Workshop workshop(task, *found.backend, found.target, no_folders);
  const auto compiler = found.backend->make_compiler(arch, nullptr);
  const detail::Space space = workshop.space(1);
  const Nvcc nvcc(space, arch);

  // Each side's first compile loads its tools.
  const std::vector<Candidate> first = {space.defaults().front()};
  workshop.build(*compiler, first);
  check_agreement(workshop.binary(first[0]), nvcc.compile_all(first)[0], space.plan(first[0]).count);
  detail::Search search(space, {.strategy = "random"});
  search.report(first[0], 1);

  double ours_s = 0;
  double peer_s = 0;
  std::size_t count = 0;
  for (int turn = 0; turn < turns; ++turn) {
    std::vector<Candidate> order;
    while (order.size() < Workshop::jobs() * Workshop::best_order(*compiler))
      order.push_back(search.propose().value());
    const detail::Stopwatch ours;
    workshop.build(*compiler, order, Workshop::Purpose::trial);
    ours_s += ours.seconds();
    const detail::Stopwatch peer;
    const std::vector<Bytes> cubins = nvcc.compile_all(order);
    peer_s += peer.seconds();
    for (std::size_t i = 0; i < order.size(); ++i)
      check_agreement(workshop.binary(order[i]), cubins[i], space.plan(order[i]).count);
    count += order.size();
  }
  const auto variants = static_cast<double>(count);
  return {1e6 * ours_s / variants,
          "nvcc -cubin, once for each variant",
          1e6 * peer_s / variants,
          fmt::format("{} variants on {} cores, {:.1f} a second", count, Workshop::jobs(), variants / ours_s),
          {{"variants", count}, {"jobs", Workshop::jobs()}, {"variants_per_s", variants / ours_s}}};
}

}  // namespace

std::vector<TuningCase> compile_cases() {
  std::vector<TuningCase> cases;
  for (const auto& [quant, arch] :
       {std::pair{"q4_k", "sm_90"}, {"q4_k", "sm_80"}, {"q8_0", "sm_90"}, {"f16", "sm_90"}}) {
    cases.push_back({fmt::format("{} {}", quant, arch),
                     [quant = quant, arch = arch](const Settings&) { return race_compilers(quant, arch); }});
  }
  return cases;
}

}  // namespace kiln::bench
