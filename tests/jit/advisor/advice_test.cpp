// Features, rules, predictions and the choice of a kernel.
#include <cmath>
#include <nlohmann/json.hpp>

#include "kiln/cache.hpp"
#include "kiln/model.hpp"
#include "kiln/profiler.hpp"
#include "kiln/space.hpp"
#include "kiln/tuner.hpp"
#include "tests/jit/advisor/runs.hpp"
#include "tests/support/gguf_writer.hpp"

namespace kiln::advisor {
namespace {

using Json = nlohmann::json;
using test::llama_on;
using test::Refused;
using test::speed;
using testing::ElementsAre;
using testing::HasSubstr;

Run run_of(const Json& input) {
  FeatureBuilder builder;
  const auto take = [&]<class T>(const char* key, FeatureBuilder& (FeatureBuilder::*set)(T)) {
    if (input.contains(key)) (builder.*set)(input[key].get<T>());
  };
#define KILN_TAKE(name) take(#name, &FeatureBuilder::name)
  KILN_TAKE(model_params_b), KILN_TAKE(hidden_dim), KILN_TAKE(num_layers), KILN_TAKE(num_heads),
      KILN_TAKE(head_dim);
  KILN_TAKE(vocab_size), KILN_TAKE(batch_size), KILN_TAKE(seq_len), KILN_TAKE(cuda_graphs),
      KILN_TAKE(kv_caches);
  KILN_TAKE(is_prefill), KILN_TAKE(quant_type), KILN_TAKE(gpu_mem_bw_gbs), KILN_TAKE(gpu_compute_tflops);
  KILN_TAKE(gpu_sm_count), KILN_TAKE(gpu_l2_cache_mb), KILN_TAKE(is_zero_copy);
#undef KILN_TAKE
  if (input.contains("kernel_type"))
    builder.kernel_type(find_kernel_type(input["kernel_type"].get<std::string>()));
  return builder.build();
}

Json json_of(const Experiment& experiment) {
  using enum Experiment::Kind;
  Json json = {{"kind", to_string(experiment.kind)}};
  if (experiment.kind == increase_batch_size) json.update({{"from", experiment.from}, {"to", experiment.to}});
  if (experiment.kind == try_kernel) json["kernel"] = to_string(experiment.kernel.type);
  if (experiment.kind == reduce_sequence_length) json["factor"] = experiment.factor;
  if (experiment.kind == enable_multi_kv_cache) json["count"] = experiment.count;
  return json;
}

TEST(WorkedCases, Reproduce) {
  KILN_NEED_DATA("advisor_cases.json");
  const Json file = Json::parse(test::read_file(test::data_file("advisor_cases.json")));
  ASSERT_FALSE(file["cases"].empty());
  for (const Json& worked : file["cases"]) {
    SCOPED_TRACE(worked["name"].get<std::string>());
    advisor::Run run = run_of(worked["input"]);
    if (worked.contains("bottleneck_label"))
      run.bottleneck = find_bottleneck(worked["bottleneck_label"].get<std::string>());
    if (worked.contains("profile")) {
      const auto us = [&](const char* key) { return worked["profile"][key].get<double>() / 1e3; };
      run = extract(
          {worked["profile"]["tokens"], {us("norm_ns"), us("attention_ns"), us("ffn_ns"), us("other_ns")}},
          run.config, run.hardware);
    }
    const Recommendation advice = apply_rules(run);
    EXPECT_THAT(advice.features,
                testing::Pointwise(testing::DoubleNear(1e-5), worked["features"].get<Features>()));
    EXPECT_TRUE(is_valid(advice.features));
    EXPECT_NEAR(run.efficiency().value_or(-1),
                worked["efficiency"].is_null() ? -1 : worked["efficiency"].get<double>(), 1e-5);
    Json found = {{"kernel", to_string(advice.kernel.type)},
                  {"kernel_score", advice.kernel.confidence.value},
                  {"bottleneck", to_string(advice.diagnosis.bottleneck)},
                  {"bottleneck_score", advice.diagnosis.confidence.value},
                  {"experiments", Json::array()}};
    for (const KernelChoice& other : advice.alternatives)
      found["alternatives"].push_back({{"kernel", to_string(other.type)}, {"score", other.confidence.value}});
    for (const Experiment& experiment : advice.experiments)
      found["experiments"].push_back(json_of(experiment));
    for (const auto& item : found.items()) EXPECT_EQ(item.value(), worked[item.key()]) << item.key();
  }
  for (const Json& refused : file["refused"])
    EXPECT_THAT([&] { run_of(refused["input"]); }, Refused(refused["error_names"]));
}

TEST(Features, AreCheckedOnBothSides) {
  EXPECT_THAT([] { (void)FeatureBuilder().model_params_b(-1.5).build(); }, Refused("model_params_b is -1.5"));
  EXPECT_THAT([] { (void)FeatureBuilder().gpu_l2_cache_mb(NAN).build(); }, Refused("gpu_l2_cache_mb is nan"));
  EXPECT_THAT([] { (void)FeatureBuilder().quant_type("q4_j").build(); }, Refused("did you mean"));
  const Features good = FeatureBuilder().quant_type("Q5_0").build().features();
  EXPECT_TRUE(is_valid(good));
  EXPECT_DOUBLE_EQ(good[40], 0.2 / 0.6875);
  for (const auto& [index, value] :
       {std::pair<int, double>{0, NAN}, {1, 1.002}, {2, -0.002}, {12, 0.5}, {34, 0.5}}) {
    Features bad = good;
    bad.at(index) = value;
    EXPECT_FALSE(is_valid(bad)) << feature_name(index);
  }
  EXPECT_EQ(feature_name(41), "theoretical_efficiency");
  EXPECT_FALSE(Advisor::pretrained()
                   .recommend(FeatureBuilder().model_params_b(7).gpu_mem_bw_gbs(0).build())
                   .throughput);
}

TEST(Configs, CountRealBytesAndActiveExperts) {
  const RunConfig llama = config_of_preset("llama-2-7b", "q8_0", {.batches = {4}, .context = 512});
  EXPECT_DOUBLE_EQ(llama.model_params_b, 6.738415616);
  EXPECT_NEAR(llama.read_bytes, (6738415616 - 32000 * 4096) * 1.0625, 1e6);
  EXPECT_EQ(llama.kv_bytes_per_token, 32 * 2 * 4096 * 2);
  EXPECT_THAT(
      (std::vector{llama.num_layers, llama.head_dim, llama.vocab_size, llama.batch_size, llama.seq_len}),
      ElementsAre(32, 128, 32000, 4, 512));
  EXPECT_GT(config_of_preset("llama-2-7b", "q4_k_m", {}).bytes_per_weight, 0.59);
  EXPECT_NEAR(config_of_preset("mixtral-8x7b", "q4_0", {}).active_params_b, 12.88, 0.01);

  const test::TempFolder folder;
  test::GgufWriter writer;
  writer.tensor("blk.0.ffn_up.weight", {256, 4}, 16, std::string(4 * 66, '\0'));  // IQ2_XXS
  test::write_file(folder / "m.gguf", writer.bytes());
  const RunConfig foreign = config_of_file(GgufFile(folder / "m.gguf"), {});
  EXPECT_DOUBLE_EQ(foreign.bytes_per_weight, 66.0 / 256);
  EXPECT_THAT(Advisor().recommend({foreign, hardware_of_gpu("T4")}).panel(), HasSubstr("kiln has no kernel"));
}

TEST(Gpus, AreFoundByTheirDriversNames) {
  for (const auto& [given, name] : std::vector<std::pair<std::string, std::string>>{
           {"rtx4090", "RTX 4090"},
           {"NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070 Ti Super"},
           {"NVIDIA A100-PCIE-40GB", "A100 40GB"},
           {"NVIDIA A100-SXM4-80GB", "A100"},
           {"NVIDIA H100 80GB HBM3", "H100"},
           {"NVIDIA H100 PCIe", "H100 PCIe"},
           {"NVIDIA RTX 6000 Ada Generation", "RTX 6000 Ada"}}) {
    EXPECT_EQ(hardware_of_gpu(given).name, name);
  }
  for (const std::string& name : gpu_names()) EXPECT_EQ(hardware_of_gpu(name).name, name);
  EXPECT_EQ(hardware_of_gpu("Tesla V100-SXM2-16GB").memory_gb, 16);
  EXPECT_THAT([] { hardware_of_gpu("RTX 4091"); }, Refused("did you mean 'RTX 4090'"));
  EXPECT_THAT([] { hardware_of_gpu("RTX 4090 Laptop GPU"); }, Refused("unknown GPU"));
}

TEST(Throughput, MeetsItsTargetsOnGpusLeftOut) {
  const std::vector<advisor::Run> all = published_measurements();
  ASSERT_EQ(all.size(), 28);
  double recent = 0;
  double sum = 0;
  int inside = 0;
  for (const advisor::Run& run : all) {
    std::vector<advisor::Run> others = all;
    std::erase(others, run);
    Advisor advisor;
    advisor.train(others);
    const Prediction found = *advisor.predict(run);
    sum += std::abs(found.tokens_per_s / *run.tokens_per_s - 1);
    if (run.hardware.arch >= 70) recent += std::abs(found.tokens_per_s / *run.tokens_per_s - 1);
    inside += static_cast<int>(found.low <= *run.tokens_per_s && *run.tokens_per_s <= found.high);
    EXPECT_LE(found.high, 2 * found.low);
  }
  EXPECT_LE(recent / 24, 0.07);
  EXPECT_LE(sum / 28, 0.085);
  EXPECT_THAT(inside, testing::AllOf(testing::Ge(23), testing::Le(27)));
  EXPECT_NEAR(*Advisor::pretrained().mape(), sum / 28, 0.002);
}

TEST(Throughput, FollowsRawInputsAndSaysWhenTheyLeaveTheData) {
  const Advisor advisor = Advisor::pretrained();
  advisor::Run run = llama_on("H100");
  const Recommendation one = advisor.recommend(run);
  EXPECT_TRUE(one.throughput->confidence.measured);
  EXPECT_FALSE(one.confidence.measured);
  EXPECT_DOUBLE_EQ(one.confidence.value, (1 - *advisor.mape() + 0.82 + 0.75) / 3);
  EXPECT_EQ(one.throughput->importances.front().inputs, "weight bytes and bandwidth");
  double last = 0;
  for (const std::int64_t batch : {1, 2, 64, 128}) {
    run.config.batch_size = batch;
    const Prediction found = *advisor.predict(run);
    EXPECT_GT(found.tokens_per_s, last);
    EXPECT_LE(found.high, *run.roofline());
    last = found.tokens_per_s;
  }
  const Recommendation many = advisor.recommend(run);
  EXPECT_THAT(many.throughput->outside, ElementsAre("batch size"));
  EXPECT_GT(last / many.throughput->low, 1.3 * *one.tokens_per_s() / one.throughput->low);
  EXPECT_EQ(many.diagnosis.bottleneck, Bottleneck::compute_bound);
  EXPECT_EQ(many.fits, true);

  run.config.seq_len = 4096;
  run.tokens_per_s = 5;
  EXPECT_LT(speed(advisor, run), last / 2);
  EXPECT_EQ(advisor.recommend(run).tokens_per_s(), 5);
  EXPECT_THAT(advisor.recommend(run).panel(), HasSubstr("does not fit in memory"));

  advisor::Run vague = llama_on("H100");
  vague.hardware.units.reset();
  EXPECT_FALSE(advisor.predict(vague)->confidence.measured);

  const Recommendation untrained = Advisor().recommend(llama_on("T4"));
  EXPECT_FALSE(untrained.throughput->mape);
  EXPECT_THAT(untrained.panel(), HasSubstr("untrained"));
}

TEST(Experiments, SayNothingOfWeightsToAnOperationThatHasNone) {
  advisor::Run run = llama_on("RTX 4090");
  run.config.batch_size = 3;
  EXPECT_THAT(Advisor::pretrained().recommend(run).panel(), HasSubstr("weight"));
  run.config.op = "softmax";
  run.config.problem = {{"n", 1024}};
  const Recommendation advice = Advisor::pretrained().recommend(run);
  EXPECT_THAT(advice.experiments, testing::IsEmpty());
  EXPECT_THAT(advice.panel(), testing::Not(HasSubstr("weight")));
}

TEST(Experiments, GainWhatTheChangedRunIsPredictedToGain) {
  const Advisor advisor = Advisor::pretrained();
  advisor::Run run = llama_on("RTX 4090");
  run.config.batch_size = 3;
  run.config.kv_caches = 1;
  const Recommendation advice = advisor.recommend(run);
  const double before = speed(advisor, run);
  ASSERT_EQ(advice.experiments.size(), 3);
  EXPECT_GT(advice.experiments[2].gain, 1);
  run.config.batch_size = 6;
  EXPECT_EQ(advice.experiments[0].gain, speed(advisor, run) / before);
  EXPECT_THAT(advice.panel(), HasSubstr("1. Increase the batch size from 3 to 6"));
  EXPECT_THAT(advice.status_line(),
              HasSubstr("tokens/s | VectorizedQ4K as matmul `vectorized` | MemoryBound | confidence"));
  EXPECT_EQ((Experiment{.kind = Experiment::Kind::reduce_sequence_length, .factor = 0.25}.text()),
            "Cut the sequence length by 75%");
  EXPECT_EQ(comparison_text(95, 100), "Predicted 95.0 tokens/s, measured 100.0: off by 5.0% (good)");
  EXPECT_THAT(comparison_text(120, 100), HasSubstr("poor"));
}

TEST(Kernels, AreOnesThatFitTheTypeAndDevice) {
  for (const char* quant : {"q4_k", "q6_k", "f16"}) {
    for (const std::int64_t m : {1, 2, 64}) {
      for (const std::string arch : {"sm_89", "native"}) {
        Request request{"matmul", quant, {{"m", m}, {"n", 512}, {"k", 256}}};
        const Hardware hardware =
            arch == "native" ? Hardware{.kind = DeviceKind::cpu} : hardware_of_gpu("L4");
        const Recommendation advice = Advisor().recommend({config_of_task(make_task(request)), hardware});
        request.kernels = {advice.kernel.kernel};
        EXPECT_GT(describe_space(make_task(request), limits_of_arch(arch)).at(0).valid, 0);
      }
    }
  }
}

Task product(std::int64_t m, std::int64_t n) {
  return make_task({"matmul", "q4_k", {{"m", m}, {"n", n}, {"k", 4096}}});
}

CacheRecord record_of(std::int64_t m, std::int64_t n, const char* winner, const char* loser) {
  CacheRecord record{.op = "matmul",
                     .quant = "q4_k",
                     .shape = {{"m", m}, {"n", n}, {"k", 4096}},
                     .settings = product(m, n).settings};
  record.backend = "cuda";
  record.device = "NVIDIA GeForce RTX 4090 x 128";
  record.objective = "time";
  record.kernel = winner;
  record.time_us = 10;
  record.trials = {{winner, {}, 10, {}}, {loser, {}, 20, {}}};
  return record;
}

TEST(Kernels, FollowRecordsBeforeTheModelAndTheModelBeforeTheRules) {
  std::vector<CacheRecord> records = {record_of(1, 3000, "generic", "dp4a")};
  for (std::int64_t n = 1024; n <= 10240; n += 1024) {
    records.push_back(record_of(1, n, "dp4a", "coalesced"));
    records.push_back(record_of(64, n, "tensor_core", "batched"));
  }
  Advisor advisor;
  const auto ask = [&](std::int64_t m, std::int64_t n) {
    return advisor.recommend({config_of_task(product(m, n)), hardware_of_gpu("RTX 4090")});
  };
  EXPECT_EQ(ask(1, 3000).kernel.kernel, "coalesced");
  advisor.learn_kernels(records);
  advisor = Advisor::from_json(advisor.to_json());
  EXPECT_EQ(ask(1, 3000).kernel.kernel, "generic");
  EXPECT_EQ(ask(1, 3000).kernel_basis, Basis::record);
  EXPECT_EQ(ask(1, 7000).kernel.type, KernelType::dp4a_q4k);
  const Recommendation learned = ask(32, 5000);
  EXPECT_EQ(learned.kernel.kernel, "tensor_core");
  EXPECT_EQ(learned.alternatives.at(0).kernel, "batched");
  EXPECT_TRUE(learned.kernel.confidence.measured);
  EXPECT_DOUBLE_EQ(learned.kernel.confidence.value, 20.0 / 21);
}

TEST(Kernels, AreTriedFirstByTheSearch) {
  const test::TempFolder folder;
  const Task task = make_task({"matmul", "q8_0", {{"m", 1}, {"n", 32}, {"k", 64}}});
  CacheRecord near = record_of(1, 48, "float_tile", "int8_tile");
  near.backend = "cpu";
  Advisor advisor;
  advisor.learn_kernels({&near, 1});
  Options options{.device = "cpu", .cache = folder.path(), .trials = 2, .threads = 1};
  advisor.guide(options);
  Tuner(options).prepare(task);
  EXPECT_EQ(list_cache(folder.path()).at(0).trials.at(0).kernel, "float_tile");

  Tuner tuner(options);
  advisor.learn_kernels(list_cache(folder.path()));
  EXPECT_EQ(advisor.recommend({config_of_task(task), hardware_of_device(tuner)}).kernel_basis, Basis::record);
  EXPECT_EQ(Bandit(tuner, task).arms().size(), 2);
}

}  // namespace
}  // namespace kiln::advisor
