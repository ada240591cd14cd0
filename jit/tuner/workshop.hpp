// A task's variants as source and binaries for one target, and the keys that they are stored under.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/cache/store.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/device/backend.hpp"
#include "jit/search/space.hpp"

namespace kiln::detail {

struct Binary {
  std::string key;  // empty for a part of a batch, which is never stored
  Bytes bytes;
  std::string failure;  // why there are none
};

// "matmul q4_k m=1 n=4096 k=4096"
std::string describe(const Task& task, std::int64_t extent);

// The defaults of the kernels that fit. Throws invalid_input if there are none.
std::vector<Candidate> require_defaults(const Task& task, const Space& space);

// One thread may build while another uses the binaries that are there.
class Workshop {
 public:
  // All that is passed by reference must outlive it.
  Workshop(const Task& task, const Backend& backend, Target target,
           const std::vector<std::string>& include_dirs);

  [[nodiscard]] const Task& task() const { return task_; }
  [[nodiscard]] Space space(std::int64_t extent) const { return {task_.families, extent, target_.limits}; }
  // Whether the task is a SourceKernel's.
  [[nodiscard]] bool is_plain() const { return !task_.families.empty() && task_.families.front().plain; }
  // Enough for every kernel at extents up to this.
  [[nodiscard]] std::size_t workspace_bytes(std::int64_t extent) const;

  // With no device.
  [[nodiscard]] RecordKey key(std::int64_t extent) const;
  // With no device and no measurements.
  [[nodiscard]] Record record(const Space& space, const Candidate& candidate, const Compiler& compiler);

  [[nodiscard]] const std::string& source_hash();
  [[nodiscard]] const std::string& space_hash();
  // What those two hashes stand for, part by part.
  [[nodiscard]] const Fields& provenance();
  // Of all that the host and a binary must agree on: the Call, the plan and the workspace.
  [[nodiscard]] std::string contract_hash(const Candidate& candidate, const std::string& target) const;
  // Whether a record was built from today's sources by this compiler, so that its times still hold.
  [[nodiscard]] bool is_current(const Record& record, const Compiler& compiler);

  // How many compile at once.
  static std::size_t jobs();
  static std::size_t jobs_within(int cpus, std::optional<std::uint64_t> memory);
  // How many to order for each job at once. Batches differ in length, and two for each job even that out.
  static int best_order(const Compiler& compiler) {
    return compiler.best_batch() > 1 ? 2 * compiler.best_batch() : 1;
  }
  // Only binaries for trials are compiled in batches.
  enum class Purpose { keeping, trial };
  // Compiles, in parallel, those that it has not yet. Returns how many it had no binary of before.
  int build(Compiler& compiler, std::span<const Candidate> candidates, Purpose purpose = Purpose::keeping);
  // Takes a binary from the cache in place of compiling it. False if that has none.
  bool fetch(Store& store, const Compiler& compiler, const Candidate& candidate);
  [[nodiscard]] bool has(const Candidate& candidate) const;
  // These two are of a candidate that it has.
  [[nodiscard]] const Binary& binary(const Candidate& candidate) const;
  // Equal for variants with the same machine code and plan. Empty for one that did not compile.
  [[nodiscard]] std::string code_hash(const Space& space, const Candidate& candidate) const;

 private:
  const std::string& source_of_family(std::size_t family);
  [[nodiscard]] std::string exports(const Candidate& candidate) const;
  std::string source(const Candidate& candidate);
  int compile(Compiler& compiler, std::span<const Candidate> batch);
  int keep(const Candidate& candidate, Binary binary);

  const Task& task_;
  const Backend& backend_;
  Target target_;
  const std::vector<std::string>& include_dirs_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();  // guards the two below
  std::map<std::size_t, std::string> sources_;
  std::map<Candidate, Binary> binaries_;
  std::string source_hash_;
  std::string space_hash_;
  Fields provenance_;
};

}  // namespace kiln::detail
