#include "jit/cache/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>
#include <utility>

#include "jit/cache/archive.hpp"
#include "jit/cache/envelope.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t longest_word = 40;
constexpr std::size_t longest_sizes = 160;  // so that a name stays under 255 bytes

std::string sizes_text(const Fields& shape) {
  std::string text;
  for (const Field& field : shape) {
    const auto* size = std::get_if<std::int64_t>(&field.value);
    text += fmt::format("{}{}", text.empty() ? "" : "x", size != nullptr && *size > 0 ? *size : 0);
  }
  return text.substr(0, longest_sizes);
}

// Removes the text before the first `separator`, and returns it.
std::string_view take_part(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

double take_log_of_size(std::string_view& sizes) {
  const std::string_view digits = take_part(sizes, 'x');
  std::uint64_t size = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), size);
  return std::log1p(static_cast<double>(size));
}

using Remoteness = std::tuple<bool, bool, double>;

Remoteness remoteness(std::string_view name, std::string_view own) {
  const bool other_problem = name != own;
  const bool other_type = take_part(name, '-') != take_part(own, '-');
  std::string_view sizes = take_part(name, '-');
  std::string_view own_sizes = take_part(own, '-');
  double distance = 0;
  while (!sizes.empty() || !own_sizes.empty())
    distance += std::abs(take_log_of_size(sizes) - take_log_of_size(own_sizes));
  return {other_problem, other_type, distance};
}

}  // namespace

std::string plain_word(std::string_view word) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::string name(word.empty() ? "_" : word.substr(0, longest_word));
  std::ranges::replace_if(name, [&](char c) { return allowed.find(c) == std::string_view::npos; }, '_');
  return name;
}

std::filesystem::path problem_folder(const RecordKey& key) {
  return fmt::format("{}/{}/{}-{}-{}", records_folder, plain_word(key.op), plain_word(key.quant),
                     sizes_text(key.shape), problem_digest_of(key));
}

bool is_problem_folder(const std::filesystem::path& folder) {
  const std::string_view name = folder.native();
  return is_digest(name.substr(name.rfind('-') + 1));
}

void sort_by_nearness(std::vector<std::filesystem::path>& problem_folders, const RecordKey& key) {
  const std::string own = problem_folder(key).filename();
  std::vector<std::pair<Remoteness, std::filesystem::path>> ranked;
  ranked.reserve(problem_folders.size());
  for (std::filesystem::path& folder : problem_folders) {
    const Remoteness far = remoteness(folder.filename().native(), own);
    ranked.emplace_back(far, std::move(folder));
  }
  std::ranges::sort(ranked);
  for (std::size_t i = 0; i < ranked.size(); ++i) problem_folders[i] = std::move(ranked[i].second);
}

}  // namespace kiln::detail
