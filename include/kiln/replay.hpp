// Runs the search on a recorded space, with no device: a trial looks its result up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/strategy.hpp"

namespace kiln {

struct RecordedTrial {
  std::vector<Value> settings;  // one for each parameter: a fraction as text, and "" if it has none
  std::optional<double> value;  // of the objective; empty if it failed
};

struct Recording {
  std::string name;       // the file's
  std::string objective;  // as the file spells it
  std::string unit;       // "ms" for a time whose unit is known, which is converted
  std::vector<std::string> parameters;
  std::vector<RecordedTrial> trials;  // in the file's order

  [[nodiscard]] Fields params(std::size_t trial) const;  // those that it sets
  [[nodiscard]] std::size_t failures() const;
};

// CSV, a Kernel Tuner cache, T4 results or KTT's JSON; plain or gzipped. Throws invalid_input.
Recording read_recording(const std::string& file, const std::string& objective = "time");
Recording parse_recording(std::string_view bytes, const std::string& name,
                          const std::string& objective = "time");

struct ReplayOptions {
  int trials = 100;  // for each run; failed ones count
  int seeds = 1;     // runs, with the seeds from `seed` on
  std::uint64_t seed = 1;
  bool maximize = false;
  std::string strategy = "bayesian";
  std::shared_ptr<const Strategy> own_strategy = {};
  std::vector<Recording> priors = {};  // the same kernel elsewhere; parameters are matched by name
};

struct ReplayRun {
  std::uint64_t seed = 0;
  std::vector<std::size_t> tried;   // positions in the recording's trials
  std::optional<std::size_t> best;  // empty if all failed
  // Of the two values, the smaller over the larger. If the recording has a value of 0 or less, the share of
  // the way from its worst to its best. 0 if all failed.
  double fraction_of_optimum = 0;
};

struct Replay {
  std::size_t optimum = 0;         // its position in the recording's trials
  double fraction_of_optimum = 0;  // the runs' mean
  std::vector<ReplayRun> runs;
};

Replay replay(const Recording& recording, const ReplayOptions& options = {});

}  // namespace kiln
