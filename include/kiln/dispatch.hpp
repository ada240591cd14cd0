// Chooses among Variants by problem, extent and GPU, with no library. `kiln export --format header` writes
// such lists; docs/export.md has the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

#include "kiln/launch.hpp"

namespace kiln {

// Of exported headers. It is raised when they come to need something new; older ones keep their meaning.
inline constexpr int dispatch_version = 1;

inline constexpr std::int64_t any_extent = INT64_MAX;

// A Variant for extents up to `UpTo`, on GPUs from compute capability `Arch` on (90 for sm_90).
template <class V, std::int64_t UpTo = any_extent, int Arch = 0>
struct Pick {
  using Variant = V;

  template <class Op>
  static constexpr bool computes = std::is_base_of_v<typename V::Kernel::Signature, Op> &&
                                   std::is_same_v<typename V::Quant, typename Op::Quant>;

  static bool serves(const typename V::Kernel::Site& site) {
    if (site.extent > UpTo || site.limits.arch < Arch || detail::is_fixed_otherwise<V>(site.problem))
      return false;
    if constexpr (V::Kernel::runs_on == DeviceKind::gpu) {
      // A later GPU may have less shared memory.
      for (const Stage& stage : V::Kernel::template plan<typename V::Quant>(V::tuning, site)) {
        if (std::int64_t{stage.shared_bytes} > site.limits.max_shared_bytes) return false;
      }
    }
    return true;
  }
};

// The first of the picks that serves a launch takes it. All are for the CPU, or all for GPUs.
template <class... Picks>
class Dispatch {
 public:
  // As kiln::launch. Throws invalid_input if no pick serves the problem.
  template <class Op>
  static void launch(const typename Op::Problem& problem, const typename Op::Args& args,
                     Stream stream = nullptr, Workspace workspace = {}) {
    run<Op>(problem, args, stream, workspace);
  }

  template <class Op>
  static void launch(const typename Op::Problem& problem, const typename Op::Args& args, Executor& executor,
                     int threads, Workspace workspace = {}) {
    static_assert(!on_gpu, "kiln: an executor is for CPU variants; a GPU's take a stream");
    run<Op>(problem, args, executor, threads, workspace);
  }

  // Whether there is a pick for the problem's largest extent, on the current device.
  template <class Op>
  static bool serves(const typename Op::Problem& problem) {
    const auto site = site_of<Op>(problem, Op::extent.of(problem).max, 1);
    return any_of<Op>([&]<class C>() { return C::serves(site); });
  }

  // Enough for every extent in the problem's range.
  template <class Op>
  static std::size_t workspace_bytes(const typename Op::Problem& problem,
                                     int threads = OpenMpExecutor::default_threads()) {
    const auto site = site_of<Op>(problem, Op::extent.of(problem).max, threads);
    std::size_t bytes = 0;
    any_of<Op>([&]<class C>() {
      using V = typename C::Variant;
      if (!detail::is_fixed_otherwise<V>(site.problem))
        bytes = most(bytes, V::Kernel::template workspace<typename V::Quant>(site));
      return false;
    });
    return bytes;
  }

 private:
  static constexpr bool on_gpu = ((Picks::Variant::Kernel::runs_on == DeviceKind::gpu) || ...);

  template <class Op>
  static Site<typename Op::Problem> site_of(const typename Op::Problem& problem, std::int64_t extent,
                                            int threads) {
#if defined(__CUDACC__)
    if constexpr (on_gpu) return {detail::completed<Op>(problem), extent, detail::current_gpu_limits()};
#else
    static_assert(!on_gpu, "kiln: a file that uses GPU variants must be compiled by nvcc");
#endif
    return {detail::completed<Op>(problem), extent, detail::cpu_limits(most(threads, 1))};
  }

  template <class Op, class C, class Visit>
  static bool visit_if_of([[maybe_unused]] const Visit& visit) {
    if constexpr (C::template computes<Op>) {
      return visit.template operator()<C>();
    } else {
      return false;
    }
  }

  // Other operations' variants are not even compiled.
  template <class Op, class Visit>
  static bool any_of([[maybe_unused]] const Visit& visit) {
    return (visit_if_of<Op, Picks>(visit) || ...);
  }

  template <class Op, class... Rest>
  static void run(const typename Op::Problem& problem, const typename Op::Args& args, Rest&... rest) {
    static_assert((Picks::template computes<Op> || ...),
                  "kiln: no variant of this operation and type was exported for this kind of device");
    const auto site = site_of<Op>(problem, Op::extent_of(args), 1);
    const bool launched = any_of<Op>([&]<class C>() {
      if (!C::serves(site)) return false;
      kiln::launch<typename C::Variant>(site.problem, args, rest...);
      return true;
    });
    if (!launched) refuse<Op>(site);
  }

  template <class Op>
  [[noreturn]] static void refuse(const Site<typename Op::Problem>& site) {
    std::string text = "no variant was exported for " + std::string(Op::name) + " " + Op::Quant::name;
    const auto add = [&](const auto& member) {
      text += " " + std::string(member.name()) + "=" +
              std::to_string(static_cast<std::int64_t>(member.of(site.problem)));
    };
    hana::for_each(Op::shape, add);
    hana::for_each(Op::settings, add);
    if (on_gpu) text += " on sm_" + std::to_string(site.limits.arch);
    throw Error(ErrorKind::invalid_input, text + "; export this problem too");
  }
};

}  // namespace kiln
