// Splits CSV text into rows of cells, and finds its separator and header.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

struct CsvRow {
  std::size_t line = 0;
  std::vector<std::string> cells;  // up to the last that is not empty
  std::string fault;               // why the text could not be split any further
};

class CsvRows {
 public:
  CsvRows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // Passes over blank rows and comments.
  std::optional<CsvRow> next();

 private:
  CsvRow take_row();
  std::string take_cell(CsvRow& row);

  std::string_view rest_;
  char separator_;
  std::size_t line_ = 1;
};

struct CsvLayout {
  char separator = ',';
  std::optional<std::size_t> header_line;
};

CsvLayout find_layout(std::string_view text);

}  // namespace kiln::detail
