// Kernel Tuner's caches, T4 results and KTT's output. Each is an object with one long list.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/formats/json.hpp"
#include "jit/formats/numbers.hpp"
#include "jit/formats/recording.hpp"
#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

constexpr double failed_time = 1e20;  // in Kernel Tuner's older caches

// A list counts as its mean.
std::optional<double> number_of(const JsonValue& json) {
  if (json.is<std::int64_t>()) return static_cast<double>(std::get<std::int64_t>(json.content));
  if (json.is<double>()) return std::get<double>(json.content);
  if (json.is<std::string>()) return read_number(json.text()).with_point;
  if (!json.is<JsonValue::Array>() || json.items.empty()) return std::nullopt;
  double mean = 0;
  for (const JsonValue& item : json.items)
    mean += number_of(item).value_or(NAN) / static_cast<double>(json.items.size());
  return std::isfinite(mean) ? std::optional(mean) : std::nullopt;
}

Value json_setting(const JsonValue& json) {
  if (json.is<std::int64_t>()) return std::get<std::int64_t>(json.content);
  if (json.is<std::monostate>()) return "null";
  if (json.items.empty()) return number_of(json) ? setting_of(*number_of(json)) : std::string(json.text());
  std::string text;
  for (const JsonValue& item : json.items) text += (text.empty() ? "[" : ",") + to_string(json_setting(item));
  return text + "]";
}

// One result, in any of the formats.
struct Entry {
  struct Reading {
    std::string_view name;
    const JsonValue* value;
    std::string_view unit = {};
  };
  std::vector<std::pair<std::string_view, const JsonValue*>> settings;
  std::vector<Reading> readings;
  bool failed = false;
};

Entry kernel_tuner_entry(const JsonValue& json, const JsonValue& keys) {
  const JsonValue& time = json["time"];
  Entry entry{.failed = !time.is<std::monostate>() && number_of(time).value_or(failed_time) >= failed_time};
  entry.failed = entry.failed || !json["__error__"].text().empty();
  for (const JsonValue& key : keys.items) entry.settings.emplace_back(key.text(), &json[key.text()]);
  for (const JsonValue& item : json.items) {
    if (std::ranges::count(keys.items, item.key, &JsonValue::text) == 0)
      entry.readings.push_back({item.key, &item, item.key == "time" ? "ms" : ""});
  }
  return entry;
}

Entry t4_entry(const JsonValue& json) {
  const std::string invalidity = plain_name(json["invalidity"].text());
  Entry entry{.failed = invalidity.empty() ? number_of(json["correctness"]) == 0 : invalidity != "correct"};
  for (const JsonValue& item : json["configuration"].items) entry.settings.emplace_back(item.key, &item);
  for (const JsonValue& item : json["measurements"].items)
    entry.readings.push_back({item["name"].text(), &item["value"], item["unit"].text()});
  if (!json["times"]["runtimes"].items.empty())
    entry.readings.push_back({"runtimes", &json["times"]["runtimes"]});
  return entry;
}

Entry ktt_entry(const JsonValue& json) {
  Entry entry{.failed = plain_name(json["Status"].text()) != "ok"};
  for (const JsonValue& item : json["Configuration"].items)
    entry.settings.emplace_back(item["Name"].text(), &item["Value"]);
  for (const JsonValue& item : json.items) entry.readings.push_back({item.key, &item});
  // Of a result with several launches, only the totals above describe the whole.
  if (const std::vector<JsonValue>& launches = json["ComputationResults"].items; launches.size() == 1) {
    for (const JsonValue& item : launches[0].items) entry.readings.push_back({item.key, &item});
    for (const JsonValue& item : launches[0]["ProfilingData"]["Counters"].items)
      entry.readings.push_back({item["Name"].text(), &item["Value"]});
  }
  return entry;
}

class JsonRecording {
 public:
  explicit JsonRecording(Recording& recording) : recording_(recording), wanted_{recording.objective} {
    is_time_ =
        plain_name(recording.objective) == "time" || plain_name(recording.objective) == "totalduration";
    if (is_time_) wanted_.insert(wanted_.end(), {"time", "TotalDuration", "runtimes"});
  }

  void read(std::string_view text) {
    const JsonStream stream{[this](const auto&... parts) { return take(parts...); }, "cache"};
    const JsonValue top = parse_json(text, recording_.name, stream);
    if (keys_came_late_) {
      keys_ = parameter_keys(top);
      if (keys_.items.empty()) refuse_file(recording_.name, "its cache has no tune_params_keys");
      parse_json(text, recording_.name, stream);
    }
    if (std::ranges::none_of(top.items, is_list, &JsonValue::key)) {
      refuse_file(recording_.name, top["ConfigurationSpace"].items.empty()
                                       ? "it is no Kernel Tuner cache, T4 or KTT result file: it has no "
                                         "'cache', 'results' or 'Results'"
                                       : "it is a T1 tuning problem, which holds no results");
    }
    if (any_passed_ && !any_value_) refuse_objective(recording_, known_);
    const std::optional<double> common_unit =
        milliseconds_in(top["metadata"]["timeunit"].text().empty() ? top["Metadata"]["TimeUnit"].text()
                                                                   : top["metadata"]["timeunit"].text());
    for (const std::size_t trial : without_unit_) *recording_.trials[trial].value *= common_unit.value_or(1);
    if (is_time_ && (common_unit || without_unit_.empty())) recording_.unit = "ms";
    for (RecordedTrial& trial : recording_.trials) trial.settings.resize(recording_.parameters.size(), "");
  }

 private:
  static bool is_list(std::string_view key) { return key == "cache" || key == "results" || key == "Results"; }

  static JsonValue parameter_keys(const JsonValue& top) {
    JsonValue keys = top["tune_params_keys"];
    if (!keys.items.empty()) return keys;
    for (const JsonValue& axis : top["tune_params"].items) keys.items.push_back({.content = axis.key});
    return keys;
  }

  bool take(const JsonValue& top, std::string_view list, const JsonValue& json) {
    if (!is_list(list)) return false;
    if (list == "cache" && keys_.items.empty()) {
      if (!keys_came_late_) keys_ = parameter_keys(top);
      keys_came_late_ = keys_.items.empty();
      if (keys_came_late_) return true;
    }
    if (keys_.items.size() > most_parameters) recording_.parameters.resize(keys_.items.size());
    check_recording_size(recording_, recording_.trials.size() + 1);
    const Entry entry = list == "cache"     ? kernel_tuner_entry(json, keys_)
                        : list == "results" ? t4_entry(json)
                                            : ktt_entry(json);
    if (!json.is<JsonValue::Object>() ||
        (list != "cache" && json[list == "results" ? "configuration" : "Configuration"].is<std::monostate>()))
      refuse_file(recording_.name, fmt::format("result {} has no configuration", recording_.trials.size()));
    recording_.trials.push_back({settings_of(entry), entry.failed ? std::nullopt : value_of(entry)});
    return true;
  }

  std::vector<Value> settings_of(const Entry& entry) {
    std::vector<std::string>& names = recording_.parameters;
    std::vector<Value> settings;
    for (const auto& [name, value] : entry.settings) {
      const auto position = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      if (position == names.size()) names.emplace_back(name);
      check_recording_size(recording_, recording_.trials.size() + 1);
      settings.resize(names.size(), "");
      settings[position] = json_setting(*value);
    }
    return settings;
  }

  std::optional<double> value_of(const Entry& entry) {
    if (!std::exchange(any_passed_, true)) {
      for (const Entry::Reading& reading : entry.readings) {
        if (number_of(*reading.value)) known_.emplace_back(reading.name);
      }
    }
    for (const std::string& wanted : wanted_) {
      auto reading = std::ranges::find(entry.readings, wanted, &Entry::Reading::name);
      if (reading == entry.readings.end())
        reading = std::ranges::find(entry.readings, plain_name(wanted),
                                    [](const auto& other) { return plain_name(other.name); });
      if (reading == entry.readings.end()) continue;
      const std::optional<double> value = number_of(*reading->value);
      if (!value) return std::nullopt;
      if (!std::exchange(any_value_, true)) recording_.objective = reading->name;
      if (!is_time_) return value;
      const std::optional<double> unit = milliseconds_in(reading->unit);
      if (!unit) without_unit_.push_back(recording_.trials.size());
      return *value * unit.value_or(1);
    }
    return std::nullopt;
  }

  Recording& recording_;
  std::vector<std::string> wanted_;  // the objective's names, in order of preference
  std::vector<std::string> known_;   // the first sound result's measurements
  std::vector<std::size_t> without_unit_;
  JsonValue keys_;
  bool is_time_ = false;
  bool keys_came_late_ = false;
  bool any_passed_ = false;
  bool any_value_ = false;
};

}  // namespace

void read_json_recording(std::string_view text, Recording& recording) { JsonRecording(recording).read(text); }

}  // namespace kiln::detail
