// The two shapes of a reduction's first stage. Each takes one part of a line at a time.
#pragma once

#include "kernel_templates/common/reduction.hpp"
#include "kernel_templates/gpu/bulk/team.cuh"

namespace kiln::gpu::bulk {

// One launch's work. With more than one part, results wait in the workspace as [output][part].
template <Element E>
struct Folding {
  Reduce function;
  Lines lines;
  i64 parts;
  const ReductionCall& call;

  [[nodiscard]] KILN_DEVICE i64 begin(i64 part) const { return part * lines.part_length(parts); }
  [[nodiscard]] KILN_DEVICE i64 end(i64 part) const { return least(begin(part + 1), lines.length); }

  template <class Fold, int Width, bool Wide>
  [[nodiscard]] KILN_DEVICE Floats<Width> read(i64 index, i64 left) const {
    Floats<Width> piece = Pieces<E, Width, Wide>::template read<Wide ? Access::streaming : Access::read_only>(
        call.args.x, index, left, oriented(function, Fold::neutral));
    KILN_UNROLL for (float& value : piece.at)
      value = oriented(function, value);
    return piece;
  }

  template <class Fold>
  KILN_DEVICE void put(const Fold& fold, i64 output, i64 part) const {
    if (parts == 1) {
      store_reduced<E>(function, fold, lines.length, call.args.y, output);
    } else {
      store(static_cast<WordsOf<Fold>*>(call.workspace.data) + output * parts + part,
            __builtin_bit_cast(WordsOf<Fold>, fold));
    }
  }

  // The second stage: a warp for each output.
  template <class Fold>
  KILN_DEVICE void merge_parts() const {
    const i64 output = (block_number() * block_size().x + thread_number()) / warp_size;
    const bool is_needed = output < lines.outputs();
    if (!is_needed && !warps_in_step) return;
    const auto* partials = static_cast<const WordsOf<Fold>*>(call.workspace.data) + output * parts;
    Fold fold;
    for (i64 part = thread_number() % warp_size; is_needed && part < parts; part += warp_size)
      fold.merge(__builtin_bit_cast(Fold, load<WordsOf<Fold>>(partials + part)));
    fold = merged<warp_size>(fold);
    if (is_needed && thread_number() % warp_size == 0)
      store_reduced<E>(function, fold, lines.length, call.args.y, output);
  }
};

// Contiguous lines: a team for each part of a line.
template <int Threads, int Team, int Width, int Unroll>
struct Along {
  static constexpr int threads = Threads;
  static constexpr int width = Width;

  static KILN_DEVICE i64 pitch(const Lines& lines) { return lines.length; }

  template <class Fold, bool Wide, class Work>
  static KILN_DEVICE void take(const Work& work) {
    const i64 item = block_number() * (Threads / Team) + thread_index().x / Team;
    const i64 line = item / work.parts;
    const i64 part = item % work.parts;
    const bool is_needed = line < work.lines.outer;
    const i64 end = is_needed ? work.end(part) : 0;
    Fold fold;
    for (i64 first = work.begin(part) + thread_index().x % Team * Width; first < end;
         first += i64{Team} * Width * Unroll) {
      Floats<Width> pieces[Unroll];
      KILN_UNROLL for (int i = 0; i < Unroll; ++i) {
        const i64 at = first + i * Team * Width;
        pieces[i] = work.template read<Fold, Width, Wide>(line * work.lines.length + at, end - at);
      }
      KILN_UNROLL for (int i = 0; i < Unroll; ++i)
        fold.take(pieces[i].at, static_cast<u32>(first + i * Team * Width), 1);
    }
    fold = merged<Team>(fold);
    if (is_needed && thread_index().x % Team == 0) work.put(fold, line, part);
  }
};

// Strided lines: a block for each part of a strip of them. `Lanes` threads lie side by side across the strip,
// and the others take its rows in turn.
template <int Threads, int Lanes, int Width, int Unroll>
struct Across {
  static constexpr int threads = Threads;
  static constexpr int width = Width;

  static KILN_DEVICE i64 pitch(const Lines& lines) { return lines.inner; }

  template <class Fold, bool Wide, class Work>
  static KILN_DEVICE void take(const Work& work) {
    constexpr int slices = Threads / Lanes;
    const i64 inner = work.lines.inner;
    const i64 strips = ceil_div(inner, i64{Lanes} * Width);
    const i64 outer = block_number() / strips / work.parts;
    const i64 part = block_number() / strips % work.parts;
    if (outer >= work.lines.outer) return;
    const i64 column = (block_number() % strips * Lanes + thread_index().x % Lanes) * Width;
    const i64 start = outer * work.lines.length * inner + column;
    const i64 end = work.end(part);

    Fold folds[Width];
    for (i64 row = work.begin(part) + thread_index().x / Lanes; row < end; row += i64{slices} * Unroll) {
      float values[Width][Unroll];
      KILN_UNROLL for (int i = 0; i < Unroll; ++i) {
        const i64 at = row + i * slices;
        const auto piece =
            work.template read<Fold, Width, Wide>(start + at * inner, at < end ? inner - column : 0);
        KILN_UNROLL for (int j = 0; j < Width; ++j)
          values[j][i] = piece.at[j];
      }
      KILN_UNROLL for (int j = 0; j < Width; ++j)
        folds[j].take(values[j], static_cast<u32>(row), slices);
    }
    merge_slices(folds);
    KILN_UNROLL for (int j = 0; j < Width; ++j) {
      if (thread_number() < Lanes && column + j < inner) work.put(folds[j], outer * inner + column + j, part);
    }
  }

 private:
  // Into the first slice: within each warp by shuffles, and then through shared memory.
  template <class Fold>
  static KILN_DEVICE void merge_slices(Fold (&folds)[Width]) {
    constexpr int span = most(Lanes, warp_size);
    KILN_UNROLL for (Fold& fold : folds)
      fold = merged_lanes<Lanes, warp_size>(fold);
    if constexpr (Threads > span) {
      auto& partial = static_shared<WordsOf<Fold>[Width][Threads / span][Lanes]>();
      KILN_UNROLL for (int j = 0; j < Width; ++j) {
        if (thread_number() % span < Lanes)
          store_shared(&partial[j][thread_number() / span][thread_number() % span],
                       __builtin_bit_cast(WordsOf<Fold>, folds[j]));
      }
      barrier();
      for (int other = 1; other < Threads / span && thread_number() < Lanes; ++other) {
        KILN_UNROLL for (int j = 0; j < Width; ++j)
          folds[j].merge(
              __builtin_bit_cast(Fold, load_shared<WordsOf<Fold>>(&partial[j][other][thread_number()])));
      }
    }
  }
};

}  // namespace kiln::gpu::bulk
