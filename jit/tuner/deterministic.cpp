#include "jit/tuner/deterministic.hpp"

#include <fmt/format.h>

#include "jit/search/space.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr int typical_threads = 8;
constexpr int typical_multiprocessors = 64;

bool is_steady(const Family& family) { return family.row_invariant && family.repeatable; }

// A variant for a small batch loses little on one row, and far less than one for a single row does on many.
std::optional<Candidate> choose(const std::vector<Family>& families, const DeviceLimits& limits) {
  for (const std::int64_t extent : {8, 4, 2, 1, 32, 128, 512}) {
    const std::vector<Candidate> defaults = Space(families, extent, limits).defaults();
    if (!defaults.empty()) return defaults.front();
  }
  return std::nullopt;
}

// `fits` only says where a variant is worth trying: it is right at every extent.
Family pinned(Family family, const Point& point) {
  for (std::size_t i = 0; i < point.size(); ++i) family.axes[i].values = {point[i]};
  family.start = [point](std::int64_t, const DeviceLimits&) { return point; };
  family.fits = [](const Point&, std::int64_t, const DeviceLimits&) { return true; };
  return family;
}

}  // namespace

std::string deterministic_scope(const Family& family) { return "deterministic:" + family.name + ";"; }

Task deterministic_task(Task task, DeviceLimits limits) {
  limits.compute_units = limits.kind == DeviceKind::cpu ? typical_threads : typical_multiprocessors;
  std::string others;
  for (const Family& family : task.families) {
    if (family.runs_on == limits.kind && !is_steady(family))
      others += (others.empty() ? " These are not row-invariant, or not repeatable: " : ", ") + family.name;
  }
  std::erase_if(task.families, std::not_fn(is_steady));
  const std::optional<Candidate> chosen = choose(task.families, limits);
  if (!chosen) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("{} {} {} has no kernel for a {} that gives a row the same bits at every {} and "
                            "thread count; prepare it with a tuner that is not deterministic.{}",
                            task.op, task.quant, to_string(task.shape),
                            limits.kind == DeviceKind::gpu ? "GPU" : "CPU", task.extent_name, others));
  }
  task.families = {pinned(task.families[chosen->family], chosen->point)};
  task.scope = deterministic_scope(task.families.front());
  return task;
}

}  // namespace kiln::detail
