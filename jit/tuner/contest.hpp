// The final race of one bucket, among variants that have matched the reference.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/tuner/job.hpp"

namespace kiln::detail {

struct Entrant {
  Candidate candidate;
  Runnable runnable;
  double nmse = 0;
  double estimate_us = 0;  // 0 if it has not been timed yet
  bool is_default = false;

  // The contest fills these in.
  std::optional<double> ratio = {};  // of its time to the winner's
  std::string failure = {};
};

struct Verdict {
  std::size_t winner = 0;
  std::optional<double> time_us;
  std::optional<double> default_us;
  std::optional<double> spread;
  double nmse = 0;
  Measurements measurements;
  std::vector<std::string> notes;
  bool disturbed = false;

  void write_to(Record& record) const;
};

// The default keeps its place unless beaten by the margin. Among the others, a near tie goes to the first in
// the space's own order, so that two runs tend to agree. Where nothing ranks them, the first entrant wins.
// Throws bad_variant if all fail.
Verdict hold_contest(const Job& job, Rig& rig, std::vector<Entrant>& entrants, double seconds);

// What meters are shown of an entrant. It refers to `rig` and `entrant`.
Subject subject_of(const Job& job, Rig& rig, const Entrant& entrant);

}  // namespace kiln::detail
