// Writes one search's record: after each trial, so that nothing is lost, and when it has a winner.
#pragma once

#include <optional>

#include "jit/tuner/finals.hpp"

namespace kiln::detail {

class Ledger {
 public:
  // The first two must outlive it. `earlier` is the record that the search started from.
  Ledger(const Job& job, const std::optional<Record>& earlier, std::string why);

  // Unless `urgent`, it passes while writing takes a large share of the time.
  void save_progress(Trials& trials, const Effort& effort, bool urgent);
  Record close(const Champion& champion, const Trials& trials, double seconds_spent, bool exhausted);

 private:
  Record with_winner(const Candidate& winner);
  [[nodiscard]] bool finished_elsewhere() const;

  const Job& job_;
  const std::optional<Record>& earlier_;
  std::string why_;
  std::string stored_binary_;
  std::size_t saved_trials_ = 0;
  Stopwatch since_saved_;
  double saving_seconds_ = 0;
};

}  // namespace kiln::detail
