#include "jit/tuner/fallback.hpp"

#include <fmt/format.h>

#include "jit/operations/built_in/built_in.hpp"
#include "jit/tuner/explain.hpp"

namespace kiln::detail {

Winner compiled_default(const Job& job) {
  const std::vector<Candidate> defaults = require_defaults(job.workshop.task(), job.space);
  for (auto candidate = defaults.begin();; ++candidate) {
    try {
      job.engine.build(job.workshop, {&*candidate, 1});
      Runnable runnable = job.engine.load_built(job.workshop, job.space, *candidate);
      job.engine.refuse_if_condemned(job.workshop, runnable, job.engine.compiler()->identity());
      return job.unmeasured(std::move(runnable), job.kernel_of(*candidate), job.space.params(*candidate),
                            Origin::default_variant);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant || candidate + 1 == defaults.end()) throw;
    }
  }
}

std::optional<Winner> built_in_winner(const Job& job) {
  const std::optional<BuiltIn> found = find_built_in(job.workshop.task(), job.key.extent, job.device());
  if (!found) return std::nullopt;
  Runnable runnable{job.device().adopt(found->stages), found->plan};
  return job.unmeasured(std::move(runnable), found->kernel, found->params, Origin::default_variant);
}

Winner built_in_default(const Stored& stored) {
  const Job& job = stored.job();
  require_defaults(job.workshop.task(), job.space);
  if (std::optional<Winner> winner = built_in_winner(job)) {
    job.warn(fmt::format("using the built-in default variant: no usable binary is stored, and {}.{}",
                         job.engine.why_no_compiler(), why_not_bundled(stored)));
    return std::move(*winner);
  }
  throw Error(ErrorKind::unavailable,
              fmt::format("no usable binary of {} is stored for {} ({}), and {}.{} "
                          "Compile here, or run `kiln prebuild --arch {}`",
                          job.problem(), job.device().info().id, job.key.target, job.engine.why_no_compiler(),
                          why_not_bundled(stored), job.key.target));
}

}  // namespace kiln::detail
