// Training, files, the collector, the online learner and the bandit.
#include <cmath>
#include <nlohmann/json.hpp>

#include "jit/advisor/stored.hpp"
#include "kiln/cache.hpp"
#include "kiln/profiler.hpp"
#include "tests/jit/advisor/runs.hpp"
#include "tests/support/resealed.hpp"

namespace kiln::advisor {
namespace {

using test::llama_on;
using test::published_times;
using test::Refused;
using test::speed;
using testing::HasSubstr;
using Runs = std::vector<advisor::Run>;

TEST(Training, RefitsAndCountsWhatItUsed) {
  Advisor advisor = Advisor::pretrained();
  EXPECT_EQ(advisor.version(), "1.0.0-pretrained");
  Runs samples = published_times(0.5);
  samples.push_back(published_times(100).front());
  samples.back().feedback = Feedback::rejected;
  advisor.train(samples);
  EXPECT_EQ(advisor.version(), "1.0.0");
  EXPECT_EQ(advisor.sample_count(), 28);
  EXPECT_GT(advisor.trained_at(), 1'700'000'000);
  EXPECT_NEAR(speed(advisor, llama_on("L4")) / speed(Advisor::pretrained(), llama_on("L4")), 0.5, 0.02);
}

TEST(Training, CountsAcceptedSamplesTwice) {
  Runs samples(20, llama_on("T4"));
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i].tokens_per_s = i < 10 ? 40 : 41;
    samples[i].feedback = i < 10 ? Feedback::alternative : Feedback::accepted;
  }
  Advisor advisor;
  advisor.train(samples);
  EXPECT_NEAR(speed(advisor, samples[0]), 40.67, 0.03);
}

TEST(Training, TakesNoErrorFromRepeatsOfARun) {
  Runs samples;
  const auto train_with = [&](std::int64_t batch, double tokens_per_s) {
    for (int i = 0; i < 10; ++i) {
      advisor::Run& sample = samples.emplace_back(llama_on("T4"));
      sample.config.batch_size = batch;
      sample.tokens_per_s = tokens_per_s;
    }
    Advisor advisor;
    advisor.train(samples);
    return advisor;
  };
  EXPECT_FALSE(train_with(1, 40).predict(llama_on("T4"))->confidence.measured);
  EXPECT_FALSE(train_with(2, 20).mape());
  // Three runs can be fitted, but no two of these tell the third.
  EXPECT_GT(train_with(4, 150).mape(), 0.8);
}

TEST(Training, ThatFailsLeavesTheAdvisorAsItWas) {
  Advisor advisor = Advisor::pretrained();
  Runs samples = published_times(1);
  EXPECT_THAT([&] { advisor.train(std::span(samples).first(9)); }, Refused("only 9"));
  for (const double bad : {-1.0, 0.0, std::nan("")}) {
    samples[4].tokens_per_s = bad;
    EXPECT_THAT([&] { advisor.train(samples); }, Refused("sample 5: tokens_per_s is"));
  }
  EXPECT_THAT([&] { advisor.train(published_times(50)); }, Refused("bandwidth allows"));
  EXPECT_EQ(advisor.to_json(), Advisor::pretrained().to_json());
}

TEST(Training, KeepsAFitOfWhoseDeviceThereIsOnlyAStraySample) {
  Runs samples(12, llama_on("T4"));
  for (advisor::Run& sample : samples) {
    sample.tokens_per_s = 5;
    sample.hardware = {.kind = DeviceKind::cpu, .name = "a processor"};
  }
  samples.push_back(published_times(0.5).front());
  Advisor advisor = Advisor::pretrained();
  advisor.train(samples);
  EXPECT_EQ(speed(advisor, llama_on("L4")), speed(Advisor::pretrained(), llama_on("L4")));
  EXPECT_NEAR(speed(advisor, samples[0]), 5, 0.1);
}

// A made-up CPU on which one type is half as fast as its bytes explain.
TEST(Training, KeepsEachCpuApartAndCorrectsWhatPhysicsLacks) {
  const auto sample = [](double billions, const std::string& quant) {
    return advisor::Run{{.model_params_b = billions, .quant_type = quant},
                        {.units = 2, .kind = DeviceKind::cpu, .name = "made up"},
                        (quant == "q4_0" ? 10 : 20) / billions};
  };
  Runs samples;
  for (const double billions : {0.5, 1.0, 2.0, 3.0, 7.0, 8.0})
    samples.insert(samples.end(), {sample(billions, "q4_0"), sample(billions, "q4_k")});
  Advisor advisor = Advisor::pretrained();
  advisor.train(samples);
  EXPECT_NEAR(speed(advisor, sample(5, "q4_0")), 2, 0.1);
  EXPECT_NEAR(speed(advisor, sample(5, "q4_k")), 4, 0.2);
  EXPECT_EQ(speed(advisor, llama_on("T4")), speed(Advisor::pretrained(), llama_on("T4")));
}

// Larger models tell little of a launch's cost, which a small one then depends on.
TEST(Training, OnOneThreadCarriesOverToAFarSmallerModel) {
  const auto sample = [](double billions, double noise) {
    return advisor::Run{{.model_params_b = billions, .num_layers = 28},
                        {.bandwidth_gbs = 20, .units = 1, .kind = DeviceKind::cpu},
                        noise * 18 / billions};
  };
  Runs samples;
  for (int i = 0; i < 12; ++i) samples.push_back(sample(0.5 + 0.1 * i, i % 2 == 0 ? 0.95 : 1.05));
  Advisor advisor;
  advisor.train(samples);
  EXPECT_NEAR(speed(advisor, sample(0.135, 1)) / *sample(0.135, 1).tokens_per_s, 1, 0.1);
}

TEST(Files, KeepAnAdvisorAndReportDamage) {
  const test::TempFolder folder;
  const std::string cache = folder / "new/cache";
  EXPECT_EQ(Advisor::load_or_default(cache).version(), "1.0.0-pretrained");
  Advisor advisor;
  advisor.train(published_times(0.7));
  const std::string file = advisor.save_in(cache);
  EXPECT_EQ(Advisor::load_or_default(cache).to_json(), advisor.to_json());
  EXPECT_EQ(speed(Advisor::load(file), llama_on("L4")), speed(advisor, llama_on("L4")));

  const std::string sound = test::read_file(file);
  for (std::size_t i = 0; i < sound.size(); i += 7) {
    std::string flipped = sound;
    flipped[i] ^= 1;
    for (const std::string& bytes : {flipped, sound.substr(0, i)}) {
      test::write_file(file, bytes);
      EXPECT_THAT([&] { Advisor::load_or_default(cache); }, Refused(file));
    }
  }
  std::string warning;
  EXPECT_EQ(Advisor::load_or_default(cache, [&](const std::string& why) { warning = why; }).sample_count(),
            28);
  EXPECT_THAT(warning, HasSubstr("damaged"));

  const auto with = [&](const std::string& from, const std::string& to) {
    std::string json = advisor.to_json();
    Advisor::from_json(json.replace(json.find(from), from.size(), to));
  };
  EXPECT_THAT([&] { with("version\":1", "version\":2"); }, Refused("format version 2"));
  EXPECT_THAT([&] { with("coefficients\":[", "coefficients\":[-"); }, Refused("out of range"));
  EXPECT_THAT([&] { with("coefficients\":[", "coefficients\":[1,"); }, Refused("a list of 8"));
  EXPECT_THAT([] { Advisor::from_json("{}"); }, Refused("kiln advisor"));
}

void make_newer(const std::string& file) {
  std::string sealed = test::read_file(file);
  sealed[8] = 7;
  test::write_file(file, test::resealed(sealed));
}

TEST(Files, OfANewerFormatAreNeverReplaced) {
  const test::TempFolder folder;
  const std::string file = Advisor().save_in(folder.path());
  const auto expect_kept = [&](const char* version) {
    const std::string before = test::read_file(file);
    EXPECT_THAT([&] { Advisor().save_in(folder.path()); }, Refused(version));
    EXPECT_THAT([&] { Advisor().save(file); }, Refused(version));
    prune_cache(folder.path());
    EXPECT_EQ(test::read_file(file), before);
  };
  make_newer(file);
  expect_kept("format version 7");
  write_sealed(file, detail::EntryKind::advisor, R"({"format":"kiln advisor","format_version":2})");
  expect_kept("format version 2");
  test::write_file(file, "damaged");
  EXPECT_EQ(verify_cache(folder.path()).damaged.size(), 1);
  EXPECT_EQ(Advisor::load(Advisor().save_in(folder.path())).version(), "1.0.0");
}

TEST(Files, LieInAPrivateCache) {
  namespace fs = std::filesystem;
  const test::TempFolder folder;
  Advisor().save_in(folder / "one");
  Collector().save(folder / "two");
  for (const char* cache : {"one", "two"})
    EXPECT_EQ(fs::status(folder / cache).permissions(), fs::perms::owner_all);
}

TEST(Collectors, GetOverADamagedFileAndLeaveANewerOne) {
  const test::TempFolder folder;
  const Runs runs = published_times(1);
  Collector first;
  first.add(runs[0]);
  first.save(folder.path());
  const std::string file = std::filesystem::directory_iterator(folder / "advisor")->path();
  Collector second;
  second.add(runs[1]);
  second.save(folder.path());
  test::write_file(file, test::read_file(file).substr(0, 100));

  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& why) { warnings.push_back(why); };
  EXPECT_EQ(verify_cache(folder.path()).damaged.at(0).file, file);
  EXPECT_THAT([&] { Collector::load(file); }, Refused("damaged"));
  EXPECT_EQ(Collector::load(folder.path(), warn).samples().size(), 1);
  first.save(folder.path(), warn);
  EXPECT_EQ(Collector::load(folder.path(), warn).samples().size(), 2);
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("left out"), HasSubstr("set aside")));
  const CacheReport report = verify_cache(folder.path());
  EXPECT_THAT((std::vector{report.entries, report.damaged.size(), report.leftovers}),
              testing::ElementsAre(2, 0, 1));
  EXPECT_EQ(prune_cache(folder.path(), 1).files, 1);

  make_newer(file);
  EXPECT_THAT([&] { first.save(folder.path()); }, Refused("format version 7"));
  EXPECT_EQ(verify_cache(folder.path()).skipped.size(), 1);
}

TEST(Files, OfFormatOneStillOpen) {
  const std::string folder = KILN_SOURCE_DIR "/tests/jit/advisor/format1";
  const Advisor advisor = Advisor::load_or_default(folder);
  EXPECT_EQ(advisor.version(), "1.0.0");
  EXPECT_EQ(advisor.sample_count(), 28);
  EXPECT_NEAR(speed(advisor, llama_on("RTX 4090")), 187.00, 0.01);
  const Runs samples = Collector::load(folder).samples();
  ASSERT_EQ(samples.size(), 1);
  EXPECT_EQ(samples[0].config.op, "rmsnorm");
  EXPECT_EQ(samples[0].bottleneck, Bottleneck::launch_bound);

  // Every member of these two is set, and must come out again.
  const auto expect_whole = [&](const char* name, const auto& rewrite) {
    const std::string text = test::read_file(folder + "/" + name);
    const nlohmann::json written = nlohmann::json::parse(rewrite(text)).flatten();
    const nlohmann::json stored = nlohmann::json::parse(text).flatten();
    for (const auto& [path, value] : stored.items())
      EXPECT_EQ(written.value(path, nlohmann::json()), value) << path;
  };
  expect_whole("advisor.json", [](const std::string& text) { return Advisor::from_json(text).to_json(); });
  expect_whole("samples.json", [](const std::string& text) { return Collector::from_json(text).to_json(); });
}

TEST(Collectors, MergeAndKeepFeedbackOnDisk) {
  const test::TempFolder folder;
  const RunConfig config{.name = "a \"model\"\n\xc3\xa9"};
  Collector first;
  EXPECT_FALSE(first.record({0, {1, 1, 1, 1}}, config, hardware_of_gpu("T4")));
  EXPECT_TRUE(first.record({5, {0, 4e5, 6e5, 0}}, config, hardware_of_gpu("T4")));
  EXPECT_EQ(first.samples().at(0).tokens_per_s, 5);
  first.save(folder.path());

  Collector second = Collector::from_json(first.to_json());
  EXPECT_EQ(second.samples(), first.samples());
  second.give_feedback(0, Feedback::rejected);
  second.record({7, {0, 0, 1e6, 0}}, config, hardware_of_gpu("L4"));
  second.save(folder.path());
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "advisor"), {}), 2);
  first.merge(Collector::load(folder.path()));
  const CollectorStatistics found = first.statistics();
  EXPECT_THAT((std::vector{found.samples, found.rejected, found.accepted}), testing::ElementsAre(2, 1, 0));
  EXPECT_DOUBLE_EQ(found.progress, 0.1);
  EXPECT_THAT([&] { first.give_feedback(2, Feedback::accepted); }, Refused("no sample 2"));
}

TEST(Collectors, RetrainOnDriftOrWhenStale) {
  Advisor advisor;
  Collector collector;
  const auto drift = [&] { return collector.statistics().drift; };
  const auto add = [&](int count) {
    for (int i = 0; i < count; ++i) collector.add(published_times(1).at(i % 28));
  };
  add(10);
  collector.observe(5, 1);
  EXPECT_EQ(drift().status, Drift::Status::off);
  collector.watch_drift(true);
  for (int i = 0; i < 9; ++i) collector.observe(5, 1);
  EXPECT_EQ(drift().status, Drift::Status::too_little_data);
  for (int i = 0; i < 43; ++i) collector.observe(1, 1);
  EXPECT_DOUBLE_EQ(*drift().mean_error, 7.0 / 50);
  EXPECT_FALSE(collector.retrain_if_due(advisor));
  for (int i = 0; i < 8; ++i) collector.observe(5, 1);
  EXPECT_EQ(drift().status, Drift::Status::drifting);
  EXPECT_TRUE(collector.retrain_if_due(advisor));
  EXPECT_EQ(advisor.sample_count(), 10);
  EXPECT_EQ(drift().status, Drift::Status::too_little_data);
  add(80);
  EXPECT_FALSE(collector.retrain_if_due(advisor));
  add(1);
  EXPECT_TRUE(collector.retrain_if_due(advisor));
}

TEST(OnlineLearners, FollowASlowerMachine) {
  Advisor advisor = Advisor::pretrained();
  advisor::Run run = llama_on("RTX 3060");
  run.tokens_per_s = speed(advisor, run) / 2;
  OnlineLearner learner(advisor);
  learner.observe(run);
  EXPECT_DOUBLE_EQ(*learner.error(), 1);
  EXPECT_FALSE(learner.is_converging());
  for (int i = 1; i < 500; ++i) learner.observe(run);
  EXPECT_TRUE(learner.is_converging());
  learner.apply(advisor);
  learner.apply(advisor);
  EXPECT_EQ(advisor.version(), "1.0.0-online-500");
  EXPECT_EQ(advisor.sample_count(), 528);
  EXPECT_NEAR(speed(advisor, run) / *run.tokens_per_s, 1, 0.03);
  run.tokens_per_s = -1;
  EXPECT_THAT([&] { learner.observe(run); }, Refused("tokens_per_s"));
}

TEST(Bandits, FindTheBestArmRepeatably) {
  const std::map<std::string, double> rewards = {{"tiled", 0.2}, {"dp4a", 0.9}, {"batched", 0.5}};
  const auto play = [&](Bandit::Policy policy, std::uint64_t seed) {
    Bandit bandit({"tiled", "dp4a", "batched"}, policy, seed);
    EXPECT_EQ(bandit.exploration_rate(), 1);
    std::string picks;
    for (int i = 0; i < 2000; ++i) {
      const std::string& kernel = bandit.pick();
      bandit.update(kernel, rewards.at(kernel));
      picks += kernel[0];
    }
    EXPECT_THAT(picks, testing::StartsWith("tdb"));
    EXPECT_EQ(bandit.best().kernel, "dp4a");
    EXPECT_LT(bandit.exploration_rate(), 0.2);
    EXPECT_NEAR(bandit.regret(), 0.7 * bandit.arms()[0].pulls + 0.4 * bandit.arms()[2].pulls, 1e-6);
    return picks;
  };
  EXPECT_THAT(play(Bandit::Policy::ucb1, 1), testing::StartsWith("tdbdbt"));
  EXPECT_EQ(play(Bandit::Policy::thompson, 1), play(Bandit::Policy::thompson, 1));
  EXPECT_NE(play(Bandit::Policy::thompson, 1), play(Bandit::Policy::thompson, 2));

  Bandit bandit({"dp4a"});
  EXPECT_THAT([&] { bandit.update("dp4a", 2); }, Refused("between 0 and 1"));
  const Recommendation advice = Advisor::pretrained().recommend(llama_on("L4"));
  int explored = 0;
  for (int i = 0; i < 1000; ++i)
    explored += static_cast<int>(bandit.explore(advice, 0.3).kernel_basis == Basis::bandit);
  EXPECT_NEAR(explored, 300, 50);
  const Recommendation picked = bandit.explore(advice, 1);
  EXPECT_EQ(picked.kernel.type, KernelType::dp4a_q4k);
  EXPECT_EQ(picked.kernel.confidence.value, 0.5);
  EXPECT_TRUE(picked.alternatives.empty());
}

SampleFile read(const std::string& text, const Hardware& unknown = {}) {
  const test::TempFolder folder;
  test::write_file(folder / "speeds", text);
  return read_measurements(folder / "speeds", unknown);
}

TEST(Readers, TakeCsvAsSpreadsheetsSaveIt) {
  const Runs plain = read("gpu,model,quant,batch,tokens_per_s\nT4,mistral-7b,q4_k_m,4,101.5\n").samples;
  EXPECT_EQ(plain.at(0).config.batch_size, 4);
  EXPECT_EQ(read("\xEF\xBB\xBFTokens per s;GPU;Model;Quant;Batch\r\n101,5;\"Tesla "
                 "T4\";Mistral-7B;Q4_K_M;4\r\n;;;;\r\n")
                .samples,
            plain);
  const std::string head = "gpu,model,quant,tokens_per_s\nT4,mistral-7b,q4_0,50\n";
  EXPECT_THAT([&] { read(head + "T4,mistral-7b,q4_0,NaN\n"); }, Refused("speeds: line 3: tokens_per_s"));
  EXPECT_THAT([] { read("gpu,model,quant,tokens_per_s\nL4,mistral-7b,q4_0,NaN\nT4,mistral-7b,q4_0,50\n"); },
              Refused("line 2: tokens_per_s"));
  EXPECT_THAT([] { read("gpu,model,quant,batch,tokens_per_s\nT4,mistral-7b,q4_0,NaN,50\n"); },
              Refused("batch is"));
  EXPECT_THAT([] { read("gpu,parameters,quant,tokens_per_s\nT4,7,q4_0,50\n"); }, Refused("such as 7e9"));
  EXPECT_THAT([&] { read(head + "T4,mistral-7b,q4_0,-4\n"); }, Refused("line 3: tokens_per_s is -4"));
  EXPECT_THAT([&] { read(head + "T5,mistral-7b,q4_0,4\n"); }, Refused("unknown GPU 'T5'"));
  EXPECT_EQ(read(head + "T5,mistral-7b,q4_0,4\n", {.bandwidth_gbs = 99}).samples.at(1).hardware.bandwidth_gbs,
            99);
}

TEST(Readers, TakeOnlyLlamaBenchsWholeGenerationTests) {
  const auto row = [](const std::string& more) {
    return R"({"cpu_info":"A CPU","n_threads":8,"gpu_info":"NVIDIA L4","model_type":"qwen2 7B Q4_K - Medium",)"
           R"("model_size":4677120000,"model_n_params":7615616512,"no_kv_offload":false,"avg_ts":50.5,)" +
           more + "}";
  };
  const std::vector<std::string> rows = {
      row(R"("n_prompt":0,"n_gen":128,"n_depth":1024,"n_gpu_layers":99)"), row(R"("n_prompt":512,"n_gen":0)"),
      row(R"("n_gen":128,"n_gpu_layers":10)"), row(R"("n_gen":128,"n_gpu_layers":0)")};
  const SampleFile list = read("[" + rows[0] + "," + rows[1] + "," + rows[2] + "," + rows[3] + "]");
  ASSERT_EQ(list.samples.size(), 2);
  EXPECT_EQ(list.skipped.size(), 2);
  const RunConfig& config = list.samples[0].config;
  EXPECT_THAT((std::vector{config.seq_len, config.num_layers}), testing::ElementsAre(1088, 28));
  EXPECT_EQ(config.quant_type, "q4_k");
  EXPECT_DOUBLE_EQ(config.bytes_per_weight, 4677120000.0 / 7615616512);
  EXPECT_EQ(list.samples[1].hardware.fingerprint(), "A CPU x 8");
  EXPECT_EQ(read(rows[0] + "\r\n" + rows[3] + "\r\n").samples, list.samples);
  EXPECT_EQ(
      read("gpu_info,model_type,model_size,model_n_params,n_prompt,n_gen,n_depth,avg_ts\n"
           R"("NVIDIA L4","qwen2 7B Q4_K - Medium","4677120000","7615616512","0","128","1024","50.500000")")
          .samples.at(0),
      list.samples[0]);
}

}  // namespace
}  // namespace kiln::advisor
