// kiln report
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "kiln/files.hpp"
#include "tools/kiln/advice.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/report/chapters.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;
using report::Finding;
using Records = std::vector<CacheRecord>;

// A later record replaces an earlier one of its key, except among a bundle's candidates, which share one.
void add_records(Records& records, const Records& more) {
  std::set<std::string> ids;
  for (const CacheRecord& record : more) ids.insert(record.id);
  std::erase_if(records, [&](const CacheRecord& record) { return ids.contains(record.id); });
  records.insert(records.end(), more.begin(), more.end());
}

// With --device or --threads, only those that match.
Records records_in(const std::vector<std::string>& paths, const Options& options) {
  Records records;
  for (const std::string& path : paths) add_records(records, list_cache(path));
  if (options.threads > 0) {
    const std::string ending = fmt::format(" x {}", options.threads);
    std::erase_if(records, [&](const CacheRecord& record) {
      return record.backend == "cpu" && !record.device.empty() && !record.device.ends_with(ending);
    });
  }
  if (options.device.empty()) return records;
  const DeviceInfo device = Tuner({.device = options.device, .cache = ""}).device();
  std::erase_if(records, [&](const CacheRecord& record) {
    return record.backend != device.backend || record.target != device.target ||
           !(record.device.empty() || record.device.starts_with(device.name + " x "));
  });
  return records;
}

// The tuner may have no folder, or one that it cannot write.
Records records_held_by(const Tuner& tuner, const Task& task) {
  struct Folder {
    std::string path = (fs::temp_directory_path() / "kiln-report-XXXXXX").string();
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
  } folder;
  if (mkdtemp(folder.path.data()) == nullptr) throw Error(ErrorKind::failed, "cannot make " + folder.path);
  write_file_atomically(folder.path + "/held.kiln", tuner.export_records(task));
  return list_cache(folder.path + "/held.kiln");
}

bool answers(const CacheRecord& record, const Task& task, const Options& options) {
  return record.op == task.op && record.quant == task.quant && record.shape == shape_of(task) &&
         record.settings == task.settings &&
         (options.deterministic ? record.scope.starts_with("deterministic:") : record.scope == task.scope);
}

// In the order of the model's problems.
std::vector<Finding> findings_of(const Model& model, const Records& records, const Arguments& arguments) {
  const std::vector<Task> on_cpu = tasks_of(model, arguments, DeviceKind::cpu);
  const std::vector<Task> on_gpu = tasks_of(model, arguments, DeviceKind::gpu);
  std::vector<Finding> findings;
  for (std::size_t i = 0; i < model.problems.size(); ++i) {
    for (const CacheRecord& record : records) {
      if (answers(record, record.backend == "cpu" ? on_cpu[i] : on_gpu[i], arguments.options))
        findings.push_back({record, &model.problems[i]});
    }
  }
  return findings;
}

// Tunes the problems that have no winner or, if a limit is given, all of them.
void tune_the_rest(Model& model, Records& records, const Arguments& arguments) {
  const auto open_problems = [&] {
    const std::vector<Finding> findings = findings_of(model, records, arguments);
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < model.problems.size(); ++i) {
      const auto settles = [&](const Finding& found) {
        return found.problem == &model.problems[i] && !found.record.device.empty() &&
               (!found.record.unfinished || found.record.spread);
      };
      if (arguments.options.budget_s || arguments.options.trials || std::ranges::none_of(findings, settles))
        open.push_back(i);
    }
    return open;
  };
  if (!arguments.options.tune || open_problems().empty()) return;
  Options options = guided(arguments.options);
  options.progress = [](const Progress& progress) { show_progress(progress.fraction, progress.problem); };
  Tuner tuner = open_tuner(options);
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);
  const std::vector<Task> tasks = tasks_of(model, arguments, tuner.limits().kind);
  for (const std::size_t i : open_problems()) {
    try {
      tuner.prepare(tasks[i]);
      add_records(records, records_held_by(tuner, tasks[i]));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable || !is_optional(model.problems[i], arguments)) throw;
      note(error.what());
    }
  }
}

report::Report report_on_work(const Arguments& arguments) {
  Model model = resolve_work(arguments);
  std::vector<std::string> paths = arguments.options.bundles;
  if (const std::string cache = cache_or_none(arguments); !cache.empty()) paths.insert(paths.begin(), cache);
  Records records = records_in(paths, arguments.options);
  tune_the_rest(model, records, arguments);
  const std::vector<Finding> findings = findings_of(model, records, arguments);
  report::Report report{model.name, report::chapters_of(findings, &model, arguments), model.skipped};
  for (const ModelProblem& problem : model.problems) {
    if (std::ranges::count(findings, &problem, &Finding::problem) == 0)
      report.skipped.push_back({label_of(make_task(problem.request)), "no search of it is stored"});
  }
  return report;
}

report::Report report_on_store(const Arguments& arguments) {
  if (arguments.quant || !arguments.shape.empty() || !arguments.batches.empty() ||
      arguments.tensor_parallel || arguments.context || arguments.kv_type || !arguments.settings.empty() ||
      !arguments.kernels.empty()) {
    refuse("the flags of a model or a problem need WORK: a GGUF file, a manifest, --model NAME or --op NAME");
  }
  std::vector<std::string> paths = arguments.options.bundles;
  std::string title;
  for (const std::string& path : paths)
    title += (title.empty() ? "" : ", ") + fs::path(path).filename().string();
  if (paths.empty()) paths.push_back(cache_or_none(arguments));
  std::vector<Finding> findings;
  for (CacheRecord& record : records_in(paths, arguments.options)) findings.push_back({std::move(record)});
  return {title.empty() ? "The cache" : title, report::chapters_of(findings, nullptr, arguments)};
}

}  // namespace

int report_command(const Arguments& arguments) {
  const std::string& out = required(arguments.out, "--out FILE.html");
  check_output(out, arguments.operands);
  check_output(out, arguments.options.bundles, "the bundle");
  if (arguments.advisor) check_output(out, {*arguments.advisor}, "the advisor");
  for (const std::string& bundle : arguments.options.bundles) {
    std::error_code error;
    if (!fs::exists(bundle, error) && !error) refuse(bundle + ": no such bundle");
  }
  const report::Report report =
      arguments.names_a_model() || arguments.op ? report_on_work(arguments) : report_on_store(arguments);
  write_file_atomically(out, report::page_of(report));
  std::size_t problems = 0;
  std::size_t trials = 0;
  for (const report::Chapter& chapter : report.chapters) {
    problems += chapter.entries.size();
    for (const report::Entry& entry : chapter.entries) trials += entry.record.trials.size();
  }
  if (problems == 0) note("no results are stored; run `kiln tune` first");
  print(arguments.json
            ? export_json(problems, trials)
            : fmt::format("Wrote a report on {} to {}.\n", count_text(problems, "problem"), printable(out)));
  return 0;
}

}  // namespace kiln::cli
