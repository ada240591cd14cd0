#include "bench/kiln_operations.hpp"

#include "kiln/operations/attention_signature.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/operations/qkv_signature.hpp"
#include "kiln/operations/rmsnorm_matmul_signature.hpp"
#include "kiln/operations/rmsnorm_signature.hpp"
#include "kiln/operations/swiglu_signature.hpp"

namespace kiln::bench {
namespace {

std::string word_for(auto value) {
  return std::string(enum_names(value).at(static_cast<std::size_t>(value)));
}

const float* floats(const Addresses& at, std::size_t operand) {
  return static_cast<const float*>(at.operands[operand]);
}

MatMulArgs args_for(const MatMulProblem& p, const Addresses& at) {
  return {p.m.max, at.operands[0], at.x, at.y};
}

RmsNormArgs args_for(const RmsNormProblem& p, const Addresses& at) {
  return {p.m.max, floats(at, 0), at.x, at.y, norm_eps};
}

RmsNormMatMulArgs args_for(const RmsNormMatMulProblem& p, const Addresses& at) {
  return {p.m.max, floats(at, 1), at.operands[0], at.x, at.y, norm_eps};
}

QkvArgs args_for(const QkvProblem& p, const Addresses& at) {
  const auto projection = [&](std::size_t i, std::int64_t rows_before) {
    return Projection{.weights = at.operands[i],
                      .y = at.y + p.m.max * rows_before,
                      .bias = p.bias ? floats(at, 3 + i) : nullptr};
  };
  return {p.m.max, at.x, projection(0, 0), projection(1, p.n), projection(2, p.n + p.kv)};
}

SwiGluArgs args_for(const SwiGluProblem& p, const Addresses& at) {
  return {p.m.max, at.operands[0], at.operands[1], at.x, at.y};
}

AttentionArgs args_for(const AttentionProblem& /*p*/, const Addresses& at) {
  return {.q = at.x, .cache = {at.operands[0], at.operands[1]}, .lengths = at.length, .out = at.y};
}

template <class Signature>
Launcher launcher_of(Tuner& tuner, const Request& request) {
  const auto prepared = prepare<Signature>(tuner, request);
  return {winner_of(prepared), prepared.workspace_bytes(), [prepared](const Addresses& at) {
            prepared(args_for(prepared.problem(), at), at.stream, at.workspace);
          }};
}

}  // namespace

Precision precision_for(const Case& work) {
  if (!has_weights(work)) return Precision::exact;
  const Format& format = find_format(work.quant);
  if (!format.element) return Precision::int8;
  return *format.element == Element::f32 ? Precision::exact : Precision::f16;
}

Request request_for(const Case& work, Layout layout) {
  if (work.op == Operation::general) return {work.general, work.quant, work.fields};
  Request request{name_of(work.op), work.quant, work.fields};
  request.fields.push_back({"m", work.m});
  if (has_weights(work)) {
    request.fields.push_back({"layout", word_for(layout)});
    request.fields.push_back({"precision", word_for(precision_for(work))});
  }
  return request;
}

Launcher make_launcher(Tuner& tuner, const Case& work, Layout layout) {
  const Request request = request_for(work, layout);
  switch (work.op) {
    case Operation::rmsnorm:
      return launcher_of<RmsNormSignature>(tuner, request);
    case Operation::rmsnorm_matmul:
      return launcher_of<RmsNormMatMulSignature>(tuner, request);
    case Operation::qkv:
      return launcher_of<QkvSignature>(tuner, request);
    case Operation::swiglu:
      return launcher_of<SwiGluSignature>(tuner, request);
    case Operation::attention:
      return launcher_of<AttentionSignature>(tuner, request);
    case Operation::matmul:
    case Operation::general:
      break;
  }
  return launcher_of<MatMulSignature>(tuner, request);
}

}  // namespace kiln::bench
