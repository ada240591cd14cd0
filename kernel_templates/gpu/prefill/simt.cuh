// Prefill attention in F32 on the ordinary cores: a Math for frame.cuh. A warp's lanes are 4 or 8 along the
// queries, by 8 along the keys and then along the head. The weights change lanes through shared memory.
#pragma once

#include "kernel_templates/gpu/matmul/edges.cuh"
#include "kernel_templates/gpu/prefill/frame.cuh"

namespace kiln::gpu::prompt {

template <Tuning T, int /*MostWidth*/, int MostSpan>
class SimtMath {
 public:
  static constexpr int value_bytes = 4;
  static constexpr float headroom = 0;
  static constexpr int team = 8;
  static constexpr int own_rows = T.rows / (warp_size / team);
  static constexpr int own_keys = T.keys / team;

  KILN_DEVICE explicit SimtMath(const Layout& layout) : layout_(layout) {}

  static KILN_DEVICE int row(int i) { return flash::lane_number() / team * own_rows + i; }
  static KILN_DEVICE int key(int j) { return j * team + flash::lane_number() % team; }
  KILN_DEVICE float& logit(int i, int j) { return logits_[j][i]; }

  KILN_DEVICE void score(const u8* queries, const u8* keys) {
    KILN_UNROLL for (int at = 0; at < own_rows * own_keys; ++at)
      logit(at / own_keys, at % own_keys) = 0;
    KILN_NO_UNROLL for (int byte = 0; byte < 4 * layout_.width; byte += 64) {
      KILN_UNROLL for (int i = 0; i < 64; i += 16)
        score_quad(queries + byte + i, keys + byte + i);
    }
  }

  KILN_DEVICE void rescale(int i, float factor) {
    KILN_UNROLL for (float& sum : sums_[i])
      sum *= factor;
  }

  // The barriers of the frame keep one tile's weights from the next's.
  KILN_DEVICE void add(const u8* values, u8* scratch) {
    u8* const weights = scratch + 4 * row(0);
    KILN_UNROLL for (int j = 0; j < own_keys; ++j) {
      KILN_UNROLL for (int i = 0; i < own_rows; i += run) {
        Words<run> words;
        KILN_UNROLL for (int r = 0; r < run; ++r)
          words.at[r] = bits_as<u32>(logits_[j][i + r]);
        store_shared(weights + key(j) * layout_.weight_pitch + 4 * i, words);
      }
    }
    warp_barrier();
    KILN_NO_UNROLL for (int first = 0; first < T.keys; first += 8) {
      KILN_UNROLL for (int j = 0; j < 8; ++j)
        add_key(weights + (first + j) * layout_.weight_pitch,
                values + (first + j) * layout_.value_pitch + 16 * key(0));
    }
  }

  KILN_DEVICE void write(u8* rows) const {
    KILN_UNROLL for (int i = 0; i < own_rows; ++i) {
      KILN_UNROLL for (int j = 0; j < own_values; j += 4) {
        if (j * team < layout_.span)
          store_quad(rows + row(i) * layout_.pitch + 16 * key(j / 4), &sums_[i][j]);
      }
    }
  }

 private:
  static constexpr int own_values = MostSpan / team;
  static constexpr int run = least(own_rows, 4);  // rows whose weights one load brings

  KILN_DEVICE void score_quad(const u8* queries, const u8* keys) {
    Floats<4> q[own_rows];
    KILN_UNROLL for (int i = 0; i < own_rows; ++i)
      q[i] = load_quad(queries + row(i) * layout_.pitch);
    KILN_UNROLL for (int j = 0; j < own_keys; ++j) {
      const Floats<4> k = load_quad(keys + key(j) * layout_.pitch);
      KILN_UNROLL for (int at = 0; at < 4 * own_rows; ++at) {
        float& sum = logit(at % own_rows, j);
        sum = multiply_add(q[at % own_rows].at[at / own_rows], k.at[at / own_rows], sum);
      }
    }
  }

  KILN_DEVICE void add_key(const u8* weights, const u8* values) {
    Floats<run> w[own_rows / run];
    KILN_UNROLL for (int i = 0; i < own_rows / run; ++i)
      w[i] = bits_as<Floats<run>>(load_shared<Words<run>>(weights + 4 * run * i));
    KILN_UNROLL for (int j = 0; j < own_values; j += 4) {
      if (j * team >= layout_.span) continue;
      const Floats<4> v = load_quad(values + 4 * j * team);
      KILN_UNROLL for (int at = 0; at < 4 * own_rows; ++at) {
        float& sum = sums_[at / 4][j + at % 4];
        sum = multiply_add(w[at / 4 / run].at[at / 4 % run], v.at[at % 4], sum);
      }
    }
  }

  const Layout layout_;
  float logits_[own_keys][own_rows] = {};
  float sums_[own_rows][own_values] = {};
};

template <class Q, Tuning T, class Shape>
using SimtCode = Code<Q, T, Shape, SimtMath>;

}  // namespace kiln::gpu::prompt
