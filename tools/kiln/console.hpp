// Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>

#include "kiln/options.hpp"

namespace kiln::cli {

// Throws if it cannot be written.
void print(std::string_view text);

// "kiln: message", on standard error.
void note(std::string_view message);

// Names come from files. This writes control characters and bytes that are not UTF-8 as \xNN.
std::string printable(std::string_view text);

// Shows how far the work has come, if standard error is a terminal. The next print or note erases it.
void show_progress(double fraction, std::string_view label);

// `options`, with the library's warnings as notes. The rest goes to the log that --verbose has set, if any.
Options with_warnings(Options options);

}  // namespace kiln::cli
