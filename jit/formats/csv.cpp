#include "jit/formats/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "jit/formats/csv_rows.hpp"
#include "jit/formats/numbers.hpp"
#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

// What some cells show of their decimal mark.
struct MarkSigns {
  bool point = false;
  bool comma = false;
  bool unsure_point = false;  // 1.024
  bool unsure_comma = false;
  bool whole = false;

  void add(std::string_view cell, const Readings& readings) {
    const bool has_point = cell.find('.') != std::string_view::npos;
    point = point || (readings.with_point && !readings.with_comma);
    comma = comma || (readings.with_comma && !readings.with_point);
    unsure_point = unsure_point || (readings.differ() && has_point);
    unsure_comma = unsure_comma || (readings.differ() && !has_point);
    whole = whole || (readings.with_point && readings.with_point == readings.with_comma);
  }
  [[nodiscard]] bool shown() const { return point || comma; }
  [[nodiscard]] char mark() const { return point == comma ? '\0' : point ? '.' : ','; }

  // With no sure sign: the mark that goes with the separator, or one that every number of a column has.
  [[nodiscard]] char likely_mark(char separator) const {
    if (unsure_point == unsure_comma) return '\0';
    const bool usual = unsure_comma == (separator == ';');
    return !usual && whole ? '\0' : unsure_point ? '.' : ',';
  }
};

// Where the named columns are. One with no name before them holds row numbers or nothing.
std::vector<std::size_t> named_positions(const CsvRow& header) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < header.cells.size(); ++i) {
    if (!header.cells[i].empty()) positions.push_back(i);
  }
  return positions;
}

std::string stray_cell_fault(const CsvRow& row, const CsvRow& header, std::size_t first, char separator) {
  for (std::size_t i = first; i < row.cells.size(); ++i) {
    if (row.cells[i].empty() || (i < header.cells.size() && !header.cells[i].empty())) continue;
    return fmt::format(
        "{} is in column {}, which the header on line {} does not name{}", quoted_text(row.cells[i]), i + 1,
        header.line,
        separator == ',' ? "; if a comma is the decimal mark too, separate with semicolons" : "");
  }
  return {};
}

}  // namespace

CsvTable::CsvTable(std::string_view text, std::string name) : name_(std::move(name)) {
  const auto check = [&](const CsvRow& row, const std::string& fault) {
    if (!fault.empty()) refuse_file(name_, fmt::format("line {}: {}", row.line, fault));
  };
  const CsvLayout layout = find_layout(text);
  CsvRows source(text, layout.separator);
  if (!layout.header_line) refuse_file(name_, "no header row names its columns");
  CsvRow header;
  while (header.line != layout.header_line) header = source.next().value();
  check(header, header.fault);

  const std::vector<std::size_t> positions = named_positions(header);
  for (const std::size_t position : positions) {
    const std::string& column = header.cells[position];
    if (std::ranges::count(columns_, column) != 0)
      check(header, "two columns are named " + quoted_text(column));
    columns_.push_back(column);
  }
  while (std::optional<CsvRow> row = source.next()) {
    check(*row, row->fault);
    if (row->cells == header.cells) continue;  // as where files were joined
    check(*row, stray_cell_fault(*row, header, positions.front(), layout.separator));
    if (cells_.size() + columns_.size() > most_cells)
      check(*row, fmt::format("the table has more than the limit of {} cells", most_cells));
    row->cells.resize(header.cells.size());
    for (const std::size_t position : positions) cells_.push_back(std::move(row->cells[position]));
    lines_.push_back(row->line);
  }
  find_decimal_marks(layout.separator);
}

CsvTable CsvTable::read(const std::string& file) { return {decode_text(read_bytes(file), file), file}; }

void CsvTable::find_decimal_marks(char separator) {
  MarkSigns in_file;
  std::vector<MarkSigns> in_columns(columns_.size());
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const Readings readings = read_number(cells_[i]);
    in_file.add(cells_[i], readings);
    in_columns[i % columns_.size()].add(cells_[i], readings);
  }
  for (const MarkSigns& own : in_columns)
    decimal_marks_.push_back(own.shown()       ? own.mark()
                             : in_file.shown() ? in_file.mark()
                                               : own.likely_mark(separator));
}

std::optional<std::size_t> CsvTable::find(std::string_view column) const {
  auto found = std::ranges::find(columns_, column);
  if (found == columns_.end()) found = std::ranges::find(columns_, plain_name(column), plain_name);
  if (found == columns_.end()) return std::nullopt;
  return static_cast<std::size_t>(found - columns_.begin());
}

bool CsvTable::is_missing(std::size_t row, std::size_t column) const {
  constexpr auto signs =
      std::to_array<std::string_view>({"", "na", "nan", "nv", "null", "none", "\u2013", "\u2014"});
  return std::ranges::count(signs, plain_name(text(row, column))) != 0;
}

bool CsvTable::is_number(std::size_t row, std::size_t column) const {
  return read_number(text(row, column)).any();
}

std::optional<double> CsvTable::number(std::size_t row, std::size_t column) const {
  const std::string& cell = text(row, column);
  const Readings readings = read_number(cell);
  if (!readings.any() && !is_missing(row, column))
    refuse(row, column, quoted_text(cell) + " is not a number");
  if (!readings.differ()) return readings.with_point ? readings.with_point : readings.with_comma;
  if (decimal_marks_[column] == '\0') {
    refuse(row, column,
           fmt::format("{} is ambiguous: it may be {} or {}; save the file with one decimal mark and no "
                       "thousands separators",
                       quoted_text(cell), *readings.with_point, *readings.with_comma));
  }
  return decimal_marks_[column] == '.' ? readings.with_point : readings.with_comma;
}

void CsvTable::refuse(std::size_t row, std::size_t column, std::string_view why) const {
  refuse_file(name_, fmt::format("line {}, column {}: {}", lines_[row], quoted_text(columns_[column]), why));
}

}  // namespace kiln::detail
