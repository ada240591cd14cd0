#include "jit/formats/text.hpp"

#include <fmt/core.h>
#include <iconv.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t chunk_bytes = 1 << 16;
constexpr std::string_view gzip_mark = "\x1f\x8b";

void check_size(std::size_t size, std::size_t limit, std::string_view name) {
  if (size > limit) refuse_file(name, fmt::format("it holds more than the limit of {} MiB", limit >> 20));
}

std::string unzipped(std::string& bytes, std::string_view name, std::size_t limit) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::string text;
  std::array<char, chunk_bytes> chunk;
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) refuse_file(name, "the gzip data is cut short");
    if (status != Z_OK && status != Z_STREAM_END) refuse_file(name, "the gzip data is damaged");
    check_size(text.size() + chunk.size() - stream.avail_out, limit, name);
    text.append(chunk.data(), chunk.size() - stream.avail_out);
    if (status != Z_STREAM_END) continue;
    // Gzip files may be joined end to end, and padded with zeros.
    if (bytes.find_first_not_of('\0', bytes.size() - stream.avail_in) == std::string::npos) return text;
    inflateReset(&stream);
  }
}

std::string from_utf16(std::string& bytes, std::string_view name) {
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter == reinterpret_cast<iconv_t>(-1)) refuse_file(name, "it is UTF-16; save it as UTF-8");
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) refuse_file(name, "its UTF-16 text is damaged");
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

void refuse_file(std::string_view name, std::string_view why) {
  throw Error(ErrorKind::invalid_input, fmt::format("{}: {}", name, why));
}

std::string read_bytes(const std::string& file) {
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(file, no_size); !no_size)
    check_size(size, largest_text, file);
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(file.c_str(), "rbe"));
  if (!stream) refuse_file(file, std::generic_category().message(errno));
  std::string bytes;
  std::array<char, chunk_bytes> chunk;
  while (std::feof(stream.get()) == 0) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), stream.get());
    if (std::ferror(stream.get()) != 0) refuse_file(file, std::generic_category().message(errno));
    check_size(bytes.size() + count, largest_text, file);
    bytes.append(chunk.data(), count);
  }
  return bytes;
}

std::string decode_text(std::string bytes, std::string_view name, std::size_t limit) {
  check_size(bytes.size(), limit, name);
  if (bytes.starts_with(gzip_mark)) bytes = unzipped(bytes, name, limit);
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) bytes = from_utf16(bytes, name);
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xd0\xcf\x11\xe0"))
    refuse_file(name, "it is a workbook or a zip archive; save the table as CSV");
  if (bytes.starts_with("version https://git-lfs"))
    refuse_file(name, "it is a Git LFS pointer; `git lfs pull` gets the real file");
  if (bytes.find('\0') != std::string::npos) refuse_file(name, "it is not text in UTF-8, nor gzip");
  const std::size_t start = bytes.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) refuse_file(name, "it is empty");
  if (bytes[start] == '<') refuse_file(name, "it is HTML or XML, which kiln does not read");
  return bytes;
}

std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z') plain += static_cast<char>(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c & 0x80) != 0) plain += c;
  }
  return plain;
}

std::string quoted_text(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string shown;
  for (const char c : text.substr(0, longest)) {
    // The first would end an exception's message.
    shown += c == '\0' ? "\\0" : c == '\n' ? "\\n" : std::string(1, c);
  }
  return fmt::format("'{}{}'", shown, text.size() > longest ? "..." : "");
}

}  // namespace kiln::detail
