// The memory-bound operations, as the JIT builds them, against their references.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "jit/compile/cubin.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/backend.hpp"
#include "jit/search/space.hpp"
#include "jit/support/random.hpp"
#include "kiln/space.hpp"
#include "kiln/tuner.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

Request request_of(const char* op, const char* quant, const std::vector<std::int64_t>& sizes,
                   Fields fields = {}, std::vector<std::string> kernels = {}) {
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    fields.push_back({std::string(1, "mnkl"[axis]), sizes[axis]});
  return {op, quant, std::move(fields), std::move(kernels)};
}

Fields along(std::int64_t axis, const char* function) { return {{"axis", axis}, {"function", function}}; }
Fields order(const char* permutation) { return {{"permutation", permutation}}; }
Fields applying(const char* function, const char* a_axes = "mnkl", const char* b_axes = "mnkl") {
  return {{"function", function}, {"a_axes", a_axes}, {"b_axes", b_axes}};
}

std::string label_of(const Request& request) {
  return request.op + " " + request.quant + " " + to_string(request.fields);
}

void expect_verified(const std::string& device, const Request& request, int samples = 1,
                     std::uint64_t seed = 1) {
  const Verification result =
      Tuner({.device = device, .cache = "", .threads = 3, .seed = seed}).verify(make_task(request), samples);
  EXPECT_GE(result.checked, 1) << device << " " << label_of(request);
  EXPECT_THAT(result.kernels, testing::IsSupersetOf(request.kernels)) << device << " " << label_of(request);
  for (const Failure& failure : result.failures) {
    ADD_FAILURE() << device << " " << label_of(request) << ": " << failure.kernel << " "
                  << to_string(failure.params) << ": " << failure.why;
  }
}

std::string first_choice(const Request& request, const DeviceLimits& limits) {
  const Task task = make_task(request);
  const auto defaults = detail::Space(task.families, most<i64>(task.extent.max, 1), limits).defaults();
  return defaults.empty() ? "" : task.families.at(defaults.front().family).name;
}

// Sizes of 0 and 1, primes, whole vectors and long axes, at most `most_elements` in all.
Request random_request(detail::Random& random, std::int64_t most_elements) {
  const auto pick = [&](const auto& choices) {
    return choices[static_cast<std::size_t>(random.below(std::ssize(choices)))];
  };
  const char* op =
      pick(std::array{"softmax", "layernorm", "elementwise", "reduction", "reduction", "transpose"});
  const std::string_view name = op;
  std::vector<std::int64_t> sizes(name == "softmax" || name == "layernorm" ? 2 : 2 + random.below(3));
  for (std::int64_t room = most_elements, turn = random.below(4), left = std::ssize(sizes); left > 0;
       --left) {
    std::int64_t& size = sizes[static_cast<std::size_t>(turn + left) % sizes.size()];
    do {
      size = pick(std::array{0,  1,  1,  2,  3,   4,   5,   7,    8,    16,    17,   31,
                             32, 64, 67, 96, 128, 257, 768, 1024, 4099, 20000, 65537});
    } while (size > room);
    room /= most<i64>(size, 1);
  }
  Fields fields;
  if (name == "transpose") fields = {{"permutation", std::string{"mnkl"}}};
  if (name == "transpose") {
    auto& letters = std::get<std::string>(fields[0].value);
    for (std::size_t i = 1; i < letters.size(); ++i) std::swap(letters[i], letters[random.bits() % (i + 1)]);
  }
  if (name == "reduction")
    fields = along(random.below(std::ssize(sizes)), pick(std::array{"sum", "mean", "max", "min", "argmax"}));
  constexpr std::array axes = {"mnkl", "mnkl", "mnkl", "none", "m", "n", "nkl", "mk", "nl", "kl"};
  if (name == "elementwise")
    fields =
        applying(pick(std::array{"add", "multiply", "add", "relu", "gelu", "silu"}), pick(axes), pick(axes));
  return request_of(op, pick(std::array{"f32", "f16"}), sizes, fields);
}

TEST(SoftmaxVerify, OnTheCpu) {
  expect_verified("cpu", request_of("softmax", "f32", {37, 19}, {}, {"lanes", "rows"}));
  expect_verified("cpu", request_of("softmax", "f32", {2, 1'000'003}, {}, {"split"}));
  expect_verified("cpu:x86-64", request_of("softmax", "f16", {3, 16411}, {}, {"split", "rows"}));
}

TEST(SoftmaxVerify, OnTheEmulator) {
  expect_verified("emulator:reverse", request_of("softmax", "f16", {37, 24}, {}, {"batched", "vectorized"}));
  expect_verified("emulator:shuffled",
                  request_of("softmax", "f32", {2, 20'012}, {}, {"split", "vectorized"}));
  expect_verified("emulator", request_of("softmax", "f32", {3, 1}, {}, {"batched"}));
}

TEST(LayerNormVerify, OnTheCpu) {
  expect_verified("cpu", request_of("layernorm", "f16", {37, 3}, {}, {"lanes", "rows"}));
  expect_verified("cpu", request_of("layernorm", "f32", {1, 1'000'003}, {}, {"split", "rows"}));
}

TEST(LayerNormVerify, OnTheEmulator) {
  expect_verified("emulator:reverse",
                  request_of("layernorm", "f32", {37, 67}, {}, {"batched", "vectorized"}));
  expect_verified("emulator:shuffled",
                  request_of("layernorm", "f16", {2, 20'008}, {}, {"split", "vectorized"}));
}

TEST(ElementwiseVerify, OnTheCpu) {
  expect_verified(
      "cpu", request_of("elementwise", "f32", {4099, 3}, applying("multiply", "n"), {"periodic", "runs"}));
  expect_verified("cpu", request_of("elementwise", "f16", {3, 5, 7, 37}, applying("add", "mkl", "nk")));
  expect_verified("cpu", request_of("elementwise", "f32", {1, 4'200'001}, applying("gelu")));
  expect_verified("cpu", request_of("elementwise", "f32", {7, 1001}, applying("silu")));
}

TEST(ElementwiseVerify, OnTheEmulator) {
  expect_verified("emulator", request_of("elementwise", "f16", {3, 5, 7, 16}, applying("add", "mkl", "nk")));
  expect_verified("emulator", request_of("elementwise", "f32", {101, 37}, applying("multiply", "mn", "n")));
  expect_verified("emulator", request_of("elementwise", "f32", {7, 1001}, applying("gelu")));
}

TEST(ReductionVerify, OnTheCpu) {
  expect_verified("cpu", request_of("reduction", "f32", {101, 19}, along(1, "argmax"), {"lanes", "lines"}));
  expect_verified("cpu", request_of("reduction", "f32", {1, 1'000'003}, along(1, "sum"), {"split"}));
  expect_verified("cpu", request_of("reduction", "f16", {211, 3, 37}, along(0, "min"), {"split", "lines"}));
}

TEST(ReductionVerify, OnTheEmulator) {
  expect_verified("emulator:reverse", request_of("reduction", "f32", {5, 1004}, along(1, "argmax"),
                                                 {"batched", "vectorized", "split"}));
  expect_verified("emulator:shuffled", request_of("reduction", "f16", {1031, 3, 8}, along(0, "mean"),
                                                  {"columns", "split_columns"}));
  expect_verified("emulator", request_of("reduction", "f32", {3, 5, 7, 37}, along(2, "min"), {"columns"}));
}

TEST(TransposeVerify, OnTheCpu) {
  expect_verified("cpu", request_of("transpose", "f32", {2, 256, 37}, order("mknl"), {"direct", "buffered"}));
  expect_verified("cpu", request_of("transpose", "f16", {67, 3, 101}, {}, {"direct", "buffered"}));
  expect_verified("cpu", request_of("transpose", "f16", {3, 5, 7, 67}, order("kmnl")));
  expect_verified("cpu", request_of("transpose", "f32", {2048, 2048}, {}, {"direct"}));  // which streams
}

TEST(TransposeVerify, OnTheEmulator) {
  expect_verified("emulator:reverse",
                  request_of("transpose", "f16", {2, 72, 3, 40}, order("klmn"), {"tiled", "gather"}));
  expect_verified("emulator:shuffled", request_of("transpose", "f32", {67, 101}, {}, {"tiled", "gather"}));
  expect_verified("emulator", request_of("transpose", "f32", {3, 5, 7, 8}, order("mknl"), {"gather"}));
}

TEST(BulkVerify, EmptyTensors) {
  for (const char* device : {"cpu", "emulator"}) {
    expect_verified(device, request_of("softmax", "f32", {3, 0}));
    expect_verified(device, request_of("elementwise", "f32", {3, 0, 2}));
    expect_verified(device, request_of("reduction", "f32", {3, 0, 2}, along(1, "argmax")));
    expect_verified(device, request_of("transpose", "f32", {3, 0}));
  }
}

TEST(BulkVerify, RandomProblems) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  const auto seed = static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed));
  detail::Random random(seed);
  for (int round = 0; round < 60; ++round) {
    const Request request = random_request(random, 300'000);
    expect_verified(round % 4 == 0 ? "cpu:x86-64" : "cpu", request, 2, seed + round);
    expect_verified("emulator:shuffled", request, 2, seed + round);
  }
}

TEST(BulkPlans, EveryProblemHasAKernelOnEveryDevice) {
  detail::Random random(1);
  for (int round = 0; round < 300; ++round) {
    const Request request = random_request(random, std::int64_t{1} << 36);
    for (const char* arch : {"sm_75", "native"}) {
      const Task task = make_task(request);
      const auto defaults =
          detail::Space(task.families, most<i64>(task.extent.max, 1), limits_of_arch(arch)).defaults();
      EXPECT_TRUE(std::ranges::any_of(
          defaults, [&](const auto& each) { return task.families[each.family].row_invariant; }))
          << arch << " " << label_of(request);
    }
  }
}

TEST(BulkPlans, DefaultsSuitTheShape) {
  DeviceLimits cpu = limits_of_arch("native");
  cpu.compute_units = 8;
  const DeviceLimits gpu = limits_of_arch("sm_90");
  const auto choices = [&](const Request& request) {
    return first_choice(request, cpu) + " " + first_choice(request, gpu);
  };
  EXPECT_EQ(choices(request_of("softmax", "f32", {100'000, 4})), "lanes batched");
  EXPECT_EQ(choices(request_of("softmax", "f32", {4096, 4096})), "rows vectorized");
  EXPECT_EQ(choices(request_of("layernorm", "f16", {2, 1'000'000})), "split split");
  EXPECT_EQ(choices(request_of("reduction", "f32", {1, 10'000'000})), "split split");
  EXPECT_EQ(choices(request_of("reduction", "f32", {1'000'000, 8}, along(0, "sum"))), "split split_columns");
}

TEST(BulkPlans, LongGridsFold) {
  const std::int64_t rows = (std::int64_t{1} << 33) + 5;
  const Family family =
      make_task(request_of("softmax", "f16", {rows, 64}, {}, {"vectorized"})).families.at(0);
  const DeviceLimits limits = limits_of_arch("sm_90");
  const Dim3 grid = family.plan(family.start(rows, limits), rows, limits).stages[0].grid;
  EXPECT_LT(grid.x, 1U << 31);
  EXPECT_LE(grid.y, 65535U);
  EXPECT_THAT(std::int64_t{grid.x} * grid.y - rows, testing::AllOf(testing::Ge(0), testing::Lt(grid.y)));
}

TEST(BulkNvrtc, DefaultsUseNoLocalMemory) {
  std::shared_ptr<detail::Compiler> compiler;
  try {
    compiler = detail::cuda_backend().make_compiler("sm_90", nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    GTEST_SKIP() << error.what();
  }
  for (const Request& request : {
           request_of("softmax", "f16", {4096, 1024}),
           request_of("softmax", "f32", {4, 128'256}),
           request_of("layernorm", "f32", {4096, 16384}),
           request_of("layernorm", "f16", {4, 1'000'000}),
           request_of("elementwise", "f16", {64, 12, 197, 64}, applying("add", "mnkl", "nl")),
           request_of("elementwise", "f32", {4096, 3072}, applying("gelu")),
           request_of("reduction", "f32", {4096, 768}, along(1, "min")),
           request_of("reduction", "f16", {1, 1 << 24}, along(1, "argmax")),
           request_of("reduction", "f16", {4096, 4096}, along(0, "sum")),
           request_of("transpose", "f16", {4096, 4096}),
           request_of("transpose", "f32", {8, 512, 12, 64}, order("mknl")),
       }) {
    const Task task = make_task(request);
    const detail::Space space(task.families, task.extent.max, limits_of_arch("sm_90"));
    const detail::Candidate first = space.defaults().at(0);
    const int stages = space.plan(first).count;
    const Bytes cubin =
        compiler->compile(detail::variant_source(task.families[first.family], first.point, stages, {}));
    const detail::Cubin read = detail::read_cubin(cubin);
    EXPECT_EQ(std::ssize(read.kernels), stages);
    for (const auto& [name, kernel] : read.kernels) EXPECT_EQ(kernel.stack_bytes, 0) << label_of(request);
  }
}

TEST(BulkShapes, ImpossibleOnesAreRefused) {
  const auto refused = [](const Request& request, const char* words) {
    EXPECT_THAT([&] { make_task(request); }, Refuses(ErrorKind::invalid_input, words));
  };
  constexpr std::int64_t big = std::int64_t{1} << 32;
  refused(request_of("softmax", "f32", {2, -1}), "softmax: n=-1");
  refused(request_of("softmax", "f32", {2, 3, 4}), "unknown softmax field 'k'");
  refused(request_of("softmax", "q4_k", {2, 256}), "try f32");
  refused(request_of("layernorm", "f32", {-2, 3}), "layernorm: m=-2");
  refused(request_of("layernorm", "f32", {big, big}), "too large");
  refused(request_of("elementwise", "f32", {big, 0, big, big}), "too large");
  refused(request_of("elementwise", "f32", {2, 3}, applying("own")), "as a policy");
  refused(request_of("elementwise", "f32", {2, 3}, applying("gelo")), "did you mean 'gelu'");
  refused(request_of("reduction", "f32", {2, 3}, along(4, "sum")), "axis=4 must lie between 0 and 3");
  refused(request_of("reduction", "f32", {2, big}, along(1, "argmax")), "at most 2^31");
  refused(request_of("transpose", "f32", {2, 3}, order("mmkl")), "unknown permutation");
}

}  // namespace
}  // namespace kiln::test
