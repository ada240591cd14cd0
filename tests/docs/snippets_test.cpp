// The manual's C++ blocks, each among what it needs to run. manual.py checks that the pages match.
#include <kiln/advisor.hpp>
#include <kiln/advisor/learning.hpp>
#include <kiln/kiln.hpp>
#include <kiln/model.hpp>
#include <kiln/profiler.hpp>
#include <kiln/strategy.hpp>
#include <kiln/tuner.hpp>

#include "tests/docs/fixture.hpp"
#include "tests/docs/gate.hpp"
#include "tests/support/gguf_writer.hpp"

asm(".pushsection .rodata\n"
    "model_start: .incbin \"model.kiln\"\n"
    "model_end:\n"
    ".popsection");
extern "C" const std::byte model_start[], model_end[];

namespace manual {
namespace {

using namespace kiln::advisor;
using Halves = std::vector<std::uint16_t>;
constexpr std::uint16_t half_one = 0x3C00;

TEST_F(Snippets, Readme) {
  const Weights<kiln::Q4K> w(4096, 4096);
  Floats x(3 * 4096, 1);
  Floats y(3 * 4096);
  kiln::Tuner tuner;
  auto matmul = tuner.prepare<kiln::MatMul<kiln::Q4K>>({.m = {1, 512}, .n = 4096, .k = 4096});
  matmul({.m = 3, .weights = w, .x = x, .y = y}, stream);
  expect_all(y, w.row_sum);
}

TEST_F(Snippets, Packing) {
  const Weights<kiln::Q4K> w(4096, 4096);
  Floats x(4096, 1);
  Floats y(4096);
  kiln::Tuner tuner;
  const kiln::Format& format = kiln::find_format("q4_k");
  const kiln::Layout layout = kiln::preferred_layout(format, kiln::DeviceKind::cpu);
  std::vector<std::byte> packed(kiln::packed_bytes(format, layout, 4096, 4096));
  kiln::pack(format, layout, 4096, 4096, w, packed.data());

  auto matmul = tuner.prepare<kiln::MatMul<kiln::Q4K>>({.n = 4096, .k = 4096, .layout = layout});
  matmul({.weights = packed.data(), .x = x, .y = y});
  expect_all(y, w.row_sum);
}

TEST_F(Snippets, ByName) {
  may_compile = true;
  Floats w(16 * 32, 2);
  Floats x(8 * 32, 1);
  Floats y(8 * 16);
  kiln::Tuner tuner{{.device = "cpu"}};
  const auto product = tuner.tune_matmul(8, 16, 32);
  std::cout << product.kernel << ' ' << to_string(product.params) << ": " << *product.time_us << " µs\n";
  product.as<kiln::MatMulSignature>()({.m = 8, .weights = w, .x = x, .y = y});

  tuner.tune_operation("softmax", {32, 4096}, "f16");
  tuner.tune_operation("reduction", {{"m", 64}, {"n", 1000}, {"function", "max"}, {"axis", 0}});
  expect_all(y, 64);
  EXPECT_EQ(tuner.statistics().cached, 3);
}

TEST_F(Snippets, Operations) {
  kiln::Tuner tuner;
  const Weights<kiln::Q4K> gate(14336, 4096);
  const Weights<kiln::Q6K> wv(1024, 4096);
  const void *up = gate, *wq = gate, *wk = gate;
  Floats gain(4096, 1), x(2 * 4096, 3), h(2 * 4096), q(2 * 4096), k(2 * 1024), v(2 * 1024), y(2 * 14336);
  auto norm = tuner.prepare<kiln::RmsNorm>({.m = {1, 8}, .n = 4096});
  auto qkv = tuner.prepare<kiln::Qkv<kiln::Q4K>>(
      {.m = {1, 8}, .n = 4096, .kv = 1024, .k = 4096, .v_type = kiln::WeightType::q6_k});
  auto glu = tuner.prepare<kiln::SwiGlu<kiln::Q4K>>({.m = {1, 8}, .n = 14336, .k = 4096});

  norm({.m = 2, .gain = gain, .x = x, .y = h, .eps = 1e-6F}, stream);
  qkv({.m = 2, .x = h, .q = {wq, q}, .k = {wk, k}, .v = {wv, v}}, stream);
  glu({.m = 2, .gate = gate, .up = up, .x = h, .y = y}, stream);
  expect_all(h, 1);
  expect_all(q, gate.row_sum);
  expect_all(k, gate.row_sum);
  expect_all(v, wv.row_sum);
  expect_all(y, gate.row_sum * gate.row_sum / (1 + std::exp(-gate.row_sum)));
}

TEST_F(Snippets, Attention) {
  kiln::Tuner tuner;
  Halves held(2 * 2 * 8192 * 8 * 128);
  void *keys = held.data(), *values = held.data() + held.size() / 2;
  Floats q(2 * 32 * 128, 1), k(2 * 8 * 128), v(2 * 8 * 128, 6), out(2 * 32 * 128), frequencies(64, 0.1F);
  const std::int32_t positions[] = {2, 2}, lengths[] = {3, 3};
  auto append = tuner.prepare<kiln::RopeAppend<kiln::F16>>({.m = {1, 8},
                                                            .heads = 32,
                                                            .kv_heads = 8,
                                                            .head_size = 128,
                                                            .context = 8192,
                                                            .pairs = kiln::RopePairs::neox});
  auto attend = tuner.prepare<kiln::Attention<kiln::F16>>(
      {.m = {1, 8}, .heads = 32, .kv_heads = 8, .head_size = 128, .context = 8192});

  const kiln::KvCache cache{.k = keys, .v = values};  // [sequence][token][kv_head][head_size]
  append({.m = 2, .q = q, .k = k, .v = v, .cache = cache, .frequencies = frequencies, .positions = positions},
         stream);
  attend({.m = 2, .q = q, .cache = cache, .lengths = lengths, .out = out},
         stream);  // lengths = positions + 1
  expect_all(out, 2);
}

TEST_F(Snippets, DenseOperations) {
  kiln::Tuner tuner;
  Floats keys(12 * 197 * 64, 1), queries(12 * 197 * 64, 2), logits(12 * 197 * 197);
  Floats w(9 * 64 * 64, 1), images(4 * 56 * 56 * 64, 1), features(4 * 56 * 56 * 64);
  Halves ones(700 * 32 * 128, half_one), attended(ones.size());
  void *q = ones.data(), *k = q, *v = q, *out = attended.data();
  auto scores = tuner.prepare<kiln::MatMul<kiln::F32>>(
      {.m = 197, .n = 197, .k = 64, .precision = kiln::Precision::exact, .batch = 12});
  scores({.m = 197, .weights = keys, .x = queries, .y = logits}, stream);

  auto layer = tuner.prepare<kiln::Convolution<kiln::F32>>({.batch = {1, 8},
                                                            .channels = 64,
                                                            .height = 56,
                                                            .width = 56,
                                                            .filters = 64,
                                                            .filter_height = 3,
                                                            .filter_width = 3,
                                                            .padding = 1});
  layer({.batch = 4, .weights = w, .x = images, .y = features}, stream);

  auto attend = tuner.prepare<kiln::PrefillAttention<kiln::F16>>(
      {.tokens = {1, 4096}, .heads = 32, .head_size = 128, .kv_heads = 8});
  attend({.tokens = 700, .q = q, .k = k, .v = v, .out = out}, stream);
  expect_all(logits, 128);
  EXPECT_FLOAT_EQ(features.back(), 4 * 64);
  EXPECT_TRUE(attended == ones);
}

TEST_F(Snippets, TensorOperations) {
  kiln::Tuner tuner;
  Floats logits(64 * 32000), bias(32000), p(64 * 32000);
  bias[7] = 1;
  std::int64_t ids[64] = {};
  auto softmax = tuner.prepare<kiln::Softmax<kiln::F32>>({.m = {1, 64}, .n = 32000});
  auto add = tuner.prepare<kiln::Elementwise<kiln::F32, kiln::Add>>(kiln::broadcast({64, 32000}, {32000}));
  auto argmax =
      tuner.prepare<kiln::Reduction<kiln::F32>>({.m = 64, .n = 32000, .function = kiln::Reduce::argmax});

  add({.m = 64, .a = logits, .b = bias, .y = logits}, stream);
  softmax({.m = 64, .x = logits, .y = p}, stream);
  argmax({.m = 64, .x = p, .y = ids}, stream);
  EXPECT_THAT(ids, testing::Each(7));
}

TEST_F(Snippets, OwnFunction) {
  may_compile = true;
  std::filesystem::create_directory_symlink(KILN_SOURCE_DIR "/tests/docs", "src");
  kiln::Tuner tuner{{.include_dirs = {"src"}}};  // where gate.hpp is
  auto gate = tuner.prepare<kiln::Elementwise<kiln::F16, Gate>>({.m = 512, .n = 3072});
  EXPECT_EQ(gate.results().at(0).op, "elementwise:Gate");
}

TEST_F(Snippets, FixedNorm) {
  Floats gain(768, 1), bias(768, 5), x(128 * 768, 2), y(128 * 768);
  using Norm = kiln::Variant<kiln::cpu::LayerNormRows, kiln::F32, kiln::cpu::RowsTuning{.unroll = 4}>;
  kiln::launch<Norm>({.n = 768}, {.m = 128, .gain = gain, .bias = bias, .x = x, .y = y});
  expect_all(y, 5);
}

TEST_F(Snippets, Models) {
  kiln::test::write_file("model.gguf",
                         kiln::test::GgufWriter().zeros("output.weight", {256, 8}, "q4_k").bytes());

  kiln::Tuner tuner;
  const kiln::Model model = kiln::describe_model(kiln::GgufFile("model.gguf"), {.batches = {1, 4}});
  for (const kiln::ModelProblem& problem : model.problems) tuner.prepare(kiln::make_task(problem.request));
  EXPECT_EQ(model.problems.size(), 2);
}

TEST_F(Snippets, Bundle) {
  may_compile = true;
  kiln::Tuner builder{{.cache = ""}};
  builder.tune_operation("rmsnorm", {1, 64});
  builder.save_cache("model.kiln");
  kiln::Tuner tuner{{.bundles = {"model.kiln"}, .compile = false}};
  EXPECT_EQ(tuner.tune_operation("rmsnorm", {1, 64}).source, kiln::Origin::bundle);
}

TEST_F(Snippets, BundleInTheProgram) {
  kiln::Tuner tuner{{.compile = false, .bundle_images = {{model_start, model_end}}}};
  tuner.import_records({model_start, model_end});
  EXPECT_GT(tuner.statistics().cached, 0);
}

TEST_F(Snippets, Serving) {
  const Weights<kiln::Q4K> w(4096, 4096);
  Floats x(3 * 4096, 1), y(3 * 4096);
  kiln::Tuner tuner{{.device = "cpu", .background = true}};
  auto matmul = tuner.prepare<kiln::MatMul<kiln::Q4K>>({.m = {1, 512}, .n = 4096, .k = 4096});
  matmul({.m = 3, .weights = w, .x = x, .y = y});

  if (!matmul.wait_for(0.5)) matmul.wait();
  for (const kiln::Result& bucket : matmul.results()) std::cout << bucket.kernel << '\n';
  expect_all(y, w.row_sum);
}

// Random points of one kernel after another. A kernel for another device has none.
class KernelByKernel : public kiln::Strategy {
 public:
  Proposer start(kiln::SearchState& search) const override {
    return [&search] {
      std::optional<kiln::Candidate> drawn;
      for (std::size_t kernel = 0; !drawn && kernel < search.families(); ++kernel)
        drawn = search.draw(kernel);
      return drawn;
    };
  }
};

TEST_F(Snippets, Strategy) {
  may_compile = true;
  kiln::Tuner tuner{{.own_strategy = std::make_shared<KernelByKernel>()}};
  EXPECT_EQ(tuner.tune_operation("rmsnorm", {1, 64}).trials, 2);
}

TEST_F(Snippets, Meter) {
  may_compile = true;
  struct Gflops : kiln::Meter {
    std::string name() const override { return "gflops"; }
    double measure(const kiln::Subject& variant) override { return variant.flops / *variant.time_us / 1e3; }
  };
  kiln::Tuner tuner{{.objective = "gflops", .maximize = true, .meters = {std::make_shared<Gflops>()}}};
  EXPECT_THAT(tuner.tune_operation("rmsnorm", {1, 64}).measurements,
              testing::Contains(testing::Field(&kiln::Measurement::name, "gflops")));
}

TEST_F(Snippets, Advisor) {
  using kiln::advisor::Run;

  const Run run{config_of_preset("llama-3.1-8b", "q4_k_m", {.context = 2048}), hardware_of_gpu("RTX 4090")};
  const Recommendation advice = Advisor::pretrained().recommend(run);
  std::cout << advice.panel();
  EXPECT_GT(advice.tokens_per_s(), 50);
}

TEST_F(Snippets, ProfilerAndCollector) {
  kiln::Tuner tuner;
  const auto down = tuner.prepare<kiln::MatMul<kiln::Q4K>>({.n = 64, .k = 256});
  const Weights<kiln::Q4K> w(64, 256);
  Floats x(256, 1), y(64);
  const Floats& logits = y;
  const auto sample = [&](const Floats& values) { expect_all(values, w.row_sum); };

  kiln::Profiler profiler(tuner);
  {
    const auto scope = profiler.scope(kiln::Category::ffn, "down", stream);  // launches
    down({.m = 1, .weights = w, .x = x, .y = y}, stream);
  }
  {
    const auto scope = profiler.scope(kiln::Category::other, "sampling");  // host code
    sample(logits);
  }
  profiler.add_tokens(1);
  const kiln::Profile profile = profiler.take();  // tokens_per_s(), time_us(category), trace_json()
  EXPECT_EQ(profile.spans.size(), 2);

  Advisor advisor = Advisor::pretrained();
  const kiln::advisor::Run run{.hardware = {.bandwidth_gbs = 1e6}};
  Collector collector = Collector::load(cache);
  collector.watch_drift(true);

  collector.record(profile, run.config, run.hardware);
  collector.observe(advisor.predict(run)->tokens_per_s, *profile.tokens_per_s());
  if (collector.retrain_if_due(advisor)) advisor.save_in(cache);
  collector.save(cache);
  EXPECT_EQ(Collector::load(cache).samples().size(), 1);
}

}  // namespace
}  // namespace manual
