// kiln space
#include <fmt/format.h>

#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/t1.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

DeviceLimits limits_of(const Arguments& arguments) {
  if (arguments.archs.size() > 1) refuse("`kiln space` takes one --arch");
  if (arguments.archs.empty()) return open_tuner(arguments.options).limits();
  DeviceLimits limits = limits_of_arch(arguments.archs[0]);
  if (limits.kind == DeviceKind::cpu && arguments.options.threads != 0)
    limits.compute_units = arguments.options.threads;
  return limits;
}

std::string space_text(const std::vector<TaskSpace>& spaces) {
  std::string text;
  bool any_estimate = false;
  for (const TaskSpace& space : spaces) {
    Table table({"kernel", ">valid", "axes"});
    for (const KernelSpace& kernel : space.kernels) {
      std::string axes;
      for (const Axis& axis : kernel.axes)
        axes += fmt::format("{}={} ", axis.name, fmt::join(axis.values, ","));
      table.add({kernel.kernel, (kernel.estimated ? "~" : "") + std::to_string(kernel.valid), axes});
      any_estimate = any_estimate || kernel.estimated;
    }
    text += fmt::format("{}{}\n{}", text.empty() ? "" : "\n", label_of(*space.task), table.text());
  }
  return text + (any_estimate ? "~ An estimate from a sample, as the axes have over 2^24 points.\n" : "");
}

}  // namespace

int space_command(const Arguments& arguments) {
  if (names_t1(arguments)) return space_of_t1(arguments);
  const Model model = resolve_work(arguments);
  const DeviceLimits limits = limits_of(arguments);
  const std::vector<Task> tasks = tasks_of(model, arguments, limits.kind);
  std::vector<TaskSpace> spaces;
  spaces.reserve(tasks.size());
  for (const Task& task : tasks) spaces.push_back({&task, describe_space(task, limits)});
  print(arguments.json ? space_json(spaces, model) : space_text(spaces) + skipped_text(model.skipped));
  return 0;
}

}  // namespace kiln::cli
