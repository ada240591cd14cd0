// Turns a kernel policy and a tuning into an entry of the table.
#pragma once

#include <cstddef>
#include <utility>

#include "jit/operations/built_in/table.hpp"
#include "kernel_templates/common/call.hpp"
#include "kernel_templates/cpu/simd/traits.hpp"
#include "kiln/policy/axes.hpp"

namespace kiln::detail {
inline namespace KILN_ISA {

extern const BuiltInList built_in_products;
extern const BuiltInList built_in_decoding;
extern const BuiltInList built_in_general;

template <class Code, int Stage>
void run_stage(const void* call, int thread, int threads) {
  Code::template run<Stage>(*static_cast<const typename Code::Call*>(call), thread, threads);
}

// `Code` may stand in for the policy's own, if it has the same stages and needs no more workspace.
template <class Policy, class Quant, typename Policy::Tuning T,
          class Code = typename Policy::template Code<Quant, T, Dynamic>>
consteval BuiltInVariant entry() {
  BuiltInVariant variant{Policy::Signature::name, Quant::name, Policy::name};
  std::size_t index = 0;
  hana::for_each(Policy::axes, [&](const auto& axis) {
    typename Policy::Tuning tuning = T;
    variant.point.at(index++) = static_cast<std::int64_t>(axis.of(tuning));
  });
  variant.stages = []<int... Stage>(std::integer_sequence<int, Stage...>) {
    return decltype(variant.stages){run_stage<Code, Stage>...};
  }(std::make_integer_sequence<int, Code::stages>{});
  return variant;
}

template <std::size_t... Size>
consteval auto joined(const std::array<BuiltInVariant, Size>&... lists) {
  std::array<BuiltInVariant, (Size + ...)> all;
  std::size_t index = 0;
  const auto add = [&](const auto& list) {
    for (const BuiltInVariant& variant : list) all.at(index++) = variant;
  };
  (add(lists), ...);
  return all;
}

}  // namespace KILN_ISA
}  // namespace kiln::detail
