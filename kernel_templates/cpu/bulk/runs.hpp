// Reads and writes runs of elements a vector at a time. A function of (i, count) stands for the vector at
// element i, of which `count` lanes lie in the run: Whole, or a number below `lanes`.
#pragma once

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/cpu/bulk/math.hpp"
#include "kernel_templates/cpu/share.hpp"
#include "kernel_templates/cpu/simd/partial.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

using namespace kiln::bulk;
using VectorMath = math::Instructions<Floats>;

inline constexpr int line_bytes = 64;

struct Whole {};

KILN_ON_CPU Words lane_indices() {
  Words indices{};
  KILN_UNROLLED for (int lane = 0; lane < lanes; ++lane) indices[lane] = static_cast<u32>(lane);
  return indices;
}

KILN_ON_CPU Floats padded(Floats values, Whole /*count*/, float /*padding*/) { return values; }
KILN_ON_CPU Floats padded(Floats values, i64 count, float padding) {
  return as<Ints>(lane_indices()) < static_cast<i32>(count) ? values : splat(padding);
}

template <Element E>
KILN_ON_CPU const u8* address_of(const void* data, i64 index) {
  return static_cast<const u8*>(data) + index * bytes_of(E);
}

template <Element E>
KILN_ON_CPU u8* address_of(void* data, i64 index) {
  return static_cast<u8*>(data) + index * bytes_of(E);
}

// With zeros past the run.
template <Element E>
KILN_ON_CPU Floats read(const void* data, i64 i, Whole /*count*/) {
  return load_floats(E, data, i);
}

template <Element E>
KILN_ON_CPU Floats read(const void* data, i64 i, i64 count) {
  return load_first(E, data, i, count);
}

template <Element E>
KILN_ON_CPU void write(void* data, i64 i, Whole /*count*/, Floats values) {
  store_floats(E, data, i, values);
}

template <Element E>
KILN_ON_CPU void write(void* data, i64 i, i64 count, Floats values) {
  store_first(E, data, i, values, count);
}

// Past the caches, and without reading the line first. The address is a multiple of the store's size.
template <Element E>
KILN_ON_CPU void stream(void* data, i64 i, Floats values) {
#if defined(KILN_SIMD_AVX512) || defined(KILN_SIMD_AVX2)
  u8* to = address_of<E>(data, i);
  [[maybe_unused]] u8 halves[vector_bytes / 2];
  if constexpr (E == Element::f16) store_f16(halves, values);
#if defined(KILN_SIMD_AVX512)
  if constexpr (E == Element::f32) _mm512_stream_ps(reinterpret_cast<float*>(to), values);
  if constexpr (E == Element::f16) _mm256_stream_si256(reinterpret_cast<__m256i*>(to), load<__m256i>(halves));
#else
  if constexpr (E == Element::f32) _mm256_stream_ps(reinterpret_cast<float*>(to), values);
  if constexpr (E == Element::f16) _mm_stream_si128(reinterpret_cast<__m128i*>(to), load<__m128i>(halves));
#endif
#else
  store_floats(E, data, i, values);
#endif
}

// Other threads see streamed stores only after this.
template <bool Stream>
KILN_ON_CPU void end_stream() {
#if defined(KILN_SIMD_AVX512) || defined(KILN_SIMD_AVX2)
  if constexpr (Stream) _mm_sfence();
#endif
}

// Into the second-level cache, which can wait for more lines at once than the first. The address may lie past
// an array's end, which a prefetch ignores.
KILN_ON_CPU void prefetch(const void* data, i64 bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(data) + static_cast<u64>(bytes)), 0,
                     2);
}

// `Distance` bytes past element i, unless that is 0.
template <Element E, int Distance>
KILN_ON_CPU void look_ahead(const void* data, i64 i) {
  if constexpr (Distance != 0) prefetch(data, i * bytes_of(E) + Distance);
}

// Calls visit(i, count, chain). Consecutive vectors get different chains, from 0 to Unroll - 1.
template <int Unroll, class Visit>
KILN_ON_CPU void each_vector(i64 begin, i64 end, Visit visit) {
  constexpr i64 step = i64{Unroll} * lanes;
  const i64 steps_end = begin + (end - begin) / step * step;
  const i64 whole_end = begin + (end - begin) / lanes * lanes;
  for (i64 i = begin; i < steps_end; i += step) {
    KILN_UNROLLED for (int chain = 0; chain < Unroll; ++chain) visit(i + i64{chain} * lanes, Whole{}, chain);
  }
  if constexpr (Unroll > 1) {
    for (i64 i = steps_end; i < whole_end; i += lanes) visit(i, Whole{}, 0);
  }
  if (whole_end < end) visit(whole_end, end - whole_end, 0);
}

// How many elements lie before the next address that is a multiple of `bytes`.
template <Element E>
KILN_ON_CPU i64 elements_before(const void* data, u64 bytes) {
  return static_cast<i64>(-reinterpret_cast<u64>(data) % bytes) / bytes_of(E);
}

// y[i] = value(i, count), for n elements. A long run starts with a part of a vector, so that its other stores
// are aligned.
template <Element E, int Unroll, bool Stream, class Value>
KILN_ON_CPU void write_run(void* y, i64 n, Value value) {
  constexpr u64 store_bytes = u64{lanes} * bytes_of(E);
  const i64 head = n >= i64{16} * lanes ? elements_before<E>(y, store_bytes) : 0;
  if (head > 0) write<E>(y, 0, head, value(0, head));
  const bool streams = Stream && reinterpret_cast<u64>(address_of<E>(y, head)) % store_bytes == 0;
  each_vector<Unroll>(head, n, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
    const Floats values = value(i, count);
    if (streams && __is_same(decltype(count), Whole)) {
      stream<E>(y, i, values);
    } else {
      write<E>(y, i, count, values);
    }
  });
}

// A thread's share of a flat array, cut where no cache line is split.
KILN_ON_CPU Items flat_share(i64 elements, int thread, int threads) {
  const Items lines = even_share(ceil_div(elements, line_bytes), thread, threads);
  return {lines.begin * line_bytes, least(lines.end * line_bytes, elements)};
}

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
