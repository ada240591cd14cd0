// The arguments of each built-in operation: their names, types and shapes.
#include "bindings/common/describer.hpp"
#include "kiln/operations/attention_signature.hpp"
#include "kiln/operations/convolution_signature.hpp"
#include "kiln/operations/elementwise_signature.hpp"
#include "kiln/operations/layernorm_signature.hpp"
#include "kiln/operations/matmul_id_signature.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/operations/qkv_signature.hpp"
#include "kiln/operations/reduction_signature.hpp"
#include "kiln/operations/rmsnorm_matmul_signature.hpp"
#include "kiln/operations/rmsnorm_signature.hpp"
#include "kiln/operations/rope_append_signature.hpp"
#include "kiln/operations/softmax_signature.hpp"
#include "kiln/operations/swiglu_signature.hpp"
#include "kiln/operations/transpose_signature.hpp"
#include "kiln/request.hpp"

namespace kiln::bindings {
namespace {

constexpr std::int64_t m = Operand::extent;

void list(Describer& d, const MatMulProblem& p, const MatMulArgs& a) {
  if (p.weights_transposed) {
    d.dense("weights", a.weights, d.scalar(), {p.batch, p.k, p.n});
  } else {
    d.weights("weights", a.weights, d.format(), p.layout, p.batch, p.n, p.k);
  }
  d.rows("x", a.x, scalar_of(p.x_type), {p.batch, p.x_transposed ? p.k : m}, {p.x_transposed ? m : p.k},
         a.x_stride);
  d.rows("y", a.y, scalar_of(p.y_type), {p.batch, m}, {p.n}, a.y_stride);
  if (p.bias) d.dense("bias", a.bias, Scalar::f32, {p.n});
  if (p.residual)
    d.rows("residual", a.residual, scalar_of(p.y_type), {p.batch, m}, {p.n}, a.y_stride, "y_stride")
        .may_be_output = true;
}

void list(Describer& d, const RmsNormProblem& p, const RmsNormArgs& a) {
  d.dense("gain", a.gain, Scalar::f32, {p.n});
  d.rows("x", a.x, scalar_of(p.x_type), {m}, {p.n}, a.x_stride).may_be_output = true;
  d.rows("y", a.y, scalar_of(p.y_type), {m}, {p.n}, a.y_stride);
  d.real("eps", a.eps);
}

template <class Problem, class Args>
void list_x_and_y(Describer& d, const Problem& p, const Args& a) {
  d.rows("x", a.x, scalar_of(p.x_type), {m}, {p.k}, a.x_stride);
  d.rows("y", a.y, scalar_of(p.y_type), {m}, {p.n}, a.y_stride);
}

void list(Describer& d, const RmsNormMatMulProblem& p, const RmsNormMatMulArgs& a) {
  d.dense("gain", a.gain, Scalar::f32, {p.k});
  d.weights("weights", a.weights, d.format(), p.layout, 1, p.n, p.k);
  list_x_and_y(d, p, a);
  if (p.bias) d.dense("bias", a.bias, Scalar::f32, {p.n});
  d.real("eps", a.eps);
}

void list(Describer& d, const SwiGluProblem& p, const SwiGluArgs& a) {
  d.weights("gate", a.gate, d.format(), p.layout, 1, p.n, p.k);
  d.weights("up", a.up, d.format(), p.layout, 1, p.n, p.k);
  list_x_and_y(d, p, a);
}

void list(Describer& d, const QkvProblem& p, const QkvArgs& a) {
  struct Part {
    std::string name;
    const Projection* projection;
    WeightType type;
    std::int64_t n;
  };
  const std::array<Part, 3> parts = {
      {{"q", &a.q, WeightType::same, p.n}, {"k", &a.k, p.k_type, p.kv}, {"v", &a.v, p.v_type, p.kv}}};
  for (const auto& [name, projection, type, n] : parts) {
    const Format& format = type == WeightType::same
                               ? d.format()
                               : find_format(enum_names(type).at(static_cast<std::size_t>(type)));
    d.weights(name + "_weights", projection->weights, format, p.layout, 1, n, p.k);
  }
  d.rows("x", a.x, scalar_of(p.x_type), {m}, {p.k}, a.x_stride);
  for (const auto& [name, projection, type, n] : parts)
    d.rows(name, projection->y, scalar_of(p.y_type), {m}, {n}, projection->y_stride);
  if (!p.bias) return;
  for (const auto& [name, projection, type, n] : parts)
    d.dense(name + "_bias", projection->bias, Scalar::f32, {n});
}

void list(Describer& d, const MatMulIdProblem& p, const MatMulIdArgs& a) {
  d.weights("weights", a.weights, d.format(), p.layout, p.experts, p.n, p.k);
  d.rows("ids", a.ids, Scalar::i32, {m}, {p.used}, a.ids_stride);
  d.rows("x", a.x, scalar_of(p.x_type), {m, p.x_per_expert ? p.used : 1}, {p.k}, a.x_stride);
  d.rows("y", a.y, scalar_of(p.y_type), {m, p.used}, {p.n}, a.y_stride);
}

void list(Describer& d, const RopeAppendProblem& p, const RopeAppendArgs& a) {
  const Scalar scalar = scalar_of(p.x_type);
  d.rows("q", a.q, scalar, {m}, {p.heads, p.head_size}, a.q_stride).may_be_output = true;
  d.rows("k", a.k, scalar, {m}, {p.kv_heads, p.head_size}, a.k_stride);
  d.rows("v", a.v, scalar, {m}, {p.kv_heads, p.head_size}, a.v_stride);
  d.caches(p, a.cache, true);
  d.dense("frequencies", a.frequencies, Scalar::f32, {rope::rotary_of(p) / 2});
  d.dense("positions", a.positions, Scalar::i32, {m});
  d.pages(p, a.cache, Operand::any);
  d.dense("slots", a.slots, Scalar::i32, {m}).is_optional = true;
  Operand& sequences = d.dense("sequences", a.sequences, Scalar::i32, {m});
  sequences.is_optional = sequences.indexes_cache = true;
  d.rows("q_out", a.q_out, scalar, {m}, {p.heads, p.head_size}, a.q_out_stride).is_optional = true;
  d.real("magnitude", a.magnitude);
}

void list(Describer& d, const AttentionProblem& p, const AttentionArgs& a) {
  d.rows("q", a.q, scalar_of(p.q_type), {m}, {p.heads, p.head_size}, a.q_stride);
  d.caches(p, a.cache, false);
  d.dense("lengths", a.lengths, Scalar::i32, {m});
  d.rows("out", a.out, scalar_of(p.out_type), {m}, {p.heads, p.head_size}, a.out_stride);
  d.pages(p, a.cache, m);
  d.real("scale", a.scale);
  d.real("soft_cap", a.soft_cap);
}

void list(Describer& d, const PrefillAttentionProblem& p, const PrefillAttentionArgs& a) {
  const Sizes kv = {prefill::kv_heads_of(p), p.head_size};
  d.rows("q", a.q, d.scalar(), {p.batch, m}, {p.heads, p.head_size}, a.q_stride);
  d.rows("k", a.k, d.scalar(), {p.batch, m}, kv, a.kv_stride, "kv_stride");
  d.rows("v", a.v, d.scalar(), {p.batch, m}, kv, a.kv_stride, "kv_stride");
  d.rows("out", a.out, d.scalar(), {p.batch, m}, {p.heads, p.head_size}, a.out_stride);
  d.dense("lengths", a.lengths, Scalar::i32, {p.batch}).is_optional = true;
  d.real("scale", a.scale);
}

void list(Describer& d, const ConvolutionProblem& p, const ConvolutionArgs& a) {
  const bool channels_last = p.data_format == ImageLayout::nhwc;
  const auto images = [&](std::int64_t channels, std::int64_t height, std::int64_t width) {
    return channels_last ? Sizes{m, height, width, channels} : Sizes{m, channels, height, width};
  };
  const std::int64_t seen = convolution::group_channels(p);
  d.dense("weights", a.weights, d.scalar(),
          channels_last ? Sizes{p.filter_height, p.filter_width, seen, p.filters}
                        : Sizes{p.filters, seen, p.filter_height, p.filter_width});
  d.dense("x", a.x, d.scalar(), images(p.channels, p.height, p.width));
  d.dense("y", a.y, d.scalar(),
          images(p.filters, convolution::down(p).outputs(), convolution::across(p).outputs()));
  if (p.bias) d.dense("bias", a.bias, Scalar::f32, {p.filters});
}

template <class Problem, class Args>
void list_rows(Describer& d, const Problem& p, const Args& a) {
  d.rows("x", a.x, d.scalar(), {m}, {p.n}, a.x_stride).may_be_output = true;
  d.rows("y", a.y, d.scalar(), {m}, {p.n}, a.y_stride);
}

void list(Describer& d, const SoftmaxProblem& p, const SoftmaxArgs& a) { list_rows(d, p, a); }

void list(Describer& d, const LayerNormProblem& p, const LayerNormArgs& a) {
  list_rows(d, p, a);
  d.dense("gain", a.gain, Scalar::f32, {p.n}).is_optional = true;
  d.dense("bias", a.bias, Scalar::f32, {p.n}).is_optional = true;
  d.real("eps", a.eps);
}

void list(Describer& d, const ElementwiseProblem& p, const ElementwiseArgs& a) {
  const auto along = [&](AxisSet axes) {
    Sizes sizes = {m, p.n, p.k, p.l};
    for (int axis = 0; axis < bulk::max_rank; ++axis)
      sizes[axis] = bulk::has_axis(axes, axis) ? sizes[axis] : 1;
    return sizes;
  };
  d.dense("a", a.a, d.scalar(), along(p.a_axes)).may_be_output = true;
  if (bulk::takes_two<F32>(p.function)) d.dense("b", a.b, d.scalar(), along(p.b_axes)).may_be_output = true;
  d.dense("y", a.y, d.scalar(), along(AxisSet::mnkl));
}

void list(Describer& d, const ReductionProblem& p, const ReductionArgs& a) {
  Sizes sizes = {m, p.n, p.k, p.l};
  d.dense("x", a.x, d.scalar(), sizes);
  sizes.erase(sizes.begin() + p.axis);
  d.dense("y", a.y, p.function == Reduce::argmax ? Scalar::i64 : d.scalar(), sizes);
}

void list(Describer& d, const TransposeProblem& p, const TransposeArgs& a) {
  const Sizes sizes = {m, p.n, p.k, p.l};
  Sizes permuted(sizes.size());
  for (int place = 0; place < bulk::max_rank; ++place)
    permuted[place] = sizes[bulk::axis_at(p.permutation, place)];
  d.dense("x", a.x, d.scalar(), sizes);
  d.dense("y", a.y, d.scalar(), permuted);
}

template <class Signature>
using CallOf = Call<typename Signature::Args, typename Signature::Problem>;

template <class Signature>
void launch_as(const AnyPrepared& prepared, const AnyCall& any, Stream stream) {
  CallOf<Signature> call;
  std::memcpy(static_cast<void*>(&call), any.bytes.data(), sizeof call);
  if (!detail::has_work<Signature>(call.problem, call.args)) return;
  Signature::check(call.problem, call.args, prepared.device_kind());
  prepared.launch(call.workspace, Signature::extent_of(call.args), stream);
}

template <class Signature, class... Others>
AnyPrepared describe_as(const TunedOperation& tuned, Interface& interface) {
  if (tuned.op != Signature::name) {
    if constexpr (sizeof...(Others) != 0) return describe_as<Others...>(tuned, interface);
    throw Error(ErrorKind::invalid_input, tuned.op + " cannot be launched by name");
  }
  const Prepared<Signature> prepared = tuned.as<Signature>();
  const CallOf<Signature> call{{}, {}, prepared.problem()};
  static_assert(sizeof call <= sizeof(AnyCall));
  interface.call.set(0, call);
  interface.extent_name = Signature::extent.name();
  interface.extent_offset = offsetof(CallOf<Signature>, args);  // every Args starts with it
  interface.largest_extent = Signature::extent.of(call.problem).max;
  interface.launch = launch_as<Signature>;
  Describer describer(interface, &call, find_format(tuned.quant));
  list(describer, call.problem, call.args);
  describer.add("workspace", Argument::Kind::pointer, static_cast<const void*>(&call.workspace.data));
  describer.add("workspace_bytes", Argument::Kind::integer, &call.workspace.bytes);
  return static_cast<const AnyPrepared&>(prepared);
}

}  // namespace

AnyPrepared describe(const TunedOperation& tuned, Interface& interface) {
  return describe_as<MatMulSignature, RmsNormSignature, RmsNormMatMulSignature, QkvSignature, SwiGluSignature,
                     MatMulIdSignature, RopeAppendSignature, AttentionSignature, PrefillAttentionSignature,
                     ConvolutionSignature, SoftmaxSignature, LayerNormSignature, ElementwiseSignature,
                     ReductionSignature, TransposeSignature>(tuned, interface);
}

}  // namespace kiln::bindings
