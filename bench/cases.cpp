#include "bench/cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "bench/gpu/general_cases.hpp"
#include "kiln/model.hpp"
#include "kiln/names.hpp"
#include "kiln/request.hpp"

namespace kiln::bench {
namespace {

struct Layer {
  std::int64_t n;
  std::int64_t k;
};

// Of qwen2.5-1.5b and llama-3.1-8b, smallest first.
constexpr std::array<Layer, 8> layers = {{{256, 1536},
                                          {1536, 1536},
                                          {1024, 4096},
                                          {8960, 1536},
                                          {1536, 8960},
                                          {4096, 4096},
                                          {14336, 4096},
                                          {4096, 14336}}};

Case product(const std::string& quant, std::int64_t m, Layer layer, Operation op = Operation::matmul) {
  return {op, quant, m, {{"n", layer.n}, {"k", layer.k}}};
}

std::vector<Case> matvec_cases() {
  std::vector<Case> cases;
  for (const char* preset : {"qwen2.5-1.5b", "llama-3.1-8b"}) {
    for (const ModelProblem& problem : describe_preset(preset, "q4_k_m").problems) {
      const Request& request = problem.request;
      if (request.op != "matmul") continue;
      const Case given{.fields = request.fields};
      const Case work = product(request.quant, 1, {given.size("n"), given.size("k")});
      if (std::ranges::find(cases, work) == cases.end()) cases.push_back(work);
    }
  }
  for (const char* quant : {"q8_0", "q5_0", "f16", "f32"}) {
    for (const Layer layer : {layers[1], layers[3], layers[5]}) cases.push_back(product(quant, 1, layer));
  }
  return cases;
}

// Each type meets four of the layers. The two largest are too slow to repeat at the largest batch.
std::vector<Case> product_cases() {
  std::vector<Case> cases;
  std::size_t first = 0;
  for (const Format& format : formats()) {
    std::size_t turn = first++;
    for (const std::int64_t m : {1, 4, 32, 256}) {
      const Layer layer = layers[turn % (m < 256 ? layers.size() : layers.size() - 2)];
      cases.push_back(product(std::string(format.name), m, layer));
      turn += 3;
    }
  }
  return cases;
}

Case attention(const std::string& quant, std::int64_t heads, std::int64_t kv_heads, std::int64_t context) {
  return {Operation::attention,
          quant,
          1,
          {{"heads", heads}, {"kv_heads", kv_heads}, {"head_size", 128}, {"context", context}}};
}

// Each operation meets both models: for one token and for a batch, or with a short and a long context.
std::vector<Case> operation_cases() {
  return {
      {Operation::rmsnorm, "f32", 1, {{"n", 1536}}},
      {Operation::rmsnorm, "f32", 32, {{"n", 4096}}},
      product("q4_0", 1, {1536, 1536}, Operation::rmsnorm_matmul),
      product("q4_k", 32, {4096, 4096}, Operation::rmsnorm_matmul),
      {Operation::qkv, "q4_k", 1, {{"n", 1536}, {"kv", 256}, {"k", 1536}, {"v_type", "q6_k"}, {"bias", 1}}},
      {Operation::qkv, "q8_0", 4, {{"n", 4096}, {"kv", 1024}, {"k", 4096}}},
      product("q4_k", 1, {14336, 4096}, Operation::swiglu),
      product("q4_k", 32, {8960, 1536}, Operation::swiglu),
      attention("f16", 12, 2, 512),
      attention("f16", 32, 8, 8192),
      attention("q8_0", 32, 8, 512),
      attention("q8_0", 12, 2, 8192),
  };
}

std::vector<Case> quant_cases() {
  std::vector<Case> cases = product_cases();
  for (const Case& work : operation_cases()) cases.push_back(work);
  return cases;
}

// With m=8 beside each product at m=1, to show what a small batch costs.
std::vector<Case> gpu_cases() {
  std::vector<Case> cases;
  for (const Case& work : quant_cases()) {
    cases.push_back(work);
    if (work.op == Operation::matmul && work.m == 1) cases.push_back({work.op, work.quant, 8, work.fields});
  }
  for (const Case& work : general_cases()) cases.push_back(work);
  return cases;
}

// Small enough for the emulator, which runs the stand-in driver's kernels.
Case shrunk(Case work) {
  for (Field& field : work.fields) {
    const std::int64_t most = work.op == Operation::general ? 8 : field.name == "k" ? 512 : 64;
    if (auto* size = std::get_if<std::int64_t>(&field.value)) *size = std::min(*size, most);
  }
  work.m = std::min<std::int64_t>(work.m, 8);
  return work;
}

}  // namespace

const Value* Case::find(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found != fields.end() ? &found->value : nullptr;
}

std::string name_of(Operation op) {
  constexpr std::array names = {"matmul", "rmsnorm", "rmsnorm_matmul", "qkv", "swiglu", "attention"};
  return names.at(static_cast<std::size_t>(op));
}

std::string name_of(const Case& work) {
  if (work.op == Operation::general)
    return fmt::format("{} {} {} t={}", work.general, work.quant, to_string(work.fields), work.threads);
  return fmt::format("{}{} m={} {} t={}", work.op == Operation::matmul ? "" : name_of(work.op) + " ",
                     find_format(work.quant).name, work.m, to_string(work.fields), work.threads);
}

std::vector<Case> select_cases(const Settings& settings) {
  constexpr std::array lists = {matvec_cases, quant_cases, gpu_cases};
  const auto list = lists.at(match_name(settings.benchmark, {"matvec", "quant", "gpu"}, "benchmark"));
  std::vector<Case> selected;
  for (int threads = 1; threads <= (list == gpu_cases ? 1 : 2); ++threads) {
    for (Case work : list()) {
      work.threads = threads;
      const char* group = work.op == Operation::matmul    ? " matmul"
                          : work.op == Operation::general ? " general"
                                                          : " operations";
      if (has_words(name_of(work) + group, settings.filter))
        selected.push_back(settings.stand_in ? shrunk(work) : work);
    }
  }
  if (selected.empty()) refuse_filter(settings);
  return selected;
}

}  // namespace kiln::bench
