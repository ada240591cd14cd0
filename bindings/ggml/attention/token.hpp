// Attention for one token, with the lanes along a head. The keys that it sees are gathered and converted
// once, for all of the query heads that share them.
#pragma once

#include <algorithm>

#include "bindings/ggml/attention/head.hpp"

namespace kiln::ggml {

// A running softmax for each head of the group: its sums, then its maximum and its total.
class TokenState {
 public:
  TokenState(const Sizes& sizes, float* data) : size_(sizes.value_size), data_(data) {}

  static i64 floats(const Sizes& sizes) { return sizes.group * (sizes.value_size + spare); }

  [[nodiscard]] float* sums(i64 head) const { return data_ + head * (size_ + spare); }
  [[nodiscard]] float& maximum(i64 head) const { return sums(head)[size_]; }
  [[nodiscard]] float& total(i64 head) const { return sums(head)[size_ + 1]; }

  // Takes in the state of other keys.
  void merge(i64 head, const TokenState& other) const {
    const float top = most(maximum(head), other.maximum(head));
    const float mine = std::exp2(maximum(head) - top);
    const float theirs = std::exp2(other.maximum(head) - top);
    for (i64 i = 0; i < size_; i += lanes)
      cpu::store(sums(head) + i,
                 cpu::load<Floats>(sums(head) + i) * mine + cpu::load<Floats>(other.sums(head) + i) * theirs);
    total(head) = total(head) * mine + other.total(head) * theirs;
    maximum(head) = top;
  }

 private:
  static constexpr i64 spare = 16;  // keeps the sums aligned

  i64 size_;
  float* data_;
};

class TokenKernel {
 public:
  TokenKernel(const Head& head, float* scratch)
      : head_(head),
        queries_(scratch),
        keys_(queries_ + head.group * head.key_size),
        values_(keys_ + batch * head.key_size) {}

  static i64 scratch_floats(const Sizes& sizes) {
    return (sizes.group + batch) * sizes.key_size + batch * sizes.value_size;
  }

  // Takes every `splits`-th block of columns, so that the unused end of a cache is shared evenly.
  void run(i64 token, i64 split, i64 splits, const TokenState& state) {
    for (i64 h = 0; h < head_.group; ++h) {
      head_.load_query(token * head_.group + h, queries_ + h * head_.key_size);
      std::fill_n(state.sums(h), head_.value_size, 0.0F);
      state.maximum(h) = attention::no_maximum;
      state.total(h) = 0;
    }
    const u8* mask = head_.mask_row(token);
    for (i64 block = split * block_keys; block < head_.columns; block += splits * block_keys) {
      for (i64 column = block; column < least(block + block_keys, head_.columns); column += lanes)
        gather(column, head_.biases(mask, column), state);
    }
    if (count_ > 0) take_batch(state);
  }

 private:
  static constexpr i64 batch = 32;

  void gather(i64 column, Floats biases, const TokenState& state) {
    if (cpu::largest_of(biases) == -INFINITY) return;
    for (int lane = 0; lane < lanes; ++lane) {
      if (biases[lane] == -INFINITY) continue;
      head_.load_column(column + lane, keys_ + count_ * head_.key_size, values_ + count_ * head_.value_size);
      biases_[count_] = biases[lane];
      if (++count_ == batch) take_batch(state);
    }
  }

  // Of a vector of the batch's keys.
  [[nodiscard]] KILN_ON_CPU Floats logits_of(const float* query, i64 first) const {
    const i64 size = head_.key_size;
    Floats products[lanes] = {};
    KILN_ROLLED for (i64 i = 0; i < size; i += lanes) {
      const auto part = cpu::load<Floats>(query + i);
      const float* key = keys_ + first * size + i;
      KILN_UNROLLED for (int lane = 0; lane < lanes; ++lane, key += size) products[lane] =
          cpu::fma(part, cpu::load<Floats>(key), products[lane]);
    }
    return cpu::flash::fold_all<lanes, 1>(products) + cpu::load<Floats>(biases_ + first);
  }

  template <int Vectors>
  KILN_ON_CPU void add_values(const float* weights, float shrink, float* sums, i64 first) const {
    cpu::dense::Tile<1, Vectors> tile;
    tile.template accumulate<1>(
        count_, [&](int /*row*/, i64 key) KILN_LAMBDA { return weights[key]; },
        [&](i64 key, int v)
            KILN_LAMBDA { return cpu::load<Floats>(values_ + key * head_.value_size + first + v * lanes); },
        cpu::dense::Nothing{});
    tile.each([&](int /*row*/, int v, Floats sum) KILN_LAMBDA {
      float* place = sums + first + v * lanes;
      cpu::store(place, cpu::fma(cpu::load<Floats>(place), cpu::splat(shrink), sum));
    });
  }

  __attribute__((noinline)) void take_batch(const TokenState& state) {
    const i64 padded = round_up(count_, lanes);
    std::fill(biases_ + count_, biases_ + padded, -INFINITY);
    std::fill(keys_ + count_ * head_.key_size, keys_ + padded * head_.key_size, 0.0F);
    for (i64 h = 0; h < head_.group; ++h) {
      alignas(64) float weights[batch];
      Floats top = cpu::splat(state.maximum(h));
      for (i64 key = 0; key < padded; key += lanes) {
        const Floats logits = logits_of(queries_ + h * head_.key_size, key);
        cpu::store(weights + key, logits);
        top = cpu::larger(top, logits);
      }
      const float maximum = cpu::largest_of(top);
      const float shrink = cpu::flash::power_of_two(cpu::splat(state.maximum(h) - maximum))[0];
      Floats total = {};
      for (i64 key = 0; key < padded; key += lanes) {
        const Floats weight = cpu::flash::power_of_two(cpu::load<Floats>(weights + key) - maximum);
        cpu::store(weights + key, weight);
        total += weight;
      }
      state.maximum(h) = maximum;
      state.total(h) = state.total(h) * shrink + cpu::sum_of(total);
      i64 first = 0;
      for (; first + 8 * lanes <= head_.value_size; first += 8 * lanes)
        add_values<8>(weights, shrink, state.sums(h), first);
      for (; first + 4 * lanes <= head_.value_size; first += 4 * lanes)
        add_values<4>(weights, shrink, state.sums(h), first);
      for (; first < head_.value_size; first += lanes) add_values<1>(weights, shrink, state.sums(h), first);
    }
    count_ = 0;
  }

  const Head& head_;
  float* queries_;
  float* keys_;
  float* values_;
  alignas(64) float biases_[batch] = {};
  i64 count_ = 0;
};

}  // namespace kiln::ggml
