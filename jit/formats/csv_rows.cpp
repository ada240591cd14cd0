#include "jit/formats/csv_rows.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "jit/formats/csv.hpp"
#include "jit/formats/numbers.hpp"
#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t sampled_rows = 200;

std::string_view without_blanks(std::string_view text) {
  constexpr auto blanks = std::to_array<std::string_view>({" ", "\t", "\x1a", "\u00a0", "\u200b", "\ufeff"});
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

struct RowShape {
  std::size_t line = 0;
  std::size_t filled = 0;
  std::size_t numbers = 0;
  bool repeats = false;  // a cell of the row above it
};

std::vector<RowShape> sample_shapes(std::string_view text, char separator) {
  std::vector<RowShape> shapes;
  CsvRows rows(text, separator);
  std::vector<std::string> above;
  for (auto row = rows.next(); row && shapes.size() < sampled_rows; row = rows.next()) {
    RowShape& shape = shapes.emplace_back(RowShape{row->line});
    for (const std::string& cell : row->cells) {
      shape.filled += plain_name(cell).empty() ? 0 : 1;  // "-" names no column
      shape.numbers += read_number(cell).any() ? 1 : 0;
    }
    for (std::size_t i = 0; i < std::min(above.size(), row->cells.size()); ++i)
      shape.repeats = shape.repeats || (!above[i].empty() && above[i] == row->cells[i]);
    above = std::move(row->cells);
  }
  return shapes;
}

// The widest row of words. Of several in a row above the numbers, the others are titles.
std::optional<std::size_t> header_line(const std::vector<RowShape>& shapes) {
  const auto words = [](const RowShape& shape) { return shape.numbers == 0 ? shape.filled : 0; };
  auto header = std::ranges::max_element(shapes, {}, words);
  if (header == shapes.end() || words(*header) == 0) return std::nullopt;
  const auto below = std::find_if(header, shapes.end(),
                                  [&](const RowShape& shape) { return words(shape) != header->filled; });
  if (below != shapes.end() && below->numbers != 0) {
    // One that shares a cell with the row below it is data whose numbers are missing.
    auto last = below - 1;
    while (last != header && (last + 1)->repeats) --last;
    header = last;
  }
  const bool below_data = std::any_of(shapes.begin(), header, [&](const RowShape& shape) {
    return shape.numbers > 1 && shape.filled >= header->filled;
  });
  return below_data ? std::nullopt : std::optional(header->line);
}

}  // namespace

std::optional<CsvRow> CsvRows::next() {
  while (!rest_.empty()) {
    // "#" alone heads a column of row numbers.
    const bool is_comment = rest_.starts_with("# ") || rest_.starts_with("##");
    if (is_comment) rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    if (CsvRow row = take_row(); !row.cells.empty() || !row.fault.empty()) return row;
  }
  return std::nullopt;
}

CsvRow CsvRows::take_row() {
  CsvRow row{line_};
  for (std::size_t column = 0; row.fault.empty(); ++column) {
    if (std::string cell = take_cell(row); !cell.empty() && column < CsvTable::most_columns) {
      row.cells.resize(column);
      row.cells.push_back(std::move(cell));
    } else if (!cell.empty()) {
      row.fault = "it has more than the limit of " + std::to_string(CsvTable::most_columns) + " columns";
    }
    if (!rest_.starts_with(separator_)) break;
    rest_.remove_prefix(1);
  }
  if (!row.fault.empty()) rest_ = {};
  if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  ++line_;
  return row;
}

std::string CsvRows::take_cell(CsvRow& row) {
  std::string cell;
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  if (rest_.starts_with("=\"")) rest_.remove_prefix(1);  // keeps a spreadsheet from converting the text
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const std::size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) {
      row.fault = "a quotation mark is never closed";
      return {};
    }
    cell += first ? rest_.substr(1, close - 1) : rest_.substr(0, close);
    rest_.remove_prefix(close + 1);
  }
  line_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
  const auto* const end =
      std::ranges::find_if(rest_, [&](char c) { return c == separator_ || c == '\n' || c == '\r'; });
  cell.append(rest_.begin(), end);
  rest_ = {end, rest_.end()};
  return std::string(without_blanks(cell));
}

CsvLayout find_layout(std::string_view text) {
  // The right separator frees the most numbers: at its comma, "16;1,5" gives one and not two.
  CsvLayout layout;
  std::pair<std::size_t, std::size_t> most;
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<RowShape> shapes = sample_shapes(text, separator);
    std::pair<std::size_t, std::size_t> found;
    for (const RowShape& shape : shapes) found = {found.first + shape.numbers, found.second + shape.filled};
    if (found <= most) continue;
    most = found;
    layout = {separator, header_line(shapes)};
  }
  return layout;
}

}  // namespace kiln::detail
