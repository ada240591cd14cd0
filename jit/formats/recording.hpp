// What the readers of recordings share.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/replay.hpp"

namespace kiln::detail {

constexpr std::size_t most_parameters = 256;
constexpr std::size_t most_settings = std::size_t{1} << 24;  // trials times parameters

// Both fill in a recording that has its name, and as its objective the one that was asked for.
void read_csv_recording(std::string_view text, Recording& recording);
void read_json_recording(std::string_view text, Recording& recording);

void check_recording_size(const Recording& recording, std::size_t trials);
[[noreturn]] void refuse_objective(const Recording& recording, const std::vector<std::string>& known);

// A whole number as such, and any other as text.
Value setting_of(double number);
// Empty unless it is a unit of time: "ms", "Microseconds".
std::optional<double> milliseconds_in(std::string_view unit);

}  // namespace kiln::detail
