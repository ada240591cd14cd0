// The built-in kernels for swiglu, each around one of matmul's.
#pragma once

#include <cstddef>
#include <string_view>

#include "kernel_templates/gpu/fused/swiglu.cuh"
#include "kiln/kernels/fused/on_matmul.hpp"
#include "kiln/operations/swiglu_signature.hpp"

namespace kiln {
namespace cpu {
inline namespace KILN_ISA {
template <class Kernel>
struct FusedSwiGlu;
template <class Kernel>
struct UnfusedSwiGlu;
}  // namespace KILN_ISA
}  // namespace cpu

namespace detail {

template <bool Fused>
struct SwiGluWay {
  using Signature = SwiGluSignature;
  static constexpr std::string_view prefix = Fused ? "fused" : "unfused";
  static constexpr std::string_view code = Fused ? "FusedSwiGlu" : "UnfusedSwiGlu";
  template <class Kernel>
  using OnCpu = std::conditional_t<Fused, cpu::FusedSwiGlu<Kernel>, cpu::UnfusedSwiGlu<Kernel>>;
  template <class Kernel>
  using OnGpu = std::conditional_t<Fused, gpu::FusedSwiGlu<Kernel>, gpu::UnfusedSwiGlu<Kernel>>;

  static constexpr Site<MatMulProblem> product(const Site<SwiGluProblem>& site) {
    return site_of<parts::GluProduct<0>>(site);
  }
};

template <bool Fused, class Inner>
struct SwiGluKernel : OnMatMul<SwiGluWay<Fused>, Inner> {
  using Base = OnMatMul<SwiGluWay<Fused>, Inner>;

  template <class Q>
  static constexpr Plan plan(const typename Base::Tuning& tuning, const typename Base::Site& site) {
    Plan product = Base::template plan<Q>(tuning, site);
    if constexpr (Fused) {
      product.most_threads *= 2;
      return product;
    } else if constexpr (Base::on_gpu) {
      const i64 blocks = least<i64>(ceil_div(site.problem.n, gpu::activation_threads), gpu::max_grid_y);
      return followed_by(product, product)
          .then({.grid = {static_cast<u32>(site.extent), static_cast<u32>(blocks)},
                 .block = {gpu::activation_threads}});
    } else {
      return followed_by(product, product).then();
    }
  }

  template <class Q>
  static constexpr std::size_t workspace(const typename Base::Site& site) {
    const i64 products = Fused && Base::on_gpu ? 0 : 2 * parts::room_for_floats(site.extent, site.problem.n);
    return static_cast<std::size_t>(products) + Base::template workspace<Q>(site);
  }
};

}  // namespace detail

template <class Inner>
struct FusedSwiGlu : detail::SwiGluKernel<true, Inner> {};

template <class Inner>
struct UnfusedSwiGlu : detail::SwiGluKernel<false, Inner> {};

}  // namespace kiln
