// Every kernel's default variant: built for AMD's GPUs with no spills, and right at both sizes of wave.
#include <gmock/gmock.h>

#include <set>

#include "jit/compile/code_object.hpp"
#include "jit/compile/source.hpp"
#include "jit/search/space.hpp"
#include "kiln/space.hpp"
#include "tests/jit/rocm/need_hiprtc.hpp"
#include "tests/kernels/gpu/tasks.hpp"

namespace kiln::test {
namespace {

using AmdDefaults = WithHiprtc;

const std::vector<std::string> amd_targets = {"gfx90a", "gfx942", "gfx1100"};

Fields with(Fields fields, const Fields& changes) {
  for (const Field& change : changes) {
    std::erase_if(fields, [&](const Field& field) { return field.name == change.name; });
    fields.push_back(change);
  }
  return fields;
}

// Between them they bring in every kernel. Matmul comes in every type, and the others in one or two.
std::vector<Request> every_form(Fields OperationInfo::* shape) {
  std::vector<Request> forms;
  const auto add = [&](const std::string& op, std::initializer_list<std::string_view> quants,
                       const Fields& changes = {}) {
    for (const std::string_view quant : quants)
      forms.push_back({op, std::string(quant), with(find_operation(op).*shape, changes)});
  };
  for (const Format& format : formats()) add("matmul", {format.name});
  add("matmul", {"f32", "f16", "q4_k", "q6_k"}, {{"m", shape == &OperationInfo::small_shape ? 35 : 512}});
  add("matmul", {"f32"}, {{"m", 70}, {"x_transposed", 1}, {"weights_transposed", 1}});
  add("rmsnorm", {"f32"});
  for (const char* op : {"rmsnorm_matmul", "qkv", "swiglu", "matmul_id"}) add(op, {"q4_k", "f16"});
  add("attention", {"f16", "q8_0"}, {{"m", 3}});
  add("rope_append", {"f16", "q8_0"});
  for (const char* op :
       {"convolution", "prefill_attention", "softmax", "layernorm", "elementwise", "reduction", "transpose"})
    add(op, {"f32", "f16"});
  add("convolution", {"f32"}, {{"channels", 32}, {"filters", 32}, {"groups", 32}});
  for (const char* op : {"softmax", "layernorm", "reduction"}) {
    add(op, {"f32"}, {{"m", 37}, {"n", 100}});
    add(op, {"f32"}, {{"m", 2}, {"n", 40'000}});
  }
  add("reduction", {"f32"}, {{"m", 3000}, {"n", 36}, {"axis", 0}});
  return forms;
}

// Returns the kernels that it built.
std::set<std::string> expect_no_spills(const Request& request, const std::string& target) {
  const Task task = make_task(request);
  const detail::Space space(task.families, task.extent.max, limits_of_arch(target));
  const auto compiler = detail::make_hiprtc_compiler(target);
  std::set<std::string> built;
  for (const Candidate& candidate : space.defaults()) {
    const Family& family = task.families[candidate.family];
    SCOPED_TRACE(target + " " + family.code(candidate.point));
    const Plan plan = space.plan(candidate);
    const detail::CodeObject object = detail::read_code_object(
        compiler->compile(detail::variant_source(family, candidate.point, plan.count, {})));
    for (int stage = 0; stage < plan.count; ++stage) {
      const detail::KernelFigures& figures = object.kernels.at("kiln_stage" + std::to_string(stage));
      EXPECT_EQ(figures.spilled_registers, 0);
      EXPECT_EQ(figures.stack_bytes, 0);
      EXPECT_EQ(figures.warp_size, space.limits().warp_size);
      EXPECT_EQ(figures.max_threads, plan.stages.at(stage).block.x);
      EXPECT_LE(figures.shared_bytes + plan.stages.at(stage).shared_bytes, space.limits().max_shared_bytes);
    }
    built.insert(task.op + " " + family.name);
  }
  EXPECT_FALSE(built.empty());
  return built;
}

// Those of all operations that need no tensor cores.
std::set<std::string> portable_kernels() {
  std::set<std::string> kernels;
  for (const OperationInfo& info : operations()) {
    for (const Family& family : make_task({info.name, info.typical_quant, info.typical_shape}).families) {
      if (family.runs_on == DeviceKind::gpu && family.name.find("tensor") == std::string::npos)
        kernels.insert(info.name + " " + family.name);
    }
  }
  for (const char* dense : {"matmul gemm", "matmul split_gemm"}) kernels.insert(dense);
  return kernels;
}

Request typical(const std::string& op, const std::string& quant, const std::string& kernel,
                const Fields& changes = {}) {
  return {op, quant, with(find_operation(op).typical_shape, changes), {kernel}};
}

Task small(const std::string& op, const std::string& quant, const std::string& kernel,
           const Fields& changes = {}) {
  return make_task({op, quant, with(find_operation(op).small_shape, changes), {kernel}});
}

TEST(AmdSpace, HasNoKernelThatNeedsTensorCores) {
  for (const Request& request : {Request{"matmul", "q4_k"},
                                 {"matmul", "f16"},
                                 {"swiglu", "q4_k"},
                                 {"convolution", "f16"},
                                 {"prefill_attention", "f16"}}) {
    const Task task = make_task({request.op, request.quant, find_operation(request.op).typical_shape});
    const auto count = [&](const std::string& arch) {
      return std::ranges::count_if(
          detail::Space(task.families, task.extent.max, limits_of_arch(arch)).defaults(),
          [&](const Candidate& candidate) {
            return task.families[candidate.family].name.find("tensor") != std::string::npos;
          });
    };
    EXPECT_GT(count("sm_80"), 0) << request.op;
    EXPECT_EQ(count("gfx90a") + count("gfx1100"), 0) << request.op;
  }
}

TEST_F(AmdDefaults, ASampleHasNoSpills) {
  expect_no_spills(typical("matmul", "q4_k", "dp4a"), "gfx90a");
  expect_no_spills(typical("matmul", "iq4_xs", "dp4a"), "gfx1100");
  expect_no_spills(typical("matmul", "q6_k", "coalesced"), "gfx942");
  expect_no_spills(typical("matmul", "f32", "gemm", {{"m", 512}}), "gfx1100");
  expect_no_spills(typical("attention", "q8_0", "multi_warp"), "gfx942");
  expect_no_spills(typical("prefill_attention", "f16", "flash"), "gfx90a");
  expect_no_spills(typical("softmax", "f32", "vectorized"), "gfx1100");
  expect_no_spills(typical("rmsnorm", "f32", "batched"), "gfx942");
  expect_no_spills(typical("layernorm", "f32", "vectorized", {{"n", 40'000}}), "gfx90a");
}

// One of each way in which a kernel's code or plan depends on the size.
TEST(Wave64, ASampleIsRight) {
  for (const Task& task :
       {small("qkv", "q4_k", "fused_dp4a"), small("matmul", "q8_0", "coalesced"),
        small("matmul", "f32", "gemm", {{"m", 35}}), small("attention", "f16", "batched"),
        small("rope_append", "q8_0", "rope", {{"head_size", 96}}), small("prefill_attention", "f32", "flash"),
        small("softmax", "f32", "vectorized")}) {
    expect_right(task, 1, "emulator:wave64:shuffled");
  }
}

class EveryAmdDefault : public WithHiprtc, public testing::WithParamInterface<std::string> {};

TEST_P(EveryAmdDefault, HasNoSpills) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  std::set<std::string> built;
  for (const Request& request : every_form(&OperationInfo::typical_shape))
    built.merge(expect_no_spills(request, GetParam()));
  EXPECT_EQ(built, portable_kernels());
}

INSTANTIATE_TEST_SUITE_P(Targets, EveryAmdDefault, testing::ValuesIn(amd_targets),
                         [](const auto& test) { return test.param; });

class EveryDefault : public testing::TestWithParam<std::string> {};

TEST_P(EveryDefault, IsRight) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  Tuner tuner({.device = "emulator:" + GetParam(), .cache = ""});
  std::set<std::string> checked;
  for (const Request& request : every_form(&OperationInfo::small_shape)) {
    const Verification result = tuner.verify(make_task(request), 1);
    for (const Failure& failure : result.failures)
      ADD_FAILURE() << request.op << " " << request.quant << " " << failure.kernel << ": " << failure.why;
    for (const std::string& kernel : result.kernels) checked.insert(request.op + " " + kernel);
  }
  EXPECT_THAT(checked, testing::IsSupersetOf(portable_kernels()));
}

INSTANTIATE_TEST_SUITE_P(Waves, EveryDefault, testing::Values("wave32", "wave64"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace kiln::test
