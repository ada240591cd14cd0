// The stages of an operation that is one dense product. A Form says how it is one:
//
//     Call, feed                            the feed is that of the likeliest problem under its Shape
//     prepares, prepare(call)               an optional first stage, of adding_threads threads
//     sizes(call), sums(call)               the second is the workspace for the sums of parts
//     multiply(product, call)               adds the matrix's operands to a TileProduct
//     results(call, matrix)
#pragma once

#include "kernel_templates/gpu/entry.cuh"
#include "kernel_templates/gpu/gemm/frame.cuh"
#include "kernel_templates/gpu/gemm/simt.cuh"
#include "kernel_templates/gpu/gemm/tensor.cuh"

namespace kiln::gpu::gemm {

template <bool Value>
struct Flag {
  static constexpr bool value = Value;
};

// Calls body(Flag<value>{}). The two bounds are equal under a fixed shape, and then one body is compiled.
template <bool Least, bool Most, class Body>
KILN_DEVICE void with_flag([[maybe_unused]] bool value, Body body) {
  if constexpr (Least == Most) {
    body(Flag<Least>{});
  } else if (value) {
    body(Flag<true>{});
  } else {
    body(Flag<false>{});
  }
}

template <class Form, class Math, Tuning T>
struct Code {
  using Call = typename Form::Call;
  static constexpr int main_stage = Form::prepares ? 1 : 0;
  static constexpr int main_threads = Layout(T, Math::value_bytes).threads;
  static constexpr int main_resident = blocks_that_fit(main_threads, registers_for(T, Form::feed));
  static constexpr int stages = main_stage + (T.parts > 1 ? 2 : 1);
  template <int Stage>
  static constexpr int threads = Stage == main_stage ? main_threads : adding_threads;
  template <int Stage>
  static constexpr int resident = Stage == main_stage ? main_resident : 0;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    if constexpr (Stage < main_stage) {
      Form::prepare(call);
    } else if constexpr (Stage == main_stage) {
      multiply(call);
    } else {
      add_parts(call);
    }
  }

 private:
  static KILN_DEVICE void multiply(const Call& call) {
    const Sizes sizes = Form::sizes(call);
    TileProduct<Math, T> product(sizes);
    if (product.matrix() >= sizes.batch) return;
    Form::multiply(product, call);
    if (sizes.parts(T.parts) == 1) {
      product.store(Form::results(call, product.matrix()));
    } else {
      const i64 first = product.part() * sizes.sums() + product.matrix() * sizes.rows * sizes.sum_columns();
      product.store({Element::f32, Form::sums(call), first, sizes.sum_columns(), sizes.sum_columns()});
    }
  }

  // In a fixed order, four columns for each thread.
  static KILN_DEVICE void add_parts(const Call& call) {
    const Sizes sizes = Form::sizes(call);
    const u32 first = 4 * (block_index().x * adding_threads + thread_index().x);
    if (first >= sizes.sums()) return;
    Floats<4> sums = {};
    KILN_UNROLL for (int part = 0; part < T.parts; ++part) {
      if (part >= sizes.parts(T.parts)) continue;
      const auto more = load_elements<4, true>(Element::f32, Form::sums(call), part * sizes.sums() + first);
      KILN_UNROLL for (int i = 0; i < 4; ++i)
        sums.at[i] += more.at[i];
    }
    const auto columns = static_cast<u32>(sizes.sum_columns());
    const auto rows = static_cast<u32>(sizes.rows);
    QuadWriter(Form::results(call, first / columns / rows), first % columns)
        .write(first / columns % rows, sums);
  }
};

}  // namespace kiln::gpu::gemm
