// What one step of a configuration asks of any hardware, with estimates for the sizes that it leaves out.
#pragma once

#include <string>
#include <string_view>

#include "kiln/advisor/run.hpp"
#include "kiln/error.hpp"

namespace kiln::advisor {

[[noreturn]] inline void refuse(const std::string& why) { throw Error(ErrorKind::invalid_input, why); }

// Two norms, QKV, RoPE, attention, its projection, SwiGLU and the last projection.
inline constexpr int launches_per_layer = 8;
// The published speeds are of the first 128 tokens, and so short a context costs next to nothing.
inline constexpr std::int64_t short_context = 128;

struct Demand {
  std::string_view type;  // the quant type as kiln spells it
  double bytes_per_weight = 0;
  double layers = 0;
  double rows = 0;     // tokens that the step makes
  double weights = 0;  // that each row is multiplied by
  double read_bytes = 0;
  double kv_bytes = 0;
  double attention_flops = 0;
  double launches = 0;
  double active_bytes = 0;  // the roofline's
  double held_bytes = 0;
};

Demand demand_of(const RunConfig& config);

// As a share of the measured speed. Throws invalid_input unless both are speeds.
double relative_error(double predicted, double measured);

std::int64_t now_us();

}  // namespace kiln::advisor
