// Bases for an operation and kernels of your own. docs/kernels.md has the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "kernel_templates/common/quant/f32.hpp"
#include "kiln/operations/checks.hpp"
#include "kiln/policy/kernel.hpp"
#include "kiln/test_data.hpp"

namespace kiln {

// Self adds `name`, `shape`, `Kernels`, `test_data` and, if it has one, `reference`.
template <class Self, class Problem_, class Args_, class Type = F32>
struct Operation {  // NOLINT(bugprone-crtp-constructor-accessibility): it has only static members
  using Signature = Self;
  using Problem = Problem_;
  using Args = Args_;
  using Quant = Type;
  using Data = TestData<Args>;
  using Kernels = kiln::Kernels<>;

  static_assert(
      requires(Problem problem, Args args) { problem.m.max + args.m; },
      "kiln: the Problem needs a member `kiln::Range m`, and the Args `kiln::i64 m`: the one size that may "
      "change from launch to launch");
  static_assert(std::is_trivially_copyable_v<Args>,
                "kiln: the Args are copied to the device, so they hold only numbers and plain pointers");

  static constexpr int call_version = 1;
  static constexpr Member<&Problem::m> extent{};
  static constexpr auto shape = members<>;
  static constexpr auto settings = members<>;

  static constexpr std::int64_t extent_of(const Args& args) { return args.m; }
  static constexpr Precision precision_of(const Problem& /*problem*/) { return Precision::int8; }

  // Throws for a problem that cannot be computed.
  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    const detail::Checks checks{Self::name};
    checks.size("m", problem.m.min, 0, detail::Checks::max_elements);
    checks.size("m", problem.m.max, problem.m.min, detail::Checks::max_elements);
    hana::for_each(Self::shape, [&](const auto& member) {
      const auto size = static_cast<std::int64_t>(member.of(problem));
      if (size < 0) checks.size(std::string(member.name()).c_str(), size, 0, detail::Checks::max_elements);
    });
  }
  // Throws, before a launch, for arguments that would fault.
  static void check(const Problem& /*problem*/, const Args& /*args*/, DeviceKind /*kind*/) {}

  static Cost cost(const Problem& problem, std::int64_t m) { return detail::cost_of(launch_at(problem, m)); }

  static void validate(const Problem& problem) { Self::check_shape(problem, Type::name, Type::weights); }

  static bool has_reference(const Problem& problem) {
    return computes_reference() || detail::has_reference(launch_at(problem, most<i64>(problem.m.min, 1)));
  }

  // A winner also serves the extents below its own, so one of those is checked too.
  static Workload workload(const Problem& problem, std::int64_t m, std::uint64_t seed) {
    Workload workload;
    workload.cases.push_back(detail::case_of(launch_at(problem, m), seed));
    if (m > most<i64>(problem.m.min, 1))
      workload.cases.push_back(detail::case_of(launch_at(problem, m - 1), seed));
    return workload;
  }

 private:
  using Call = kiln::Call<Args, Problem>;

  static constexpr bool computes_reference() {
    return requires { &Self::reference; };
  }

  static detail::TestLaunch launch_at(const Problem& problem, std::int64_t m) {
    Data data;
    static_assert(
        requires { Self::test_data(problem, data); },
        "kiln: an operation needs `static void test_data(const Problem&, Data&)`, which names its arrays");
    data.args.m = static_cast<decltype(data.args.m)>(m);
    Self::test_data(problem, data);
    const Call call{{}, data.args, problem};
    const auto offset = reinterpret_cast<const char*>(&call.args) - reinterpret_cast<const char*>(&call);
    detail::TestLaunch launch{m, bytes_of_object(call), static_cast<std::size_t>(offset), data.take_arrays()};
    if constexpr (computes_reference()) {
      static_assert(
          requires { Self::reference(problem, call.args); },
          "kiln: write `static void reference(const Problem&, const Args&)`");
      launch.reference = [](const void* bytes) {
        Call on_host{};
        std::memcpy(static_cast<void*>(&on_host), bytes, sizeof on_host);
        Self::reference(on_host.problem, on_host.args);
      };
    }
    return launch;
  }
};

namespace detail {

template <class Values, template <class, Values, class> class T>
constexpr const char* signature_of_code() {
  return __PRETTY_FUNCTION__;
}

template <class Op, class Tuning, template <class, Tuning, class> class Template, DeviceKind Kind>
struct OwnKernel : KernelPolicy<typename Op::Signature, Tuning, Kind> {
  using Problem = typename Op::Problem;

  static constexpr std::string_view name = template_argument(signature_of_code<Tuning, Template>());

  template <class Quant, Tuning T, class Shape>
  using Code = Template<Quant, T, Shape>;

 protected:
  static constexpr Source in_header(std::string_view header) { return {header, name}; }
};

}  // namespace detail

// Kernel policies that take their name, their Code and the name of that from the device code's template. A
// policy adds `source = in_header("...")` and `axes`; on a GPU, also `plan`.
template <class Op, class Tuning, template <class, Tuning, class> class Template>
struct CpuKernel : detail::OwnKernel<Op, Tuning, Template, DeviceKind::cpu> {
  template <class Quant>
  static constexpr Plan plan(const Tuning& /*tuning*/, const kiln::Site<typename Op::Problem>& /*site*/) {
    return {.count = Template<Quant, Tuning{}, Dynamic>::stages};
  }
};

template <class Op, class Tuning, template <class, Tuning, class> class Template>
struct GpuKernel : detail::OwnKernel<Op, Tuning, Template, DeviceKind::gpu> {
 protected:
  // One stage, along x.
  static constexpr Plan launch_of(std::int64_t blocks, std::int64_t threads, std::int64_t shared_bytes = 0) {
    return Plan{}.then({.grid = {static_cast<u32>(least<i64>(blocks, UINT32_MAX))},
                        .block = {static_cast<u32>(threads)},
                        .shared_bytes = static_cast<u32>(shared_bytes)});
  }
};

}  // namespace kiln
