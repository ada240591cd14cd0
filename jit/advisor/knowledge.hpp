// All that an advisor has learned.
#pragma once

#include <map>
#include <string>

#include "jit/advisor/kernel_model.hpp"
#include "jit/advisor/time_model.hpp"
#include "kiln/advisor.hpp"

namespace kiln::advisor {

inline constexpr std::string_view base_version = "1.0.0";
inline constexpr std::string_view any_gpu = "any GPU";

struct Knowledge {
  std::string version{base_version};
  std::optional<double> mape;
  std::int64_t samples = 0;
  std::optional<std::int64_t> trained_at;
  std::int64_t online_updates = 0;  // since the last training

  std::map<std::string, Fit> fits;  // by fingerprint, and one for any GPU
  KernelModel kernels;

  // Where the fit that serves this hardware is, or would be.
  [[nodiscard]] std::string key_for(const Hardware& hardware) const;
  [[nodiscard]] const Fit& fit_for(const Hardware& hardware) const;
};

// Throws invalid_input unless a time model can learn from it.
void check_sample(const Run& sample);

// The published rows as prompts of 512 tokens.
std::vector<Run> published_prompts();

}  // namespace kiln::advisor
