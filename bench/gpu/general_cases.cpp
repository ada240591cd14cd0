#include "bench/gpu/general_cases.hpp"

#include <utility>

namespace kiln::bench {
namespace {

Case general(const char* op, const std::string& type, Fields fields, const Fields& more = {}) {
  fields.insert(fields.end(), more.begin(), more.end());
  const auto extent = std::get<std::int64_t>(fields.front().value);
  return {Operation::general, type, extent, std::move(fields), 1, op};
}

Case dense(const std::string& type, std::int64_t m, std::int64_t n, std::int64_t k, Fields more = {}) {
  if (type != "f32") more.insert(more.end(), {{"x_type", type}, {"y_type", type}});
  return general("matmul", type, {{"m", m}, {"n", n}, {"k", k}}, more);
}

Case layer(const std::string& type, std::int64_t channels, std::int64_t side, std::int64_t filters,
           std::int64_t taps, const Fields& more = {}) {
  return general("convolution", type,
                 {{"batch", 32},
                  {"channels", channels},
                  {"height", side},
                  {"width", side},
                  {"filters", filters},
                  {"filter_height", taps},
                  {"filter_width", taps},
                  {"padding", taps / 2}},
                 more);
}

// The convolutions are ResNet-50's, and a depthwise one of MobileNetV2's.
std::vector<Case> compute_bound(const std::string& type) {
  return {
      dense(type, 4096, 4096, 4096),
      dense(type, 1024, 512, 768, {{"weights_transposed", 1}}),
      dense(type, 2048, 2048, 2048, {{"x_transposed", 1}, {"weights_transposed", 1}}),
      dense(type, 197, 197, 64, {{"batch", 96}}),
      dense(type, 128, 128, 16384),
      layer(type, 3, 224, 64, 7, {{"stride", 2}}),
      layer(type, 128, 28, 128, 3),
      layer(type, 1024, 14, 256, 1),
      layer(type, 256, 14, 256, 3, {{"data_format", "nchw"}}),
      layer(type, 144, 56, 144, 3, {{"groups", 144}}),
      general("prefill_attention", type,
              {{"tokens", 2048}, {"heads", 32}, {"kv_heads", 8}, {"head_size", 128}}),
      general("prefill_attention", type,
              {{"tokens", 512}, {"heads", 12}, {"head_size", 64}, {"batch", 8}, {"causal", 0}}),
  };
}

std::vector<Case> memory_bound() {
  const Fields square = {{"m", 4096}, {"n", 4096}};
  return {
      general("softmax", "f32", square),
      general("softmax", "f16", {{"m", 65536}, {"n", 256}}),
      general("softmax", "f32", {{"m", 64}, {"n", 151936}}),
      general("layernorm", "f32", square),
      general("layernorm", "f16", {{"m", 32768}, {"n", 768}}),
      general("elementwise", "f32", square, {{"function", "add"}}),
      general("elementwise", "f32", square, {{"function", "add"}, {"b_axes", "n"}}),
      general("elementwise", "f16", square, {{"function", "gelu"}}),
      general("reduction", "f32", {{"m", 1}, {"n", 1 << 24}, {"function", "sum"}}),
      general("reduction", "f32", square, {{"function", "sum"}}),
      general("reduction", "f32", square, {{"function", "sum"}, {"axis", 0}}),
      general("reduction", "f32", square, {{"function", "argmax"}}),
      general("transpose", "f32", square),
      general("transpose", "f16", {{"m", 32}, {"n", 256}, {"k", 56}, {"l", 56}, {"permutation", "mkln"}}),
  };
}

}  // namespace

std::vector<Case> general_cases() {
  std::vector<Case> cases = {dense("bf16", 4096, 4096, 4096)};
  for (const std::vector<Case>& more : {compute_bound("f32"), compute_bound("f16"), memory_bound()})
    cases.insert(cases.end(), more.begin(), more.end());
  return cases;
}

}  // namespace kiln::bench
