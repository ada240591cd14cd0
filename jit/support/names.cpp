#include "kiln/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "kiln/error.hpp"

namespace kiln {
namespace {

constexpr std::size_t longest_compared = 64;

std::string folded(std::string_view name) {
  std::string result;
  for (const char c : name) {
    if (c != '_' && c != '-') result += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) { return folded(a) == folded(b); }

std::size_t match_name(std::string_view name, const std::vector<std::string>& known, std::string_view what) {
  if (const auto exact = std::ranges::find(known, name); exact != known.end())
    return static_cast<std::size_t>(exact - known.begin());
  const std::string wanted = folded(name);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (folded(known[i]) == wanted) return i;
  }
  std::string message = fmt::format("unknown {} '{}'", what, name.substr(0, longest_compared));
  const auto nearest = std::ranges::min_element(known, {}, [&](const std::string& candidate) {
    return edit_distance(wanted.substr(0, longest_compared), folded(candidate));
  });
  if (nearest != known.end()) message += fmt::format("; did you mean '{}'?", *nearest);
  if (known.size() > 1 && known.size() <= 20) message += fmt::format(" (known: {})", fmt::join(known, ", "));
  throw Error(ErrorKind::invalid_input, message);
}

}  // namespace kiln
