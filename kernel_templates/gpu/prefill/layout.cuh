// The sizes of prefill attention on the GPU, for its device code and its launch plan alike.
#pragma once

#include "kernel_templates/common/prefill_attention.hpp"
#include "kernel_templates/gpu/mma.cuh"

namespace kiln::gpu::prompt {

struct Tuning {
  int warps = 4;
  int heads = 1;  // query heads of one KV head, among which a block divides its warps
  int rows = 16;  // queries of one warp
  int keys = 32;  // in one tile
};

inline constexpr int max_head_size = 512;
inline constexpr int max_span = 256;

// The outputs of a long head would not fit in registers, so `slices` blocks each take a `span` of them.
// Shared memory holds a tile of keys, one of values, each warp's queries, and in F32 each warp's weights.
struct Layout {
  KILN_INLINE constexpr Layout(Tuning t, int value_bytes, i64 head_size)
      : width(static_cast<int>(round_up(most<i64>(head_size, 1), 16))),
        slices(static_cast<int>(ceil_div(width, max_span))),
        span(static_cast<int>(round_up(width / slices, value_bytes == 2 ? 16 : 32))),
        pitch(most(width, span) * value_bytes + 16),
        value_pitch(span * value_bytes + 16),
        block_tokens(t.warps / t.heads * t.rows),
        weight_pitch(value_bytes == 2 ? 0 : 4 * t.rows + 16),
        warp_bytes(t.rows * pitch + t.keys * weight_pitch),
        shared_bytes(t.keys * (pitch + value_pitch) + t.warps * warp_bytes) {}

  int width;  // of a head, with its padding of zeros
  int slices;
  int span;
  int pitch;  // these two are odd numbers of vectors, so that 8 rows lie in different banks
  int value_pitch;
  int block_tokens;
  int weight_pitch;
  int warp_bytes;
  int shared_bytes;
};

// About how many registers a thread needs.
KILN_INLINE constexpr int registers_for(Tuning t, int span, int warp = warp_size) {
  return t.rows * (span + t.keys + 32) / warp + 48;
}

}  // namespace kiln::gpu::prompt
