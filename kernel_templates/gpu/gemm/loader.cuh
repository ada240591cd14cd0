// Brings a block's tile of one operand to shared memory, a step at a time. A Source has:
//
//     along_k                     whether neighbours in memory differ in k, and not in their line
//     gathers                     whether it is read a value at a time, and not 16 bytes
//     Line, element, lines
//     has_vectors(count)          whether each aligned run of `count` values is one in memory, and aligned
//     line(index), depth(k)       the two parts of a value's place, so that each is worked out once
//     spot(line, depth)           the place
//
// A Tile has `value_bytes`, `lines`, `depth`, and offset(outer, vector) in its own order of the Source's.
// Lines past the last repeat it, and reach no output. Values past the end of k are zero.
#pragma once

#include "kernel_templates/gpu/mma.cuh"

namespace kiln::gpu::gemm {

struct Spot {
  const u8* address;
  bool inside;  // else the value is zero
};

// A Source with a stride.
template <bool AlongK, bool Gathers>
struct Matrix {
  using Line = const u8*;
  static constexpr bool along_k = AlongK;
  static constexpr bool gathers = Gathers;

  Element element;
  const u8* data;
  i64 lines;
  i64 stride;
  i64 run;  // values that may be read in one stride

  [[nodiscard]] KILN_DEVICE bool has_vectors(int count) const {
    return run % count == 0 && has_aligned_rows(element, data, stride, 2);
  }
  [[nodiscard]] KILN_DEVICE const u8* line(i64 index) const {
    return kept(data + index * (AlongK ? stride : 1) * bytes_of(element));
  }
  [[nodiscard]] KILN_DEVICE i64 depth(i64 k) const { return k * ((AlongK ? 1 : stride) * bytes_of(element)); }
  static KILN_DEVICE Spot spot(const u8* line, i64 depth) { return {line + depth, true}; }
};

template <class Source, class Tile, int Threads>
class Loader {
  static constexpr bool along_k = Source::along_k;
  static constexpr int vector = 16 / Tile::value_bytes;
  // Neighbouring threads take neighbouring pieces of `grain` values.
  static constexpr int grain = Source::gathers && !along_k ? 1 : vector;
  static constexpr int run = along_k ? Tile::depth : Tile::lines;
  static constexpr int inner = run / grain;
  static constexpr int all_pieces = Tile::lines * Tile::depth / grain;
  static constexpr int pieces = most(all_pieces / Threads, 1);
  static_assert(!along_k || inner <= Threads);
  static constexpr int own_lines = along_k ? pieces : most(inner / Threads, 1);

 public:
  KILN_DEVICE Loader(const Source& source, i64 first_line, i64 k) : source_(source), k_(static_cast<u32>(k)) {
    const i64 last = along_k ? source.lines - 1 : (source.lines - 1) & -grain;
    KILN_UNROLL for (int i = 0; i < own_lines; ++i)
      lines_[i] = source.line(least(first_line + (along_k ? outer_of(i) : inner_of(i)), last));
  }

  // False if the caller's pointers and strides leave only fill().
  static KILN_DEVICE bool is_ready(const Source& source) {
    return Source::gathers || (bytes_of(source.element) == Tile::value_bytes && source.has_vectors(vector));
  }

  KILN_DEVICE void start(u8* tile, u32 step) {
    if (!has_pieces()) return;
    KILN_UNROLL for (int i = 0; i < pieces * (Source::gathers ? grain : 1); ++i) {
      const int piece = Source::gathers ? i / grain : i;
      // In 64 bits, so that the constant may become an offset in the instruction.
      const i64 k = i64{step * Tile::depth + (along_k ? inner_of(0) : outer_of(0))} +
                    (along_k ? (Source::gathers ? i % grain : 0) : piece * Threads / inner);
      const Spot spot = source_.spot(lines_[piece % own_lines], source_.depth(k));
      const bool inside = spot.inside && (k_ % Tile::depth == 0 || static_cast<u32>(k) < k_);
      if constexpr (Source::gathers) {
        gathered_.at[i] = load_bits(source_.element, spot.address, inside);
      } else {
        copy_or_zero(tile + offset_of(piece), spot.address, inside);
      }
    }
  }

  // As late as it may be, so that the loads have had time.
  KILN_DEVICE void finish(u8* tile) const {
    if constexpr (Source::gathers) {
      if (!has_pieces()) return;
      KILN_UNROLL for (int piece = 0; piece < pieces; ++piece) {
        if constexpr (grain == 1) {
          store_shared_bits<Tile::value_bytes>(source_.element, tile + offset_of(piece), gathered_.at[piece]);
        } else {
          store_shared(tile + offset_of(piece), packed(gathered_.at + piece * grain));
        }
      }
    }
  }

  // Both at once, for any Source, in little code and few registers.
  static KILN_DEVICE void fill(const Source& source, i64 first_line, i64 k, u8* tile, u32 step) {
    constexpr int values = Tile::lines * Tile::depth;
    constexpr int batch = least(most(values / Threads, 1), 4);
    KILN_NO_UNROLL for (u32 first = thread_index().x; first < values; first += batch * Threads) {
      u32 bits[batch];
      KILN_UNROLL for (int i = 0; i < batch; ++i) {
        const u32 index = first + i * Threads;
        const u32 depth = step * Tile::depth + (along_k ? index % run : index / run);
        const i64 line = least(first_line + (along_k ? index / run : index % run), source.lines - 1);
        const Spot spot = source.spot(source.line(line), source.depth(depth));
        bits[i] = load_bits(source.element, spot.address, spot.inside && depth < k);
      }
      KILN_UNROLL for (int i = 0; i < batch; ++i)
        store_shared_bits<Tile::value_bytes>(
            source.element, tile + value_offset((first + i * Threads) / run, (first + i * Threads) % run),
            bits[i]);
    }
  }

 private:
  static KILN_DEVICE bool has_pieces() { return all_pieces >= Threads || thread_index().x < all_pieces; }
  static KILN_DEVICE u32 inner_of(int piece) {
    return (thread_index().x % inner + piece * Threads % inner) * grain;
  }
  static KILN_DEVICE u32 outer_of(int piece) { return thread_index().x / inner + piece * Threads / inner; }

  static KILN_DEVICE u32 value_offset(u32 outer, u32 value) {
    return Tile::offset(outer, value / vector) + value % vector * Tile::value_bytes;
  }

  // A Tile's pattern repeats every 8 rows, so most of this is a constant.
  static KILN_DEVICE u32 offset_of(int piece) {
    const u32 whole = piece * Threads / inner / 8 * 8;
    return value_offset(outer_of(piece) - whole, inner_of(piece)) + Tile::offset(whole, 0);
  }

  [[nodiscard]] KILN_DEVICE Words<4> packed(const u32* bits) const {
    Words<4> words;
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      if constexpr (Tile::value_bytes == 4) {
        words.at[i] = bits_as<u32>(element_in(source_.element, bits + i, 0));
      } else {
        words.at[i] = byte_perm(bits[2 * i], bits[2 * i + 1], 0x5410);
      }
    }
    return words;
  }

  const Source source_;
  const u32 k_;
  typename Source::Line lines_[own_lines];
  Registers<Source::gathers ? pieces * grain : 0> gathered_ = {};
};

}  // namespace kiln::gpu::gemm
