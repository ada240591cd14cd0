// What the bundles and the cache hold for one bucket, and how a record becomes a loaded variant.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/tuner/contest.hpp"
#include "jit/tuner/job.hpp"

namespace kiln::detail {

class Stored {
 public:
  explicit Stored(const Job& job);

  [[nodiscard]] const Job& job() const { return job_; }
  // The bundles' records of this problem, for any extent and device.
  [[nodiscard]] const std::vector<Record>& bundled() const { return bundled_; }
  [[nodiscard]] bool in_bundle(const Record& record) const;
  [[nodiscard]] Origin origin_of(const Record& record) const;
  [[nodiscard]] bool runs_here(const Record& record) const;
  // It runs here, and in deterministic mode has the one target that serves every bucket.
  [[nodiscard]] bool may_serve(const Record& record) const;
  // Those of this bucket that may serve; but none of older sources, if there is a compiler.
  [[nodiscard]] std::vector<Record> candidates() const;

  [[nodiscard]] bool source_changed(const Record& record) const;
  [[nodiscard]] bool is_up_to_date(const Record& record) const;
  // Whether today's constraints rule out the winner of its search.
  [[nodiscard]] bool no_longer_fits(const Record& record) const;
  // Whether a search here could go on from its trials.
  [[nodiscard]] bool can_resume(const Record& record) const;

  // Throws bad_variant if the record cannot be followed.
  [[nodiscard]] Entrant load(const Record& record) const;
  // Empty, with a warning, in that case.
  std::optional<Winner> serve(const Record& record);
  // Throws `error` unless it is the variant's fault.
  void set_aside(const Record& record, const Error& error);
  // The keys of their binaries.
  [[nodiscard]] const std::set<std::string>& those_set_aside() const { return set_aside_; }

 private:
  [[nodiscard]] bool is_for_this_problem(const Record& record) const;
  [[nodiscard]] Bytes binary_of(const Record& record, const Candidate& candidate) const;
  [[nodiscard]] std::optional<Bytes> rebuilt(const Record& record, const Candidate& candidate) const;

  const Job& job_;
  std::vector<Record> bundled_;
  std::set<std::string> set_aside_;
};

}  // namespace kiln::detail
