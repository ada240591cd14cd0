// The built-in kernels for elementwise.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/elementwise.hpp"
#include "kernel_templates/gpu/elementwise.cuh"
#include "kiln/kernels/bulk/gpu_flat.hpp"
#include "kiln/operations/elementwise_signature.hpp"

namespace kiln {
namespace cpu {

struct ElementwiseRuns : detail::CpuBulk<ElementwiseSignature, ElementwiseTuning> {
  static constexpr std::string_view name = "runs";
  static constexpr Source source{"kernel_templates/cpu/elementwise.hpp", "kiln::cpu::ElementwiseRunsCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::prefetch>(0, 2048, 8192),
                axis<&Tuning::stream>(false, true));

  template <class Type, Tuning T, class Shape>
  using Code = ElementwiseRunsCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return (t.prefetch == 0 || may_prefetch(bytes<Type>(site))) &&
           (!t.stream || may_stream(bytes<Type>(site)));
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    return {.prefetch = prefetch_for(bytes<Type>(site)), .stream = should_stream(bytes<Type>(site))};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    const i64 elements = kiln::bulk::elements_of(site.problem, site.extent);
    return plan_for(1, 12.0 * static_cast<double>(elements), elements);
  }

 private:
  template <class Type>
  static constexpr i64 bytes(const Site& site) {
    return kiln::bulk::elements_of(site.problem, site.extent) * bytes_of(Type::element);
  }
};

struct ElementwisePeriodic : ElementwiseRuns {
  static constexpr std::string_view name = "periodic";
  static constexpr Source source{"kernel_templates/cpu/elementwise.hpp", "kiln::cpu::PeriodicCode"};

  template <class Type, Tuning T, class Shape>
  using Code = PeriodicCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool handles(const Site& site) {
    const auto walk =
        kiln::bulk::walk_of(site.problem, 1, kiln::bulk::takes_two<Type>(site.problem.function));
    const auto inner = walk.inner();
    const auto outer = walk.outer().inner();
    return walk.rank == 2 && inner.size <= longest_period && inner.first == 1 && inner.second == 1 &&
           outer.first + outer.second == inner.size;
  }

  // Writing the operand out must pay.
  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return kiln::bulk::walk_of(site.problem, 1, true).inner().size % (site.limits.vector_bytes / 4) != 0 &&
           kiln::bulk::elements_of(site.problem, site.extent) >= 8192;
  }
};

}  // namespace cpu

namespace gpu {

struct ElementwiseVectorized : detail::GpuFlat<ElementwiseSignature> {
  static constexpr std::string_view name = "vectorized";
  static constexpr Source source{"kernel_templates/gpu/elementwise.cuh", "kiln::gpu::ElementwiseCode"};

  template <class Type, Tuning T, class Shape>
  using Code = ElementwiseCode<Type, T, Shape>;
};

}  // namespace gpu

using ElementwiseKernels =
    Kernels<gpu::ElementwiseVectorized, cpu::ElementwisePeriodic, cpu::ElementwiseRuns>;

}  // namespace kiln
