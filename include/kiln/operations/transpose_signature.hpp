// The part of transpose that depends on no type: what its kernels build on.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "kernel_templates/common/transpose.hpp"
#include "kiln/operations/bulk.hpp"

namespace kiln {

constexpr std::array<std::string_view, 24> enum_names(Permutation /*tag*/) {
  return {"mnkl", "mnlk", "mknl", "mkln", "mlnk", "mlkn", "nmkl", "nmlk", "nkml", "nklm", "nlmk", "nlkm",
          "kmnl", "kmln", "knml", "knlm", "klmn", "klnm", "lmnk", "lmkn", "lnmk", "lnkm", "lkmn", "lknm"};
}

// As NumPy writes it: axis i of y is axis `axes[i]` of x. Axes that are left out stay at the end.
constexpr Permutation permutation_of(std::initializer_list<int> axes) {
  for (int number = 0; number < 24 && axes.size() <= bulk::max_rank; ++number) {
    const auto permutation = static_cast<Permutation>(number);
    bool matches = true;
    for (int place = 0; place < bulk::max_rank; ++place)
      matches = matches &&
                bulk::axis_at(permutation, place) == (place < std::ssize(axes) ? axes.begin()[place] : place);
    if (matches) return permutation;
  }
  throw Error(ErrorKind::invalid_input,
              "transpose: a permutation of a tensor of rank r, at most 4, must name each of 0 to r - 1 once");
}

struct TransposeSignature : detail::BulkSignature<TransposeSignature, TransposeProblem, TransposeArgs> {
  static constexpr std::string_view name = "transpose";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr auto shape = members<&Problem::n, &Problem::k, &Problem::l>;
  static constexpr auto settings = members<&Problem::permutation>;

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    checks.tensor(problem);
    checks.named("permutation", problem.permutation);
  }

  template <class Type>
  static void check_as(const Problem& /*problem*/, const Args& args) {
    checks.pointer("x", args.x, bytes_of(Type::element));
    checks.pointer("y", args.y, bytes_of(Type::element));
    checks.apart(args.x, args.y);
  }

 protected:
  static constexpr detail::BulkChecks checks{{name}};

  static Workload workload_for(Element type, const Problem& problem, std::int64_t m, std::uint64_t seed);
  static Cost cost_for(Element type, const Problem& problem, std::int64_t m);
};

}  // namespace kiln
