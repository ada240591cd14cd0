// What the policies of reduction share.
#pragma once

#include <cstddef>

#include "kiln/kernels/bulk/policy.hpp"
#include "kiln/operations/reduction_signature.hpp"

namespace kiln::detail {

constexpr bulk::Lines lines_at(const Site<ReductionProblem>& site) {
  return bulk::Lines::of(site.problem, site.extent);
}

// A policy with its lines cut into parts. How many follows the number of outputs, which keeps the workspace
// small.
template <class Whole>
struct InParts : Whole {
  using Site = typename Whole::Site;

  static constexpr bool row_invariant = false;

  template <class Type>
  static constexpr bool valid(const typename Whole::Tuning& t) {
    auto whole = t;
    whole.parts = 1;
    return Whole::template valid<Type>(whole) && t.parts > 1 && t.parts <= bulk::Lines::most_parts;
  }

  template <class Type>
  static constexpr bool fits(const typename Whole::Tuning& t, const Site& site) {
    return lines_at(site).parts(t.parts) == t.parts && Whole::template fits<Type>(t, site);
  }

  template <class Type>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(lines_at(site).workspace_bytes());
  }
};

}  // namespace kiln::detail
