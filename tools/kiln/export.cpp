// kiln export
#include "kiln/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "kiln/error.hpp"
#include "kiln/files.hpp"
#include "kiln/space.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/t1.hpp"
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

std::vector<CacheRecord> records_of_work(const Model& model, const Arguments& arguments) {
  const std::vector<Task> on_cpu = tasks_of(model, arguments, DeviceKind::cpu);
  const std::vector<Task> on_gpu = tasks_of(model, arguments, DeviceKind::gpu);
  std::vector<CacheRecord> records = stored_records(arguments);
  std::erase_if(records, [&](const CacheRecord& record) {
    return std::ranges::none_of(record.backend == "cpu" ? on_cpu : on_gpu,
                                [&](const Task& task) { return is_record_of(record, task); });
  });
  return records;
}

std::vector<CacheRecord> records_of_t1(const Arguments& arguments) {
  const Task task = t1_task(arguments);
  std::vector<CacheRecord> records = stored_records(arguments);
  std::erase_if(records, [&](const CacheRecord& record) { return !is_record_of(record, task); });
  return records;
}

void export_trials(const Arguments& arguments) {
  if (!arguments.archs.empty() || arguments.name_space)
    refuse("--arch and --namespace are for --format header");
  const std::vector<CacheRecord> records =
      names_t1(arguments) ? records_of_t1(arguments) : records_of_work(resolve_work(arguments), arguments);
  if (records.empty())
    throw Error(ErrorKind::failed,
                "no trials of this work are stored; run `kiln tune` with the same flags first");
  const std::string text = to_t4(records);
  if (!arguments.out) {
    print(text);
    return;
  }
  write_file_atomically(*arguments.out, text);
  std::size_t trials = 0;
  for (const CacheRecord& record : records) trials += record.trials.size();
  print(arguments.json ? export_json(records.size(), trials)
                       : fmt::format("Wrote {} of {} to {}.\n", count_text(trials, "trial"),
                                     count_text(records.size(), "problem"), printable(*arguments.out)));
}

// The winners come back as bundles in memory, since there may be no cache.
struct Fresh {
  std::string target;
  std::vector<Bytes> bundles = {};
};

std::optional<Fresh> tune_if_asked(Model model, const Arguments& arguments) {
  if (!arguments.options.budget_s && !arguments.options.trials) return std::nullopt;
  Tuner tuner = open_tuner(arguments.options);
  Fresh tuned{tuner.device().target};
  const auto is_this = [&](const std::string& arch) {
    return same_name(arch, tuned.target) || (same_name(arch, "native") && tuner.device().backend == "cpu");
  };
  if (!arguments.archs.empty() && std::ranges::none_of(arguments.archs, is_this)) return std::nullopt;
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);
  const std::vector<Task> tasks = tasks_of(model, arguments, tuner.limits().kind);
  for (const Task& task : tasks) {
    show_progress(static_cast<double>(tuned.bundles.size()) / static_cast<double>(tasks.size()),
                  label_of(task));
    tuner.prepare(task);
    tuned.bundles.push_back(tuner.export_records(task));
  }
  return tuned;
}

std::vector<std::string> stored_targets(const Model& model, const Arguments& arguments,
                                        const std::optional<Fresh>& tuned) {
  std::set<std::string> targets;
  if (tuned) targets.insert(tuned->target);
  for (const CacheRecord& record : records_of_work(model, arguments)) {
    if (record.backend == "cpu" || record.backend == "cuda") targets.insert(record.target);
  }
  if (targets.empty()) {
    throw Error(
        ErrorKind::failed,
        "no winners of this work on a CPU or an NVIDIA GPU are stored; run `kiln tune` with the same flags "
        "first, or give --arch (such as native or sm_90) for the default variants");
  }
  return {targets.begin(), targets.end()};
}

void export_winners(const Arguments& arguments) {
  const std::string name_space = arguments.name_space.value_or("tuned");
  const Model model = resolve_work(arguments);
  // Wrong names are refused before any tuning.
  static_cast<void>(HeaderWriter({.cache = ""}).text(name_space));
  for (const std::string& arch : arguments.archs) limits_of_arch(arch);

  const std::optional<Fresh> tuned = tune_if_asked(model, arguments);
  const std::vector<std::string> archs =
      arguments.archs.empty() ? stored_targets(model, arguments, tuned) : arguments.archs;
  Options options = with_warnings(arguments.options);
  if (tuned) options.bundle_images.assign(tuned->bundles.begin(), tuned->bundles.end());
  HeaderWriter writer(options);
  int variants = 0;
  for (const std::string& arch : archs) {
    const DeviceLimits limits = limits_of_arch(arch);
    Model fitting = model;
    skip_unfit(fitting, arguments, limits, arch);
    for (const Skipped& skipped : fitting.skipped | std::views::drop(model.skipped.size()))
      note(fmt::format("left out {}: {}", skipped.what, skipped.why));
    for (const Task& task : tasks_of(fitting, arguments, limits.kind)) variants += writer.add(task, arch);
  }
  const std::string text = writer.text(name_space);
  if (!arguments.out) {
    print(arguments.json ? header_json(archs, variants, &text) : text);
    return;
  }
  write_file_atomically(*arguments.out, text);
  print(arguments.json ? header_json(archs, variants, nullptr)
                       : fmt::format("Wrote {} for {} to {}.\n", count_text(variants, "variant"),
                                     fmt::join(archs, ", "), printable(*arguments.out)));
}

}  // namespace

int export_command(const Arguments& arguments) {
  const bool is_header = match_name(required(arguments.format, "--format t4 or --format header"),
                                    {"header", "t4"}, "format") == 0;
  if (arguments.out) {
    check_output(*arguments.out, arguments.operands);
    check_output(*arguments.out, arguments.options.bundles, "the bundle");
  }
  if (is_header) {
    if (names_t1(arguments))
      refuse("a T1 kernel's winner is just its macros, which `kiln tune` prints; use --format t4");
    export_winners(arguments);
  } else {
    export_trials(arguments);
  }
  return 0;
}

}  // namespace kiln::cli
