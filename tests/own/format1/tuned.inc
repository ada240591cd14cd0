// Variants that kiln chose. A program built from them needs kiln's headers, and none of its libraries.
//
//   tuned::Cpu::launch<Op>(problem, args)  c++ -std=c++20 -O2 -fno-strict-aliasing -ffp-contract=fast -fopenmp -march=x86-64 -mavx2 -mfma -mf16c
//   tuned::Gpu::launch<Op>(problem, args, stream)  nvcc -std=c++20 -arch=sm_80
#pragma once

#include "kiln/dispatch.hpp"
#include "kernel_templates/common/quant/f16.hpp"
#include "kernel_templates/common/quant/f32.hpp"
#include "kernel_templates/common/quant/q4_k.hpp"
#include "kiln/operations/attention.hpp"
#include "kiln/operations/convolution.hpp"
#include "kiln/operations/elementwise.hpp"
#include "kiln/operations/layernorm.hpp"
#include "kiln/operations/matmul.hpp"
#include "kiln/operations/matmul_id.hpp"
#include "kiln/operations/prefill_attention.hpp"
#include "kiln/operations/qkv.hpp"
#include "kiln/operations/reduction.hpp"
#include "kiln/operations/rmsnorm.hpp"
#include "kiln/operations/rmsnorm_matmul.hpp"
#include "kiln/operations/rope_append.hpp"
#include "kiln/operations/softmax.hpp"
#include "kiln/operations/swiglu.hpp"
#include "kiln/operations/transpose.hpp"

static_assert(kiln::dispatch_version >= 1, "this header has format version 1; upgrade kiln");

namespace tuned {

// matmul q4_k n=4096 k=4096
inline constexpr auto matmul_q4_k_n4096_k4096 =
    kiln::MatMulProblem{.n = 4096, .k = 4096, .layout = kiln::Layout(0), .precision = kiln::Precision(2), .x_type = kiln::Element(0), .y_type = kiln::Element(0), .bias = 0, .residual = 0, .batch = 1, .x_transposed = 0, .weights_transposed = 0};
// avx2, m=1: int8_tile, the default, neither checked nor timed
using matmul_q4_k_n4096_k4096_avx2_m1 = kiln::Variant<
    kiln::cpu::Int8Tile, kiln::Q4K, kiln::cpu::TileTuning{.vectors = 1, .columns = 1, .passes = 1, .prefetch = 8192, .chunks = 4, .unroll = 1},
    kiln::Fixed<matmul_q4_k_n4096_k4096>>;
// sm_80, m=1: dp4a, the default, neither checked nor timed
using matmul_q4_k_n4096_k4096_sm_80_m1 = kiln::Variant<
    kiln::gpu::Dp4a, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .lanes = 16, .split = 4, .rows = 4, .columns = 1, .unroll = 1, .width = 32, .buffers = 0},
    kiln::Fixed<matmul_q4_k_n4096_k4096>>;

// rmsnorm f32 n=4096
inline constexpr auto rmsnorm_f32_n4096 =
    kiln::RmsNormProblem{.n = 4096, .x_type = kiln::Element(0), .y_type = kiln::Element(0)};
// avx2, m=1: row_norm, the default, neither checked nor timed
using rmsnorm_f32_n4096_avx2_m1 = kiln::Variant<
    kiln::cpu::RowNorm, kiln::F32, kiln::cpu::RmsNormTuning{.chains = 4},
    kiln::Fixed<rmsnorm_f32_n4096>>;
// sm_80, m=1: vectorized, the default, neither checked nor timed
using rmsnorm_f32_n4096_sm_80_m1 = kiln::Variant<
    kiln::gpu::VectorizedNorm, kiln::F32, kiln::gpu::VectorizedNormTuning{.warps = 16, .width = 4, .held = 2},
    kiln::Fixed<rmsnorm_f32_n4096>>;

// rmsnorm_matmul q4_k n=4096 k=4096
inline constexpr auto rmsnorm_matmul_q4_k_n4096_k4096 =
    kiln::RmsNormMatMulProblem{.n = 4096, .k = 4096, .layout = kiln::Layout(0), .precision = kiln::Precision(2), .x_type = kiln::Element(0), .y_type = kiln::Element(0), .bias = 0};
// avx2, m=1: fused_int8_tile, the default, neither checked nor timed
using rmsnorm_matmul_q4_k_n4096_k4096_avx2_m1 = kiln::Variant<
    kiln::FusedRmsNormMatMul<kiln::cpu::Int8Tile>, kiln::Q4K, kiln::cpu::TileTuning{.vectors = 1, .columns = 1, .passes = 1, .prefetch = 8192, .chunks = 4, .unroll = 1},
    kiln::Fixed<rmsnorm_matmul_q4_k_n4096_k4096>>;
// sm_80, m=1: fused_dp4a, the default, neither checked nor timed
using rmsnorm_matmul_q4_k_n4096_k4096_sm_80_m1 = kiln::Variant<
    kiln::FusedRmsNormMatMul<kiln::gpu::Dp4a>, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .lanes = 16, .split = 4, .rows = 4, .columns = 1, .unroll = 1, .width = 32, .buffers = 0},
    kiln::Fixed<rmsnorm_matmul_q4_k_n4096_k4096>>;

// qkv q4_k n=4096 kv=1024 k=4096
inline constexpr auto qkv_q4_k_n4096_kv1024_k4096 =
    kiln::QkvProblem{.n = 4096, .kv = 1024, .k = 4096, .layout = kiln::Layout(0), .precision = kiln::Precision(2), .x_type = kiln::Element(0), .y_type = kiln::Element(0), .bias = 0, .k_type = kiln::WeightType(0), .v_type = kiln::WeightType(0)};
// avx2, m=1: fused_int8_tile, the default, neither checked nor timed
using qkv_q4_k_n4096_kv1024_k4096_avx2_m1 = kiln::Variant<
    kiln::FusedQkv<kiln::cpu::Int8Tile>, kiln::Q4K, kiln::cpu::TileTuning{.vectors = 1, .columns = 1, .passes = 1, .prefetch = 8192, .chunks = 4, .unroll = 1},
    kiln::Fixed<qkv_q4_k_n4096_kv1024_k4096>>;
// sm_80, m=1: fused_dp4a, the default, neither checked nor timed
using qkv_q4_k_n4096_kv1024_k4096_sm_80_m1 = kiln::Variant<
    kiln::FusedQkv<kiln::gpu::Dp4a>, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .lanes = 16, .split = 2, .rows = 4, .columns = 1, .unroll = 1, .width = 32, .buffers = 0},
    kiln::Fixed<qkv_q4_k_n4096_kv1024_k4096>>;

// swiglu q4_k n=14336 k=4096
inline constexpr auto swiglu_q4_k_n14336_k4096 =
    kiln::SwiGluProblem{.n = 14336, .k = 4096, .layout = kiln::Layout(0), .precision = kiln::Precision(2), .x_type = kiln::Element(0), .y_type = kiln::Element(0)};
// avx2, m=1: fused_int8_tile, the default, neither checked nor timed
using swiglu_q4_k_n14336_k4096_avx2_m1 = kiln::Variant<
    kiln::FusedSwiGlu<kiln::cpu::Int8Tile>, kiln::Q4K, kiln::cpu::TileTuning{.vectors = 1, .columns = 1, .passes = 1, .prefetch = 8192, .chunks = 16, .unroll = 1},
    kiln::Fixed<swiglu_q4_k_n14336_k4096>>;
// sm_80, m=1: fused_dp4a, the default, neither checked nor timed
using swiglu_q4_k_n14336_k4096_sm_80_m1 = kiln::Variant<
    kiln::FusedSwiGlu<kiln::gpu::Dp4a>, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .lanes = 16, .split = 4, .rows = 4, .columns = 1, .unroll = 1, .width = 32, .buffers = 0},
    kiln::Fixed<swiglu_q4_k_n14336_k4096>>;

// matmul_id q4_k n=768 k=2048 experts=128 used=8
inline constexpr auto matmul_id_q4_k_n768_k2048_experts128_used8 =
    kiln::MatMulIdProblem{.n = 768, .k = 2048, .experts = 128, .used = 8, .layout = kiln::Layout(0), .precision = kiln::Precision(2), .x_type = kiln::Element(0), .y_type = kiln::Element(0), .x_per_expert = 0};
// avx2, m=1: grouped_int8_tile, the default, neither checked nor timed
using matmul_id_q4_k_n768_k2048_experts128_used8_avx2_m1 = kiln::Variant<
    kiln::GroupedMatMulId<kiln::cpu::Int8Tile>, kiln::Q4K, kiln::cpu::TileTuning{.vectors = 1, .columns = 1, .passes = 1, .prefetch = 8192, .chunks = 4, .unroll = 1},
    kiln::Fixed<matmul_id_q4_k_n768_k2048_experts128_used8>>;
// sm_80, m=1: indexed_dp4a, the default, neither checked nor timed
using matmul_id_q4_k_n768_k2048_experts128_used8_sm_80_m1 = kiln::Variant<
    kiln::IndexedMatMulId<kiln::gpu::Dp4a>, kiln::Q4K, kiln::gpu::Dp4aTuning{.warps = 4, .lanes = 16, .split = 2, .rows = 4, .columns = 1, .unroll = 1, .width = 32, .buffers = 0},
    kiln::Fixed<matmul_id_q4_k_n768_k2048_experts128_used8>>;

// rope_append f16 heads=32 kv_heads=8 head_size=128 context=4096
inline constexpr auto rope_append_f16_heads32_kv_heads8_head_size128_context4096 =
    kiln::RopeAppendProblem{.heads = 32, .kv_heads = 8, .head_size = 128, .context = 4096, .page_size = 0, .rotary = 0, .pairs = kiln::RopePairs(0), .x_type = kiln::Element(0)};
// avx2, m=1: rope, the default, neither checked nor timed
using rope_append_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1 = kiln::Variant<
    kiln::cpu::Rope, kiln::F16, kiln::cpu::RopeTuning{.grain = 1, .prefetch = 1},
    kiln::Fixed<rope_append_f16_heads32_kv_heads8_head_size128_context4096>>;
// sm_80, m=1: rope, the default, neither checked nor timed
using rope_append_f16_heads32_kv_heads8_head_size128_context4096_sm_80_m1 = kiln::Variant<
    kiln::gpu::Rope, kiln::F16, kiln::gpu::RopeTuning{.warps = 4, .heads = 1},
    kiln::Fixed<rope_append_f16_heads32_kv_heads8_head_size128_context4096>>;

// attention f16 heads=32 kv_heads=8 head_size=128 context=4096
inline constexpr auto attention_f16_heads32_kv_heads8_head_size128_context4096 =
    kiln::AttentionProblem{.heads = 32, .kv_heads = 8, .head_size = 128, .context = 4096, .window = 0, .page_size = 0, .q_type = kiln::Element(0), .out_type = kiln::Element(0)};
// avx2, m=1: flash, the default, neither checked nor timed
using attention_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1 = kiln::Variant<
    kiln::cpu::Flash, kiln::F16, kiln::cpu::FlashTuning{.heads = 4, .tile = 2, .block = 16, .prefetch = 1, .parts = 1, .splits = 2},
    kiln::Fixed<attention_f16_heads32_kv_heads8_head_size128_context4096>>;
// sm_80, m=1: multi_warp, the default, neither checked nor timed
using attention_f16_heads32_kv_heads8_head_size128_context4096_sm_80_m1 = kiln::Variant<
    kiln::gpu::MultiWarp, kiln::F16, kiln::gpu::MultiWarpTuning{.warps = 4, .heads = 4, .unroll = 4, .steps = 4, .splits = 32},
    kiln::Fixed<attention_f16_heads32_kv_heads8_head_size128_context4096>>;

// prefill_attention f32 heads=12 head_size=64 kv_heads=0 batch=1
inline constexpr auto prefill_attention_f32_heads12_head_size64_kv_heads0_batch1 =
    kiln::PrefillAttentionProblem{.heads = 12, .head_size = 64, .kv_heads = 0, .batch = 1, .causal = 1, .precision = kiln::Precision(1)};
// avx2, tokens=512: flash, the default, neither checked nor timed
using prefill_attention_f32_heads12_head_size64_kv_heads0_batch1_avx2_tokens512 = kiln::Variant<
    kiln::cpu::FlashPrefill, kiln::F32, kiln::cpu::PrefillTuning{.vectors = 2, .key_rows = 6, .value_rows = 4, .keys = 96, .panels = 8, .unroll = 2},
    kiln::Fixed<prefill_attention_f32_heads12_head_size64_kv_heads0_batch1>>;
// sm_80, tokens=512: flash, the default, neither checked nor timed
using prefill_attention_f32_heads12_head_size64_kv_heads0_batch1_sm_80_tokens512 = kiln::Variant<
    kiln::gpu::Flash, kiln::F32, kiln::gpu::prompt::Tuning{.warps = 4, .heads = 1, .rows = 16, .keys = 64},
    kiln::Fixed<prefill_attention_f32_heads12_head_size64_kv_heads0_batch1>>;

// convolution f32 channels=128 height=28 width=28 filters=128 filter_height=3 filter_width=3 stride=1 padding=1 dilation=1 groups=1
inline constexpr auto convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1 =
    kiln::ConvolutionProblem{.channels = 128, .height = 28, .width = 28, .filters = 128, .filter_height = 3, .filter_width = 3, .stride = 1, .padding = 1, .dilation = 1, .groups = 1, .stride_w = -1, .padding_w = -1, .dilation_w = -1, .data_format = kiln::ImageLayout(0), .precision = kiln::Precision(1), .bias = 0};
// avx2, batch=1: winograd, the default, neither checked nor timed
using convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1_avx2_batch1 = kiln::Variant<
    kiln::cpu::Winograd, kiln::F32, kiln::cpu::WinogradTuning{.rows = 6, .vectors = 2, .depth = 64, .unroll = 2},
    kiln::Fixed<convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1>>;
// sm_80, batch=1: split_gemm, the default, neither checked nor timed
using convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1_sm_80_batch1 = kiln::Variant<
    kiln::gpu::SplitGemmConvolution, kiln::F32, kiln::gpu::gemm::Tuning{.row_warps = 2, .column_warps = 4, .rows = 32, .columns = 32, .depth = 16, .buffers = 3, .ahead = 0, .parts = 8},
    kiln::Fixed<convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1>>;

// softmax f32 n=4096
inline constexpr auto softmax_f32_n4096 =
    kiln::SoftmaxProblem{.n = 4096};
// avx2, m=128: rows, the default, neither checked nor timed
using softmax_f32_n4096_avx2_m128 = kiln::Variant<
    kiln::cpu::SoftmaxRows, kiln::F32, kiln::cpu::RowsTuning{.unroll = 4, .prefetch = 0, .stream = 0},
    kiln::Fixed<softmax_f32_n4096>>;
// sm_80, m=128: vectorized, the default, neither checked nor timed
using softmax_f32_n4096_sm_80_m128 = kiln::Variant<
    kiln::gpu::SoftmaxVectorized, kiln::F32, kiln::gpu::RowsTuning{.warps = 8, .width = 4, .held = 4},
    kiln::Fixed<softmax_f32_n4096>>;

// layernorm f32 n=4096
inline constexpr auto layernorm_f32_n4096 =
    kiln::LayerNormProblem{.n = 4096};
// avx2, m=128: rows, the default, neither checked nor timed
using layernorm_f32_n4096_avx2_m128 = kiln::Variant<
    kiln::cpu::LayerNormRows, kiln::F32, kiln::cpu::RowsTuning{.unroll = 4, .prefetch = 0, .stream = 0},
    kiln::Fixed<layernorm_f32_n4096>>;
// sm_80, m=128: vectorized, the default, neither checked nor timed
using layernorm_f32_n4096_sm_80_m128 = kiln::Variant<
    kiln::gpu::LayerNormVectorized, kiln::F32, kiln::gpu::RowsTuning{.warps = 8, .width = 4, .held = 4},
    kiln::Fixed<layernorm_f32_n4096>>;

// elementwise f32 n=4096 k=1 l=1
inline constexpr auto elementwise_f32_n4096_k1_l1 =
    kiln::ElementwiseProblem{.n = 4096, .k = 1, .l = 1, .function = kiln::Function(0), .a_axes = kiln::AxisSet(15), .b_axes = kiln::AxisSet(15)};
// avx2, m=128: runs, the default, neither checked nor timed
using elementwise_f32_n4096_k1_l1_avx2_m128 = kiln::Variant<
    kiln::cpu::ElementwiseRuns, kiln::F32, kiln::cpu::ElementwiseTuning{.unroll = 4, .prefetch = 0, .stream = 0},
    kiln::Fixed<elementwise_f32_n4096_k1_l1>>;
// sm_80, m=128: vectorized, the default, neither checked nor timed
using elementwise_f32_n4096_k1_l1_sm_80_m128 = kiln::Variant<
    kiln::gpu::ElementwiseVectorized, kiln::F32, kiln::gpu::FlatTuning{.warps = 4, .width = 4, .unroll = 1},
    kiln::Fixed<elementwise_f32_n4096_k1_l1>>;

// reduction f32 n=4096 k=1 l=1
inline constexpr auto reduction_f32_n4096_k1_l1 =
    kiln::ReductionProblem{.n = 4096, .k = 1, .l = 1, .function = kiln::Reduce(0), .axis = 1};
// avx2, m=128: lines, the default, neither checked nor timed
using reduction_f32_n4096_k1_l1_avx2_m128 = kiln::Variant<
    kiln::cpu::ReductionLines, kiln::F32, kiln::cpu::LinesTuning{.rows = 2, .unroll = 4, .prefetch = 0, .columns = 64, .parts = 1},
    kiln::Fixed<reduction_f32_n4096_k1_l1>>;
// sm_80, m=128: vectorized, the default, neither checked nor timed
using reduction_f32_n4096_k1_l1_sm_80_m128 = kiln::Variant<
    kiln::gpu::ReductionVectorized, kiln::F32, kiln::gpu::LinesTuning{.warps = 8, .width = 4, .unroll = 4, .parts = 1},
    kiln::Fixed<reduction_f32_n4096_k1_l1>>;

// transpose f32 n=1024 k=1 l=1
inline constexpr auto transpose_f32_n1024_k1_l1 =
    kiln::TransposeProblem{.n = 1024, .k = 1, .l = 1, .permutation = kiln::Permutation(23)};
// avx2, m=1024: direct, the default, neither checked nor timed
using transpose_f32_n1024_k1_l1_avx2_m1024 = kiln::Variant<
    kiln::cpu::TransposeDirect, kiln::F32, kiln::cpu::TransposeTuning{.rows = 1024, .columns = 16, .prefetch = 128, .stream = 0},
    kiln::Fixed<transpose_f32_n1024_k1_l1>>;
// sm_80, m=1024: tiled, the default, neither checked nor timed
using transpose_f32_n1024_k1_l1_sm_80_m1024 = kiln::Variant<
    kiln::gpu::TransposeTiled, kiln::F32, kiln::gpu::TiledTransposeTuning{.warps = 8, .rows = 64, .columns = 64, .width = 4},
    kiln::Fixed<transpose_f32_n1024_k1_l1>>;

#if defined(KILN_SIMD_AVX2) || defined(KILN_SIMD_AVX512)
using Cpu = kiln::Dispatch<
    kiln::Pick<matmul_q4_k_n4096_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<rmsnorm_f32_n4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<rmsnorm_matmul_q4_k_n4096_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<qkv_q4_k_n4096_kv1024_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<swiglu_q4_k_n14336_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<matmul_id_q4_k_n768_k2048_experts128_used8_avx2_m1, kiln::any_extent>,
    kiln::Pick<rope_append_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<attention_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<prefill_attention_f32_heads12_head_size64_kv_heads0_batch1_avx2_tokens512, kiln::any_extent>,
    kiln::Pick<convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1_avx2_batch1, kiln::any_extent>,
    kiln::Pick<softmax_f32_n4096_avx2_m128, kiln::any_extent>,
    kiln::Pick<layernorm_f32_n4096_avx2_m128, kiln::any_extent>,
    kiln::Pick<elementwise_f32_n4096_k1_l1_avx2_m128, kiln::any_extent>,
    kiln::Pick<reduction_f32_n4096_k1_l1_avx2_m128, kiln::any_extent>,
    kiln::Pick<transpose_f32_n1024_k1_l1_avx2_m1024, kiln::any_extent>>;
#else
#if !defined(__CUDACC__)
#pragma message("kiln: these CPU variants were tuned for avx2, and are slower without -march=x86-64 -mavx2 -mfma -mf16c")
#endif
using Cpu = kiln::Dispatch<
    kiln::Pick<matmul_q4_k_n4096_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<rmsnorm_f32_n4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<rmsnorm_matmul_q4_k_n4096_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<qkv_q4_k_n4096_kv1024_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<swiglu_q4_k_n14336_k4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<matmul_id_q4_k_n768_k2048_experts128_used8_avx2_m1, kiln::any_extent>,
    kiln::Pick<rope_append_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<attention_f16_heads32_kv_heads8_head_size128_context4096_avx2_m1, kiln::any_extent>,
    kiln::Pick<prefill_attention_f32_heads12_head_size64_kv_heads0_batch1_avx2_tokens512, kiln::any_extent>,
    kiln::Pick<convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1_avx2_batch1, kiln::any_extent>,
    kiln::Pick<softmax_f32_n4096_avx2_m128, kiln::any_extent>,
    kiln::Pick<layernorm_f32_n4096_avx2_m128, kiln::any_extent>,
    kiln::Pick<elementwise_f32_n4096_k1_l1_avx2_m128, kiln::any_extent>,
    kiln::Pick<reduction_f32_n4096_k1_l1_avx2_m128, kiln::any_extent>,
    kiln::Pick<transpose_f32_n1024_k1_l1_avx2_m1024, kiln::any_extent>>;
#endif

using Gpu = kiln::Dispatch<
    kiln::Pick<matmul_q4_k_n4096_k4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<rmsnorm_f32_n4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<rmsnorm_matmul_q4_k_n4096_k4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<qkv_q4_k_n4096_kv1024_k4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<swiglu_q4_k_n14336_k4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<matmul_id_q4_k_n768_k2048_experts128_used8_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<rope_append_f16_heads32_kv_heads8_head_size128_context4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<attention_f16_heads32_kv_heads8_head_size128_context4096_sm_80_m1, kiln::any_extent, 80>,
    kiln::Pick<prefill_attention_f32_heads12_head_size64_kv_heads0_batch1_sm_80_tokens512, kiln::any_extent, 80>,
    kiln::Pick<convolution_f32_channels128_height28_width28_filters128_filter_height3_filter_width3_stride1_padding1_dilation1_groups1_sm_80_batch1, kiln::any_extent, 80>,
    kiln::Pick<softmax_f32_n4096_sm_80_m128, kiln::any_extent, 80>,
    kiln::Pick<layernorm_f32_n4096_sm_80_m128, kiln::any_extent, 80>,
    kiln::Pick<elementwise_f32_n4096_k1_l1_sm_80_m128, kiln::any_extent, 80>,
    kiln::Pick<reduction_f32_n4096_k1_l1_sm_80_m128, kiln::any_extent, 80>,
    kiln::Pick<transpose_f32_n1024_k1_l1_sm_80_m1024, kiln::any_extent, 80>>;

}  // namespace tuned
