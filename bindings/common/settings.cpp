#include "bindings/common/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "kiln/error.hpp"
#include "kiln/names.hpp"
#include "kiln/policy/reflect.hpp"
#include "kiln/request.hpp"

namespace kiln::bindings {
namespace {

using Setting = Settings::value_type;

[[noreturn]] void refuse_setting(const Setting& setting, const std::string& why) {
  throw Error(ErrorKind::invalid_input, setting.first + " cannot be '" + setting.second + "': " + why);
}

template <class Number>
std::optional<Number> number_of(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

void assign(std::string& option, const Setting& setting) { option = setting.second; }

void assign(std::vector<std::string>& option, const Setting& setting) { option.push_back(setting.second); }

void assign(bool& option, const Setting& setting) {
  option = match_name(setting.second, {"false", "true", "0", "1"}, "value of " + setting.first) % 2 == 1;
}

template <class Number>
  requires std::is_arithmetic_v<Number>
void assign(Number& option, const Setting& setting) {
  const std::optional<Number> number = number_of<Number>(setting.second);
  if (!number || !std::isfinite(static_cast<double>(*number)) || setting.second.starts_with('-'))
    refuse_setting(setting, std::is_integral_v<Number> ? "it takes a whole number, 0 or more"
                                                       : "it takes a number, 0 or more");
  option = *number;
}

template <class Inner>
void assign(std::optional<Inner>& option, const Setting& setting) {
  assign(option.emplace(), setting);
}

struct Setter {
  const char* name;
  void (*set)(Options&, const Setting&);
};

template <auto Member>
void set_option(Options& options, const Setting& setting) {
  assign(options.*Member, setting);
}

constexpr std::array setters = {
    Setter{"device", set_option<&Options::device>},
    Setter{"cache", set_option<&Options::cache>},
    Setter{"bundle", set_option<&Options::bundles>},
    Setter{"bundles", set_option<&Options::bundles>},
    Setter{"compile", set_option<&Options::compile>},
    Setter{"tune", set_option<&Options::tune>},
    Setter{"budget_s", set_option<&Options::budget_s>},
    Setter{"trials", set_option<&Options::trials>},
    Setter{"threads", set_option<&Options::threads>},
    Setter{"seed", set_option<&Options::seed>},
    Setter{"warmup_runs", set_option<&Options::warmup_runs>},
    Setter{"timed_runs", set_option<&Options::timed_runs>},
    Setter{"margin", set_option<&Options::margin>},
    Setter{"include_dir", set_option<&Options::include_dirs>},
    Setter{"include_dirs", set_option<&Options::include_dirs>},
    Setter{"streams", set_option<&Options::streams>},
    Setter{"strategy", set_option<&Options::strategy>},
    Setter{"objective", set_option<&Options::objective>},
    Setter{"maximize", set_option<&Options::maximize>},
    Setter{"background", set_option<&Options::background>},
    Setter{"deterministic", set_option<&Options::deterministic>},
    Setter{"worker", set_option<&Options::worker>},
    Setter{"manifest", set_option<&Options::manifest>},
    Setter{"cache_limit_bytes", set_option<&Options::cache_limit_bytes>},
    Setter{"allow_shared_cache", set_option<&Options::allow_shared_cache>},
    Setter{"wait_s", set_option<&Options::wait_s>},
    Setter{"trial_limit_s", set_option<&Options::trial_limit_s>},
};

Range range_of(const Setting& field, std::size_t dots) {
  const std::string_view text = field.second;
  const auto from = number_of<std::int64_t>(text.substr(0, dots));
  const auto to = number_of<std::int64_t>(text.substr(dots + 2));
  if (!from || !to || *from < 0 || *to < *from)
    refuse_setting(field, "a range rises from 0 or more, as 1..512 does");
  return {*from, *to};
}

}  // namespace

Options options_of(const Settings& settings) {
  std::vector<std::string> names;
  names.reserve(setters.size());
  for (const Setter& setter : setters) names.emplace_back(setter.name);
  Options options;
  for (const Setting& setting : settings)
    setters.at(match_name(setting.first, names, "option")).set(options, setting);
  return options;
}

Task task_of(std::string_view operation, std::string_view type, const Settings& fields) {
  Request request{std::string(operation), std::string(type)};
  std::vector<std::pair<const Setting*, Range>> ranges;
  for (const Setting& field : fields) {
    const auto& [name, text] = field;
    if (same_name(name, "kernel")) {
      request.kernels.push_back(text);
    } else if (const std::size_t dots = text.find(".."); dots != std::string::npos) {
      request.fields.push_back({name, ranges.emplace_back(&field, range_of(field, dots)).second.max});
    } else if (const auto number = number_of<std::int64_t>(text)) {
      request.fields.push_back({name, *number});
    } else {
      request.fields.push_back({name, text});
    }
  }
  // Only the top of a range bears on whether a problem is valid.
  Task task = make_task(request);
  for (const auto& [field, range] : ranges) {
    if (!same_name(field->first, task.extent_name))
      refuse_setting(*field, "only " + task.extent_name + " may be a range");
    task.extent = range;
  }
  return task;
}

Settings split_settings(std::string_view text) {
  Settings settings;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of(", \t\n"));
    text.remove_prefix(std::min(text.size(), word.size() + 1));
    if (word.empty()) continue;
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos)
      throw Error(ErrorKind::invalid_input, "'" + std::string(word) + "' is not of the form name=value");
    settings.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  return settings;
}

Layout layout_of(std::string_view name) {
  const auto names = enum_names(Layout{});
  return static_cast<Layout>(match_name(name, {names.begin(), names.end()}, "layout"));
}

}  // namespace kiln::bindings
