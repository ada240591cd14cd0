#include "jit/compile/batch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "kiln/plan.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view part_mark = "kiln: one part of a batch, number ";
constexpr std::string_view entry_mark = "\nkiln: the entry is on the line above";

std::string prefix_of(std::size_t index) { return fmt::format("kiln_part{}_", index); }

}  // namespace

std::string batch_source(const std::string& shared, const std::vector<std::string>& exports) {
  std::vector<std::string> entries = {"origin"};
  for (int stage = 0; stage < Plan::max_stages; ++stage) entries.push_back(fmt::format("stage{}", stage));
  std::string text = shared;
  for (std::size_t index = 0; index < exports.size(); ++index) {
    text += fmt::format("#undef KilnCode\n#define KilnCode KilnCode{}\n", index);
    for (const std::string& entry : entries)
      text += fmt::format("#undef kiln_{0}\n#define kiln_{0} {1}{0}\n", entry, prefix_of(index));
    text += exports[index];
  }
  return text;
}

Bytes part_of_batch(Bytes whole, std::size_t index) {
  const auto mark = std::as_bytes(std::span(part_mark));
  whole.insert(whole.end(), mark.begin(), mark.end());
  whole.push_back(static_cast<std::byte>(index));
  return whole;
}

Bytes with_entry(Bytes image, std::string_view symbol) {
  const std::string tail = fmt::format("\n{}{}", symbol, entry_mark);
  const auto bytes = std::as_bytes(std::span(tail));
  image.insert(image.end(), bytes.begin(), bytes.end());
  return image;
}

Entries entries_of(std::span<const std::byte> binary) {
  if (std::string_view text(reinterpret_cast<const char*>(binary.data()), binary.size());
      text.ends_with(entry_mark)) {
    text.remove_suffix(entry_mark.size());
    const std::size_t symbol = text.rfind('\n') + 1;
    return {binary.first(symbol), "kiln_", std::string(text.substr(symbol))};
  }
  const auto mark = std::as_bytes(std::span(part_mark));
  const std::size_t tail = mark.size() + 1;
  if (binary.size() < tail || !std::ranges::equal(binary.last(tail).first(mark.size()), mark))
    return {binary, "kiln_"};
  return {binary.first(binary.size() - tail), prefix_of(static_cast<std::size_t>(binary.back()))};
}

}  // namespace kiln::detail
