// The built-in kernels for qkv, each around one of matmul's.
#pragma once

#include <cstddef>
#include <string_view>

#include "kernel_templates/gpu/fused/qkv.cuh"
#include "kiln/kernels/fused/on_matmul.hpp"
#include "kiln/operations/qkv_signature.hpp"

namespace kiln {
namespace cpu {
inline namespace KILN_ISA {
template <class Kernel>
struct FusedQkv;
template <class Kernel>
struct UnfusedQkv;
}  // namespace KILN_ISA
}  // namespace cpu

namespace detail {

template <bool Fused>
struct QkvWay {
  using Signature = QkvSignature;
  static constexpr std::string_view prefix = Fused ? "fused" : "unfused";
  static constexpr std::string_view code = Fused ? "FusedQkv" : "UnfusedQkv";
  template <class Kernel>
  using OnCpu = std::conditional_t<Fused, cpu::FusedQkv<Kernel>, cpu::UnfusedQkv<Kernel>>;
  template <class Kernel>
  using OnGpu = std::conditional_t<Fused, gpu::FusedQkv<Kernel>, gpu::UnfusedQkv<Kernel>>;

  static constexpr Site<MatMulProblem> product(const Site<QkvProblem>& site) {
    Site<MatMulProblem> all = site_of<parts::Projected<0>>(site);
    if (Fused) all.problem.n += 2 * site.problem.kv;
    return all;
  }
};

// What a GPU kernel's policy says of a type that is known only at run time.
template <class Inner>
struct ForType {
  using Tuning = typename Inner::Tuning;

  bool (*valid)(const Tuning&) = nullptr;  // null if the kernel does not support the type
  Plan (*plan)(const Tuning&, const Site<MatMulProblem>&) = nullptr;
  std::size_t (*workspace)(const Site<MatMulProblem>&) = nullptr;

  template <class Q>
  static constexpr ForType of() {
    if constexpr (Inner::template supports<Q>) {
      return {Inner::template valid<Q>, Inner::template plan<Q>, Inner::template workspace<Q>};
    } else {
      return {};
    }
  }

  template <class Q>
  static constexpr ForType of(WeightType type) {
    return type == WeightType::same ? of<Q>() : built_in(WeightTypes{}, type);
  }

 private:
  template <class... Quants>
  static constexpr ForType built_in(QuantList<Quants...> /*list*/, WeightType type) {
    return std::array{of<Quants>()...}.at(static_cast<std::size_t>(type) - 1);
  }
};

template <bool Fused, class Inner>
struct QkvKernel : OnMatMul<QkvWay<Fused>, Inner> {
  using Base = OnMatMul<QkvWay<Fused>, Inner>;
  using Tuning = typename Base::Tuning;
  using Site = typename Base::Site;

  // A kernel that splits k into `parts` has a third stage, and a plan has no room for three times three.
  template <class Q>
  static constexpr bool valid(const Tuning& tuning) {
    if constexpr (requires { tuning.parts; }) {
      if (tuning.parts != 1) return false;
    }
    return Base::template valid<Q>(tuning);
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    Tuning tuning = Base::template start<Q>(site);
    if constexpr (requires { tuning.parts; }) tuning.parts = 1;
    return tuning;
  }

  template <class Q>
  static constexpr bool handles(const Site& site) {
    for (const WeightType type : k_and_v_types(site.problem)) {
      if constexpr (Base::on_gpu) {
        if (ForType<Inner>::template of<Q>(type).valid == nullptr) return false;
      } else if (Fused && type != WeightType::same && facts_of(type).is_dense != DenseQuant<Q>) {
        return false;
      }
    }
    return Base::template handles<Q>(site);
  }

  template <class Q>
  static constexpr bool fits(const Tuning& tuning, const Site& site) {
    if constexpr (Base::on_gpu) {
      for (const WeightType type : k_and_v_types(site.problem)) {
        if (!ForType<Inner>::template of<Q>(type).valid(tuning)) return false;
      }
    }
    return Base::template fits<Q>(tuning, site);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    if constexpr (Fused && !Base::on_gpu) return Base::template plan<Q>(tuning, site);
    const Plan q = Inner::template plan<Q>(tuning, site_of<parts::Projected<0>>(site));
    const Plan k = plan_for<Q>(site.problem.k_type, tuning, site);
    const Plan v = plan_for<Q>(site.problem.v_type, tuning, site);
    if constexpr (Fused && Base::on_gpu) {
      // One product whose rows are the whole tiles of all three.
      const int rows = gpu::tiling_of(tuning, gpu::warp_size_at(site)).block_rows();
      kiln::Site<MatMulProblem> tiled = site_of<parts::Projected<0>>(site);
      tiled.problem.n = round_up(site.problem.n, rows) + 2 * round_up(site.problem.kv, rows);
      Plan all = Inner::template plan<Q>(tuning, tiled);
      const auto last = static_cast<std::size_t>(all.count - 1);
      for (const Plan& each : {q, k, v})
        all.stages.at(last).shared_bytes =
            most(all.stages.at(last).shared_bytes, each.stages.at(last).shared_bytes);
      return all;
    } else {
      return followed_by(followed_by(q, k), v);
    }
  }

  // One slot, or three if there are several types.
  template <class Q>
  static constexpr std::size_t workspace(const Site& site) {
    const bool mixed = site.problem.k_type != WeightType::same || site.problem.v_type != WeightType::same;
    std::size_t slot = Inner::template workspace<Q>(site_of<parts::Projected<0>>(site));
    if constexpr (Base::on_gpu) {
      for (const WeightType type : k_and_v_types(site.problem))
        slot = most(slot, ForType<Inner>::template of<Q>(type).workspace(site_of<parts::Projected<1>>(site)));
    } else if (mixed) {
      // The counter, and x with its padding in F32, which is the largest of its forms.
      slot = static_cast<std::size_t>(
          parts::workspace_alignment +
          parts::room_for_floats(site.extent + Inner::most_columns, round_up(site.problem.k, 16)));
    }
    return mixed ? static_cast<std::size_t>(3 * round_up(static_cast<i64>(slot), parts::workspace_alignment))
                 : slot;
  }

 private:
  // Every CPU kernel has the same two stages.
  template <class Q>
  static constexpr Plan plan_for([[maybe_unused]] WeightType type, const Tuning& tuning, const Site& site) {
    if constexpr (Base::on_gpu) {
      return ForType<Inner>::template of<Q>(type).plan(tuning, site_of<parts::Projected<1>>(site));
    } else {
      return Inner::template plan<Q>(tuning, site_of<parts::Projected<1>>(site));
    }
  }
};

}  // namespace detail

template <class Inner>
struct FusedQkv : detail::QkvKernel<true, Inner> {};

template <class Inner>
struct UnfusedQkv : detail::QkvKernel<false, Inner> {};

}  // namespace kiln
