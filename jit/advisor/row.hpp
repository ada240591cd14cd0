// One measurement as a file gives it: a row of CSV, or an object of JSON.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/advisor/run.hpp"

namespace kiln::advisor {

// Its functions throw invalid_input, and its reader adds the place.
struct Row {
  // Both are empty for a field that is absent or has no value.
  std::function<std::string(std::string_view field)> text;
  std::function<std::optional<double>(std::string_view field)> number;

  // Above 0.
  [[nodiscard]] double figure(std::string_view field) const;
  [[nodiscard]] std::int64_t count(std::string_view field, std::int64_t absent) const;
  [[nodiscard]] bool is_on(std::string_view field) const;
};

// A sample, or else why the row is none.
struct Reading {
  std::optional<Run> sample = {};
  std::string why_not = {};
};

// The table's figures, else those of `unknown`.
Hardware gpu_or(const std::string& name, const Hardware& unknown);
// Remembered for each thread, since files name few models many times.
RunConfig preset_config(const std::string& preset, const std::string& quant,
                        const std::string& kv_type = "f16");
// With no shape but its size.
RunConfig config_of_size(double parameters, const std::string& quant);

Reading read_llama_bench(const Row& row, const Hardware& unknown_gpu);

}  // namespace kiln::advisor
