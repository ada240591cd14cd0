#include "jit/tuner/transfer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "jit/measure/gate.hpp"
#include "jit/tuner/fallback.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_neighbours = 16;
constexpr std::size_t most_borrowed = 3;

// The extent decides more than the other sizes do: it turns a matrix-vector product into a matrix product.
constexpr double extent_weight = 2;
constexpr double other_setting = 0.5;
constexpr double other_device = 1;
constexpr double other_target = 1;
constexpr double other_quant = 3;

double size_distance(std::int64_t a, std::int64_t b) {
  const auto log_of = [](std::int64_t size) { return std::log(std::max(static_cast<double>(size), 0.5)); };
  return std::abs(log_of(a) - log_of(b));
}

double distance(const Fields& a, const Fields& b, bool are_sizes) {
  double sum = 0;
  for (const Field& field : a) {
    const auto other = std::ranges::find(b, field.name, &Field::name);
    if (other != b.end() && other->value == field.value) continue;
    const auto* size = std::get_if<std::int64_t>(&field.value);
    const auto* other_size = other != b.end() ? std::get_if<std::int64_t>(&other->value) : nullptr;
    sum += are_sizes && size != nullptr && other_size != nullptr ? size_distance(*size, *other_size)
                                                                 : other_setting;
  }
  return sum;
}

// A CPU kernel and a GPU kernel may share a name.
bool is_relevant(const Job& job, const Record& record) {
  const bool measured = record.time_us || job.key.objective != "time";
  return record.key.op == job.key.op && record.key.objective == job.key.objective && measured &&
         !record.key.device.empty() && (record.key.backend == "cpu") == (job.key.backend == "cpu");
}

std::optional<Candidate> winner_of(const Job& job, const Record& record) {
  std::optional<Candidate> candidate = job.space.find(record.kernel, record.params);
  return candidate && job.space.fits(*candidate) ? candidate : std::nullopt;
}

// A binary that an earlier run compiled for this purpose is found by its key.
Winner checked(const Job& job, Rig& rig, const Candidate& candidate, Origin origin) {
  Engine& engine = job.engine;
  const bool stored = job.workshop.fetch(engine.store(), *engine.compiler(), candidate);
  engine.build(job.workshop, {&candidate, 1});
  Runnable runnable = engine.load_built(job.workshop, job.space, candidate);
  const Slot slot = Slot::to_work();
  rig.check(runnable);
  Record record = job.workshop.record(job.space, candidate, *engine.compiler());
  record.key = job.key;
  if (!stored) engine.store().put_binary(record.binary, job.workshop.binary(candidate).bytes);
  return {std::move(runnable), std::move(record), origin};
}

}  // namespace

double distance(const RecordKey& a, const RecordKey& b) {
  return extent_weight * size_distance(a.extent, b.extent) + distance(a.shape, b.shape, true) +
         distance(a.settings, b.settings, false) + (a.scope != b.scope ? other_setting : 0) +
         (a.device != b.device ? other_device : 0) + (a.target != b.target ? other_target : 0) +
         (a.quant != b.quant ? other_quant : 0);
}

std::vector<Record> neighbours_of(const Job& job) {
  const std::vector<Record> cached = job.engine.store().find_nearby(job.key, 4 * most_neighbours);
  std::vector<std::pair<double, const Record*>> found;
  for (const std::vector<Record>* source : {&job.engine.bundled().records, &cached}) {
    for (const Record& record : *source) {
      if (is_relevant(job, record)) found.emplace_back(distance(job.key, record.key), &record);
    }
  }
  std::ranges::stable_sort(found, {}, [](const auto& item) { return item.first; });
  std::vector<Record> nearest;
  for (const auto& [far, record] : found) {
    if (nearest.size() == most_neighbours) break;
    if (std::ranges::count(nearest, record->key, &Record::key) == 0) nearest.push_back(*record);
  }
  return nearest;
}

std::vector<Candidate> winners_of(const Job& job, const std::vector<Record>& neighbours) {
  std::vector<Candidate> winners;
  for (const Record& record : neighbours) {
    const std::optional<Candidate> winner = winner_of(job, record);
    if (winner && std::ranges::count(winners, *winner) == 0) winners.push_back(*winner);
  }
  return winners;
}

std::vector<Prior> priors_of(const Job& job, const std::vector<Record>& neighbours) {
  std::vector<Prior> priors;
  for (const Record& record : neighbours) {
    Prior prior;
    for (const TrialRecord& trial : record.trials) {
      if (const auto candidate = job.space.find(trial.kernel, trial.params))
        prior.push_back({*candidate, trial.score});
    }
    if (prior.size() > 1 && record.disturbed == 0) priors.push_back(std::move(prior));
  }
  return priors;
}

Winner nearest_winner(const Job& job) {
  // There is nothing to check, but a sum over no rows still writes its zeros.
  if (job.workshop.task().extent.max == 0) return compiled_default(job);
  struct Choice {
    Candidate candidate;
    Origin origin;
    std::string note;
  };
  std::vector<Choice> choices;
  for (const Record& record : neighbours_of(job)) {
    const std::optional<Candidate> winner = winner_of(job, record);
    if (!winner || record.key.quant != job.key.quant || choices.size() == most_borrowed) continue;
    const bool bundled = job.engine.bundled().binaries.contains(record.binary);
    choices.push_back({*winner, bundled ? Origin::bundle : Origin::cache,
                       fmt::format("not tuned: this is the winner of {}={} {} on {}", record.key.extent_name,
                                   record.key.extent, to_string(record.key.shape), record.key.device)});
  }
  for (const Candidate& standard : require_defaults(job.workshop.task(), job.space))
    choices.push_back({standard, Origin::default_variant, {}});

  const std::unique_ptr<Rig> rig = job.make_rig(false);
  std::string failure;
  for (const Choice& choice : choices) {
    try {
      Winner winner = checked(job, *rig, choice.candidate, choice.origin);
      if (!choice.note.empty()) winner.record.notes = {choice.note};
      return winner;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant) throw;
      failure = fmt::format("{} {}: {}", job.kernel_of(choice.candidate),
                            to_string(job.space.params(choice.candidate)), error.what());
      job.inform(failure);
    }
  }
  throw Error(
      ErrorKind::failed,
      fmt::format("{}: it is not tuned, and no default variant works. The last, {}", job.problem(), failure));
}

}  // namespace kiln::detail
