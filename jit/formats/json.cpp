#include "jit/formats/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

// Empty if the text has no NaN or Infinity.
std::optional<std::string> with_nulls(std::string_view text) {
  std::string result;
  std::size_t copied = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (text[i] == '\\') ++i;
    if (in_string || i >= text.size() || (text[i] != 'N' && text[i] != 'I' && text[i] != '-')) continue;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (i < copied || !text.substr(i).starts_with(word)) continue;
      result.append(text.substr(copied, i - copied)).append("null");
      copied = i + word.size();
    }
  }
  return copied == 0 ? std::nullopt : std::optional(std::move(result.append(text.substr(copied))));
}

// The events of nlohmann's parser.
class Builder {
 public:
  Builder(std::string_view name, std::size_t length, const JsonStream& stream)
      : name_(name), length_(length), stream_(stream) {}

  JsonValue result() { return std::move(open_.front().items.at(0)); }

  bool null() { return add(std::monostate()); }
  bool boolean(bool value) { return add(std::int64_t{value ? 1 : 0}); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) {
    return std::in_range<std::int64_t>(value) ? add(static_cast<std::int64_t>(value))
                                              : add(static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return null(); }
  bool key(std::string& key) {
    key_ = std::move(key);
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(JsonValue::Object()); }
  bool start_array(std::size_t /*size*/) { return open(JsonValue::Array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(std::size_t position, const std::string& /*token*/, const std::exception& error) {
    if (position <= length_) {
      const std::string_view message = error.what();
      refuse_file(name_,
                  fmt::format("it is not valid JSON: {}", message.substr(message.find("] ") + 2, 200)));
    }
    if (open_.size() < entry_depth - 1 || stream_.unclosed_list.empty() ||
        (open_.size() >= entry_depth ? open_[2].key != stream_.unclosed_list
                                     : open_[1][stream_.unclosed_list].is<std::monostate>())) {
      refuse_file(name_, "its JSON is cut short");
    }
    open_.resize(std::min(open_.size(), entry_depth));
    while (open_.size() > 1) close();
    return false;
  }

 private:
  // A holder for the result, the top object, and one of its lists.
  static constexpr std::size_t entry_depth = 3;

  JsonValue made(decltype(JsonValue::content) content) {
    if (open_.size() == entry_depth) held_before_entry_ = held_;
    if (++held_ > most_json_values)
      refuse_file(
          name_, fmt::format("its JSON has more than the limit of {} values in one piece", most_json_values));
    return {std::exchange(key_, {}), std::move(content), {}};
  }

  bool keep(JsonValue value) {
    if (open_.size() == entry_depth && stream_.take && stream_.take(open_[1], open_[2].key, value)) {
      held_ = held_before_entry_;
    } else {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }

  bool add(decltype(JsonValue::content) content) { return keep(made(std::move(content))); }

  bool open(decltype(JsonValue::content) content) {
    if (open_.size() > deepest_json)
      refuse_file(name_, fmt::format("its JSON is nested more than the limit of {} deep", deepest_json));
    open_.push_back(made(std::move(content)));
    return true;
  }

  bool close() {
    JsonValue value = std::move(open_.back());
    open_.pop_back();
    return keep(std::move(value));
  }

  std::string_view name_;
  std::size_t length_;
  const JsonStream& stream_;
  std::vector<JsonValue> open_{1};
  std::string key_;
  std::size_t held_ = 0;
  std::size_t held_before_entry_ = 0;
};

}  // namespace

const JsonValue& JsonValue::operator[](std::string_view member) const {
  static const JsonValue null;
  const auto found = std::ranges::find(items, member, &JsonValue::key);
  return found == items.end() ? null : *found;
}

std::string_view JsonValue::text() const {
  const auto* text = std::get_if<std::string>(&content);
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

JsonValue parse_json(std::string_view text, std::string_view name, const JsonStream& stream) {
  const std::optional<std::string> mended = with_nulls(text);
  if (mended) text = *mended;
  Builder builder(name, text.size(), stream);
  nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.result();
}

}  // namespace kiln::detail
