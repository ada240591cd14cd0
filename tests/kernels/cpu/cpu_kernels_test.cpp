// The CPU kernels against the reference, on every instruction set. KILN_LONG_TESTS=1 widens the samples.
#include <cmath>
#include <cstring>
#include <vector>

#include "jit/compile/host_compiler.hpp"
#include "jit/compile/process.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/backend.hpp"
#include "jit/device/cpu/isa.hpp"
#include "jit/measure/local_rig.hpp"
#include "jit/search/space.hpp"
#include "kiln/kiln.hpp"
#include "tests/kernels/cpu/foreign.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/harsh.hpp"

namespace kiln::test {
namespace {

bool is_long() { return std::getenv("KILN_LONG_TESTS") != nullptr; }

Request request(const std::string& quant, const std::string& kernel, std::int64_t m, std::int64_t n,
                std::int64_t k, const char* layout, Fields more = {}) {
  more.insert(more.end(), {{"m", m}, {"n", n}, {"k", k}, {"layout", layout}});
  return {"matmul", quant, more, {kernel}};
}

// Between them these use every function of an instruction set's header.
std::vector<Request> tour() {
  const Fields heads = {{"m", 2}, {"heads", 6}, {"kv_heads", 2}, {"head_size", 96}, {"context", 70}};
  return {request("q4_k", "int8_tile", 1, 83, 512, "gguf"),
          request("q6_k", "int8_tile", 11, 83, 256, "rows16", {{"bias", 1}, {"residual", 1}}),
          request("q8_0", "int8_tile", 2, 83, 96, "rows16", {{"x_type", "f16"}, {"y_type", "f16"}}),
          request("q5_0", "int8_tile", 1, 83, 96, "gguf"),
          request("mxfp4", "int8_tile", 1, 83, 64, "rows16"),
          request("iq4_nl", "float_tile", 1, 3, 32, "gguf"),
          request("f16", "row_dot", 3, 5, 172, "gguf", {{"x_type", "bf16"}}),
          request("f32", "outer", 3, 37, 19, "rows16"),
          request("f16", "packed_gemm", 7, 21, 37, "gguf", {{"y_type", "f16"}}),
          {"prefill_attention", "f32", {{"tokens", 21}, {"heads", 2}, {"head_size", 19}}},
          {"attention", "q8_0", heads},
          {"rope_append", "q8_0", find_operation("rope_append").small_shape},
          {"rmsnorm", "f32", {{"m", 2}, {"n", 77}}},
          {"swiglu", "q4_0", {{"m", 2}, {"n", 37}, {"k", 64}}}};
}

void check_defaults(detail::Device& device, detail::Compiler& compiler, const DeviceLimits& limits,
                    const std::vector<Request>& requests = tour()) {
  for (const Request& wanted : requests) {
    const Task task = make_task(wanted);
    const detail::Space space(task.families, task.extent.max, limits);
    const detail::Candidate candidate = space.defaults().at(0);
    const Family& family = task.families[candidate.family];
    const Plan plan = space.plan(candidate);
    const auto workload = std::make_shared<Workload>(task.workload(space.extent(), 5));
    for (Case& each : workload->cases) each.call.resize(ForeignDevice::call_bytes);
    detail::LocalRig rig(device, workload, family.workspace(space.extent(), limits), false);
    try {
      const Bytes binary = compiler.compile(detail::variant_source(family, candidate.point, plan.count, {}));
      EXPECT_LT(rig.check({device.load(binary, plan), [&](std::int64_t) { return plan; }, family.precision}),
                1e-4);
    } catch (const Error& error) {
      ADD_FAILURE() << wanted.quant << ": " << error.what();
    }
  }
}

class InstructionSet : public testing::TestWithParam<std::string> {};

// Natively where this processor has it, else through SIMDe.
TEST_P(InstructionSet, MatchesTheReference) {
  const detail::Isa& isa = *std::ranges::find(detail::instruction_sets(), GetParam(), &detail::Isa::name);
  const auto device = detail::open_device({.device = "cpu", .threads = 1});
  std::unique_ptr<detail::Compiler> compiler;
  std::vector<Request> requests = tour();
  if (isa.present && std::getenv("KILN_TEST_SIMDE") == nullptr) {
    compiler = detail::cpu_backend().make_compiler(isa.name, nullptr);
  } else if (isa.name.starts_with("avx")) {
    std::vector<std::string> flags = {"-O1",
                                      "-w",
                                      "-I",
                                      KILN_SOURCE_DIR,
                                      "-include",
                                      "tests/kernels/cpu/simde.hpp",
                                      isa.vector_bytes == 64 ? "-DKILN_SIMD_AVX512" : "-DKILN_SIMD_AVX2"};
    if (isa.name.ends_with("vnni")) flags.emplace_back("-DKILN_SIMD_DOT");
    compiler = detail::make_host_compiler(flags);
    // SIMDe is slow to compile, and a set with VNNI differs from the one without only in its products of
    // bytes.
    if (isa.name.ends_with("vnni") && !is_long()) requests.resize(3);
  } else {
    GTEST_SKIP() << "neither this processor nor SIMDe is used for " << isa.name;
  }
  check_defaults(*device, *compiler, limits_of_arch(isa.name), requests);
}

std::vector<std::string> isa_names() {
  std::vector<std::string> names;
  for (const detail::Isa& isa : detail::instruction_sets()) names.push_back(isa.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Cpu, InstructionSet, testing::ValuesIn(isa_names()));

class Neon : public testing::TestWithParam<const char*> {};

TEST_P(Neon, MatchesTheReferenceUnderQemu) {
  const char* cross = "aarch64-linux-gnu-g++";
  if (!detail::find_program(cross) || !detail::find_program("qemu-aarch64"))
    GTEST_SKIP() << "needs qemu-user and " << cross;
  const TempFolder folder;
  const Outcome built =
      run_program({cross, KILN_SOURCE_DIR "/tests/kernels/cpu/runner.cpp", "-o", folder / "runner"});
  ASSERT_EQ(built.status, 0) << built;
  ForeignDevice device({"qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu", folder / "runner"});
  const ScopedVariable variable("KILN_CXX", cross);
  check_defaults(device, *detail::make_host_compiler({GetParam()}, "arm_neon.h"),
                 {.compute_units = 3, .vector_bytes = 16, .vector_registers = 32});
}

INSTANTIATE_TEST_SUITE_P(Cpu, Neon, testing::Values("-march=armv8-a", "-march=armv8.2-a+dotprod"));

class EveryType : public testing::TestWithParam<std::size_t> {};

TEST_P(EveryType, SampledVariantsMatchTheReference) {
  const Format& format = formats().at(GetParam());
  Tuner tuner({.device = "cpu",
               .cache = "",
               .threads = 5,
               .seed = GetParam(),
               .executor = std::make_shared<Backwards>()});
  for (std::size_t round = GetParam(); round < GetParam() + (is_long() ? 6 : 1); ++round) {
    const std::int64_t k = format.element ? 173 : 3 * format.block_weights;
    Request wanted = request(std::string(format.name), "int8_tile", std::array{1, 9, 37}.at(round % 3), 101,
                             k, round % 2 == 0 ? "gguf" : "rows16");
    if (format.element || is_long()) wanted.kernels.clear();
    const Verification found = tuner.verify(make_task(wanted), is_long() ? 8 : 2);
    EXPECT_GE(found.checked, 2);
    for (const Failure& failure : found.failures)
      ADD_FAILURE() << format.name << " " << to_string(failure.params) << ": " << failure.why;
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, EveryType, testing::Range<std::size_t>(0, formats().size()));

// The library's own variants come from the same templates, with every size dynamic.
TEST(BuiltIn, ServesEveryTypeWithNoCompilerAndReadsNothingPastTheEnd) {
  for (const detail::Isa& isa : detail::instruction_sets()) {
    if (!isa.present) continue;
    Tuner tuner({.device = "cpu:" + isa.name, .cache = "", .compile = false, .threads = 1});
    for (const Format& format : formats()) {
      for (const MatMulProblem& shape :
           {MatMulProblem{.n = 1}, MatMulProblem{.n = 35, .precision = Precision::exact},
            MatMulProblem{.n = 35}, MatMulProblem{.n = 35, .layout = Layout::rows16}}) {
        MatMulProblem problem = shape;
        problem.m = 19;
        problem.k = format.element ? 45 : 2 * format.block_weights;
        const Task task = make_task(Request{
            "matmul",
            std::string(format.name),
            {{"m", 19},
             {"n", problem.n},
             {"k", problem.k},
             {"layout", std::string(enum_names(Layout{}).at(static_cast<std::size_t>(problem.layout)))},
             {"precision", problem.precision == Precision::exact ? "exact" : "int8"}}});
        const Workload workload = task.workload(19, 3);
        const Bytes& given =
            (workload.weights.empty() ? workload.cases[0].inputs : workload.weights).back().pattern;
        const Bytes& activations = workload.cases[0].inputs[0].pattern;
        const AtAnEdge weights(given.size());
        const AtAnEdge x(activations.size());
        const AtAnEdge y(workload.cases[0].outputs[0].array.bytes);
        std::memcpy(weights.data(), given.data(), given.size());
        std::memcpy(x.data(), activations.data(), activations.size());
        const Prepared<MatMulSignature> matmul(tuner.prepare(task), problem);
        ASSERT_EQ(matmul.results().front().source, Origin::default_variant);
        matmul({.m = 19, .weights = weights.data(), .x = x.data(), .y = y.data()});
        for (const Expected& expected : workload.cases[0].outputs[0].expected) {
          ASSERT_NEAR(static_cast<float*>(y.data())[expected.index], expected.value,
                      7 * expected.sigma.at(static_cast<std::size_t>(problem.precision)))
              << isa.name << " " << format.name;
        }
      }
    }
  }
}

// Untouched pages read as zeros and take no memory, so only the last row is real.
TEST(Offsets, ReachPastTwoToThe31) {
  constexpr std::int64_t n = 180'000;
  constexpr std::int64_t k = 12'288;
  const AtAnEdge weights(packed_bytes(format_of<Q8_0>(), Layout::gguf, n, k));
  Q8_0::Block& last = static_cast<Q8_0::Block*>(weights.data())[n * k / 32 - 1];
  last = {float_to_f16(2), {}};
  last.q[31] = 3;
  const std::vector<float> x(k, 1);
  std::vector<float> y(n, -1);
  Tuner({.device = "cpu", .cache = "", .compile = false, .threads = 1})
      .prepare<MatMul<Q8_0>>({.n = n, .k = k})({.weights = weights.data(), .x = x.data(), .y = y.data()});
  EXPECT_FLOAT_EQ(y.back(), 6);
  EXPECT_EQ(std::ranges::count(y, 0.0F), n - 1);
}

TEST(Int8, ARowHasTheSameBitsAtEveryBatchSizeAndThreadCount) {
  using Batched = Variant<cpu::Int8Tile, Q8_0, cpu::TileTuning{.columns = 2, .passes = 4, .chunks = 4}>;
  const MatMulProblem problem{.n = 37, .k = 96};
  const Workload workload = MatMul<Q8_0>::workload(problem, 11, 1);
  const auto* x = reinterpret_cast<const float*>(workload.cases[0].inputs[0].pattern.data());
  const void* weights = workload.weights[0].pattern.data();
  std::vector<float> all(11 * problem.n);
  Backwards executor;
  launch<Batched>(problem, {.m = 11, .weights = weights, .x = x, .y = all.data()}, executor, 5);
  std::vector<float> one(problem.n);
  launch<Batched>(problem, {.weights = weights, .x = x + 9 * problem.k, .y = one.data()});
  EXPECT_THAT(std::span(all).subspan(9 * problem.n, problem.n), testing::ElementsAreArray(one));
}

using Plain = Variant<cpu::Int8Tile, Q8_0, cpu::TileTuning{}>;

TEST(Int8, ANanOrInfinityInXReachesItsOwnRowAlone) {
  Q8_0::Block block{float_to_f16(1), {}};
  block.q[0] = -128;
  std::vector<float> x(96, 1);
  x[5] = std::nanf("");
  x[37] = HUGE_VALF;
  std::array<float, 3> y{};
  launch<Plain>({.n = 1, .k = 32}, {.m = 3, .weights = &block, .x = x.data(), .y = y.data()});
  EXPECT_FALSE(std::isfinite(y[0]));
  EXPECT_FALSE(std::isfinite(y[1]));
  EXPECT_FLOAT_EQ(y[2], -128);
}

TEST(Launch, RefusesAProblemThatTheVariantCannotCompute) {
  using Constant = Variant<cpu::Int8Tile, Q8_0, cpu::TileTuning{}, Fixed<MatMulProblem{.n = 4, .k = 32}>>;
  EXPECT_THAT([] { launch<Constant>({.n = 5, .k = 32}, {}); },
              Refuses(ErrorKind::invalid_input, "fixed to another"));
  EXPECT_THAT([] { launch<Plain>({.n = 4, .k = 33}, {}); },
              Refuses(ErrorKind::invalid_input, "no multiple of 32"));
  EXPECT_THAT([] { launch<Plain>({.n = 4, .k = 32, .precision = Precision::exact}, {}); },
              Refuses(ErrorKind::invalid_input, "precision"));
}

// The layout is stored by users, so its bytes are pinned here.
TEST(Pack, Rows16InterleavesHeadsThenWordsAndPadsWithZeros) {
  std::vector<u8> rows(36);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<u8>(i + 1);
  std::vector<u8> packed(packed_bytes(format_of<Q4_0>(), Layout::rows16, 2, 32), 0xFF);
  ASSERT_EQ(packed.size(), 16U * 18);
  pack(format_of<Q4_0>(), Layout::rows16, 2, 32, rows.data(), packed.data());
  EXPECT_THAT(std::span(packed).first(5), testing::ElementsAre(1, 2, 19, 20, 0));
  EXPECT_THAT(std::span(packed).subspan(32, 9), testing::ElementsAre(3, 4, 5, 6, 21, 22, 23, 24, 0));
  EXPECT_EQ(packed[96], 7);
  std::vector<u8> again(rows.size());
  unpack(format_of<Q4_0>(), Layout::rows16, 2, 32, packed.data(), again.data());
  EXPECT_EQ(again, rows);
  EXPECT_THAT([&] { pack(format_of<Q4_0>(), Layout::rows16, 2, 32, packed.data(), packed.data()); },
              Refuses(ErrorKind::invalid_input, "overlap"));
}

}  // namespace
}  // namespace kiln::test
