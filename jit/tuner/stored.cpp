#include "jit/tuner/stored.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "jit/cache/record_set.hpp"
#include "jit/device/cpu/isa.hpp"

namespace kiln::detail {
namespace {

bool same_problem(RecordKey a, const RecordKey& b) {
  a.extent = b.extent;
  a.backend = b.backend;
  a.target = b.target;
  a.device = b.device;
  a.objective = b.objective;
  return a == b;
}

// Of two that run on one device.
bool is_better_target(const std::string& one, const std::string& other) {
  const auto place = [](const std::string& name) {
    return std::ranges::find(instruction_sets(), name, &Isa::name);
  };
  return place(one) != place(other) ? place(one) < place(other) : one > other;
}

}  // namespace

Stored::Stored(const Job& job) : job_(job) {
  for (const Record& record : job.engine.bundled().records) {
    if (is_for_this_problem(record)) bundled_.push_back(record);
  }
}

// A record of the operation's whole list of kernels also serves a shorter list that has its kernel.
bool Stored::is_for_this_problem(const Record& record) const {
  if (record.key.op != job_.key.op || record.key.shape != job_.key.shape) return false;
  RecordKey key = record.key;
  if (key.scope.empty() && job_.space.find(record.kernel, record.params)) key.scope = job_.key.scope;
  return same_problem(key, job_.key);
}

bool Stored::in_bundle(const Record& record) const {
  return job_.engine.bundled().binaries.contains(record.binary);
}

Origin Stored::origin_of(const Record& record) const {
  return in_bundle(record) ? Origin::bundle : Origin::cache;
}

bool Stored::runs_here(const Record& record) const {
  return record.key.backend == job_.key.backend && job_.device().runs(record.key.target);
}

// Targets differ in their bits, and all buckets must agree. So it is the device's own wherever a bucket could
// be compiled, and else the best that the bundles hold.
bool Stored::may_serve(const Record& record) const {
  if (!runs_here(record)) return false;
  if (!job_.options().deterministic || record.key.target == job_.key.target) return true;
  return job_.engine.compiler() == nullptr && std::ranges::none_of(bundled_, [&](const Record& other) {
           return runs_here(other) && (other.key.target == job_.key.target ||
                                       is_better_target(other.key.target, record.key.target));
         });
}

std::vector<Record> Stored::candidates() const {
  std::vector<Record> found = bundled_;
  std::erase_if(found, [&](const Record& record) {
    return record.key.extent != job_.key.extent || !may_serve(record) ||
           (source_changed(record) && job_.engine.compiler() != nullptr);
  });
  return found;
}

// A serving machine may lack a user's headers; the contract is then all that can be compared.
bool Stored::source_changed(const Record& record) const {
  try {
    return record.key.scope == job_.key.scope && record.source_hash != job_.workshop.source_hash();
  } catch (const Error&) {
    return false;
  }
}

bool Stored::is_up_to_date(const Record& record) const {
  const Compiler* compiler = job_.engine.compiler();
  if (compiler == nullptr ||
      (in_bundle(record) && std::ranges::count(candidates(), record.binary, &Record::binary) != 0)) {
    return !source_changed(record);
  }
  return job_.workshop.is_current(record, *compiler) && record.space_hash == job_.workshop.space_hash() &&
         !no_longer_fits(record);
}

bool Stored::no_longer_fits(const Record& record) const {
  const std::optional<Candidate> winner = job_.space.find(record.kernel, record.params);
  return winner && !record.space_hash.empty() && !job_.space.fits(*winner);
}

bool Stored::can_resume(const Record& record) const {
  const Compiler* compiler = job_.engine.compiler();
  return job_.options().tune && compiler != nullptr && !record.space_hash.empty() &&
         job_.workshop.is_current(record, *compiler);
}

Entrant Stored::load(const Record& record) const {
  const std::optional<Candidate> candidate = job_.space.find(record.kernel, record.params);
  if (!candidate) throw Error(ErrorKind::bad_variant, "its kernel or parameters no longer exist");
  if (record.contract_hash != job_.workshop.contract_hash(*candidate, record.key.target)) {
    throw Error(ErrorKind::bad_variant, "it was built for another version of the kernel's arguments");
  }
  return {*candidate, job_.engine.load(job_.space, *candidate, binary_of(record, *candidate))};
}

Bytes Stored::binary_of(const Record& record, const Candidate& candidate) const {
  Engine& engine = job_.engine;
  if (in_bundle(record)) return engine.bundled().binaries.at(record.binary);
  if (auto bytes = engine.store().find_binary(record.binary)) return std::move(*bytes);
  if (auto bytes = rebuilt(record, candidate)) return std::move(*bytes);
  throw Error(ErrorKind::bad_variant, "its binary is missing or damaged");
}

// Also puts it in the cache.
std::optional<Bytes> Stored::rebuilt(const Record& record, const Candidate& candidate) const {
  if (job_.engine.compiler() == nullptr) return std::nullopt;
  job_.engine.build(job_.workshop, {&candidate, 1});
  const Binary& binary = job_.workshop.binary(candidate);
  if (!binary.failure.empty() || binary.key != record.binary) return std::nullopt;
  job_.engine.store().put_binary(binary.key, binary.bytes);
  return binary.bytes;
}

void Stored::set_aside(const Record& record, const Error& error) {
  if (error.kind() != ErrorKind::bad_variant) throw error;
  if (set_aside_.insert(record.binary).second)
    job_.warn(fmt::format("the stored {} variant is set aside: {}", record.kernel, error.what()));
}

std::optional<Winner> Stored::serve(const Record& record) {
  if (record.kernel.empty()) return std::nullopt;
  try {
    Runnable runnable = load(record).runnable;
    // It may be what cut its search short.
    if (!is_settled(record)) job_.engine.refuse_if_condemned(job_.workshop, runnable, record.compiler);
    return Winner{std::move(runnable), record, origin_of(record)};
  } catch (const Error& error) {
    set_aside(record, error);
  }
  // Else the search that follows would take the same bytes from the cache.
  if (const auto candidate = job_.space.find(record.kernel, record.params); candidate && !in_bundle(record))
    std::ignore = rebuilt(record, *candidate);
  return std::nullopt;
}

}  // namespace kiln::detail
