#include "bench/sass/subjects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "jit/search/space.hpp"
#include "kiln/space.hpp"

namespace kiln::bench {
namespace {

// A family is counted in the first study in which it has a variant.
struct Study {
  std::string op;
  std::vector<std::string> types;
  Bound bound;
  Fields fields;
  Fields traced = {};                     // those that differ on the emulator
  std::vector<std::string> kernels = {};  // empty: all
};

// On the shape that the command takes when it is given none.
Study typical(const std::string& op, std::vector<std::string> types, Bound bound, Fields traced = {}) {
  return {op, std::move(types), bound, find_operation(op).typical_shape, std::move(traced)};
}

std::vector<Study> product_studies() {
  std::vector<Study> studies;
  for (const std::string type : {"f32", "f16", "bf16"}) {
    const auto dense = [&](std::int64_t side, std::int64_t k, std::vector<std::string> kernels) {
      const Fields fields = {{"m", side}, {"n", side}, {"k", k}, {"x_type", type}, {"y_type", type}};
      studies.push_back({"matmul",
                         {type},
                         Bound::products,
                         fields,
                         {{"m", 128}, {"n", 128}, {"k", 256}},
                         std::move(kernels)});
    };
    dense(4096, 4096, {"gemm", "tensor_gemm"});
    dense(512, 16384, {"split_gemm", "split_tensor_gemm"});
  }
  // The down projection of llama-3.1-8b, whose rows are long enough for every kernel to loop.
  std::vector<std::string> types;
  for (const Format& format : formats()) types.emplace_back(format.name);
  studies.push_back({"matmul", types, Bound::weights, {{"m", 1}, {"n", 4096}, {"k", 14336}}, {{"n", 128}}});
  studies.push_back(typical("rmsnorm_matmul", {"q4_k", "f16"}, Bound::weights, {{"n", 128}}));
  studies.push_back(typical("qkv", {"q4_k", "f16"}, Bound::weights, {{"n", 128}, {"kv", 128}}));
  studies.push_back(typical("swiglu", {"q4_k", "f16"}, Bound::weights, {{"n", 128}}));
  studies.push_back(
      typical("matmul_id", {"q4_k", "f16"}, Bound::weights, {{"n", 128}, {"experts", 4}, {"used", 1}}));
  return studies;
}

Study layer(std::int64_t channels, std::int64_t side, std::int64_t groups, std::vector<std::string> kernels) {
  return {"convolution",
          {"f32", "f16"},
          Bound::products,
          {{"batch", 32},
           {"channels", channels},
           {"height", side},
           {"width", side},
           {"filters", channels},
           {"filter_height", 3},
           {"filter_width", 3},
           {"padding", 1},
           {"groups", groups}},
          {{"batch", 1},
           {"channels", 64},
           {"filters", 64},
           {"height", 8},
           {"width", 8},
           {"groups", groups > 1 ? 64 : 1}},
          std::move(kernels)};
}

std::vector<Study> other_studies() {
  const std::vector<std::string> both = {"f32", "f16"};
  std::vector<Study> studies = {
      {"rmsnorm", {"f32"}, Bound::memory, {{"m", 32}, {"n", 4096}}},
      typical("attention", {"f16", "q8_0"}, Bound::memory,
              {{"heads", 4}, {"kv_heads", 1}, {"context", 1024}}),
      {"attention",
       {"f16", "q8_0"},
       Bound::memory,
       {{"m", 32}, {"heads", 32}, {"kv_heads", 8}, {"head_size", 128}, {"context", 4096}},
       {{"m", 2}, {"heads", 4}, {"kv_heads", 1}, {"context", 1024}}},
      typical("rope_append", {"f16", "q8_0"}, Bound::memory, {{"context", 16}}),
      layer(144, 56, 144, {"direct"}),
      layer(128, 28, 1, {"gemm", "tensor_gemm"}),
      layer(512, 7, 1, {}),
      {"prefill_attention",
       both,
       Bound::products,
       {{"tokens", 2048}, {"heads", 32}, {"kv_heads", 8}, {"head_size", 128}, {"causal", 1}},
       {{"tokens", 64}, {"heads", 4}, {"kv_heads", 1}, {"causal", 0}}},
  };
  const auto bulk = [&](const char* op, const Fields& fields, const Fields& traced) {
    studies.push_back({op, both, Bound::memory, fields, traced});
  };
  for (const char* op : {"softmax", "layernorm", "elementwise", "reduction", "transpose"}) {
    bulk(op, {{"m", 4096}, {"n", 4096}}, {{"m", 64}});
    bulk(op, {{"m", 65536}, {"n", 256}}, {{"m", 64}});
    bulk(op, {{"m", 4}, {"n", 1 << 20}}, {{"m", 1}});
  }
  bulk("reduction", {{"m", 4096}, {"n", 4096}, {"axis", 0}}, {{"n", 256}});
  bulk("transpose", {{"m", 512}, {"n", 32}, {"k", 128}, {"permutation", "nmkl"}}, {{"m", 16}});
  return studies;
}

Fields overridden(Fields fields, const Fields& changes) {
  for (const Field& change : changes)
    std::ranges::find(fields, change.name, &Field::name)->value = change.value;
  return fields;
}

void add_defaults(const Study& study, const std::string& type, const std::string& arch,
                  std::vector<Subject>& subjects) {
  const Task task = make_task({study.op, type, study.fields});
  const detail::Space space(task.families, task.extent.max, limits_of_arch(arch));
  for (const detail::Candidate& candidate : space.defaults()) {
    const std::string& kernel = task.families[candidate.family].name;
    if (!study.kernels.empty() && std::ranges::count(study.kernels, kernel) == 0) continue;
    subjects.push_back({{study.op, type, study.fields, {kernel}},
                        {study.op, type, overridden(study.fields, study.traced), {kernel}},
                        study.bound,
                        arch,
                        candidate.point,
                        to_string(space.params(candidate))});
  }
}

}  // namespace

std::string name_of(const Subject& subject) {
  const Request& request = subject.request;
  return fmt::format("{}{} {} {}", request.op == "matmul" ? "" : request.op + " ", request.quant,
                     request.kernels.at(0), subject.arch);
}

std::vector<Subject> all_subjects() {
  std::vector<Subject> subjects;
  std::set<std::string> names;
  for (const std::vector<Study>& studies : {product_studies(), other_studies()}) {
    for (const Study& study : studies) {
      for (const std::string& type : study.types) {
        std::vector<Subject> found;
        for (const char* arch : {"sm_80", "sm_90"}) add_defaults(study, type, arch, found);
        std::ranges::stable_sort(found, {}, [](const Subject& subject) { return subject.request.kernels; });
        std::ranges::copy_if(found, std::back_inserter(subjects),
                             [&](const Subject& subject) { return names.insert(name_of(subject)).second; });
      }
    }
  }
  return subjects;
}

}  // namespace kiln::bench
