// A recording as a table: a column for each parameter, then the time and any other measurements.
#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "jit/formats/csv.hpp"
#include "jit/formats/recording.hpp"
#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

// Of fewer rows, all may differ in one real parameter.
constexpr std::size_t fewest_numbered_rows = 32;

struct TimeName {
  bool is_time = false;
  std::optional<double> milliseconds;
};

// "time", "time_ms", "Duration (µs)"
TimeName as_time(const std::string& column) {
  const std::string name = plain_name(column);
  for (const std::string_view word : {"time", "runtime", "duration", "totalduration"}) {
    if (!name.starts_with(word)) continue;
    const std::optional<double> unit = milliseconds_in(name.substr(word.size()));
    if (unit || name == word) return {true, unit};
  }
  return {};
}

bool is_failure(const CsvTable& table, std::size_t row, std::size_t column) {
  const std::string word = plain_name(table.text(row, column));
  return word.starts_with("inf") ||
         std::ranges::any_of(std::array{"fail", "error", "invalid", "timeout"},
                             [&](const char* sign) { return word.find(sign) != std::string::npos; });
}

std::optional<double> measurement(const CsvTable& table, std::size_t row, std::size_t column) {
  return !table.is_number(row, column) && is_failure(table, row, column) ? std::nullopt
                                                                         : table.number(row, column);
}

struct Column {
  std::size_t position = 0;
  std::vector<Value> settings;
  std::size_t distinct = 0;
  bool may_be_result = false;
};

Column read_column(const CsvTable& table, std::size_t position, bool after_time) {
  Column column{position};
  bool has_fraction = false;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const bool is_number = table.is_number(row, position);
    column.settings.push_back(is_number ? setting_of(*table.number(row, position))
                                        : table.text(row, position));
    has_fraction = has_fraction || (is_number && std::holds_alternative<std::string>(column.settings.back()));
  }
  column.distinct = std::set(column.settings.begin(), column.settings.end()).size();
  column.may_be_result = (after_time && column.distinct > 1) ||
                         (has_fraction && 2 * column.distinct > table.rows()) ||
                         (column.distinct == table.rows() && table.rows() >= fewest_numbered_rows);
  return column;
}

std::size_t distinct_rows(const std::vector<Column>& columns, std::size_t rows, const auto& counts) {
  std::vector<std::size_t> hashes(rows);
  for (const Column& column : columns) {
    for (std::size_t row = 0; row < rows && counts(column); ++row)
      hashes[row] = (hashes[row] ^ (hashes[row] >> 29)) * 0x9E3779B97F4A7C15U +
                    std::hash<Value>()(column.settings[row]);
  }
  std::ranges::sort(hashes);
  return static_cast<std::size_t>(std::unique(hashes.begin(), hashes.end()) - hashes.begin());
}

// The search must not see a measurement or a row number. A column that looks like one is a parameter only if
// rows cannot be told apart without it; those with the fewest values are asked first.
void drop_results(std::vector<Column>& columns, std::size_t rows) {
  std::vector<Column*> doubtful;
  for (Column& column : columns) {
    if (column.may_be_result) doubtful.push_back(&column);
  }
  std::ranges::stable_sort(doubtful, {}, &Column::distinct);
  const auto told_apart = [&] {
    return distinct_rows(columns, rows, [](const Column& column) { return !column.may_be_result; });
  };
  std::size_t apart = doubtful.empty() ? rows : told_apart();
  for (Column* column : doubtful) {
    if (apart == rows) break;
    column->may_be_result = false;
    const std::size_t before = std::exchange(apart, told_apart());
    column->may_be_result = apart == before;
  }
  std::erase_if(columns, [](const Column& column) { return column.may_be_result; });
}

// A word among numbers is a slip, and a gap in one row only is a file cut short.
void check_parameter(const CsvTable& table, std::size_t position) {
  std::size_t numbers = 0;
  std::size_t gaps = 0;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    numbers += table.is_number(row, position) ? 1 : 0;
    gaps += table.text(row, position).empty() ? 1 : 0;
  }
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (gaps == 1 && table.text(row, position).empty())
      table.refuse(row, position, "the parameter has no value");
    if (numbers > 1 && numbers + 1 == table.rows() && !table.is_number(row, position))
      table.refuse(row, position, quoted_text(table.text(row, position)) + " is not a number");
  }
}

}  // namespace

void read_csv_recording(std::string_view text, Recording& recording) {
  const CsvTable table(text, recording.name);
  const std::vector<std::string>& names = table.columns();
  const auto time = static_cast<std::size_t>(
      std::ranges::find_if(names, [](const std::string& name) { return as_time(name).is_time; }) -
      names.begin());
  const std::size_t objective =
      table.find(recording.objective)
          .value_or(plain_name(recording.objective) == "time" ? time : names.size());
  if (objective == names.size()) refuse_objective(recording, names);
  recording.objective = names[objective];

  recording.parameters = names;
  check_recording_size(recording, table.rows());
  recording.parameters.clear();
  const std::size_t first_result = std::min(time, objective);
  std::vector<Column> columns;
  for (std::size_t position = 0; position < names.size(); ++position) {
    if (position != objective && !as_time(names[position]).is_time)
      columns.push_back(read_column(table, position, position > first_result));
  }
  drop_results(columns, table.rows());
  for (const Column& column : columns) {
    check_parameter(table, column.position);
    recording.parameters.push_back(names[column.position]);
  }

  const std::optional<double> milliseconds = as_time(recording.objective).milliseconds;
  recording.unit = milliseconds ? "ms" : "";
  for (std::size_t row = 0; row < table.rows(); ++row) {
    RecordedTrial& trial = recording.trials.emplace_back();
    for (Column& column : columns) trial.settings.push_back(std::move(column.settings[row]));
    trial.value = measurement(table, row, objective);
    if (time != names.size() && !measurement(table, row, time)) trial.value.reset();
    if (trial.value) *trial.value *= milliseconds.value_or(1);
  }
}

}  // namespace kiln::detail
