#include "bench/operands.hpp"

namespace kiln::bench {
namespace {

Operand vector_of(std::int64_t length) { return {Role::vector, "f32", 1, length}; }

Operand weights_of(const Case& work) { return {Role::weights, work.quant, work.size("n"), work.size("k")}; }

std::vector<Operand> qkv_operands(const Case& work) {
  std::vector<Operand> operands = {weights_of(work)};
  for (const char* field : {"k_type", "v_type"}) {
    const Value* type = work.find(field);
    operands.push_back(
        {Role::weights, type != nullptr ? to_string(*type) : work.quant, work.size("kv"), work.size("k")});
  }
  if (work.find("bias") != nullptr) {
    for (const char* rows : {"n", "kv", "kv"}) operands.push_back(vector_of(work.size(rows)));
  }
  return operands;
}

Operand cache_of(const Case& work, Role role) {
  return {role, work.quant, work.size("context"), work.size("kv_heads") * work.size("head_size")};
}

}  // namespace

std::vector<Operand> operands_of(const Case& work) {
  switch (work.op) {
    case Operation::rmsnorm:
      return {vector_of(work.size("n"))};
    case Operation::rmsnorm_matmul:
      return {weights_of(work), vector_of(work.size("k"))};
    case Operation::qkv:
      return qkv_operands(work);
    case Operation::swiglu:
      return {weights_of(work), weights_of(work)};
    case Operation::attention:
      return {cache_of(work, Role::keys), cache_of(work, Role::values)};
    case Operation::matmul:
    case Operation::general:
      break;
  }
  return {weights_of(work)};
}

std::int64_t input_width(const Case& work) {
  if (work.op == Operation::attention) return work.size("heads") * work.size("head_size");
  return work.size(has_weights(work) ? "k" : "n");
}

std::size_t output_count(const Case& work) {
  const std::int64_t width = has_weights(work) ? work.size("n") : input_width(work);
  return static_cast<std::size_t>(work.m * (width + (work.op == Operation::qkv ? 2 * work.size("kv") : 0)));
}

bool has_weights(const Case& work) {
  return work.op != Operation::rmsnorm && work.op != Operation::attention && work.op != Operation::general;
}

}  // namespace kiln::bench
