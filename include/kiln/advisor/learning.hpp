// Learning from use. Nothing here leaves the machine, and none of these classes takes a lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/advisor.hpp"

namespace kiln::advisor {

struct Drift {
  enum class Status { off, too_little_data, steady, drifting };

  Status status = Status::off;
  std::optional<double> mean_error = {};  // of the last 50, each at most 1
  double staleness = 0;                   // new samples over 100, at most 1
  bool advises_retraining = false;
};

struct CollectorStatistics {
  std::size_t samples = 0;
  std::size_t new_samples = 0;  // since the last training
  std::size_t accepted = 0;
  std::size_t rejected = 0;
  std::size_t alternative = 0;
  double progress = 0;  // toward enough samples to train, at most 1
  Drift drift = {};
};

class Collector {
 public:
  // Returns false, and records nothing, for a profile with no speed.
  bool record(const Profile& profile, const RunConfig& config, const Hardware& hardware);
  // Throws invalid_input if it has no speed.
  void add(Run sample);
  // Takes the samples that it lacks, and the feedback on those for which it has none.
  void merge(const Collector& other);
  void give_feedback(std::size_t sample, Feedback feedback);

  [[nodiscard]] const std::vector<Run>& samples() const { return samples_; }
  [[nodiscard]] CollectorStatistics statistics() const;

  // Until this is on, errors are not kept and nothing is retrained unasked.
  void watch_drift(bool on);
  void observe(double predicted, double measured);
  void train(Advisor& advisor);
  // At 100 new samples, or at 10 if retraining is advised. Returns whether it did.
  bool retrain_if_due(Advisor& advisor);

  // Samples and their feedback. All that are read count as new.
  [[nodiscard]] std::string to_json() const;
  static Collector from_json(std::string_view text);
  // Adds to the files in the cache folder's advisor/, one for each fingerprint. A damaged one is set aside,
  // and `warn` is told. A newer one is an error, and stays.
  void save(const std::string& cache, const std::function<void(const std::string&)>& warn = {}) const;
  // One file of samples, or a cache folder. Files there that cannot be read are left out, and `warn` is told.
  static Collector load(const std::string& path, const std::function<void(const std::string&)>& warn = {});

 private:
  std::vector<Run> samples_;
  std::size_t new_samples_ = 0;
  bool watching_ = false;
  std::deque<double> errors_;
};

// Follows a stream of measurements by gradient steps on the logarithm of the time.
class OnlineLearner {
 public:
  explicit OnlineLearner(const Advisor& advisor);
  OnlineLearner(OnlineLearner&&) noexcept;
  OnlineLearner& operator=(OnlineLearner&&) noexcept;
  ~OnlineLearner();

  // Throws invalid_input if the run has no speed, or nothing to predict it from.
  void observe(const Run& run);
  [[nodiscard]] std::int64_t updates() const;
  // A moving average of the relative error before each update.
  [[nodiscard]] std::optional<double> error() const;
  [[nodiscard]] bool is_converging() const;
  // Copies the fits that it has updated, and adds the updates since the last call to the sample count.
  void apply(Advisor& advisor);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Picks among kernels under live traffic.
class Bandit {
 public:
  enum class Policy { ucb1, thompson };

  struct Arm {
    std::string kernel;
    std::int64_t pulls = 0;
    double mean = 0;
  };

  explicit Bandit(const std::vector<std::string>& kernels, Policy policy = Policy::ucb1,
                  std::uint64_t seed = 1);
  // An arm for each of the task's kernels whose default variant fits and matches the reference.
  Bandit(Tuner& tuner, const Task& task, Policy policy = Policy::ucb1, std::uint64_t seed = 1);

  const std::string& pick();
  // `reward` is a throughput as a share, from 0 to 1, of a fixed one such as the roofline.
  void update(std::string_view kernel, double reward);
  // With `probability`, its own pick takes the place of the recommended kernel.
  Recommendation explore(Recommendation recommendation, double probability);

  [[nodiscard]] const std::vector<Arm>& arms() const { return arms_; }
  [[nodiscard]] const Arm& best() const;
  [[nodiscard]] double exploration_rate() const;
  [[nodiscard]] double regret() const;

 private:
  [[nodiscard]] double pulls() const;

  std::vector<Arm> arms_;
  Policy policy_;
  std::uint64_t seed_;
};

}  // namespace kiln::advisor
