// Users' text files, plain or gzipped. Every failure is invalid_input, and names the file.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace kiln::detail {

constexpr std::size_t largest_text = std::size_t{512} << 20;

// Throws "name: why".
[[noreturn]] void refuse_file(std::string_view name, std::string_view why);

// All of a file or a pipe.
std::string read_bytes(const std::string& file);

// Unzips, converts UTF-16 to UTF-8, and drops a byte-order mark. Refuses what is not text.
std::string decode_text(std::string bytes, std::string_view name, std::size_t limit = largest_text);

// Lower-case letters and digits only, so that "Time (ms)" is "time_ms".
std::string plain_name(std::string_view name);

// In quotes and cut short, for a message.
std::string quoted_text(std::string_view text);

}  // namespace kiln::detail
