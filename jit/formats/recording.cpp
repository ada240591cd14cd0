#include "jit/formats/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "jit/formats/text.hpp"
#include "kiln/error.hpp"
#include "kiln/names.hpp"

namespace kiln {
namespace detail {
namespace {

Recording recording_from(std::string bytes, const std::string& name, const std::string& objective) {
  const std::string text = decode_text(std::move(bytes), name);
  Recording recording{.name = name, .objective = objective};
  const std::string_view start = std::string_view(text).substr(text.find_first_not_of(" \t\r\n"));
  if (start.starts_with('{') || start.starts_with("//") || start.starts_with("/*") ||
      (start.starts_with('[') && start.substr(1, 64).find('{') != std::string_view::npos)) {
    read_json_recording(text, recording);
  } else {
    read_csv_recording(text, recording);
  }
  if (recording.trials.empty()) refuse_file(name, "it holds no results");
  return recording;
}

}  // namespace

void check_recording_size(const Recording& recording, std::size_t trials) {
  if (recording.parameters.size() > most_parameters)
    refuse_file(recording.name, fmt::format("it has more than the limit of {} parameters", most_parameters));
  if (trials * std::max<std::size_t>(recording.parameters.size(), 4) > most_settings) {
    refuse_file(recording.name,
                fmt::format("it has more than the limit of {} results times parameters", most_settings));
  }
}

void refuse_objective(const Recording& recording, const std::vector<std::string>& known) {
  std::string why = "no result has a number for " + quoted_text(recording.objective);
  try {
    match_name(recording.objective, known, "objective");
  } catch (const Error& error) {
    if (!known.empty()) why = error.what();
  }
  refuse_file(recording.name, why);
}

Value setting_of(double number) {
  if (std::abs(number) < 0x1p63 && number == std::floor(number)) return static_cast<std::int64_t>(number);
  return fmt::format("{}", number);
}

std::optional<double> milliseconds_in(std::string_view unit) {
  struct Unit {
    std::string_view name;
    double milliseconds;
  };
  // The Benchmark Hub's files say "miliseconds".
  constexpr auto units = std::to_array<Unit>({{"s", 1e3},
                                              {"sec", 1e3},
                                              {"seconds", 1e3},
                                              {"ms", 1},
                                              {"milliseconds", 1},
                                              {"miliseconds", 1},
                                              {"us", 1e-3},
                                              {"\u00b5s", 1e-3},
                                              {"\u03bcs", 1e-3},
                                              {"microseconds", 1e-3},
                                              {"ns", 1e-6},
                                              {"nanoseconds", 1e-6}});
  const auto* const found = std::ranges::find(units, plain_name(unit), &Unit::name);
  return found == units.end() ? std::nullopt : std::optional(found->milliseconds);
}

}  // namespace detail

Fields Recording::params(std::size_t trial) const {
  Fields fields;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (const Value& setting = trials.at(trial).settings.at(i); setting != Value(""))
      fields.push_back({parameters[i], setting});
  }
  return fields;
}

std::size_t Recording::failures() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(trials, [](const RecordedTrial& trial) { return !trial.value; }));
}

Recording read_recording(const std::string& file, const std::string& objective) {
  return detail::recording_from(detail::read_bytes(file), file, objective);
}

Recording parse_recording(std::string_view bytes, const std::string& name, const std::string& objective) {
  return detail::recording_from(std::string(bytes), name, objective);
}

}  // namespace kiln
