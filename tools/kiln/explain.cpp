#include "tools/kiln/explain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "kiln/manifest.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

bool is_gguf(const std::string& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return false;
  std::array<char, 4> magic = {};
  std::ifstream(file, std::ios::binary).read(magic.data(), magic.size());
  return file.ends_with(".gguf") || std::string_view(magic.data(), magic.size()) == "GGUF";
}

std::string explanation_text(const Explanation& explanation) {
  std::string text = fmt::format("{}\n  {}: {}\n", printable(explanation.problem),
                                 explanation.served ? "served" : "not served", printable(explanation.why));
  if (explanation.served && explanation.record && !explanation.record->why.empty())
    text += fmt::format("  it was tuned as {}\n", printable(explanation.record->why));
  return text;
}

}  // namespace

std::string record_text(const CacheRecord& record) {
  Table facts({"record", record.id});
  facts.add({"problem", fmt::format("{} {} {}", record.op, record.quant, to_string(record.shape))});
  facts.add({"settings", to_string(record.settings)});
  if (!record.scope.empty()) facts.add({"kernels", record.scope});
  facts.add({"device", fmt::format("{} {} ({})", record.backend, record.target,
                                   record.device.empty() ? "not yet measured on any" : record.device)});
  facts.add({"winner", record.kernel + " " + to_string(record.params)});
  facts.add(
      {"time", fmt::format("{} (default: {})", time_text(record.time_us), time_text(record.default_us))});
  facts.add({"NMSE", error_text(record.nmse)});
  for (const Measurement& measurement : record.measurements) {
    if (measurement.name != "time" && measurement.name != "error")
      facts.add({measurement.name, fmt::format("{:.6g}", measurement.value)});
  }
  facts.add({"objective", record.objective});
  facts.add({"binary", record.binary + (record.has_binary ? "" : " (missing)")});
  std::istringstream compiler(record.compiler);
  for (std::string line; std::getline(compiler, line);) facts.add({"compiler", line});
  facts.add({"source", record.source_hash});
  facts.add({"space", record.space_hash});
  facts.add({"contract", record.contract_hash});
  facts.add({"search", fmt::format("{} in {:.1f} s{}", count_text(record.trials.size(), "trial"),
                                   record.seconds_spent, record.exhausted ? ", and no point is left" : "")});
  if (!record.why.empty()) facts.add({"tuned as", record.why});
  if (record.unfinished) {
    facts.add({"note", record.spread ? "a longer search was cut short, and goes on with --budget or --trials"
                                     : "the search was cut short, and the next run goes on with it"});
  }
  for (const std::string& text : record.notes) facts.add({"note", text});
  Table trials({"  trial", ">time", "failure"});
  for (const CacheTrial& trial : record.trials) {
    trials.add({fmt::format("  {} {}", trial.kernel, to_string(trial.params)), time_text(trial.time_us),
                trial.failure.substr(0, trial.failure.find('\n'))});
  }
  return facts.text() + (record.trials.empty() ? "" : trials.text());
}

bool names_work(const Arguments& arguments) {
  if (arguments.operands.size() == 1) return arguments.model || arguments.op;
  return is_manifest(arguments.operands[1]) || is_gguf(arguments.operands[1]);
}

int explain_work(Arguments arguments) {
  arguments.operands.erase(arguments.operands.begin());
  Model model = resolve_work(arguments);
  Tuner tuner = open_tuner(arguments.options);
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);
  std::vector<Explanation> explanations;
  for (const Task& task : tasks_of(model, arguments, tuner.limits().kind))
    std::ranges::move(tuner.explain(task), std::back_inserter(explanations));
  std::string text;
  for (const Explanation& explanation : explanations) text += explanation_text(explanation);
  if (explanations.size() == 1 && explanations[0].record) text += "\n" + record_text(*explanations[0].record);
  print(arguments.json ? explanations_json(explanations) : text + skipped_text(model.skipped));
  return 0;
}

}  // namespace kiln::cli
