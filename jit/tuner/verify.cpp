// Tuner::verify
#include <algorithm>

#include "jit/measure/gate.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/engine.hpp"
#include "kiln/tuner.hpp"

namespace kiln {
namespace {

using detail::Candidate;

// Each kernel's default, then others in a seeded order.
std::vector<Candidate> sample(const Task& task, const detail::Space& space, int per_kernel,
                              std::uint64_t seed) {
  std::vector<Candidate> chosen;
  for (const Candidate& standard : require_defaults(task, space)) {
    chosen.push_back(standard);
    detail::Shuffled others(space, standard.family, seed);
    for (int taken = 1; taken < per_kernel;) {
      const std::optional<Candidate> next = others.next();
      if (!next) break;
      if (*next == standard) continue;
      chosen.push_back(*next);
      ++taken;
    }
  }
  return chosen;
}

}  // namespace

Verification Tuner::verify(const Task& task, int samples) {
  if (samples < 1) throw Error(ErrorKind::invalid_input, "verify needs 1 or more samples of each kernel");
  const auto lock = engine_->lock();
  engine_->device()->check_ready();
  detail::Workshop workshop = engine_->workshop(task);
  Verification verification;
  for (const std::int64_t extent : detail::bucket_extents(task.extent)) {
    const detail::Space space = workshop.space(extent);
    const std::vector<Candidate> candidates = sample(task, space, samples, engine_->options().seed);
    const auto rig = engine_->make_rig(workshop, extent, false);
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      const std::size_t batch = 4 * detail::Workshop::jobs();
      if (i % batch == 0)
        engine_->build(workshop, std::span(candidates).subspan(i, std::min(batch, candidates.size() - i)));
      const std::string& kernel = task.families[candidates[i].family].name;
      if (std::ranges::count(verification.kernels, kernel) == 0) verification.kernels.push_back(kernel);
      ++verification.checked;
      try {
        const auto slot = detail::Slot::to_work();
        verification.max_nmse =
            std::max(verification.max_nmse, rig->check(engine_->load_built(workshop, space, candidates[i])));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::bad_variant) throw;
        verification.failures.push_back({kernel, space.params(candidates[i]), error.what()});
      }
      if (const auto& progress = engine_->options().progress) {
        progress({detail::describe(task, extent),
                  static_cast<double>(i + 1) / static_cast<double>(candidates.size()), verification.checked});
      }
    }
  }
  return verification;
}

}  // namespace kiln
