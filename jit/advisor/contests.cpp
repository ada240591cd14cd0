// The kernels that `prepare` can build for a problem, on hardware that need not be present.
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "jit/advisor/kernel_model.hpp"
#include "jit/search/space.hpp"
#include "kiln/error.hpp"
#include "kiln/request.hpp"
#include "kiln/space.hpp"

namespace kiln::advisor {
namespace {

constexpr std::size_t most_remembered = 1024;

// A GPU that kiln does not know, or is too old for it, stands for the nearest that it does.
DeviceLimits limits_of(const Hardware& hardware) {
  const auto find = [&] {
    if (hardware.kind == DeviceKind::cpu)
      return limits_of_arch(hardware.target.empty() ? "native" : hardware.target);
    const int arch = std::max(hardware.arch.value_or(80), 75);
    try {
      return limits_of_arch(hardware.target.empty() ? fmt::format("sm_{}", arch) : hardware.target);
    } catch (const Error&) {
      return limits_of_arch(arch < 80 ? "sm_75" : "sm_80");
    }
  };
  DeviceLimits limits = find();
  if (hardware.units > 0) limits.compute_units = *hardware.units;
  return limits;
}

// A kernel may search for its default, which takes longer than to meet any point that fits.
bool has_a_variant(const Family& family, std::int64_t extent, const DeviceLimits& limits) {
  const detail::Space space({&family, 1}, extent, limits);
  return detail::Shuffled(space, 0, 0).next().has_value();
}

Contest build_contest(Request request, std::int64_t extent, const Hardware& hardware) {
  try {
    const OperationInfo& info = find_operation(request.op);
    const bool takes_m = std::ranges::count(info.typical_shape, "m", &Field::name) != 0;
    request.fields.push_back(
        {takes_m ? "m" : make_task({info.name, info.typical_quant, info.typical_shape}).extent_name, extent});
    return contest_of(make_task(request), extent, hardware, limits_of(hardware));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input) throw;
    return {};
  }
}

}  // namespace

Contest contest_of(const Task& task, std::int64_t extent, const Hardware& hardware,
                   const DeviceLimits& limits) {
  Fields shape = task.shape;
  shape.insert(shape.begin(), {task.extent_name, extent});
  Contest contest{Position({task.op, task.quant, shape, task.settings, hardware.kind, hardware.fingerprint(),
                            hardware.target}),
                  {}};
  for (const bool preferred : {true, false}) {
    for (const Family& family : task.families) {
      if (family.runs_on == limits.kind &&
          (!family.preferred || family.preferred(extent, limits)) == preferred &&
          has_a_variant(family, extent, limits))
        contest.kernels.push_back(family.name);
    }
  }
  return contest;
}

std::shared_ptr<const Contest> find_contest(const std::string& op, const std::string& quant,
                                            const Fields& problem, std::int64_t extent,
                                            const Hardware& hardware) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Contest>> remembered;
  const std::string key =
      fmt::format("{} {} {} {} {} {} {} {} {}", extent, op, quant, kiln::to_string(problem),
                  static_cast<int>(hardware.kind), hardware.arch.value_or(-1), hardware.units.value_or(0),
                  hardware.target, hardware.name);
  const std::scoped_lock lock(mutex);
  if (const auto found = remembered.find(key); found != remembered.end()) return found->second;
  if (remembered.size() == most_remembered) remembered.clear();
  return remembered[key] = std::make_shared<Contest>(build_contest({op, quant, problem}, extent, hardware));
}

}  // namespace kiln::advisor
