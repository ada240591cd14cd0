#include "jit/tuner/fallback.hpp"

#include <fmt/format.h>

#include "jit/operations/built_in/built_in.hpp"
#include "jit/tuner/explain.hpp"

namespace kiln::detail {

Winner compiled_default(const Job& job) {
  const Candidate candidate = require_defaults(job.workshop.task(), job.space).front();
  job.engine.build(job.workshop, {&candidate, 1});
  return job.unmeasured(job.engine.load_built(job.workshop, job.space, candidate), job.kernel_of(candidate),
                        job.space.params(candidate), Origin::built_in);
}

std::optional<Winner> built_in_winner(const Job& job) {
  const std::optional<BuiltIn> found = find_built_in(job.workshop.task(), job.key.extent, job.device());
  if (!found) return std::nullopt;
  Runnable runnable{job.device().adopt(found->stages), found->plan};
  return job.unmeasured(std::move(runnable), found->kernel, found->params, Origin::built_in);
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
