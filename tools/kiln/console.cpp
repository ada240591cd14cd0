#include "tools/kiln/console.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "kiln/error.hpp"

namespace kiln::cli {
namespace {

constexpr std::size_t bar_width = 24;

std::atomic<bool> bar_is_shown = false;

void erase_bar() {
  if (bar_is_shown.exchange(false)) std::fputs("\r\033[K", stderr);
}

// The bytes of the first character, or 0 if it is a control character or not UTF-8.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7F ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if ((next & 0xC0U) != 0x80U) return 0;
    code = code << 6U | (next & 0x3FU);
  }
  constexpr std::array<unsigned, 3> least = {0xA0, 0x800, 0x10000};  // 0x80 to 0x9F are controls too
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least.at(length - 2) && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

std::string escaped(std::string_view text, std::string_view kept) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = kept.find(text[0]) != std::string_view::npos ? 1 : printable_length(text);
    result +=
        length != 0 ? text.substr(0, length) : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::size_t terminal_columns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

}  // namespace

void print(std::string_view text) {
  erase_bar();
  if (text.empty()) return;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(ErrorKind::failed,
                "cannot write to standard output: " + std::generic_category().message(errno));
  }
}

void note(std::string_view message) {
  erase_bar();
  // A message may quote a compiler's log.
  std::string line = "kiln: " + escaped(message, "\n\t");
  if (!line.ends_with('\n')) line += '\n';
  std::fputs(line.c_str(), stderr);
}

std::string printable(std::string_view text) { return escaped(text, ""); }

void show_progress(double fraction, std::string_view label) {
  if (isatty(STDERR_FILENO) == 0) return;
  const double done = std::clamp(fraction, 0.0, 1.0);
  const std::string bar(static_cast<std::size_t>(done * bar_width), '#');
  const std::string line = fmt::format("[{:-<{}}] {:3.0f}% {}", bar, bar_width, 100 * done, printable(label));
  // A line that wraps could not be drawn over.
  std::fputs(("\r" + line.substr(0, terminal_columns() - 1) + "\033[K").c_str(), stderr);
  bar_is_shown = true;
}

Options with_warnings(Options options) {
  options.log = [verbose = options.log](LogLevel level, const std::string& message) {
    if (level == LogLevel::warning) note("warning: " + message);
    if (level != LogLevel::warning && verbose) verbose(level, message);
  };
  return options;
}

}  // namespace kiln::cli
