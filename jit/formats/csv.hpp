// A table in CSV, as programs write it and as spreadsheets save it: with commas, semicolons, tabs or bars,
// either decimal mark, any line ends, blank rows, and titles above the header. Every failure is
// invalid_input, and names the file and the line.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

class CsvTable {
 public:
  static constexpr std::size_t most_columns = 1024;
  static constexpr std::size_t most_cells = std::size_t{1} << 24;

  // `text` comes from decode_text. `name` is the file's, for messages.
  CsvTable(std::string_view text, std::string name);
  static CsvTable read(const std::string& file);

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }
  // Ignores letter case, spaces and punctuation.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view column) const;
  [[nodiscard]] std::size_t rows() const { return lines_.size(); }
  [[nodiscard]] std::size_t line(std::size_t row) const { return lines_[row]; }

  // With no quotes or outer spaces.
  [[nodiscard]] const std::string& text(std::size_t row, std::size_t column) const {
    return cells_[row * columns_.size() + column];
  }
  // Whether the cell is empty, or a sign for that such as "-", "NaN" or "#N/A".
  [[nodiscard]] bool is_missing(std::size_t row, std::size_t column) const;
  [[nodiscard]] bool is_number(std::size_t row, std::size_t column) const;
  // Empty if it is missing. Refuses other text, and a number like 1,024 if the file does not show which
  // decimal mark it uses.
  [[nodiscard]] std::optional<double> number(std::size_t row, std::size_t column) const;

  // Throws "file: line 7, column 'time': why".
  [[noreturn]] void refuse(std::size_t row, std::size_t column, std::string_view why) const;

 private:
  void find_decimal_marks(char separator);

  std::string name_;
  std::vector<std::string> columns_;
  std::vector<std::string> cells_;
  std::vector<std::size_t> lines_;
  std::vector<char> decimal_marks_;  // of each column; 0 if it is not known
};

}  // namespace kiln::detail
