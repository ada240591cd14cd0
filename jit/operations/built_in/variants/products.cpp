// matmul for every weight type, and the operations around it, which all call one copy of its code.
#include "jit/operations/built_in/variants/entry.hpp"
#include "kernel_templates/cpu/fused/qkv.hpp"
#include "kernel_templates/cpu/fused/rmsnorm_matmul.hpp"
#include "kernel_templates/cpu/fused/swiglu.hpp"
#include "kiln/kernels/fused/grouped_matmul_id.hpp"
#include "kiln/kernels/fused/qkv.hpp"
#include "kiln/kernels/fused/rmsnorm_matmul.hpp"
#include "kiln/kernels/fused/swiglu.hpp"
#include "kiln/kernels/matmul/dense.hpp"
#include "kiln/kernels/matmul/tile.hpp"

#if __has_attribute(noclone)
#define KILN_OUTLINED __attribute__((noinline, noclone))
#else
#define KILN_OUTLINED __attribute__((noinline))
#endif

namespace kiln::detail {
inline namespace KILN_ISA {
namespace {

// Nothing is unrolled, which keeps the library small and quick to build.
template <class Kernel>
constexpr typename Kernel::Tuning plain_tuning{.passes = 16, .prefetch = 8192, .unroll = false};
template <>
constexpr cpu::RowDotTuning plain_tuning<cpu::RowDot>{.prefetch = 4096};
template <>
constexpr cpu::OuterTuning plain_tuning<cpu::Outer>{.prefetch = 4096};

// A matmul kernel's code behind two functions that are not templates on their caller.
template <class Inner>
struct Outlined : cpu::Frame<Outlined<Inner>, Dynamic, 0> {
  template <class RowOf>
  static KILN_ON_CPU void prepare(const MatMulProblem& /*problem*/, const MatMulCall& call, int thread,
                                  int threads, RowOf row_of) {
    prepare_any(call, thread, threads, &row_of,
                [](const void* from, i64 column) { return (*static_cast<const RowOf*>(from))(column); });
  }

  static KILN_ON_CPU i64 prepared_bytes(const MatMulProblem& problem, i64 m) {
    return Inner::prepared_bytes(problem, m);
  }

  static KILN_ON_CPU cpu::Patches patches(const MatMulProblem& problem, i64 m) {
    return Inner::patches(problem, m);
  }

  template <class Place>
  static KILN_ON_CPU void multiply(const MatMulProblem& /*problem*/, const MatMulCall& call, cpu::Patch patch,
                                   Place place) {
    if constexpr (requires { place.pairs; }) {
      multiply_any(call, patch, place.pairs);
    } else {
      multiply_any(call, patch, nullptr);
    }
  }

 private:
  KILN_OUTLINED static void prepare_any(const MatMulCall& call, int thread, int threads, const void* from,
                                        cpu::Row (*row_of)(const void*, i64)) {
    const MatMulProblem problem = call.problem;
    Inner::prepare(problem, call, thread, threads,
                   [&](i64 column) KILN_LAMBDA { return row_of(from, column); });
  }

  KILN_OUTLINED static void multiply_any(const MatMulCall& call, cpu::Patch patch, const i32* places) {
    const MatMulProblem problem = call.problem;
    Inner::multiply(problem, call, patch,
                    [&](i64 column) KILN_LAMBDA { return places != nullptr ? places[column] : column; });
  }
};

template <class Kernel, class Q>
using Product = Outlined<typename Kernel::template Code<Q, plain_tuning<Kernel>, Dynamic>>;

template <class Kernel>
struct SharedKernel {
  using Tuning = typename Kernel::Tuning;
  template <class Q, Tuning, class Shape>
  using Code = Product<Kernel, Q>;
};

// One stage of a product whose type is a run-time value. Block types go through `Tile`.
template <class Tile, class Q, int Stage>
void product_stage(const MatMulCall& call, int thread, int threads) {
  if constexpr (!DenseQuant<Q>) {
    Product<Tile, Q>::template run<Stage>(call, thread, threads);
  } else if (call.problem.layout == Layout::gguf) {
    Product<cpu::RowDot, Q>::template run<Stage>(call, thread, threads);
  } else {
    Product<cpu::Outer, Q>::template run<Stage>(call, thread, threads);
  }
}

// The unfused sequence, with K's and V's types read from the call.
template <class Kernel, class Q>
struct AnyQkv {
  using Call = QkvCall;
  using Tile = std::conditional_t<DenseQuant<Q>, cpu::FloatTile, Kernel>;
  static constexpr int stages = 6;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    constexpr int which = Stage / 2;
    const WeightType type = which == 0   ? WeightType::same
                            : which == 1 ? call.problem.k_type
                                         : call.problem.v_type;
    stage_for<Stage % 2>(WeightTypes{}, type)(parts::Projected<which>::call(call.problem, call), thread,
                                              threads);
  }

  template <int Stage, class... Quants>
  static auto stage_for(QuantList<Quants...> /*types*/, WeightType type) {
    static constexpr decltype(&product_stage<Tile, Q, Stage>) all[] = {product_stage<Tile, Q, Stage>,
                                                                       product_stage<Tile, Quants, Stage>...};
    return all[static_cast<int>(type)];
  }
};

template <template <class> class Policy, template <class> class Way, class Kernel, class Q>
consteval BuiltInVariant around() {
  using Code = typename Way<SharedKernel<Kernel>>::template Code<Q, plain_tuning<Kernel>, Dynamic>;
  return entry<Policy<Kernel>, Q, plain_tuning<Kernel>, Code>();
}

template <class Kernel, class Q>
consteval auto on_kernel() {
  return std::array{entry<Kernel, Q, plain_tuning<Kernel>, Product<Kernel, Q>>(),
                    entry<UnfusedQkv<Kernel>, Q, plain_tuning<Kernel>, AnyQkv<Kernel, Q>>(),
                    around<UnfusedRmsNormMatMul, cpu::UnfusedRmsNormMatMul, Kernel, Q>(),
                    around<FusedSwiGlu, cpu::FusedSwiGlu, Kernel, Q>(),
                    around<GroupedMatMulId, cpu::GroupedMatMulId, Kernel, Q>()};
}

template <class Q>
consteval auto of_type() {
  if constexpr (DenseQuant<Q>) {
    return joined(on_kernel<cpu::RowDot, Q>(), on_kernel<cpu::Outer, Q>());
  } else {
    return joined(on_kernel<cpu::Int8Tile, Q>(), on_kernel<cpu::FloatTile, Q>());
  }
}

template <class... Quants>
consteval auto of_types(QuantList<Quants...> /*types*/) {
  return joined(of_type<Quants>()...);
}

constexpr auto products = of_types(WeightTypes{});

}  // namespace

constinit const BuiltInList built_in_products = products;

}  // namespace KILN_ISA
}  // namespace kiln::detail
