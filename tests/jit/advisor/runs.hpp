#pragma once

#include <vector>

#include "kiln/advisor/learning.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {

inline auto Refused(const std::string& words) { return Refuses(ErrorKind::invalid_input, words); }

// The published run on one GPU, with no label.
inline advisor::Run llama_on(const char* gpu) {
  return {advisor::published_measurements().front().config, advisor::hardware_of_gpu(gpu)};
}

inline std::vector<advisor::Run> published_times(double factor) {
  std::vector<advisor::Run> samples = advisor::published_measurements();
  for (advisor::Run& sample : samples) *sample.tokens_per_s *= factor;
  return samples;
}

inline double speed(const advisor::Advisor& advisor, const advisor::Run& run) {
  return advisor.predict(run)->tokens_per_s;
}

}  // namespace kiln::test
