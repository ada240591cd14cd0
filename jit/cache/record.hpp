// What is remembered of one search. The cache gives these strings no meaning; it only compares them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/measurement.hpp"

namespace kiln::detail {

struct RecordKey {
  std::string op;
  std::string quant;
  Fields shape;
  Fields settings;
  std::string scope;
  std::string extent_name;
  std::int64_t extent = 1;
  std::string backend;
  std::string target;
  // The model and its unit count. Empty in a bundle's candidate, which no device has measured yet.
  std::string device;
  std::string objective = "time";  // behind "max " if it is maximized

  friend bool operator==(const RecordKey&, const RecordKey&) = default;
};

struct TrialRecord {
  std::string kernel;
  Fields params;
  std::optional<double> time_us;
  std::string failure;  // empty if it matched the reference
  Measurements measurements = {};
  // What the search was told: the objective's value or, for time, that with the device's drift taken out.
  std::optional<double> score = {};
  bool crashed = false;     // or hung; it is never tried again
  std::string code = {};    // a hash of its machine code and plan
  std::string binary = {};  // its key, where the cache keeps that too

  friend bool operator==(const TrialRecord&, const TrialRecord&) = default;
};

struct Record {
  RecordKey key;

  std::string kernel;
  Fields params;
  std::string binary;  // its key: 32 hexadecimal digits

  std::optional<double> time_us;
  std::optional<double> default_us;
  std::optional<double> spread;  // of the winner's timed runs: interquartile range over median
  std::optional<double> nmse;

  // What it was built from. A record that differs in the first three is outdated; in the last, unusable.
  std::string compiler;
  std::string source_hash;
  std::string space_hash;
  std::string contract_hash;

  double seconds_spent = 0;
  bool exhausted = false;  // no point is left to try
  std::vector<TrialRecord> trials;

  Measurements measurements = {};
  std::vector<std::string> notes = {};  // on a busy or throttled device
  // How many times in a row its times were spoiled by that. The next tuner that finds it idle takes them
  // anew.
  std::int64_t disturbed = 0;
  // The search has not reached its final race. The winner is the best so far, and there may be none.
  bool unfinished = false;
  std::int64_t static_shared_bytes = -1;  // of the winner's binary; -1 where that does not say
  Fields provenance = {};                 // each source file's hash and each axis' values
  std::string why = {};                   // its search was started

  friend bool operator==(const Record&, const Record&) = default;
};

}  // namespace kiln::detail
