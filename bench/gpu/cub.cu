// The peers that are CUB's device algorithms, or kernels composed from its block reductions.
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_transform.cuh>

#include "bench/gpu/support.cuh"
#include "kernel_templates/common/elementwise.hpp"
#include "kernel_templates/common/layernorm.hpp"
#include "kernel_templates/common/reduction.hpp"
#include "kernel_templates/common/softmax.hpp"
#include "kernel_templates/common/transpose.hpp"

namespace kiln::bench {
namespace {

// Over `count` terms, for every thread of the block.
template <class Term, class Join>
__device__ float fold(int count, float own, Term term, Join join) {
  using Reduce = cub::BlockReduce<float, block_threads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ float result;
#pragma unroll 8
  for (int i = threadIdx.x; i < count; i += block_threads) own = join(own, term(i));
  own = Reduce(storage).Reduce(own, join);
  if (threadIdx.x == 0) result = own;
  __syncthreads();
  return result;
}

template <class Term>
__device__ float sum_of(int count, Term term) {
  return fold(count, 0, term, [](float a, float b) { return a + b; });
}

// A block for each row. Only the first of its three passes goes past the cache.
template <class X, class Y>
__global__ void softmax(const X* __restrict__ x, Y* __restrict__ y, int n, float scale, int period) {
  x += i64{blockIdx.x} * n;
  y += i64{blockIdx.x} * n;
  const int count = period == 0 ? n : 1 + blockIdx.x % period;
  const auto logit = [&](int i) { return static_cast<float>(x[i]) * scale; };
  const float peak = fold(count, -INFINITY, logit, [](float a, float b) { return fmaxf(a, b); });
  const auto weight = [&](int i) { return __expf(logit(i) - peak); };
  const float factor = 1 / sum_of(count, weight);
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += block_threads) y[i] = i < count ? weight(i) * factor : 0.0F;
}

template <class T>
__global__ void layernorm(const T* __restrict__ x, T* __restrict__ y, int n, LayerNormArgs args) {
  x += i64{blockIdx.x} * n;
  y += i64{blockIdx.x} * n;
  const float mean = sum_of(n, [&](int i) { return static_cast<float>(x[i]); }) / n;
  const auto centred = [&](int i) { return static_cast<float>(x[i]) - mean; };
  const float factor = rsqrtf(sum_of(n, [&](int i) { return centred(i) * centred(i); }) / n + args.eps);
#pragma unroll 8
  for (int i = threadIdx.x; i < n; i += block_threads)
    y[i] = centred(i) * factor * (args.gain != nullptr ? args.gain[i] : 1) +
           (args.bias != nullptr ? args.bias[i] : 0);
}

template <class T>
struct Sum {
  __device__ T operator()(T a, T b) const { return a + b; }
};

struct AddRow {
  const float* row;
  u32 n;

  __device__ float operator()(float a, u32 i) const { return a + row[i % n]; }
};

struct Activate {
  __device__ __half operator()(__half a) const { return Gelu::apply(static_cast<float>(a)); }
};

// The index in x of each of y's elements.
template <class T>
struct Permute {
  const T* x;
  bulk::Walk walk;

  __device__ T operator()(u32 rest) const {
    u32 index = 0;
#pragma unroll
    for (int axis = 3; axis >= 0; --axis) {
      const u32 size = walk.axes[axis].size;
      if (size == 1) continue;
      index += rest % size * static_cast<u32>(walk.axes[axis].first);
      rest /= size;
    }
    return x[index];
  }
};

struct RowStart {
  int length;

  __host__ __device__ int operator()(int row) const { return row * length; }
};

template <class Inputs, class T, class Function>
void transform(Inputs inputs, T* y, i64 count, Function function, cudaStream_t stream) {
  require(cub::DeviceTransform::Transform(inputs, y, static_cast<int>(count), function, stream),
          "cub::DeviceTransform");
}

void add_elementwise(Element element, const ElementwiseProblem& p, LibraryPeers& peers) {
  const bool adds = p.function == Function::add && element == Element::f32;
  if (!adds && (p.function != Function::gelu || element != Element::f16)) return;
  add_peer<ElementwiseCall>(
      peers, "CUB DeviceTransform", [=](const ElementwiseCall& call, cudaStream_t stream) {
        const ElementwiseArgs& args = call.args;
        const i64 count = args.m * p.n * p.k * p.l;
        const auto* a = static_cast<const float*>(args.a);
        const auto* b = static_cast<const float*>(args.b);
        if (!adds) {
          transform(static_cast<const __half*>(args.a), static_cast<__half*>(args.y), count, Activate{},
                    stream);
        } else if (bulk::is_whole(p, p.b_axes)) {
          transform(cuda::std::tuple(a, b), static_cast<float*>(args.y), count, Sum<float>{}, stream);
        } else {
          transform(cuda::std::tuple(a, thrust::counting_iterator<u32>(0)), static_cast<float*>(args.y),
                    count, AddRow{b, static_cast<u32>(p.n)}, stream);
        }
      });
}

void add_reduction(Element element, const ReductionCall& like, LibraryPeers& peers) {
  const bulk::Lines lines = bulk::Lines::of(like.problem, like.args.m);
  const Reduce function = like.problem.function;
  if (element != Element::f32 || lines.inner != 1 || (function != Reduce::sum && function != Reduce::argmax))
    return;
  const bool is_whole = lines.outer == 1 && function == Reduce::sum;
  const auto reduce = [=](void* scratch, std::size_t bytes, const ReductionArgs& args, cudaStream_t stream) {
    const auto* x = static_cast<const float*>(args.x);
    auto* y = static_cast<float*>(args.y);
    const auto length = static_cast<int>(lines.length);
    const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{length});
    // A pair is as large as one of kiln's indices, and its key is the low half.
    auto* indices = static_cast<cub::KeyValuePair<int, float>*>(args.y);
    require(
        is_whole ? cub::DeviceReduce::Sum(scratch, bytes, x, y, length, stream)
        : function == Reduce::sum
            ? cub::DeviceSegmentedReduce::Sum(scratch, bytes, x, y, lines.outer, starts, starts + 1, stream)
            : cub::DeviceSegmentedReduce::ArgMax(scratch, bytes, x, indices, lines.outer, starts, starts + 1,
                                                 stream),
        "CUB's reduction");
    return bytes;
  };
  const std::size_t bytes = reduce(nullptr, 0, like.args, nullptr);
  add_peer<ReductionCall>(peers, is_whole ? "CUB DeviceReduce" : "CUB DeviceSegmentedReduce",
                          [=, scratch = allocate(bytes)](const ReductionCall& call, cudaStream_t stream) {
                            reduce(scratch.get(), bytes, call.args, stream);
                          });
}

template <class T>
void add_for_type(std::string_view op, LibraryPeers& peers) {
  if (op == "softmax") {
    add_peer<SoftmaxCall>(
        peers, "composed from CUB BlockReduce", [](const SoftmaxCall& call, cudaStream_t stream) {
          softmax<<<call.args.m, block_threads, 0, stream>>>(
              static_cast<const T*>(call.args.x), static_cast<T*>(call.args.y), call.problem.n, 1, 0);
        });
  } else if (op == "layernorm") {
    add_peer<LayerNormCall>(
        peers, "composed from CUB BlockReduce", [](const LayerNormCall& call, cudaStream_t stream) {
          layernorm<<<call.args.m, block_threads, 0, stream>>>(
              static_cast<const T*>(call.args.x), static_cast<T*>(call.args.y), call.problem.n, call.args);
        });
  } else if (op == "transpose") {
    add_peer<TransposeCall>(
        peers, "a gather with CUB DeviceTransform", [](const TransposeCall& call, cudaStream_t stream) {
          const auto& [workspace, args, p] = call;
          transform(thrust::counting_iterator<u32>(0), static_cast<T*>(args.y), args.m * p.n * p.k * p.l,
                    Permute<T>{static_cast<const T*>(args.x), bulk::walk_of(p, args.m)}, stream);
        });
  }
}

}  // namespace

void softmax_rows(const float* x, Element element, void* y, i64 rows, i64 n, float scale, i64 period,
                  cudaStream_t stream) {
  with_type(element, [&]<class T>(T) {
    softmax<<<rows, block_threads, 0, stream>>>(x, static_cast<T*>(y), n, scale, period);
  });
}

void add_cub_peers(std::string_view op, Element element, const void* call, LibraryPeers& peers) {
  if (op == "elementwise")
    add_elementwise(element, static_cast<const ElementwiseCall*>(call)->problem, peers);
  if (op == "reduction") add_reduction(element, *static_cast<const ReductionCall*>(call), peers);
  with_type(element, [&]<class T>(T) { add_for_type<T>(op, peers); });
}

}  // namespace kiln::bench
