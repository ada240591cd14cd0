// For the files that write JSON. nlohmann-json is slow to compile, so no other includes this.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/measurement.hpp"

namespace kiln::cli {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite become null.
inline std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json object_of(const Fields& fields) {
  Json object = Json::object();
  for (const Field& field : fields)
    std::visit([&](const auto& value) { object[field.name] = value; }, field.value);
  return object;
}

inline Json object_of(const Measurements& measurements) {
  Json object = Json::object();
  for (const Measurement& measurement : measurements) object[measurement.name] = measurement.value;
  return object;
}

template <class T, class Convert>
Json array_of(const std::vector<T>& items, Convert convert) {
  Json array = Json::array();
  for (const T& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace kiln::cli
