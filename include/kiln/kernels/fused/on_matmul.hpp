// The base of every kernel policy that runs a matmul kernel inside, and takes its tuning, axes and limits.
//
// nvcc cannot read CPU kernels, so these policies only declare them. An operation's own header defines them.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "kernel_templates/common/parts.hpp"
#include "kernel_templates/cpu/simd/traits.hpp"
#include "kiln/kernels/matmul/dp4a.hpp"
#include "kiln/kernels/matmul/vectorized.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

// Text joined at compile time.
class JoinedText {
 public:
  constexpr JoinedText(std::initializer_list<std::string_view> pieces) {
    for (const std::string_view piece : pieces) {
      for (const char letter : piece) letters_.at(size_++) = letter;
    }
  }

  [[nodiscard]] constexpr std::string_view view() const { return {letters_.data(), size_}; }

 private:
  std::array<char, 192> letters_ = {};
  std::size_t size_ = 0;
};

// One way to compute an operation around a matmul kernel. A `Way` has:
//
//     Signature, prefix       its families are named prefix + "_" + the matmul kernel's name
//     code                    the name of a template <Kernel> in kernel_templates/{cpu,gpu}/fused/OPERATION
//     OnCpu, OnGpu            those two templates
//     product(site)           the matmul for which tunings are chosen
template <class Way, class Inner>
struct OnMatMul : KernelPolicy<typename Way::Signature, typename Inner::Tuning, Inner::runs_on> {
  using Tuning = typename Inner::Tuning;
  using Site = kiln::Site<typename Way::Signature::Problem>;

  static constexpr bool on_gpu = Inner::runs_on == DeviceKind::gpu;

 private:
  static constexpr std::string_view device = on_gpu ? "gpu" : "cpu";
  static constexpr JoinedText name_text{Way::prefix, "_", Inner::name};
  static constexpr JoinedText header_text{"kernel_templates/", device, "/fused/", Way::Signature::name,
                                          on_gpu ? ".cuh" : ".hpp"};
  static constexpr JoinedText code_text{
      "kiln::",           device,    "::", Way::code, "<kiln::parts::KernelCode<", type_name<Tuning>(), ", ",
      Inner::source.code, ">>::Code"};

  using Device =
      std::conditional_t<on_gpu, typename Way::template OnGpu<Inner>, typename Way::template OnCpu<Inner>>;

 public:
  static constexpr std::string_view name = name_text.view();
  static constexpr Source source{.header = header_text.view(), .code = code_text.view()};
  static constexpr Precision precision = Inner::precision;
  static constexpr bool row_invariant = Inner::row_invariant;
  static constexpr bool repeatable = Inner::repeatable;
  static constexpr auto axes = Inner::axes;

  template <class Q, Tuning T, class Shape>
  using Code = typename Device::template Code<Q, T, Shape>;

  template <class Q>
  static constexpr bool supports = Inner::template supports<Q>;

  template <class Q>
  static constexpr bool valid(const Tuning& tuning) {
    return Inner::template valid<Q>(tuning);
  }

  template <class Q>
  static constexpr bool handles(const Site& site) {
    return Inner::template handles<Q>(Way::product(site));
  }

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return Inner::template preferred<Q>(Way::product(site));
  }

  template <class Q>
  static constexpr bool fits(const Tuning& tuning, const Site& site) {
    return Inner::template fits<Q>(tuning, Way::product(site));
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    return Inner::template start<Q>(Way::product(site));
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    return Inner::template plan<Q>(tuning, Way::product(site));
  }

  template <class Q>
  static constexpr std::size_t workspace(const Site& site) {
    return Inner::template workspace<Q>(Way::product(site));
  }
};

// The site of one Part (see parts.hpp) of an operation.
template <class Part, class Problem>
constexpr auto site_of(const Site<Problem>& site) {
  return Site<decltype(Part::problem(site.problem))>{Part::problem(site.problem), site.extent, site.limits};
}

// One plan's stages and then another's, with as many threads as either is worth.
constexpr Plan followed_by(Plan plan, const Plan& next) {
  for (const Stage& stage : next) plan = plan.then(stage);
  plan.most_threads = most(plan.most_threads, next.most_threads);
  return plan;
}

}  // namespace kiln::detail
