// The cold start's answers. Their scores are fixed, and so count as unmeasured.
#pragma once

#include "kiln/advisor/recommendation.hpp"

namespace kiln::advisor {

KernelChoice kernel_by_rule(const RunConfig& config);

// Without the overall confidence and the features. `arithmetic` is its share of the predicted time, if that
// is the largest.
Recommendation follow_rules(const Run& run, std::optional<double> arithmetic);

Confidence overall_confidence(const Recommendation& recommendation);

// Where a kernel type is found among the GPU's kernels.
struct NamedFamily {
  std::string_view op;
  std::string_view kernel;
};

NamedFamily family_of(KernelType type);
// `unknown` for a kernel that no type names, as the CPU's.
KernelType type_of(std::string_view op, std::string_view kernel);

}  // namespace kiln::advisor
