// The peers that are cuBLAS, or are composed around it. F32 is true F32: TF32 is off unless asked for.
#include <cublas_v2.h>

#include <cmath>
#include <vector>

#include "bench/gpu/support.cuh"
#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/common/prefill_attention.hpp"
#include "kernel_templates/common/reduction.hpp"
#include "kernel_templates/common/transpose.hpp"

namespace kiln::bench {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

// With a workspace of its own, the size that NVIDIA advises for Hopper, it allocates nothing in a capture.
cublasHandle_t blas_on(cudaStream_t stream) {
  constexpr std::size_t bytes = 32 << 20;
  static cublasHandle_t handle = nullptr;
  static void* workspace = nullptr;
  if (handle == nullptr) {
    require(cublasCreate(&handle), "cublasCreate");
    require(cudaMalloc(&workspace, bytes), "cudaMalloc");
  }
  require(cublasSetStream(handle, stream), "cublasSetStream");
  require(cublasSetWorkspace(handle, workspace, bytes), "cublasSetWorkspace");
  return handle;
}

// A batch of matrices whose rows are contiguous.
struct Operand {
  Element element;
  const void* data;
  i64 row_stride;
  i64 matrix_stride = 0;
  bool transposed = false;
  i64 first = 0;

  [[nodiscard]] void* start() const {
    return static_cast<u8*>(const_cast<void*>(data)) + first * bytes_of(element);
  }
  [[nodiscard]] cublasOperation_t operation() const { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
  [[nodiscard]] cudaDataType type() const {
    return element == Element::f32 ? CUDA_R_32F : element == Element::f16 ? CUDA_R_16F : CUDA_R_16BF;
  }
};

// c[m, n] = a[m, k] b[k, n]. To cuBLAS, whose columns are contiguous, that is b times a.
void multiply(Operand a, Operand b, Operand c, i64 batch, i64 m, i64 n, i64 k, cudaStream_t stream) {
  if (batch == 1) {
    require(cublasGemmEx(blas_on(stream), b.operation(), a.operation(), n, m, k, &one, b.start(), b.type(),
                         b.row_stride, a.start(), a.type(), a.row_stride, &zero, c.start(), c.type(),
                         c.row_stride, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
            "cublasGemmEx");
    return;
  }
  require(cublasGemmStridedBatchedEx(blas_on(stream), b.operation(), a.operation(), n, m, k, &one, b.start(),
                                     b.type(), b.row_stride, b.matrix_stride, a.start(), a.type(),
                                     a.row_stride, a.matrix_stride, &zero, c.start(), c.type(), c.row_stride,
                                     c.matrix_stride, batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
}

void add_matmul(Element element, LibraryPeers& peers) {
  add_peer<MatMulCall>(peers, "cuBLAS", [=](const MatMulCall& call, cudaStream_t stream) {
    const auto& [workspace, args, p] = call;
    multiply({p.x_type, args.x, x_stride(p, args), x_strides(p, args).matrix, p.x_transposed},
             {element, args.weights, p.weights_transposed ? p.n : p.k, p.n * p.k, !p.weights_transposed},
             {p.y_type, args.y, p.n, args.m * p.n}, p.batch, args.m, p.n, p.k, stream);
  });
}

// NHWC gives [pixel][group][tap][channel], and NCHW [image][channel][tap][pixel].
template <class T>
__global__ void unfold(ConvolutionProblem p, const T* x, T* patches, u32 count) {
  u32 rest = blockIdx.x * block_threads + threadIdx.x;
  if (rest >= count) return;
  T& patch = patches[rest];
  const auto take = [&](u32 size) {
    const u32 own = rest % size;
    rest /= size;
    return own;
  };
  const convolution::Sweep down = convolution::down(p);
  const convolution::Sweep across = convolution::across(p);
  const bool nhwc = p.data_format == ImageLayout::nhwc;
  u32 channel = nhwc ? take(convolution::group_channels(p)) : 0;
  u32 pixel = nhwc ? 0 : take(convolution::output_pixels(p));
  const u32 tap_column = take(across.taps);
  const u32 tap_row = take(down.taps);
  channel += nhwc ? take(p.groups) * convolution::group_channels(p) : take(p.channels);
  if (nhwc) pixel = take(convolution::output_pixels(p));
  const u32 width = across.outputs();
  const i64 row = down.source(pixel / width, tap_row);
  const i64 column = across.source(pixel % width, tap_column);
  patch = down.holds(row) && across.holds(column) ? x[convolution::x_axes(p).at(rest, channel, row, column)]
                                                  : T{};
}

void add_convolution(Element element, const ConvolutionCall& like, LibraryPeers& peers) {
  const ConvolutionProblem p = like.problem;
  const bool nhwc = p.data_format == ImageLayout::nhwc;
  if (!nhwc && p.groups != 1) return;
  const i64 images = like.args.batch;
  const i64 pixels = convolution::output_pixels(p);
  const i64 depth = convolution::depth(p);
  const i64 filters = convolution::group_filters(p);
  const i64 count = images * pixels * p.groups * depth;
  const bool is_x = p.filter_height * p.filter_width == 1 && p.stride == 1 && p.padding == 0;
  const Memory unfolded = allocate(is_x ? 0 : count * bytes_of(element));
  add_peer<ConvolutionCall>(
      peers, is_x ? "cuBLAS" : "im2col and cuBLAS", [=](const ConvolutionCall& call, cudaStream_t stream) {
        const ConvolutionArgs& args = call.args;
        with_type(element, [&]<class T>(T) {
          if (is_x) return;
          unfold<<<ceil_div(count, block_threads), block_threads, 0, stream>>>(
              p, static_cast<const T*>(args.x), static_cast<T*>(unfolded.get()), count);
        });
        const void* patches = is_x ? args.x : unfolded.get();
        if (nhwc) {
          multiply({element, patches, p.groups * depth, depth}, {element, args.weights, p.filters, filters},
                   {element, args.y, p.filters, filters}, p.groups, images * pixels, filters, depth, stream);
        } else {
          multiply({element, args.weights, depth}, {element, patches, pixels, depth * pixels},
                   {element, args.y, pixels, filters * pixels}, images, filters, pixels, depth, stream);
        }
      });
}

// A batch holds one query head of each KV head.
void add_attention(Element element, const PrefillAttentionCall& like, LibraryPeers& peers) {
  const PrefillAttentionProblem p = like.problem;
  const i64 tokens = like.args.tokens;
  const i64 heads = prefill::kv_heads_of(p);
  const i64 group = prefill::group_of(p);
  const i64 size = p.head_size;
  const Memory logits = allocate(heads * tokens * tokens * sizeof(float));
  const Memory weights = allocate(heads * tokens * tokens * bytes_of(element));
  add_peer<PrefillAttentionCall>(
      peers, "cuBLAS, CUB softmax, cuBLAS", [=](const PrefillAttentionCall& call, cudaStream_t stream) {
        const PrefillAttentionArgs& args = call.args;
        const prefill::Heads q = prefill::q_heads(p, args);
        const prefill::Heads kv = prefill::kv_heads(p, args);
        for (i64 turn = 0; turn < p.batch * group; ++turn) {
          const i64 first = q.at(turn / group, 0, turn % group);
          multiply({element, args.q, q.token, group * size, false, first},
                   {element, args.k, kv.token, size, true, turn / group * kv.prompt},
                   {Element::f32, logits.get(), tokens, tokens * tokens}, heads, tokens, tokens, size,
                   stream);
          softmax_rows(static_cast<const float*>(logits.get()), element, weights.get(), heads * tokens,
                       tokens, 1 / std::sqrt(static_cast<float>(size)), p.causal ? tokens : 0, stream);
          multiply({element, weights.get(), tokens, tokens * tokens},
                   {element, args.v, kv.token, size, false, turn / group * kv.prompt},
                   {element, args.out, q.token, group * size, false, first}, heads, tokens, size, tokens,
                   stream);
        }
      });
}

void add_column_sums(Element element, const ReductionCall& like, LibraryPeers& peers) {
  const bulk::Lines lines = bulk::Lines::of(like.problem, like.args.m);
  if (element != Element::f32 || like.problem.function != Reduce::sum || lines.outer != 1 || lines.inner == 1)
    return;
  const std::vector<float> host(lines.length, 1);
  const Memory ones = allocate(host.size() * sizeof(float));
  require(cudaMemcpy(ones.get(), host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice),
          "cudaMemcpy");
  require(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  add_peer<ReductionCall>(
      peers, "cuBLAS gemv with ones", [=](const ReductionCall& call, cudaStream_t stream) {
        require(
            cublasSgemv(blas_on(stream), CUBLAS_OP_N, lines.inner, lines.length, &one,
                        static_cast<const float*>(call.args.x), lines.inner,
                        static_cast<const float*>(ones.get()), 1, &zero, static_cast<float*>(call.args.y), 1),
            "cublasSgemv");
      });
}

void add_transpose(Element element, const TransposeProblem& p, LibraryPeers& peers) {
  if (element != Element::f32 || p.k * p.l != 1 || p.permutation != Permutation::lknm) return;
  add_peer<TransposeCall>(peers, "cuBLAS geam", [=](const TransposeCall& call, cudaStream_t stream) {
    auto* y = static_cast<float*>(call.args.y);
    require(cublasSgeam(blas_on(stream), CUBLAS_OP_T, CUBLAS_OP_N, call.args.m, p.n, &one,
                        static_cast<const float*>(call.args.x), p.n, &zero, y, call.args.m, y, call.args.m),
            "cublasSgeam");
  });
}

}  // namespace

void add_library_peers(std::string_view op, Element element, const void* call, LibraryPeers& peers) {
  if (op == "matmul") add_matmul(element, peers);
  if (op == "convolution") add_convolution(element, *static_cast<const ConvolutionCall*>(call), peers);
  if (op == "prefill_attention")
    add_attention(element, *static_cast<const PrefillAttentionCall*>(call), peers);
  if (op == "reduction") add_column_sums(element, *static_cast<const ReductionCall*>(call), peers);
  if (op == "transpose") add_transpose(element, static_cast<const TransposeCall*>(call)->problem, peers);
  add_cub_peers(op, element, call, peers);
  add_cudnn_peers(op, element, call, peers);
}

}  // namespace kiln::bench
