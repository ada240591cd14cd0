#include "jit/operations/built_in/built_in.hpp"

#include <gtest/gtest.h>

#include <set>

#include "jit/device/cpu/isa.hpp"
#include "jit/tuner/engine.hpp"
#include "kiln/error.hpp"
#include "kiln/request.hpp"

namespace kiln::detail {
namespace {

// One engine for each list of variants that this processor runs.
std::vector<std::unique_ptr<Engine>> engines() {
  std::vector<std::unique_ptr<Engine>> all;
  for (const Isa& isa : instruction_sets()) {
    if (!isa.present || isa.name == "avx512" || isa.name == "avxvnni") continue;
    all.push_back(std::make_unique<Engine>(
        Options{.device = "cpu:" + isa.name, .cache = "", .compile = false, .threads = 2, .worker = ""}));
  }
  return all;
}

void expect_right(const std::string& op, const std::string& quant, const Fields& settings = {}) {
  static const auto all = engines();
  Request request{op, quant, find_operation(op).small_shape};
  for (const Field& field : settings) {
    std::erase_if(request.fields, [&](const Field& old) { return old.name == field.name; });
    request.fields.push_back(field);
  }
  const Task task = make_task(request);
  for (const auto& engine : all) {
    SCOPED_TRACE(testing::Message() << op << " " << quant << " " << to_string(settings) << " on "
                                    << engine->device()->info().target);
    const std::optional<BuiltIn> found = find_built_in(task, task.extent.max, *engine->device());
    ASSERT_TRUE(found);
    const auto family = std::ranges::find_if(task.families, [&](const Family& f) {
      return f.name == found->kernel && f.runs_on == DeviceKind::cpu;
    });
    const Runnable variant{engine->device()->adopt(found->stages), found->plan, family->precision};
    try {
      Workshop workshop = engine->workshop(task);
      engine->make_rig(workshop, task.extent.max, false)->check(variant);
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(BuiltInVariants, MatchTheReferenceForEveryOperation) {
  for (const OperationInfo& operation : operations()) expect_right(operation.name, operation.typical_quant);
}

TEST(BuiltInVariants, ServeTheProductsOfEveryKernel) {
  for (const char* op : {"rmsnorm_matmul", "qkv", "swiglu", "matmul_id"}) {
    expect_right(op, "q6_k", {{"precision", "exact"}});
    expect_right(op, "iq4_nl", {{"layout", "rows16"}, {"m", 19}});
    expect_right(op, "f16");
    expect_right(op, "bf16", {{"layout", "rows16"}});
  }
}

TEST(BuiltInVariants, TakeKAndVOfOtherTypes) {
  expect_right("qkv", "q4_k", {{"k_type", "f16"}, {"v_type", "q6_k"}, {"bias", true}});
  expect_right("qkv", "f32", {{"k_type", "q8_0"}, {"v_type", "bf16"}, {"layout", "rows16"}});
}

TEST(BuiltInVariants, ServeTheGeneralOperationsInF16AndInOtherForms) {
  for (const char* op :
       {"convolution", "prefill_attention", "softmax", "layernorm", "elementwise", "reduction", "transpose"})
    expect_right(op, "f16");
  expect_right("matmul", "bf16", {{"batch", 3}, {"x_transposed", true}, {"weights_transposed", true}});
  expect_right("convolution", "f32", {{"data_format", "nchw"}});
  expect_right("elementwise", "f32", {{"function", "gelu"}});
  expect_right("reduction", "f32", {{"function", "argmax"}});
}

TEST(BuiltInVariants, ServeEveryTypeOfKvCache) {
  for (const char* op : {"attention", "rope_append"}) {
    expect_right(op, "bf16", {{"head_size", 80}});
    expect_right(op, "q8_0");
  }
}

}  // namespace
}  // namespace kiln::detail
