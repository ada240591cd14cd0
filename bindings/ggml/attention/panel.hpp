// Attention for a panel of many queries, one in each lane. Logits and sums are held transposed, so both
// products broadcast keys and values as they come, and the softmax never adds across lanes.
#pragma once

#include <algorithm>

#include "bindings/ggml/attention/head.hpp"

namespace kiln::ggml {

class PanelKernel {
 public:
  static constexpr int rows = 4;                      // of a tile
  static constexpr int vectors = lanes == 8 ? 3 : 4;  // AVX2 has half the registers
  static constexpr i64 width = vectors * lanes;

  PanelKernel(const Head& head, float* scratch)
      : head_(head),
        queries_(scratch),
        sums_(queries_ + width * head.key_size),
        weights_(sums_ + width * head.value_size),
        keys_(weights_ + width * block_keys),
        values_(keys_ + block_keys * head.key_size) {}

  static i64 scratch_floats(const Sizes& sizes) {
    return (width + block_keys) * (sizes.key_size + sizes.value_size) + width * block_keys;
  }

  void run(i64 first) {
    const i64 count = least(width, head_.tokens * head_.group - first);
    start(first, count);
    for (i64 block = 0; block < head_.columns; block += block_keys) {
      if (const i64 keys = keys_in_sight(block); keys > 0) take_block(block, keys);
    }
    cpu::dense::copy_transposed<false>({Element::f32, sums_, width}, head_.value_size, width, keys_,
                                       head_.value_size);
    for (i64 lane = 0; lane < count; ++lane) {
      head_.store_result(first + lane, keys_ + lane * head_.value_size, maximum_[lane / lanes][lane % lanes],
                         total_[lane / lanes][lane % lanes]);
    }
  }

 private:
  // Before the first block and after the last, rows pass through the place of the keys and values.
  static_assert(width <= block_keys);

  void start(i64 first, i64 count) {
    for (i64 lane = 0; lane < width; ++lane) {
      const i64 query = first + least(lane, count - 1);
      head_.load_query(query, keys_ + lane * head_.key_size);
      masks_[lane] = head_.mask_row(query / head_.group);
    }
    cpu::dense::copy_transposed<false>({Element::f32, keys_, head_.key_size}, width, head_.key_size, queries_,
                                       width);
    std::fill_n(sums_, width * head_.value_size, 0.0F);
    std::fill_n(maximum_, vectors, cpu::splat(attention::no_maximum));
    std::fill_n(total_, vectors, Floats{});
  }

  // How far into a block any query sees.
  [[nodiscard]] i64 keys_in_sight(i64 block) const {
    for (i64 key = block_keys - lanes; key >= 0; key -= lanes) {
      Floats highest = head_.biases(masks_[width - 1], block + key);
      for (i64 lane = 0; lane < width; lane += head_.group)
        highest = cpu::larger(highest, head_.biases(masks_[lane], block + key));
      const i64 last = cpu::largest_of(highest > -INFINITY ? cpu::flash::lane_numbers() : cpu::splat(-1));
      if (last >= 0) return key + last + 1;
    }
    return 0;
  }

  void load_biases(i64 block, i64 keys) {
    for (i64 key = 0; key < keys; key += lanes) {
      KILN_ROLLED for (int v = 0; v < vectors; ++v) {
        Floats square[lanes];
        for (int i = 0; i < lanes; ++i) square[i] = head_.biases(masks_[v * lanes + i], block + key);
        cpu::transpose(square);
        KILN_UNROLLED for (int i = 0; i < lanes; ++i)
            cpu::store(weights_ + (key + i) * width + v * lanes, square[i]);
      }
    }
  }

  __attribute__((noinline)) void find_logits(i64 keys, Floats (&top)[vectors]) const {
    const i64 size = head_.key_size;
    KILN_ROLLED for (i64 key = 0; key < keys; key += rows) {
      float* logits = weights_ + key * width;
      cpu::dense::Tile<rows, vectors> tile;
      tile.each([&](int r, int v, Floats& sum)
                    KILN_LAMBDA { sum = cpu::load<Floats>(logits + r * width + v * lanes); });
      tile.accumulate<2>(size, keys_ + key * size, size, 1, queries_);
      tile.each([&](int r, int v, Floats sum) KILN_LAMBDA {
        cpu::store(logits + r * width + v * lanes, sum);
        top[v] = cpu::larger(top[v], sum);
      });
    }
  }

  __attribute__((noinline)) void add_values(i64 keys, const Floats (&shrink)[vectors]) const {
    const i64 size = head_.value_size;
    KILN_ROLLED for (i64 first = 0; first < size; first += rows) {
      float* sums = sums_ + first * width;
      cpu::dense::Tile<rows, vectors> tile;
      tile.each([&](int r, int v, Floats& sum)
                    KILN_LAMBDA { sum = cpu::load<Floats>(sums + r * width + v * lanes) * shrink[v]; });
      tile.accumulate<2>(keys, values_ + first, 1, size, weights_);
      tile.each([&](int r, int v, Floats sum) KILN_LAMBDA { cpu::store(sums + r * width + v * lanes, sum); });
    }
  }

  void take_block(i64 block, i64 keys) {
    for (i64 key = 0; key < keys; ++key)
      head_.load_column(block + key, keys_ + key * head_.key_size, values_ + key * head_.value_size);
    std::fill(keys_ + keys * head_.key_size, keys_ + round_up(keys, rows) * head_.key_size, 0.0F);
    load_biases(block, keys);

    Floats top[vectors];
    std::copy_n(maximum_, vectors, top);
    find_logits(keys, top);
    Floats shrink[vectors];
    for (int v = 0; v < vectors; ++v) {
      shrink[v] = cpu::flash::power_of_two(maximum_[v] - top[v]);
      Floats total = total_[v] * shrink[v];
      for (float* place = weights_ + v * lanes; place < weights_ + keys * width; place += width) {
        const Floats weight = cpu::flash::power_of_two(cpu::load<Floats>(place) - top[v]);
        cpu::store(place, weight);
        total += weight;
      }
      maximum_[v] = top[v];
      total_[v] = total;
    }
    add_values(keys, shrink);
  }

  Floats maximum_[vectors] = {};
  Floats total_[vectors] = {};
  const Head& head_;
  float* queries_;
  float* sums_;
  float* weights_;
  float* keys_;
  float* values_;
  const u8* masks_[width] = {};
};

}  // namespace kiln::ggml
