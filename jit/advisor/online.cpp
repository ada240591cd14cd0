// The online learner. It moves the logarithm of each coefficient, so none can turn negative, and the gradient
// of the time's logarithm is then simply each term's share of the time.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jit/advisor/knowledge.hpp"
#include "kiln/advisor/learning.hpp"

namespace kiln::advisor {
namespace {

constexpr double rate = 0.001;
constexpr double momentum = 0.9;
constexpr std::size_t remembered = 100;
constexpr std::int64_t replay_every = 10;
constexpr double newest_weight = 0.1;
constexpr double largest_error = 3;  // of a logarithm, so that one wild sample cannot wreck the fit

struct Learning {
  Fit fit;
  Terms velocity = {};
  std::vector<double> errors = {};  // of the latest predictions, each made before its update

  void descend(const Step& step, double tokens_per_s, double step_rate) {
    const Terms times = times_of(fit, step);
    const double total = total_of(times);
    const double error =
        std::clamp(std::log(total * tokens_per_s / step.demand.rows), -largest_error, largest_error);
    for (std::size_t i = 0; i < times.size(); ++i) {
      velocity.at(i) = momentum * velocity.at(i) - step_rate * 2 * error * times.at(i) / total;
      fit.coefficients.at(i) *= std::exp(velocity.at(i));
    }
  }
};

}  // namespace

struct OnlineLearner::State {
  struct Observation {
    std::string key;
    Step step;
    double tokens_per_s;
  };

  std::shared_ptr<const Knowledge> start;
  std::map<std::string, Learning> learnings = {};
  std::deque<Observation> recent = {};
  std::optional<double> error = {};
  std::int64_t updates = 0;
  std::int64_t applied = 0;
};

OnlineLearner::OnlineLearner(const Advisor& advisor)
    : state_(std::make_unique<State>(State{advisor.knowledge_})) {}
OnlineLearner::OnlineLearner(OnlineLearner&&) noexcept = default;
OnlineLearner& OnlineLearner::operator=(OnlineLearner&&) noexcept = default;
OnlineLearner::~OnlineLearner() = default;

void OnlineLearner::observe(const Run& run) {
  check_sample(run);
  State& state = *state_;
  const std::string key = state.start->key_for(run.hardware);
  const auto known = state.learnings.find(key);
  const Fit& fit = known != state.learnings.end() ? known->second.fit : state.start->fit_for(run.hardware);
  const std::optional<Step> step = step_of(run.config, run.hardware, fit);
  if (!step) refuse("the hardware's bandwidth is not known");

  Learning& learning = known != state.learnings.end() ? known->second : state.learnings[key] = {fit};
  if (run.hardware.kind == DeviceKind::cpu) {
    learning.fit.bandwidth_gbs = step->bandwidth / 1e9;
    learning.fit.tflops = step->flops / 1e12;
  }
  const double predicted = speed_of(learning.fit, *step);
  const double error = relative_error(predicted, *run.tokens_per_s);
  state.error = std::lerp(state.error.value_or(error), error, newest_weight);
  learning.errors.push_back(std::log(predicted / *run.tokens_per_s));
  if (learning.errors.size() > remembered) learning.errors.erase(learning.errors.begin());
  // A correction's trends are laid out over the data that it was fitted to.
  if (learning.fit.correction.empty()) cover(learning.fit, *step);
  learning.descend(*step, *run.tokens_per_s, rate);

  state.recent.push_back({key, *step, *run.tokens_per_s});
  if (state.recent.size() > remembered) state.recent.pop_front();
  if (++state.updates % replay_every != 0) return;
  const State::Observation& oldest = state.recent.front();
  state.learnings[oldest.key].descend(oldest.step, oldest.tokens_per_s, rate / 10);
}

std::int64_t OnlineLearner::updates() const { return state_->updates; }

std::optional<double> OnlineLearner::error() const { return state_->error; }

bool OnlineLearner::is_converging() const { return state_->error && *state_->error < 0.15; }

void OnlineLearner::apply(Advisor& advisor) {
  const std::int64_t fresh = state_->updates - state_->applied;
  if (state_->updates == 0) return;
  Knowledge next = *advisor.knowledge_;
  for (const auto& [key, learning] : state_->learnings) {
    Fit& fit = next.fits[key] = learning.fit;
    if (!is_sound(fit))
      refuse("the online updates have left the range of a time model; check the speeds' units");
    if (learning.errors.size() < least_samples) {
      // The old error says nothing of what only these few samples cover.
      if (const auto old = state_->start->fits.find(key); old != state_->start->fits.end()) {
        fit.least = old->second.least;
        fit.most = old->second.most;
        fit.kinds = old->second.kinds;
      }
      continue;
    }
    set_errors(fit, learning.errors);
    next.mape = fit.mape;
  }
  next.samples += fresh;
  next.online_updates += fresh;
  next.version = fmt::format("{}-online-{}", base_version, next.online_updates);
  advisor = Advisor(std::move(next));
  state_->applied = state_->updates;
}

}  // namespace kiln::advisor
