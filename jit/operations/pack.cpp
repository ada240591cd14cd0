#include "kiln/pack.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "kiln/operations/matmul_signature.hpp"

namespace kiln {
namespace {

// Calls move(offset in the row, offset in its strip, width) for each piece of one of a strip's rows.
template <class Move>
void each_piece(const Format& format, std::int64_t k, std::size_t row, Move move) {
  std::size_t offset = 0;
  const auto take = [&](auto width, int count) {
    for (int piece = 0; piece < count; ++piece, offset += width)
      move(offset, offset * rows16::rows + row * width, width);
  };
  const auto take_odd = [&](int bytes) {
    if (bytes == 1) take(std::integral_constant<std::size_t, 1>{}, 1);
    if (bytes == 2) take(std::integral_constant<std::size_t, 2>{}, 1);
    if (bytes == 3) take(std::integral_constant<std::size_t, 3>{}, 1);
  };
  const rows16::Cuts cuts = format.cuts;
  for (std::int64_t left = k / format.block_weights; left > 0; --left) {
    take_odd(cuts.head);
    take(std::integral_constant<std::size_t, 4>{}, cuts.words);
    take_odd(cuts.tail);
  }
}

// From GGUF rows to `layout`, or back.
template <bool Packing>
void reorder(const Format& format, Layout layout, std::int64_t n, std::int64_t k, const std::byte* from,
             std::byte* to) {
  const std::size_t row_bytes = packed_bytes(format, Layout::gguf, 1, k);
  const std::size_t given = packed_bytes(format, Packing ? Layout::gguf : layout, n, k);
  const std::size_t bytes = packed_bytes(format, Packing ? layout : Layout::gguf, n, k);
  if (from == nullptr || to == nullptr || (std::less{}(from, to + bytes) && std::less{}(to, from + given))) {
    throw Error(ErrorKind::invalid_input,
                std::string(Packing ? "pack" : "unpack") + " needs two buffers that do not overlap");
  }
  if (layout == Layout::gguf) {
    std::memcpy(to, from, bytes);
    return;
  }
  const std::size_t strip_bytes = row_bytes * rows16::rows;
  if (bytes > given) std::memset(to + bytes - strip_bytes, 0, strip_bytes);
  for (std::size_t row = 0; row < static_cast<std::size_t>(n); ++row) {
    const std::size_t plain = row * row_bytes;
    const std::size_t strip = row / rows16::rows * strip_bytes;
    each_piece(format, k, row % rows16::rows, [=](std::size_t in_row, std::size_t in_strip, auto width) {
      if constexpr (Packing) {
        std::memcpy(to + strip + in_strip, from + plain + in_row, width);
      } else {
        std::memcpy(to + plain + in_row, from + strip + in_strip, width);
      }
    });
  }
}

}  // namespace

Layout preferred_layout(const Format& /*format*/, DeviceKind kind) {
  return kind == DeviceKind::cpu ? Layout::rows16 : Layout::gguf;
}

std::size_t packed_bytes(const Format& format, Layout layout, std::int64_t n, std::int64_t k) {
  MatMulSignature::check_shape({.n = n, .k = k}, format.name, format.block_weights);
  const std::int64_t rows = layout == Layout::rows16 ? round_up(n, rows16::rows) : n;
  return static_cast<std::size_t>(rows * (k / format.block_weights) * format.block_bytes);
}

void pack(const Format& format, Layout layout, std::int64_t n, std::int64_t k, const void* rows,
          void* packed) {
  reorder<true>(format, layout, n, k, static_cast<const std::byte*>(rows), static_cast<std::byte*>(packed));
}

void unpack(const Format& format, Layout layout, std::int64_t n, std::int64_t k, const void* packed,
            void* rows) {
  reorder<false>(format, layout, n, k, static_cast<const std::byte*>(packed), static_cast<std::byte*>(rows));
}

}  // namespace kiln
