#include "jit/cache/manifest_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Tokens = std::vector<std::string_view>;

constexpr std::int64_t manifest_version = 1;
constexpr std::string_view kernel_field = "@kernel";  // no member can have this name

[[noreturn]] void refuse_line(int line, std::string_view why) {
  throw Error(ErrorKind::invalid_input, fmt::format("line {}: {}", line, why));
}

template <class Integer>
std::optional<Integer> whole_number(std::string_view text, int base = 10) {
  Integer number = 0;
  const char* const end = text.end();
  const auto [stop, error] = std::from_chars(text.begin(), end, number, base);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

// A first character that would make it a number, a comment or the header is escaped too.
std::string escape(std::string_view word) {
  std::string text;
  const bool misleads =
      word == "kiln" || word == kernel_field || whole_number<std::int64_t>(word).has_value();
  for (const char c : word) {
    const bool plain = c > ' ' && c <= '~' && c != '%' && c != '=' && c != '#' && !(misleads && text.empty());
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return text;
}

std::string unescape(std::string_view word, int line) {
  std::string text;
  for (std::size_t i = 0; i < word.size(); ++i) {
    if (word[i] != '%') {
      text += word[i];
      continue;
    }
    const auto code = whole_number<unsigned char>(word.substr(i + 1, 2), 16);
    if (!code || i + 2 >= word.size()) refuse_line(line, "'%' needs two hexadecimal digits");
    text += static_cast<char>(*code);
    i += 2;
  }
  return text;
}

// Hands out the lines that hold more than blanks and a comment.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_too_long() const { return length_ > longest_manifest_line; }

  // Empty at the end.
  Tokens next() {
    Tokens words;
    while (words.empty() && !rest_.empty()) {
      ++number_;
      length_ = std::min(rest_.find_first_of("\r\n"), rest_.size());
      std::string_view line = rest_.substr(0, std::min(length_, longest_manifest_line));
      rest_.remove_prefix(length_);
      if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
      for (line = line.substr(0, line.find('#')); !line.empty();) {
        const std::size_t end = std::min(line.find_first_of(" \t"), line.size());
        if (end > 0) words.push_back(line.substr(0, end));
        line.remove_prefix(std::min(end + 1, line.size()));
      }
    }
    return words;
  }

 private:
  std::string_view rest_;
  int number_ = 0;
  std::size_t length_ = 0;
};

bool is_header(const Tokens& words) {
  return words.size() >= 2 && words[0] == "kiln" && words[1] == "manifest";
}

void check_version(const Tokens& header, int line) {
  const auto version = header.size() > 2 ? whole_number<std::int64_t>(header[2]) : std::nullopt;
  if (version > manifest_version) {
    refuse_line(line,
                fmt::format("it has format version {}, and this kiln reads up to version {}; upgrade kiln",
                            *version, manifest_version));
  }
  if (version != manifest_version || header.size() > 3)
    refuse_line(line, fmt::format("the header should be '{}'", manifest_header));
}

Request request_from(const Tokens& words, int line) {
  const auto is_field = [](std::string_view word) { return word.find('=') != std::string_view::npos; };
  if (words.size() < 2 || is_field(words[0]) || is_field(words[1]))
    refuse_line(line, "a problem is an operation, a type and its fields, as in 'matmul q4_k m=1 n=64 k=256'");
  Request request{unescape(words[0], line), unescape(words[1], line)};
  for (const std::string_view word : std::span(words).subspan(2)) {
    const std::size_t equals = word.find('=');
    if (!is_field(word) || equals == 0)
      refuse_line(line, fmt::format("'{}' is not NAME=VALUE", escape(word.substr(0, 60))));
    const std::string_view name = word.substr(0, equals);
    const std::string_view value = word.substr(equals + 1);
    if (name == kernel_field) {
      request.kernels.push_back(unescape(value, line));
    } else {
      const auto number = whole_number<std::int64_t>(value);
      request.fields.push_back(
          {unescape(name, line), number ? Value(*number) : Value(unescape(value, line))});
    }
  }
  return request;
}

}  // namespace

std::string manifest_line(const Request& request) {
  std::string line = escape(request.op) + " " + escape(request.quant);
  for (const Field& field : request.fields) {
    const auto* word = std::get_if<std::string>(&field.value);
    line +=
        fmt::format(" {}={}", escape(field.name), word != nullptr ? escape(*word) : to_string(field.value));
  }
  for (const std::string& kernel : request.kernels)
    line += fmt::format(" {}={}", kernel_field, escape(kernel));
  return line;
}

bool starts_like_manifest(std::string_view text) { return is_header(Lines(text).next()); }

std::vector<ManifestEntry> parse_manifest(std::string_view text) {
  if (text.size() > largest_manifest)
    throw Error(ErrorKind::invalid_input, "a manifest may have at most 16 MiB");
  if (!starts_like_manifest(text)) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("it is no manifest, which is UTF-8 text that starts with '{}'", manifest_header));
  }
  std::vector<ManifestEntry> entries;
  std::set<std::string> seen;
  Lines lines(text);
  for (Tokens words = lines.next(); !words.empty(); words = lines.next()) {
    if (lines.is_too_long()) refuse_line(lines.number(), "it is longer than 16 KiB");
    // Joined files repeat their header.
    if (is_header(words)) {
      check_version(words, lines.number());
    } else if (Request request = request_from(words, lines.number());
               seen.insert(manifest_line(request)).second) {
      entries.push_back({lines.number(), std::move(request)});
    }
  }
  return entries;
}

}  // namespace kiln::detail
