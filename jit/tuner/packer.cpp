#include "jit/tuner/packer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/cache/record_set.hpp"
#include "jit/compile/machine_code.hpp"
#include "jit/measure/objective.hpp"
#include "jit/support/stop.hpp"
#include "jit/tuner/shortlist.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

class Packer {
 public:
  Packer(const Options& options, Toolchain& toolchain, Workshop& workshop, std::int64_t extent,
         Bundle& packed)
      : options_(options),
        toolchain_(toolchain),
        compiler_(toolchain.compiler.get()),
        workshop_(workshop),
        space_(workshop.space(extent)),
        key_(workshop.key(extent)),
        packed_(packed) {
    key_.objective = Objective(options).key();
  }

  void pack(Store& store, std::span<const Bundle* const> bundles) {
    for (const Record& record : store.find_related(key_)) {
      if (is_of_this_bucket(record)) consider(record, store.find_binary(record.binary));
    }
    for (const Bundle* bundle : bundles) {
      for (const Record& record : bundle->records) {
        if (!is_of_this_bucket(record)) continue;
        const auto binary = bundle->binaries.find(record.binary);
        consider(record, binary != bundle->binaries.end() ? std::optional(binary->second) : std::nullopt);
      }
    }
    if (!has_winner_) add_candidates();
    if (!former_winners_.empty()) add_built(former_winners_);
  }

 private:
  // On any device with this target.
  [[nodiscard]] bool is_of_this_bucket(const Record& record) const {
    if (record.key.op != key_.op || record.key.shape != key_.shape) return false;
    RecordKey key = record.key;
    key.device.clear();
    return key == key_;
  }

  void consider(const Record& record, const std::optional<Bytes>& binary) {
    const std::optional<Candidate> candidate = space_.find(record.kernel, record.params);
    if (!candidate) return;
    const bool usable = binary && record.contract_hash == workshop_.contract_hash(*candidate, key_.target);
    const bool sound = usable && (compiler_ == nullptr ||
                                  (record.source_hash == workshop_.source_hash() && is_settled(record)));
    if (is_candidate(record)) {
      const bool current = compiler_ == nullptr || (record.compiler == compiler_->identity() &&
                                                    record.space_hash == workshop_.space_hash());
      if (sound && current) earlier_candidates_.emplace_back(record, *binary);
    } else if (compiler_ != nullptr && record.space_hash.empty()) {
      return;  // it won a race of stored binaries, not a search
    } else if (sound) {
      put(record, *binary);
      has_winner_ = true;
    } else if (compiler_ != nullptr && space_.fits(*candidate)) {
      former_winners_.push_back(*candidate);
    }
  }

  void add_candidates() {
    for (const auto& [record, binary] : earlier_candidates_) put(record, binary);
    if (!earlier_candidates_.empty()) return;
    const Task& task = workshop_.task();
    const std::string problem = describe(task, key_.extent);
    require_defaults(task, space_);
    if (compiler_ == nullptr)
      throw Error(ErrorKind::unavailable,
                  fmt::format("cannot prebuild {}: {}", problem, toolchain_.why_none));
    std::vector<std::string> failures;
    const std::vector<Candidate> chosen =
        shortlist(task, space_, [&](const std::vector<Candidate>& candidates) {
          std::vector<const Binary*> binaries = build(candidates);
          for (const Binary* binary : binaries) {
            if (!binary->failure.empty()) failures.push_back(binary->failure);
          }
          return binaries;
        });
    if (chosen.empty())
      throw Error(ErrorKind::failed, fmt::format("cannot prebuild {}: {}", problem, failures.front()));
    for (const std::string& failure : failures) {
      if (options_.log)
        options_.log(LogLevel::warning, fmt::format("{}: a candidate is left out: {}", problem, failure));
    }
    add_built(chosen);
  }

  std::vector<const Binary*> build(const std::vector<Candidate>& candidates) {
    throw_if_stopped();
    std::vector<std::string> keys;
    std::vector<Candidate> missing;
    for (const Candidate& candidate : candidates) {
      keys.push_back(workshop_.record(space_, candidate, *compiler_).binary);
      if (!toolchain_.built.contains(keys.back())) missing.push_back(candidate);
    }
    workshop_.build(*compiler_, missing);
    for (const Candidate& candidate : missing)
      toolchain_.built.emplace(workshop_.binary(candidate).key, workshop_.binary(candidate));
    std::vector<const Binary*> binaries(keys.size());
    std::ranges::transform(keys, binaries.begin(),
                           [&](const std::string& key) { return &toolchain_.built.at(key); });
    return binaries;
  }

  void add_built(const std::vector<Candidate>& candidates) {
    const std::vector<const Binary*> binaries = build(candidates);
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (!binaries[i]->failure.empty()) continue;
      Record record = workshop_.record(space_, candidates[i], *compiler_);
      record.key = key_;
      record.static_shared_bytes = machine_code_of(binaries[i]->bytes).static_shared_bytes;
      put(record, binaries[i]->bytes);
    }
  }

  void put(const Record& record, const Bytes& binary) {
    packed_.binaries.emplace(record.binary, binary);
    packed_.records.push_back(record);
  }

  const Options& options_;
  Toolchain& toolchain_;
  Compiler* compiler_;
  Workshop& workshop_;
  Space space_;
  RecordKey key_;
  Bundle& packed_;
  bool has_winner_ = false;
  std::vector<Candidate> former_winners_;  // of older sources, or of a search that was cut short
  std::vector<std::pair<Record, Bytes>> earlier_candidates_;
};

}  // namespace

Toolchain open_toolchain(const FoundTarget& found, const Options& options) {
  Toolchain toolchain;
  try {
    if (options.compile) toolchain.compiler = found.backend->make_compiler(found.target.name, nullptr);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    toolchain.why_none = error.what();
  }
  return toolchain;
}

void pack_bucket(const Options& options, Toolchain& toolchain, Workshop& workshop, std::int64_t extent,
                 Store& store, std::span<const Bundle* const> bundles, Bundle& packed) {
  Packer(options, toolchain, workshop, extent, packed).pack(store, bundles);
}

}  // namespace kiln::detail
