#include "jit/cache/envelope.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>
#include <system_error>

#include "jit/cache/file_io.hpp"

namespace kiln::detail {
namespace {

using ByteView = std::span<const std::byte>;

// Every later format keeps the magic, the version, the length and the closing checksum where they are. That
// is how a newer file is told from a damaged one.
constexpr std::string_view magic = "KILN\r\n\x1a\n";
constexpr std::size_t version_at = 8;
constexpr std::size_t kind_at = 12;
constexpr std::size_t length_at = 16;
constexpr std::size_t key_at = 24;
constexpr std::size_t key_bytes = 32;
constexpr std::size_t header_bytes = key_at + key_bytes;
constexpr std::size_t checksum_bytes = sizeof(XXH128_canonical_t);

constexpr int compression_level = 9;

std::size_t largest_payload(EntryKind kind) {
  if (kind == EntryKind::record) return std::size_t{16} << 20U;
  return kind == EntryKind::bundle ? std::size_t{2} << 30U : std::size_t{256} << 20U;
}

ByteView view(std::string_view text) { return std::as_bytes(std::span(text)); }

void append(Bytes& bytes, ByteView more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

template <class Integer>
void append_integer(Bytes& bytes, Integer value) {
  for (std::size_t i = 0; i < sizeof value; ++i) bytes.push_back(static_cast<std::byte>(value >> (8 * i)));
}

template <class Integer>
Integer integer_at(ByteView bytes, std::size_t offset) {
  Integer value = 0;
  for (std::size_t i = 0; i < sizeof value; ++i) value |= static_cast<Integer>(bytes[offset + i]) << (8 * i);
  return value;
}

Bytes checksum(ByteView bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return bytes_of_object(canonical);
}

Bytes compress(ByteView payload) {
  Bytes frame(ZSTD_compressBound(payload.size()));
  const std::size_t size =
      ZSTD_compress(frame.data(), frame.size(), payload.data(), payload.size(), compression_level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // the only way to fail with that much room
  frame.resize(size);
  return frame;
}

// The buffer grows with what really comes out, not with the size that the frame claims.
Bytes decompress(ByteView frame, std::size_t limit) {
  const auto claimed = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (claimed > limit) throw_damaged("its contents have no size, or one past the limit");
  // Making one takes longer than unpacking a record.
  using Context = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;
  static std::atomic<ZSTD_DCtx*> spare = nullptr;
  Context context(spare.exchange(nullptr), &ZSTD_freeDCtx);
  if (!context) context.reset(ZSTD_createDCtx());
  if (!context) throw std::bad_alloc();
  Bytes payload;
  ZSTD_inBuffer input{frame.data(), frame.size(), 0};
  for (std::size_t room = std::size_t{1} << 20U;; room *= 4) {
    const std::size_t done = payload.size();
    payload.resize(std::min<std::size_t>(room, claimed));
    ZSTD_outBuffer output{payload.data(), payload.size(), done};
    const std::size_t pending = ZSTD_decompressStream(context.get(), &output, &input);
    const bool filled = output.pos == output.size;
    if (pending == 0 && output.pos == claimed && input.pos == input.size) {
      // One that took a second round holds large buffers.
      if (done == 0) context.reset(spare.exchange(context.release()));
      return payload;
    }
    if (ZSTD_isError(pending) != 0 || !filled || room >= claimed) throw_damaged("its contents do not unpack");
  }
}

// Needs only the file's first bytes, so that a large foreign file is refused unread.
void check_header(ByteView start, std::uint64_t size, EntryKind kind) {
  if (size == 0) throw_damaged("it is empty");
  const std::size_t compared = std::min(start.size(), magic.size());
  if (!std::ranges::equal(start.first(compared), view(magic).first(compared))) {
    throw BadEntry(BadEntry::Fault::damaged, "not one of kiln's files, or damaged at its start");
  }
  if (start.size() < header_bytes || size < header_bytes + checksum_bytes) throw_damaged("it is cut short");
  const auto length = integer_at<std::uint64_t>(start, length_at);
  if (length != size) throw_damaged(fmt::format("it has {} bytes, and should have {}", size, length));
  if (size > header_bytes + ZSTD_compressBound(largest_payload(kind)) + checksum_bytes) {
    throw_damaged("it is larger than its kind can be");
  }
}

Bytes read_whole(EntryKind kind, const std::filesystem::path& file) {
  try {
    const OpenFile input(file, O_RDONLY | O_NONBLOCK);  // a pipe in the entry's place must not block
    const std::uint64_t size = input.size();
    check_header(input.read_start(std::min<std::uint64_t>(size, header_bytes)), size, kind);
    return input.read_start(size);
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    const bool gone = code == ENOENT || code == ENOTDIR || code == ESTALE;
    throw BadEntry(gone ? BadEntry::Fault::missing : BadEntry::Fault::unreadable, error.code().message());
  }
}

}  // namespace

void throw_damaged(std::string_view why) {
  throw BadEntry(BadEntry::Fault::damaged, fmt::format("damaged: {}", why));
}

bool is_digest(std::string_view text) {
  return text.size() == key_bytes && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Bytes seal(EntryKind kind, std::string_view key, ByteView payload) {
  if (!is_digest(key)) throw std::system_error(EINVAL, std::generic_category());
  if (payload.size() > largest_payload(kind)) throw std::system_error(EFBIG, std::generic_category());
  const Bytes frame = compress(payload);
  Bytes sealed(view(magic).begin(), view(magic).end());
  append_integer(sealed, format_version);
  append_integer(sealed, static_cast<std::uint32_t>(kind));
  append_integer<std::uint64_t>(sealed, header_bytes + frame.size() + checksum_bytes);
  append(sealed, view(key));
  append(sealed, frame);
  append(sealed, checksum(sealed));
  return sealed;
}

Bytes unseal(EntryKind kind, std::string_view key, ByteView sealed) {
  check_header(sealed, sealed.size(), kind);
  const ByteView covered = sealed.first(sealed.size() - checksum_bytes);
  if (!std::ranges::equal(checksum(covered), sealed.last(checksum_bytes))) {
    throw_damaged("its checksum does not match");
  }
  const auto version = integer_at<std::uint32_t>(sealed, version_at);
  if (version > format_version) {
    throw BadEntry(BadEntry::Fault::newer,
                   fmt::format("it has format version {}, and this kiln reads up to version {}; upgrade kiln",
                               version, format_version));
  }
  if (version == 0) throw_damaged("there is no format version 0");
  if (integer_at<std::uint32_t>(sealed, kind_at) != static_cast<std::uint32_t>(kind)) {
    throw_damaged("it is another kind of kiln file");
  }
  if (!std::ranges::equal(sealed.subspan(key_at, key_bytes), view(key))) {
    throw_damaged("it was stored under another name");
  }
  return decompress(covered.subspan(header_bytes), largest_payload(kind));
}

Bytes read_sealed(EntryKind kind, std::string_view key, const std::filesystem::path& file) {
  return unseal(kind, key, read_whole(kind, file));
}

}  // namespace kiln::detail
