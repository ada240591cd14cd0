// One head of attention in double precision, with the error that each Precision explains.
#pragma once

#include <span>
#include <vector>

#include "jit/operations/dot_reference.hpp"

namespace kiln::detail {

// Test caches repeat their tokens, so a reference for any context costs no more than one period.
struct RepeatedToken {
  std::span<const float> key;
  std::span<const float> value;
  double count;
};

// Zeros if there is no token.
std::vector<Estimate> attention_reference(std::span<const float> q, std::span<const RepeatedToken> tokens,
                                          double scale, double soft_cap);

}  // namespace kiln::detail
