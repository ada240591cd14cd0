// Joins the time model, the kernel model and the rules.
#include <algorithm>
#include <cmath>

#include "jit/advisor/hardware.hpp"
#include "jit/advisor/knowledge.hpp"
#include "jit/advisor/rules.hpp"
#include "kiln/cache.hpp"
#include "kiln/options.hpp"
#include "kiln/task.hpp"

namespace kiln::advisor {
namespace {

using Kind = Experiment::Kind;

constexpr double rows_per_read = 8;  // of a kernel that is built for few rows

// The type's own kernel if that fits, else the first in the device's order of preference; not one of `taken`.
std::string kernel_among(const Contest& contest, const std::string& op, KernelType type,
                         const std::vector<std::string>& taken = {}) {
  const NamedFamily family = family_of(type);
  std::string first;
  for (const std::string& kernel : contest.kernels) {
    if (std::ranges::count(taken, kernel) != 0) continue;
    if (family.op == op && family.kernel == kernel) return kernel;
    const bool is_unfused = type == KernelType::fused_rms_norm_q4k && !kernel.starts_with("fused");
    if (first.empty() && !is_unfused) first = kernel;
  }
  return first;
}

// Turns kernel types into the kernels of one run's model and hardware.
class KernelPicker {
 public:
  explicit KernelPicker(const Run& run) : run_(run), config_(run.config), main_(find(config_.op)) {}

  void name(KernelChoice& choice, const std::vector<std::string>& taken = {}) const {
    choice.op = family_of(choice.type).op;
    choice.kernel =
        kernel_among(choice.op == config_.op ? *main_ : *find(choice.op), choice.op, choice.type, taken);
  }

  void pick(Recommendation& advice, const KernelModel& model) const {
    advice.kernel.op = config_.op;
    advice.kernel.kernel = kernel_among(*main_, config_.op, advice.kernel.type);
    Ranking ranking = model.rank(*main_, advice.kernel.kernel);
    if (ranking.basis == Basis::rule && config_.op == "matmul") {
      std::vector<std::string> taken = {advice.kernel.kernel};
      for (KernelChoice& other : advice.alternatives) {
        name(other, family_of(other.type).op == config_.op ? taken : std::vector<std::string>());
        taken.push_back(other.kernel);
      }
      std::erase_if(advice.alternatives, [](const KernelChoice& other) { return other.kernel.empty(); });
      return;
    }
    advice.alternatives.clear();
    for (auto& [kernel, share] : ranking.kernels) {
      if (advice.alternatives.size() < 3)
        advice.alternatives.push_back({type_of(config_.op, kernel), {share}, config_.op, std::move(kernel)});
    }
    if (advice.alternatives.empty()) return;
    const Confidence by_rule = advice.kernel.confidence;
    advice.kernel = advice.alternatives.front();
    advice.alternatives.erase(advice.alternatives.begin());
    advice.kernel_basis = ranking.basis;
    const std::optional<double> accuracy = model.accuracy(run_.hardware.kind);
    if (ranking.basis == Basis::rule) advice.kernel.confidence = by_rule;
    if (ranking.basis == Basis::model && accuracy) advice.kernel.confidence = {*accuracy, true};
    if (ranking.basis == Basis::record) advice.kernel.confidence = {1, true};
  }

 private:
  [[nodiscard]] std::shared_ptr<const Contest> find(const std::string& op) const {
    // A type that kiln lacks has no kernels, but one that was only left out is the default.
    const bool left_out = config_.quant_type.empty() && config_.bytes_per_weight == 0;
    const std::string quant = left_out ? RunConfig().quant_type : config_.quant_type;
    const auto rows = static_cast<std::int64_t>(std::min(demand_of(config_).rows, 1e18));
    if (op == config_.op) {
      const std::int64_t side = std::max<std::int64_t>(config_.hidden_dim / 256, 1) * 256;
      return find_contest(op, quant,
                          config_.problem.empty() ? Fields{{"n", side}, {"k", side}} : config_.problem, rows,
                          run_.hardware);
    }
    // Of another operation only a kernel's name is wanted, and one typical problem serves many runs.
    const Hardware& real = run_.hardware;
    const Hardware typical{.arch = real.arch, .kind = real.kind, .target = real.target};
    if (op != "attention") return find_contest(op, quant, {{"n", 4096}, {"k", 4096}}, 1, typical);
    const std::int64_t head_size = config_.head_dim > 0 ? config_.head_dim : 128;
    return find_contest(op, "f16",
                        {{"heads", 32}, {"kv_heads", 8}, {"head_size", head_size}, {"context", 4096}},
                        config_.batch_size > 1 ? 8 : 1, typical);
  }

  const Run& run_;
  const RunConfig& config_;
  std::shared_ptr<const Contest> main_;
};

bool overflows(const Demand& demand, const Hardware& hardware) {
  return hardware.memory_gb > 0 && demand.held_bytes > *hardware.memory_gb * 0x1p30;
}

// The prediction counts on a batch sharing its launches and its reads, so the gain of a kernel that does that
// is over an engine that does not.
double kernel_gain(KernelType type, const RunConfig& config, const Fit& fit, const Step& step) {
  if (config.kernel_type == type) return 1;
  const Demand& demand = step.demand;
  Step with = step;
  Step without = step;
  if (type == KernelType::batched_q4k) {
    const Terms times = times_of(fit, step);
    return 1 + (std::ceil(demand.rows / rows_per_read) - 1) * times[term::weights] / total_of(times);
  }
  if (type == KernelType::batched_attention) {
    without.demand.launches += static_cast<double>(config.batch_size - 1) * demand.layers;
  } else {
    with.demand.launches = std::max(demand.launches - 2 * demand.layers, 1.0);
  }
  return speed_of(fit, with) / speed_of(fit, without);
}

std::optional<double> gain_of(const Experiment& experiment, const Run& run, const Fit& fit,
                              const Step& step) {
  if (experiment.kind == Kind::try_kernel) return kernel_gain(experiment.kernel.type, run.config, fit, step);
  RunConfig changed = run.config;
  if (experiment.kind == Kind::increase_batch_size) changed.batch_size = experiment.to;
  if (experiment.kind == Kind::enable_cuda_graphs) changed.cuda_graphs = true;
  if (experiment.kind == Kind::enable_multi_kv_cache) changed.kv_caches = experiment.count;
  if (experiment.kind == Kind::reduce_sequence_length)
    changed.seq_len = static_cast<std::int64_t>(experiment.factor * static_cast<double>(changed.seq_len));
  const Step after = *step_of(changed, run.hardware, fit);
  if (overflows(after.demand, run.hardware)) return {};
  if (experiment.kind == Kind::enable_multi_kv_cache && !run.config.kv_caches) {
    changed.kv_caches = 1;
    return speed_of(fit, after) / speed_of(fit, *step_of(changed, run.hardware, fit));
  }
  return speed_of(fit, after) / speed_of(fit, step);
}

std::optional<KernelRecord> kernel_record_of(const CacheRecord& record) {
  if (record.objective != "time" || (record.unfinished && !record.spread) || record.disturbed ||
      !record.scope.empty() || !(record.time_us > 0) || record.device.empty())
    return {};
  KernelRecord kept{
      {record.op, record.quant, record.shape, record.settings, DeviceKind::gpu, record.device, {}},
      record.kernel,
      {}};
  const std::size_t units_at = std::min(record.device.rfind(" x "), record.device.size());
  if (record.backend == "cpu") {
    kept.setting.kind = DeviceKind::cpu;
    kept.setting.target = record.target;
  } else if (const std::optional<Hardware> gpu = find_gpu(record.device.substr(0, units_at))) {
    kept.setting.device = gpu->name + record.device.substr(units_at);
  }
  for (const CacheTrial& trial : record.trials) {
    if (!trial.failure.empty() || !(trial.time_us > 0)) continue;
    double& best = kept.time_us.try_emplace(trial.kernel, *trial.time_us).first->second;
    best = std::min(best, *trial.time_us);
  }
  kept.time_us[record.kernel] = *record.time_us;
  return kept;
}

}  // namespace

std::optional<Prediction> Advisor::predict(const Run& run) const {
  run.check();
  const Fit& fit = knowledge_->fit_for(run.hardware);
  const std::optional<Step> step = step_of(run.config, run.hardware, fit);
  return step ? std::optional(prediction_of(fit, *step)) : std::nullopt;
}

Recommendation Advisor::recommend(const Run& run) const {
  const Fit& fit = knowledge_->fit_for(run.hardware);
  Features features = run.features();
  if (fit.bandwidth_gbs) {  // the features then agree with the roofline
    Run pinned = run;
    pinned.hardware.bandwidth_gbs = fit.bandwidth_gbs;
    if (fit.tflops) pinned.hardware.tflops = fit.tflops;
    features = pinned.features();
  }
  const std::optional<Step> step = step_of(run.config, run.hardware, fit);
  Recommendation advice = follow_rules(run, step ? leading_arithmetic(times_of(fit, *step)) : std::nullopt);
  advice.features = features;
  advice.model_version = knowledge_->version;

  const Demand demand = demand_of(run.config);
  advice.memory_gb = demand.held_bytes / 0x1p30;
  if (run.hardware.memory_gb > 0) advice.fits = !overflows(demand, run.hardware);
  if (step) {
    advice.throughput = prediction_of(fit, *step);
    advice.roofline = step->roofline();
  }

  const KernelPicker picker(run);
  picker.pick(advice, knowledge_->kernels);
  if (run.best_kernel) {
    advice.kernel = {*run.best_kernel, {1, true}};
    advice.kernel_basis = Basis::record;
    picker.name(advice.kernel);
    std::erase_if(advice.alternatives,
                  [&](const KernelChoice& other) { return other.type == *run.best_kernel; });
  }
  for (Experiment& experiment : advice.experiments) {
    if (experiment.kind == Kind::try_kernel) picker.name(experiment.kernel);
    if (step) experiment.gain = gain_of(experiment, run, fit, *step);
  }
  advice.confidence = overall_confidence(advice);
  return advice;
}

void Advisor::learn_kernels(std::span<const CacheRecord> records) {
  std::vector<KernelRecord> all = knowledge_->kernels.records();
  for (const CacheRecord& record : records) {
    if (std::optional<KernelRecord> kept = kernel_record_of(record)) all.push_back(std::move(*kept));
  }
  Knowledge next = *knowledge_;
  next.kernels = KernelModel(std::move(all));
  *this = Advisor(std::move(next));
}

void Advisor::guide(Options& options) const {
  options.first_kernel = [knowledge = knowledge_](const Task& task, std::int64_t extent,
                                                  const DeviceInfo& info, const DeviceLimits& limits) {
    RunConfig config = config_of_task(task);
    config.batch_size = extent;
    const Contest contest = contest_of(task, extent, hardware_of_info(info, limits), limits);
    const Ranking ranking =
        knowledge->kernels.rank(contest, kernel_among(contest, task.op, kernel_by_rule(config).type));
    return ranking.kernels.empty() ? std::string() : ranking.kernels.front().first;
  };
}

}  // namespace kiln::advisor
