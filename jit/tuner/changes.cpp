#include "jit/tuner/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_changes_shown = 8;
constexpr const char* absent = "(none)";

Fields parts_of(const RecordKey& key, bool with_device) {
  Fields parts = {{"type", key.quant}, {key.extent_name, key.extent}};
  parts.insert(parts.end(), key.shape.begin(), key.shape.end());
  parts.insert(parts.end(), key.settings.begin(), key.settings.end());
  parts.insert(parts.end(), {{"kernels", key.scope.empty() ? "all" : key.scope},
                             {"objective", key.objective},
                             {"backend", key.backend},
                             {"target", key.target}});
  if (!with_device) return parts;
  // "NAME x UNITS"
  const std::size_t split = key.device.rfind(" x ");
  parts.push_back({"device", key.device.substr(0, split)});
  if (split != std::string::npos)
    parts.push_back({key.backend == "cpu" ? "device threads" : "device units", key.device.substr(split + 3)});
  return parts;
}

std::string words_only_in(const std::string& text, const std::string& other) {
  const auto words_of = [](const std::string& whole) {
    std::istringstream stream(whole);
    return std::vector<std::string>(std::istream_iterator<std::string>(stream), {});
  };
  const std::vector<std::string> others = words_of(other);
  std::vector<std::string> words = words_of(text);
  std::erase_if(words, [&](const std::string& word) { return std::ranges::count(others, word) != 0; });
  return words.empty() ? absent : fmt::format("{}", fmt::join(words, " "));
}

// The flattener opens each stretch of a file with a line such as: #line 12 "name"
std::map<std::string_view, std::string> text_by_file(std::string_view source) {
  std::map<std::string_view, std::string> files;
  while (!source.empty()) {
    const std::size_t next_mark = source.find("\n#line ");
    const std::string_view stretch = source.substr(0, next_mark);
    source.remove_prefix(std::min(source.size(), stretch.size() + 1));
    const std::string_view mark = stretch.substr(0, stretch.find('\n'));
    const std::size_t quote = mark.find('"');
    if (quote != std::string_view::npos)
      files[mark.substr(quote + 1, mark.rfind('"') - quote - 1)] += stretch.substr(mark.size());
  }
  return files;
}

}  // namespace

void add_provenance(Fields& provenance, const Family& family, std::string_view source) {
  for (const Axis& axis : family.axes) {
    provenance.push_back(
        {fmt::format("axis {}.{}", family.name, axis.name), fmt::format("{}", fmt::join(axis.values, ","))});
  }
  for (const auto& [file, text] : text_by_file(source)) {
    std::string name = fmt::format("source {}", file);
    if (std::ranges::count(provenance, name, &Field::name) == 0)
      provenance.push_back({std::move(name), hash_text(text).substr(0, 8)});
  }
}

std::vector<KeyChange> field_changes(const Fields& before, const Fields& now) {
  std::vector<KeyChange> changes;
  for (const Field& field : now) {
    const auto old = std::ranges::find(before, field.name, &Field::name);
    if (std::ranges::count(before, field) == 0)
      changes.push_back(
          {field.name, old == before.end() ? absent : to_string(old->value), to_string(field.value)});
  }
  for (const Field& old : before) {
    if (std::ranges::count(now, old.name, &Field::name) == 0)
      changes.push_back({old.name, to_string(old.value), absent});
  }
  return changes;
}

std::vector<KeyChange> key_changes(const RecordKey& before, const RecordKey& now) {
  const bool with_device = !before.device.empty() && !now.device.empty();
  return field_changes(parts_of(before, with_device), parts_of(now, with_device));
}

KeyChange compiler_change(const std::string& before, const std::string& now) {
  KeyChange change{"compiler", words_only_in(before, now), words_only_in(now, before)};
  return change.before != change.now ? change : KeyChange{"compiler", before, now};
}

std::optional<Record> nearest_record(std::span<const Record> records, const RecordKey& key) {
  const Record* nearest = nullptr;
  std::size_t fewest = 0;
  for (const Record& record : records) {
    if (record.key.op != key.op) continue;
    const std::size_t count = key_changes(record.key, key).size();
    if (nearest != nullptr && count >= fewest) continue;
    nearest = &record;
    fewest = count;
  }
  return nearest != nullptr ? std::optional(*nearest) : std::nullopt;
}

std::string changes_text(const std::vector<KeyChange>& changes) {
  std::string text;
  for (const KeyChange& change : std::span(changes).first(std::min(changes.size(), most_changes_shown)))
    text += fmt::format("{}{}: {} -> {}", text.empty() ? "" : "; ", change.part, change.before, change.now);
  if (changes.size() > most_changes_shown)
    text += fmt::format("; and {} more", changes.size() - most_changes_shown);
  return text;
}

}  // namespace kiln::detail
