// Members of a T1 file, by their types.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "jit/formats/t1.hpp"

namespace kiln::detail::t1 {

void refuse(const std::string& why) { throw Error(ErrorKind::invalid_input, why); }

const std::vector<JsonValue>& list_at(const JsonValue& object, std::string_view key) {
  if (has(object, key) && !object[key].is<JsonValue::Array>()) refuse(fmt::format("{} must be a list", key));
  return object[key].items;
}

std::string text_at(const JsonValue& object, std::string_view key, const char* otherwise) {
  if (object[key].is<std::string>()) return std::string(object[key].text());
  if (has(object, key)) refuse(fmt::format("{} must be a string", key));
  if (otherwise == nullptr) refuse(fmt::format("{} is missing", key));
  return otherwise;
}

double number_at(const JsonValue& object, std::string_view key, double otherwise) {
  if (const auto* integer = std::get_if<std::int64_t>(&object[key].content))
    return static_cast<double>(*integer);
  if (const auto* number = std::get_if<double>(&object[key].content)) return *number;
  if (has(object, key)) refuse(fmt::format("{} must be a number", key));
  return otherwise;
}

Datum datum_of(const JsonValue& json, Arena& arena) {
  if (const auto* integer = std::get_if<std::int64_t>(&json.content)) return whole(*integer);
  if (const auto* number = std::get_if<double>(&json.content)) return real(*number);
  if (json.is<std::string>()) return arena.keep(std::string(json.text()));
  if (!json.is<JsonValue::Array>()) refuse("a value is no number, string or list");
  Datum::List list;
  for (const JsonValue& item : json.items) list.push_back(datum_of(item, arena));
  return arena.keep(std::move(list));
}

std::string Scope::expression(const JsonValue& json) const {
  Arena arena;
  if (json.is<std::int64_t>() || json.is<double>()) return text_of(datum_of(json, arena));
  if (json.text().empty())
    refuse((json.key.empty() ? "an entry" : json.key) + " must be a number or an expression");
  const auto is_of_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  std::string text;
  for (std::string_view rest = json.text(); !rest.empty() && text.size() <= Expression::longest;) {
    std::size_t length = std::ranges::find_if_not(rest, is_of_word) - rest.begin();
    if (rest[0] == '\'' || rest[0] == '"') length = rest.find(rest[0], 1) + 1;
    const std::string_view piece = rest.substr(0, std::max<std::size_t>(length, 1));
    const auto found =
        std::ranges::find_if(constants, [&](const auto& known) { return known.first == piece; });
    text += found != constants.end() ? "(" + found->second + ")" : std::string(piece);
    rest.remove_prefix(piece.size());
  }
  return text;
}

std::string Scope::path(const std::string& name) const {
  std::error_code ignored;
  for (const std::filesystem::path& place :
       {folder / name, std::filesystem::path(name), folder / ".." / name}) {
    if (std::filesystem::exists(place, ignored)) return place;
  }
  return folder / name;
}

}  // namespace kiln::detail::t1
