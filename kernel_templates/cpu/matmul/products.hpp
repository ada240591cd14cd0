// The two ways in which a tile multiplies a run of 32 weights by 32 activations.
//
// A product says how activations are kept (Run, encode), how `steps` operands are decoded from a run of
// weights (factors, operand), and how one output's sum takes them in (Sum).
#pragma once

#include "kernel_templates/cpu/matmul/biased_dot.hpp"
#include "kernel_templates/cpu/matmul/lane_readers.hpp"

namespace kiln::cpu {

inline constexpr int run_length = 32;

// 32 activations as bytes. For each of the weights' groups in the run it also has the terms that depend on
// the activations alone, so that weights need no offset and no zero point.
template <int Groups>
struct Int8Run {
  u32 bytes[run_length / 4];
  float scale;
  float sums[Groups];    // of the rounded activations
  i32 unbiased[Groups];  // BiasedDot's correction for the weight bytes' bias
};

struct FloatRun {
  float values[run_length];
};

inline namespace KILN_ISA {

inline constexpr int run_vectors = run_length / lanes;

// Rounded activations, and integer dot products of four weights at a time.
template <class Q>
struct Int8Product {
  static constexpr int groups = run_length / Q::group;
  static constexpr int steps = run_length / 4;
  static constexpr int group_steps = steps / groups;
  using Dot = BiasedDot<extreme_weight<Q>(false), extreme_weight<Q>(true), group_steps>;
  using Bytes = WeightBytes<Q, Dot::is_signed>;
  using Run = Int8Run<groups>;
  using Operand = Words;

  static KILN_ON_CPU void encode(const Floats (&x)[run_vectors], Run& run) {
    // Compared as integers, a NaN is the largest magnitude, so it reaches the scale and the results.
    Ints magnitudes = {};
    KILN_UNROLLED for (const Floats& values : x) magnitudes =
        larger(magnitudes, as<Ints>(values) & 0x7FFFFFFF);
    const auto largest = as<float>(largest_of(magnitudes));
    const float inverse = largest > 0x1p-120F ? 127.0F / largest : 0.0F;
    run.scale = largest * (1.0F / 127.0F);
    KILN_UNROLLED for (int group = 0; group < groups; ++group) {
      Ints sums = {};
      KILN_UNROLLED for (int i = group * run_vectors / groups; i < (group + 1) * run_vectors / groups; ++i) {
        const Ints rounded = nearest(x[i] * inverse);
        store_i8(run.bytes + i * lanes / 4, rounded);
        sums = as<Ints>(as<Words>(sums) + as<Words>(rounded));
      }
      if constexpr (HasMin<Q>)
        run.sums[group] = run.scale * static_cast<float>(static_cast<i16>(sum_of(as<Words>(sums))));
      if constexpr (Bytes::bias != 0) run.unbiased[group] = Dot::correction(Bytes::bias, as<Words>(sums));
    }
  }

  template <class Block>
  static KILN_ON_CPU Operand operand(const Block& block, const LaneFactors* /*factors*/, int run, int step) {
    return Bytes::at(block.reader, run * run_length + 4 * step);
  }

  struct Sum {
    Dot dot;
    Floats scaled;

    KILN_ON_CPU void add(Floats& total, Operand w, const LaneFactors* factors, const Run& x, int step) {
      const int group = step / group_steps;
      if (step % group_steps == 0) dot.start(Bytes::bias != 0 ? x.unbiased[group] : 0);
      dot.add(w, splat(x.bytes[step]), step % group_steps);
      if ((step + 1) % group_steps != 0) return;
      const Floats products = to_floats(dot.total);
      scaled = group == 0 ? products * factors[0].scale : fma(products, factors[group].scale, scaled);
      if constexpr (HasMin<Q>) total = fma(factors[group].offset, splat(x.sums[group]), total);
      if (step + 1 == steps) total = fma(scaled, splat(x.scale), total);
    }
  };
};

// Exact activations, and weights decoded to F32 one at a time.
template <class Q>
struct FloatProduct {
  static constexpr int groups = run_length / Q::group;
  static constexpr int steps = run_length;
  using Bytes = WeightBytes<Q, true>;
  using Run = FloatRun;
  using Operand = Floats;

  static KILN_ON_CPU void encode(const Floats (&x)[run_vectors], Run& run) {
    KILN_UNROLLED for (int i = 0; i < run_vectors; ++i) store(run.values + i64{i} * lanes, x[i]);
  }

  template <class Block>
  static KILN_ON_CPU Operand operand(const Block& block, const LaneFactors* factors, int run, int step) {
    const LaneFactors& mine = factors[step / Q::group];
    Floats value = signed_byte(Bytes::at(block.reader, run * run_length + step / 4 * 4), step % 4);
    if constexpr (Bytes::bias != 0) value -= static_cast<float>(Bytes::bias);
    return HasMin<Q> ? fma(value, mine.scale, mine.offset) : value * mine.scale;
  }

  // A run has its own sum, so that successive runs overlap in the processor.
  struct Sum {
    Floats partial;

    KILN_ON_CPU void add(Floats& total, Operand w, const LaneFactors* /*factors*/, const Run& x, int step) {
      partial = step == 0 ? w * x.values[0] : fma(w, splat(x.values[step]), partial);
      if (step + 1 == steps) total += partial;
    }
  };
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
