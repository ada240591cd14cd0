// JSON for any struct that has a `members(struct, visit)`, which names each member once for both directions.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "jit/advisor/demand.hpp"
#include "jit/formats/json.hpp"
#include "jit/formats/text.hpp"
#include "jit/support/json_string.hpp"

namespace kiln::advisor {

using detail::JsonValue;

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = requires { typename T::value_type; };

// Specialized for each struct, with `static void members(auto& object, const auto& visit)`, and for each
// enumeration, with `names` in its order.
template <class T>
struct Stored;

template <class T>
std::string encode(const T& value) {
  std::string items;
  const auto add = [&](const std::string& item) { items += (items.empty() ? "" : ",") + item; };
  const auto add_member = [&](std::string_view name, const auto& member) {
    add(detail::json_string(name) + ":" + encode(member));
  };
  if constexpr (std::is_same_v<T, std::string>) {
    return detail::json_string(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return fmt::format("{}", value);
  } else if constexpr (std::is_enum_v<T>) {
    return detail::json_string(Stored<T>::names().at(static_cast<std::size_t>(value)));
  } else if constexpr (std::is_same_v<T, Fields>) {
    for (const Field& field : value)
      std::visit([&](const auto& held) { add_member(field.name, held); }, field.value);
    return "{" + items + "}";
  } else if constexpr (Optional<T>) {
    return value ? encode(*value) : "null";
  } else if constexpr (Map<T>) {
    for (const auto& [name, member] : value) add_member(name, member);
    return "{" + items + "}";
  } else if constexpr (List<T>) {
    for (const auto& item : value) add(encode(item));
    return "[" + items + "]";
  } else {
    Stored<T>::members(value, add_member);
    return "{" + items + "}";
  }
}

inline void expect(bool condition, const JsonValue& json, std::string_view what) {
  if (!condition)
    refuse(fmt::format("{} is not {}", json.key.empty() ? "an entry" : detail::quoted_text(json.key), what));
}

template <class T>
void decode(const JsonValue& json, T& value);

template <class T>
void decode_number(const JsonValue& json, T& value) {
  const auto* whole = std::get_if<std::int64_t>(&json.content);
  if constexpr (std::is_integral_v<T>) {
    expect(whole != nullptr && *whole >= std::numeric_limits<T>::min() &&
               *whole <= std::numeric_limits<T>::max(),
           json, "a whole number in its range");
    value = static_cast<T>(*whole);
  } else {
    expect(whole != nullptr || json.is<double>(), json, "a number");
    value = whole != nullptr ? static_cast<double>(*whole) : std::get<double>(json.content);
    expect(std::isfinite(value), json, "finite");
  }
}

template <class T>
void decode_list(const JsonValue& json, T& list) {
  expect(json.is<JsonValue::Array>(), json, "a list");
  if constexpr (requires { list.clear(); }) {
    for (const JsonValue& item : json.items) {
      typename T::value_type element{};
      decode(item, element);
      list.insert(list.end(), std::move(element));
    }
  } else {
    expect(json.items.size() == list.size(), json, fmt::format("a list of {}", list.size()));
    for (std::size_t i = 0; i < list.size(); ++i) decode(json.items[i], list.at(i));
  }
}

// A member that is absent keeps its default, and one that is unknown is passed over.
template <class T>
void decode_object(const JsonValue& json, T& object) {
  expect(json.is<JsonValue::Object>(), json, "an object");
  for (const JsonValue& item : json.items) {
    if constexpr (std::is_same_v<T, Fields>) {
      Value& held = object.emplace_back(Field{item.key, item.is<std::string>() ? Value("") : Value(0)}).value;
      std::visit([&](auto& part) { decode(item, part); }, held);
    } else if constexpr (Map<T>) {
      decode(item, object[item.key]);
    } else {
      Stored<T>::members(object, [&](std::string_view name, auto& member) {
        if (name == item.key) decode(item, member);
      });
    }
  }
}

template <class T>
void decode(const JsonValue& json, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is<std::string>(), json, "text");
    value = json.text();
  } else if constexpr (std::is_arithmetic_v<T>) {
    decode_number(json, value);
  } else if constexpr (std::is_enum_v<T>) {
    const auto names = Stored<T>::names();
    const auto position = std::ranges::find(names, json.text()) - names.begin();
    expect(position != std::ssize(names), json, "a known name");
    value = static_cast<T>(position);
  } else if constexpr (Optional<T>) {
    value.reset();
    if (!json.is<std::monostate>()) decode(json, value.emplace());
  } else if constexpr (List<T> && !Map<T> && !std::is_same_v<T, Fields>) {
    decode_list(json, value);
  } else {
    decode_object(json, value);
  }
}

}  // namespace kiln::advisor
