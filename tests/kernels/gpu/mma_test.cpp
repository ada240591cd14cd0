// The emulated tensor-core instructions, against the fragment layouts that CuTe states for the real ones
// (cute/atom/mma_traits_sm80.hpp). No GPU would show a mistake that the kernels and the emulator share.
#include "kernel_templates/gpu/mma.cuh"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "jit/device/emulator/emulator.hpp"

namespace kiln::gpu {
namespace {

// Sizes and strides. They map lane + 32 * value to row + rows * column, where B counts as 8 x k.
using CuteLayout = std::vector<std::pair<int, int>>;

int place(const CuteLayout& layout, int index) {
  int offset = 0;
  for (const auto& [size, stride] : layout) {
    offset += index % size * stride;
    index /= size;
  }
  return offset;
}

// Small enough to be exact in every type.
int a_at(int offset) { return offset * offset % 251 - 125; }
int b_at(int offset) { return offset * offset * offset % 241 - 120; }

struct Lane {
  Fragment<u32> a;
  Registers<2> b;
  Fragment<float> c;
};

struct Warp {
  Lane* lanes;
  void (*multiply)(Lane&);
};

struct OneInstruction {
  using Call = Warp;
  template <int Stage>
  static constexpr int threads = warp_size;

  template <int Stage>
  static void run(const Warp& warp) {
    warp.multiply(warp.lanes[thread_index().x]);
  }
};

template <class Encode>
void expect_product(int k, const CuteLayout& a, const CuteLayout& b, Encode encode, void (*multiply)(Lane&)) {
  std::array<Lane, warp_size> lanes{};
  const auto put = [&](u32* words, int value, int number) {
    const auto bits = encode(number);
    std::memcpy(reinterpret_cast<u8*>(words) + value * sizeof bits, &bits, sizeof bits);
  };
  for (int i = 0; i < 16 * k; ++i) put(lanes.at(i % 32).a.at, i / 32, a_at(place(a, i)));
  for (int i = 0; i < 8 * k; ++i) put(lanes.at(i % 32).b.at, i / 32, b_at(place(b, i)));
  const Warp warp{lanes.data(), multiply};
  const EmulatedStage stage = emulated_stage<OneInstruction, 0>();
  detail::EmulatedKernel(stage).run({.block = {warp_size}}, &warp);
  for (int i = 0; i < 16 * 8; ++i) {
    const int offset = place({{4, 32}, {8, 1}, {2, 16}, {2, 8}}, i);
    int sum = 0;
    for (int j = 0; j < k; ++j) sum += a_at(offset % 16 + 16 * j) * b_at(offset / 16 + 8 * j);
    ASSERT_EQ(lanes.at(i % 32).c.at[i / 32], sum) << "lane " << i % 32 << ", value " << i / 32;
  }
}

template <int K>
void multiply_bytes(Lane& lane) {
  Fragment<int> c{};
  if constexpr (K == 32) {
    mma_int8(lane.a, lane.b, c);
  } else {
    mma_int8_short(lane.a.at[0], lane.a.at[1], lane.b.at[0], c);
  }
  for (int i = 0; i < 4; ++i) lane.c.at[i] = static_cast<float>(c.at[i]);
}

TEST(GpuMma, BytesLieAsCuteSays) {
  const auto encode = [](int number) { return static_cast<i8>(number); };
  expect_product(32, {{4, 64}, {8, 1}, {4, 16}, {2, 8}, {2, 256}}, {{4, 32}, {8, 1}, {4, 8}, {2, 128}},
                 encode, multiply_bytes<32>);
  expect_product(16, {{4, 64}, {8, 1}, {4, 16}, {2, 8}}, {{4, 32}, {8, 1}, {4, 8}}, encode,
                 multiply_bytes<16>);
}

TEST(GpuMma, HalvesLieAsCuteSays) {
  const CuteLayout a = {{4, 32}, {8, 1}, {2, 16}, {2, 8}, {2, 128}};
  const CuteLayout b = {{4, 16}, {8, 1}, {2, 8}, {2, 64}};
  expect_product(
      16, a, b, [](int number) { return float_to_f16(number); },
      [](Lane& lane) { mma_16bit<Element::f16>(lane.a, lane.b, lane.c); });
  expect_product(
      16, a, b, [](int number) { return float_to_bf16(number); },
      [](Lane& lane) { mma_16bit<Element::bf16>(lane.a, lane.b, lane.c); });
}

// CuTe's copy_traits_sm75.hpp maps lane + 32 * bit to a bit of the 32 rows of 128 that the lanes point to.
template <bool Transposed>
void expect_matrices(const CuteLayout& layout) {
  std::array<Lane, warp_size> lanes{};
  for (int i = 0; i < 8 * warp_size; ++i)
    lanes.at(i / 8).a.at[i % 8 / 2] |= static_cast<u32>(i) << (i % 2 * 16);
  const Warp warp{lanes.data(), [](Lane& lane) {
                    u8* row = dynamic_shared() + 16 * thread_index().x;
                    store_shared(row, bits_as<Words<4>>(lane.a));
                    lane.a = load_matrices<Transposed>(row);
                  }};
  const EmulatedStage stage = emulated_stage<OneInstruction, 0>();
  detail::EmulatedKernel(stage).run({.block = {warp_size}, .shared_bytes = 16 * warp_size}, &warp);
  for (int i = 0; i < 8 * warp_size; ++i) {
    const u32 found = lanes.at(i % 32).a.at[i / 64] >> (i / 32 % 2 * 16) & 0xFFFFU;
    ASSERT_EQ(found, place(layout, i % 32 + 32 * 16 * (i / 32)) / 16)
        << "lane " << i % 32 << ", value " << i / 32;
  }
}

TEST(GpuMma, MatricesLoadAsCuteSays) {
  expect_matrices<false>({{32, 32}, {32, 1}, {4, 1024}});
  expect_matrices<true>({{4, 256}, {8, 16}, {16, 1}, {2, 128}, {4, 1024}});
}

}  // namespace
}  // namespace kiln::gpu
