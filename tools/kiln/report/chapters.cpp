#include "tools/kiln/report/chapters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "tools/kiln/advice.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli::report {
namespace {

constexpr std::size_t most_entries = 200;

// A record may come from anyone's bundle.
Entry entry_of(const Finding& finding) {
  Entry entry{finding.record};
  CacheRecord& record = entry.record;
  const auto keep_measured = [&](std::optional<double>& time_us) {
    const bool is_plausible = time_us > 1e-6 && time_us < 1e12;
    if (record.backend == "emulator" || !is_plausible) time_us.reset();
  };
  keep_measured(record.time_us);
  keep_measured(record.default_us);
  for (CacheTrial& trial : record.trials) {
    if (record.objective == "time" && trial.time_us && trial.score) trial.time_us = trial.score;
    keep_measured(trial.time_us);
    if (!trial.failure.empty()) trial.time_us.reset();
  }
  if (finding.problem != nullptr) entry.tensors = finding.problem->tensors;
  return entry;
}

std::optional<Task> built_in_task(const CacheRecord& record) {
  Request request{record.op, record.quant, record.shape};
  request.fields.insert(request.fields.end(), record.settings.begin(), record.settings.end());
  try {
    return make_task(request);
  } catch (const Error&) {
    return {};
  }
}

std::string sizes_of(const CacheRecord& record, const std::vector<Entry>& entries) {
  Fields shown = with_batch(record.shape, record.settings);
  for (const Field& setting : record.settings) {
    const auto differs = [&](const Entry& other) {
      return other.record.op == record.op && other.record.quant == record.quant &&
             other.record.shape == record.shape && std::ranges::count(other.record.settings, setting) == 0;
    };
    if (std::ranges::count(shown, setting) == 0 && std::ranges::any_of(entries, differs))
      shown.push_back(setting);
  }
  if (!record.scope.empty()) shown.push_back({"kernels", record.scope.substr(0, record.scope.rfind(';'))});
  if (record.objective != "time") shown.push_back({"objective", record.objective});
  return to_string(shown);
}

// Of the model's first batch size, if each of its launches has one time.
void add_token_time(Chapter& chapter, const std::vector<const Finding*>& findings, const Model& model) {
  if (model.problems.empty()) return;
  chapter.batch = model.problems.front().batch;
  double step_us = 0;
  for (const ModelProblem& problem : model.problems) {
    if (problem.batch != chapter.batch || problem.step_uses == 0) continue;
    const auto found = std::ranges::find_if(findings, [&](const Finding* finding) {
      return finding->problem == &problem && finding->record.objective == "time" && finding->record.time_us;
    });
    if (found == findings.end()) return;
    step_us += *(*found)->record.time_us * problem.step_uses;
  }
  chapter.token_us = step_us / chapter.batch;
}

// A record names its device as "MODEL x UNITS".
void add_hardware(Chapter& chapter) {
  const std::size_t cut = chapter.device.rfind(" x ");
  if (cut == std::string::npos) return;
  const std::string name = chapter.device.substr(0, cut);
  int units = 0;
  std::from_chars(chapter.device.data() + cut + 3, chapter.device.data() + chapter.device.size(), units);
  const bool is_cpu = chapter.backend == "cpu";
  chapter.device = is_cpu ? fmt::format("{}, {} thread{}", name, units, units == 1 ? "" : "s") : name;
  try {
    for (const DeviceInfo& device : list_devices().devices) {
      if (device.backend != chapter.backend || device.name != name ||
          units > device.compute_units.value_or(units))
        continue;
      Tuner tuner({.device = is_cpu ? "cpu:" + chapter.target : device.id,
                   .cache = "",
                   .threads = is_cpu ? units : 0});
      chapter.hardware = advisor::hardware_of_device(tuner);
      chapter.hardware_source = is_cpu ? "measured as this page was made" : "as the device gives them";
      return;
    }
    if (is_cpu) return;
    chapter.hardware = advisor::hardware_of_gpu(name);
    chapter.hardware_source = "from its data sheet";
  } catch (const Error&) {
    chapter.hardware.reset();
  }
}

// On the model if there is one, and else on the slowest problem.
void add_verdict(Chapter& chapter, const Model* model, const Arguments& arguments) {
  if (!chapter.hardware) return;
  advisor::Run run{.hardware = *chapter.hardware};
  Verdict verdict;
  verdict.of_model = model != nullptr && model->has_layers && !arguments.op;
  try {
    if (verdict.of_model) {
      Arguments first_batch = arguments;
      first_batch.batches = {chapter.batch};
      run.config = config_of(*model, for_one_run(first_batch), run.hardware.kind);
      verdict.subject = fmt::format("At batch {} and context {}", run.config.batch_size, run.config.seq_len);
    } else {
      const auto slowest = std::ranges::max_element(chapter.entries, {}, [](const Entry& entry) {
        return entry.task ? entry.record.time_us.value_or(0) : -1;
      });
      if (!slowest->task) return;
      run.config = advisor::config_of_task(*slowest->task);
      verdict.subject = "For " + label_of(*slowest->task);
    }
    recall_profile(run, arguments);
    advisor::Advisor advisor = open_advisor(arguments);
    std::vector<CacheRecord> records;
    records.reserve(chapter.entries.size());
    for (const Entry& entry : chapter.entries) records.push_back(entry.record);
    advisor.learn_kernels(records);
    verdict.advice = advisor.recommend(run);
    chapter.verdict = std::move(verdict);
  } catch (const Error& error) {
    if (arguments.advisor) throw;
    note(fmt::format("the advisor has no verdict: {}", error.what()));
  }
}

Chapter chapter_of(const std::vector<const Finding*>& findings, const Model* model,
                   const Arguments& arguments) {
  const CacheRecord& first = findings.front()->record;
  Chapter chapter{first.device, first.backend, first.target};
  for (const Finding* finding : findings) chapter.entries.push_back(entry_of(*finding));
  if (chapter.entries.size() > most_entries) {
    std::ranges::stable_sort(chapter.entries, std::greater(),
                             [](const Entry& entry) { return entry.record.time_us; });
    chapter.left_out = chapter.entries.size() - most_entries;
    chapter.entries.resize(most_entries);
  }
  for (Entry& entry : chapter.entries) {
    entry.task = built_in_task(entry.record);
    entry.sizes = sizes_of(entry.record, chapter.entries);
  }
  if (chapter.backend == "emulator") {
    chapter.device = "Emulator";
    return chapter;
  }
  if (model != nullptr && model->has_layers && !arguments.op) add_token_time(chapter, findings, *model);
  add_hardware(chapter);
  add_verdict(chapter, model, arguments);
  return chapter;
}

}  // namespace

std::vector<Chapter> chapters_of(const std::vector<Finding>& findings, const Model* model,
                                 const Arguments& arguments) {
  // What was measured comes first.
  std::map<std::tuple<bool, std::string, std::string, std::string>, std::vector<const Finding*>> by_device;
  for (const Finding& finding : findings) {
    const CacheRecord& record = finding.record;
    by_device[{record.device.empty() || record.backend == "emulator", record.backend, record.device,
               record.target}]
        .push_back(&finding);
  }
  std::vector<Chapter> chapters;
  chapters.reserve(by_device.size());
  for (const auto& [device, found] : by_device) chapters.push_back(chapter_of(found, model, arguments));
  return chapters;
}

}  // namespace kiln::cli::report
