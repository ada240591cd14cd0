// kiln export
#include "kiln/export.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kiln/error.hpp"
#include "kiln/files.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

// The bundles' and the cache's, each once. With --device, only that device's.
std::vector<CacheRecord> stored_records(const Arguments& arguments) {
  std::vector<std::string> paths = arguments.options.bundles;
  const std::string cache = arguments.options.cache.value_or(default_cache_folder());
  if (!cache.empty()) paths.insert(paths.begin(), cache);
  std::vector<CacheRecord> records;
  for (const std::string& path : paths) {
    for (CacheRecord& record : list_cache(path)) {
      if (!record.trials.empty() && std::ranges::count(records, record.id, &CacheRecord::id) == 0)
        records.push_back(std::move(record));
    }
  }
  if (arguments.options.device.empty()) return records;
  const DeviceInfo device = open_tuner(arguments.options).device();
  const std::string model = fmt::format("{} x {}", device.name,
                                        arguments.options.threads > 0 && device.backend == "cpu"
                                            ? std::to_string(arguments.options.threads)
                                            : "");
  std::erase_if(records, [&](const CacheRecord& record) {
    return record.backend != device.backend || record.target != device.target ||
           !record.device.starts_with(model);
  });
  return records;
}

bool is_record_of(const CacheRecord& record, const Task& task) {
  return record.op == task.op && record.quant == task.quant && record.shape == shape_of(task) &&
         record.settings == task.settings && record.scope == task.scope;
}

std::vector<CacheRecord> records_of_work(const Arguments& arguments) {
  const Model model = resolve_work(arguments);
  const std::vector<Task> on_cpu = tasks_of(model, arguments, DeviceKind::cpu);
  const std::vector<Task> on_gpu = tasks_of(model, arguments, DeviceKind::gpu);
  std::vector<CacheRecord> records = stored_records(arguments);
  std::erase_if(records, [&](const CacheRecord& record) {
    return std::ranges::none_of(record.backend == "cpu" ? on_cpu : on_gpu,
                                [&](const Task& task) { return is_record_of(record, task); });
  });
  if (records.empty())
    throw Error(ErrorKind::failed,
                "no trials of this work are stored; run `kiln tune` with the same flags first");
  return records;
}

}  // namespace

int export_command(const Arguments& arguments) {
  match_name(required(arguments.format, "--format t4"), {"t4"}, "format");
  if (arguments.out) {
    check_output(*arguments.out, arguments.operands);
    check_output(*arguments.out, arguments.options.bundles, "the bundle");
  }
  const std::vector<CacheRecord> records = records_of_work(arguments);
  const std::string text = to_t4(records);
  if (!arguments.out) {
    print(text);
    return 0;
  }
  write_file_atomically(*arguments.out, text);
  std::size_t trials = 0;
  for (const CacheRecord& record : records) trials += record.trials.size();
  print(arguments.json ? export_json(records.size(), trials)
                       : fmt::format("Wrote {} of {} to {}.\n", count_text(trials, "trial"),
                                     count_text(records.size(), "problem"), printable(*arguments.out)));
  return 0;
}

}  // namespace kiln::cli
