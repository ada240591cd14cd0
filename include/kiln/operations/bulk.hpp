// What the memory-bound operations share: softmax, layernorm, elementwise, reduction and transpose.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/common/parts.hpp"
#include "kernel_templates/common/quant/f16.hpp"
#include "kernel_templates/common/quant/f32.hpp"
#include "kiln/operations/checks.hpp"
#include "kiln/policy/reflect.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

struct BulkChecks : Checks {
  template <class Problem>
  void tensor(const Problem& problem) const {
    if constexpr (requires { problem.k; }) {
      sizes(problem.m, problem.n, problem.k, problem.l);
    } else {
      sizes(problem.m, problem.n, 1, 1);
    }
  }

  void sizes(Range m, std::int64_t n, std::int64_t k, std::int64_t l) const {
    size("m", m.min, 0, max_elements);
    size("m", m.max, m.min, max_elements);
    size("n", n, 0, max_elements);
    size("k", k, 0, max_elements);
    size("l", l, 0, max_elements);
    elements("the tensor", {m.max, n, k, l});
  }

  template <class Enum>
  void named(const char* what, Enum value) const {
    size(what, static_cast<std::int64_t>(value), 0, std::ssize(enum_names(value)) - 1);
  }

  template <class Args>
  void rows_in_and_out(const Args& args, Element type, std::int64_t n) const {
    matrix("x", args.x, type, args.x_stride, "n", n);
    matrix("y", args.y, type, args.y_stride, "n", n);
    if (args.x == args.y && args.m > 1 && stride_or(args.x_stride, n) != stride_or(args.y_stride, n))
      refuse("y can be x only if their strides agree");
  }

  void apart(const void* x, const void* y) const {
    if (x == y) refuse("y cannot be x; it needs memory of its own");
  }
};

// Self adds `name`, `shape`, `settings`, `check_shape` and `check_as`; and `workload_for` and `cost_for`,
// which are in the library.
template <class Self, class Problem_, class Args_>
struct BulkSignature {
  using Signature = Self;
  using Problem = Problem_;
  using Args = Args_;

  static constexpr Member<&Problem::m> extent{};

  static constexpr std::int64_t extent_of(const Args& args) { return args.m; }
  static constexpr Precision precision_of(const Problem& /*problem*/) { return Precision::exact; }

  // With no elements, pointers may be null.
  static constexpr bool has_output(const Problem& problem, const Args& args) {
    if constexpr (requires { problem.k; }) {
      return args.m != 0 && bulk::elements_of(problem, 1) != 0;
    } else {
      return args.m != 0 && problem.n != 0;
    }
  }

  // Where the type is a run-time value: what holds for both.
  static void check(const Problem& problem, const Args& args, DeviceKind /*kind*/) {
    Self::template check_as<F16>(problem, args);
  }

 private:
  friend Self;
  BulkSignature() = default;
};

template <class Signature, class Type, class KernelList>
struct BulkOperation : Signature {
  static_assert(Type::gguf_type == F32::gguf_type || Type::gguf_type == F16::gguf_type,
                "kiln: this operation's tensors must be of type F32 or F16");

  using Problem = typename Signature::Problem;
  using Quant = Type;
  using Kernels = KernelList;

  static void validate(const Problem& problem) { Signature::check_shape(problem, Type::name, Type::weights); }

  static void check(const Problem& problem, const typename Signature::Args& args, DeviceKind /*kind*/) {
    Signature::template check_as<Type>(problem, args);
  }

  static Workload workload(const Problem& problem, std::int64_t m, std::uint64_t seed) {
    return Signature::workload_for(Type::element, problem, m, seed);
  }

  static Cost cost(const Problem& problem, std::int64_t m) {
    return Signature::cost_for(Type::element, problem, m);
  }
};

}  // namespace kiln::detail
