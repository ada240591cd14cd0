// The trials of one bucket's search: makes each, and keeps what it showed.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "jit/tuner/contest.hpp"

namespace kiln::detail {

struct Trial {
  Candidate candidate;
  TrialRecord record;
  bool checked = false;  // against the reference, in this run
  bool twin = false;     // it has an earlier trial's machine code and plan, and so its figures

  [[nodiscard]] bool passed() const { return record.failure.empty(); }
};

class Trials {
 public:
  // Both must outlive it.
  Trials(const Job& job, Rig& rig);

  // Checks and measures a variant that has been built.
  const Trial& attempt(const Candidate& candidate);
  // One that an earlier run made.
  const Trial& restore(const Candidate& candidate, TrialRecord record);
  // Loads a trial's variant, which has been built, and checks it if this run has not. Empty if that fails.
  std::optional<Entrant> enter(Trial& trial);
  // Has later trials timed beside this one, which has been built.
  void follow(Trial& trial);
  void fail(Trial& trial, const std::string& why) const;

  [[nodiscard]] const std::deque<Trial>& all() const { return trials_; }
  [[nodiscard]] Trial* find(const Candidate& candidate);
  // Those that passed, best first.
  [[nodiscard]] std::vector<Trial*> ranked();
  [[nodiscard]] std::vector<TrialRecord> records() const;
  // Whether other work spoiled many of the times that this run took.
  [[nodiscard]] bool were_disturbed() const { return 3 * disturbed_ > timed_; }
  // What the objective and the meters took of the latest trial.
  [[nodiscard]] double metering_seconds() const { return metering_seconds_; }

 private:
  void measure(Trial& trial, Entrant entrant);
  const Trial& keep(Trial trial);

  const Job& job_;
  Rig& rig_;
  std::deque<Trial> trials_;
  std::map<std::string, const Trial*> by_code_;
  std::optional<Entrant> leader_;
  double leaders_score_ = 0;
  double metering_seconds_ = 0;
  int timed_ = 0;
  int disturbed_ = 0;
};

}  // namespace kiln::detail
