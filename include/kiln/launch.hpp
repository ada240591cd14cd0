// Launches a Variant that the program's own compiler has built: headers only, no NVRTC, no cache.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "kernel_templates/cpu/simd/traits.hpp"
#include "kiln/error.hpp"
#include "kiln/openmp.hpp"
#include "kiln/policy/hooks.hpp"
#include "kiln/variant.hpp"
#include "kiln/workspace.hpp"

#if defined(__CUDACC__)
#include "kiln/launch_cuda.cuh"
#endif

namespace kiln {

namespace detail {

template <class V>
bool is_fixed_otherwise(const typename V::Problem& problem) {
  using Signature = typename V::Kernel::Signature;
  const typename V::Problem built = V::Shape::resolve(problem);
  bool differs = false;
  const auto compare = [&](const auto& member) {
    differs = differs || member.of(built) != member.of(problem);
  };
  hana::for_each(Signature::shape, compare);
  hana::for_each(Signature::settings, compare);
  return differs;
}

// Fields that an operation lists as `compiled_in` choose code, so they cannot be left to the launch.
template <class V>
bool lacks_fixed_field(const typename V::Problem& problem) {
  bool lacks = false;
  if constexpr (requires { V::Kernel::Signature::compiled_in; }) {
    const typename V::Problem built = V::Shape::resolve(typename V::Problem{});
    hana::for_each(V::Kernel::Signature::compiled_in,
                   [&](const auto& member) { lacks = lacks || member.of(built) != member.of(problem); });
  }
  return lacks;
}

template <class V>
void check_problem(const typename V::Problem& problem, const typename V::Args& args) {
  using K = typename V::Kernel;
  K::Signature::check_shape(problem, V::Quant::name, V::Quant::weights);
  const auto refuse = [](const char* why) {
    throw Error(ErrorKind::invalid_input, std::string(K::name) + why);
  };
  if (K::Signature::extent_of(args) < 0) refuse(": the extent is negative");
  if (is_fixed_otherwise<V>(problem)) refuse(": this variant's shape is fixed to another problem");
  if (lacks_fixed_field<V>(problem))
    refuse(": this problem's types or layout need a variant with a Fixed shape");
  if (K::precision > K::Signature::precision_of(problem))
    refuse(" rounds more than the problem's precision allows");
  if (!K::template handles<typename V::Quant>(
          {problem, K::Signature::extent_of(args), {.kind = K::runs_on}})) {
    refuse(" cannot compute this problem; check its layout");
  }
}

template <class Code, int... Stages>
constexpr std::array<CpuStage, sizeof...(Stages)> cpu_stages(
    std::integer_sequence<int, Stages...> /*stages*/) {
  return {[](const void* call, int thread, int threads) {
    Code::template run<Stages>(*static_cast<const typename Code::Call*>(call), thread, threads);
  }...};
}

// Scratch memory that a thread keeps for its next launch. A launch takes it away, since an executor that
// waits may start another on the same thread.
class ThreadScratch {
 public:
  explicit ThreadScratch(std::size_t bytes) : held_(std::exchange(kept(), {})) {
    if (held_.bytes >= bytes) return;
    held_ = {};
    held_.memory.reset(::operator new(bytes, alignment));
    held_.bytes = bytes;
  }
  ThreadScratch(const ThreadScratch&) = delete;
  ThreadScratch& operator=(const ThreadScratch&) = delete;
  ~ThreadScratch() { kept() = std::move(held_); }

  [[nodiscard]] Workspace workspace() const { return {held_.memory.get(), held_.bytes}; }

 private:
  static constexpr std::align_val_t alignment{256};

  struct Release {
    void operator()(void* memory) const { ::operator delete(memory, alignment); }
  };
  struct Held {
    std::unique_ptr<void, Release> memory;
    std::size_t bytes;
  };

  static Held& kept() {
    thread_local Held held{};
    return held;
  }

  Held held_;
};

// A template, so that files built for different instruction sets do not share one.
template <int VectorBytes = cpu::vector_bytes, int VectorRegisters = cpu::vector_registers>
constexpr DeviceLimits cpu_limits(int threads) {
  return {.kind = DeviceKind::cpu,
          .compute_units = threads,
          .vector_bytes = VectorBytes,
          .vector_registers = VectorRegisters};
}

template <class V>
void launch_on_cpu(typename V::Code::Call& call, std::int64_t extent, Executor& executor, int threads) {
  const DeviceLimits limits = cpu_limits(threads);
  const std::size_t needed = V::Kernel::template workspace<typename V::Quant>({call.problem, extent, limits});
  const ThreadScratch scratch(call.workspace.data == nullptr ? needed : 0);
  if (call.workspace.data == nullptr) call.workspace = scratch.workspace();
  check_workspace(call.workspace, needed);
  static constexpr auto stages =
      cpu_stages<typename V::Code>(std::make_integer_sequence<int, V::Code::stages>{});
  const Plan plan = V::Kernel::template plan<typename V::Quant>(V::tuning, {call.problem, extent, limits});
  executor.run(stages, &call, plan.threads(threads));
}

}  // namespace detail

// A CPU variant on the caller's own threads. With a null workspace, the calling thread keeps one.
template <class V>
  requires(V::Kernel::runs_on == DeviceKind::cpu)
void launch(const typename V::Problem& problem, const typename V::Args& args, Executor& executor, int threads,
            Workspace workspace = {}) {
  using Signature = typename V::Kernel::Signature;
  detail::check_problem<V>(problem, args);
  if (!detail::has_work<Signature>(problem, args)) return;
  detail::check_args<Signature, typename V::Quant>(problem, args, DeviceKind::cpu);
  typename V::Code::Call call{workspace, args, problem};
  detail::launch_on_cpu<V>(call, Signature::extent_of(args), executor, most(threads, 1));
}

// The problem's range of extents is ignored. A CPU variant runs on OpenMP's threads.
template <class V>
void launch(const typename V::Problem& problem, const typename V::Args& args,
            [[maybe_unused]] Stream stream = nullptr, Workspace workspace = {}) {
  if constexpr (V::Kernel::runs_on == DeviceKind::cpu) {
    OpenMpExecutor executor;
    launch<V>(problem, args, executor, OpenMpExecutor::default_threads(), workspace);
  } else {
#if defined(__CUDACC__)
    using Signature = typename V::Kernel::Signature;
    detail::check_problem<V>(problem, args);
    if (!detail::has_work<Signature>(problem, args)) return;
    detail::check_args<Signature, typename V::Quant>(problem, args, DeviceKind::gpu);
    typename V::Code::Call call{workspace, args, problem};
    detail::launch_on_gpu<V>(call, Signature::extent_of(args), stream);
#else
    static_assert(sizeof(V) == 0, "kiln: a file that launches a GPU variant must be compiled by nvcc");
#endif
  }
}

}  // namespace kiln
