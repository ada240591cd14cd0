// kiln cache
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/explain.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"

namespace kiln::cli {
namespace {

std::string cache_folder(const Arguments& arguments) {
  const std::string folder = arguments.options.cache.value_or(default_cache_folder());
  if (folder.empty()) refuse("there is no cache folder; give --cache DIR");
  return folder;
}

// The operands after the action, then the bundles.
std::vector<std::string> named_paths(const Arguments& arguments) {
  std::vector<std::string> paths(arguments.operands.begin() + 1, arguments.operands.end());
  paths.insert(paths.end(), arguments.options.bundles.begin(), arguments.options.bundles.end());
  for (const std::string& path : paths) {
    std::error_code error;
    if (!std::filesystem::exists(path, error) && !error) refuse(path + ": no such bundle or cache folder");
  }
  return paths;
}

std::string one_path(const Arguments& arguments) {
  const std::vector<std::string> paths = named_paths(arguments);
  if (paths.size() > 1) refuse("name one cache folder or bundle");
  return paths.empty() ? cache_folder(arguments) : paths[0];
}

std::vector<CacheRecord> chosen_records(const Arguments& arguments) {
  const auto is_chosen = [&](const CacheRecord& record) {
    const auto has_size = [&](const Field& size) {
      return std::ranges::any_of(record.shape, [&](const Field& own) {
        return own.value == size.value && same_name(own.name, size.name);
      });
    };
    const auto is_kernel = [&](const std::string& kernel) { return same_name(kernel, record.kernel); };
    return same_name(arguments.op.value_or(record.op), record.op) &&
           same_name(arguments.quant.value_or(record.quant), record.quant) &&
           std::ranges::all_of(arguments.shape, has_size) &&
           (arguments.kernels.empty() || std::ranges::any_of(arguments.kernels, is_kernel));
  };
  std::vector<CacheRecord> records = list_cache(one_path(arguments));
  std::erase_if(records, [&](const CacheRecord& record) { return !is_chosen(record); });
  if (records.empty()) note(one_path(arguments) + ": no records found");
  return records;
}

void note_faults(std::string_view kind, const std::vector<CacheFault>& faults) {
  for (const CacheFault& fault : faults) note(fmt::format("{} {}: {}", kind, fault.file, fault.why));
}

// With the settings that tell it from the other records.
std::string shape_text(const CacheRecord& record, const std::vector<CacheRecord>& records) {
  Fields shown = record.shape;
  for (const Field& setting : record.settings) {
    const auto differs = [&](const CacheRecord& other) {
      return other.op == record.op && std::ranges::count(other.settings, setting) == 0;
    };
    if (std::ranges::any_of(records, differs)) shown.push_back(setting);
  }
  return to_string(shown);
}

int list(const Arguments& arguments) {
  const std::vector<CacheRecord> records = chosen_records(arguments);
  Table table({"op", "type", "shape", "target", ">time", ">trials", "winner"});
  for (const CacheRecord& record : records) {
    table.add({record.op, record.quant, shape_text(record, records), record.target, time_text(record.time_us),
               std::to_string(record.trials.size()), record.kernel + " " + to_string(record.params)});
  }
  print(arguments.json ? records_json(records, false) : table.text());
  return 0;
}

int explain(const Arguments& arguments) {
  if (names_work(arguments)) return explain_work(arguments);
  const std::vector<CacheRecord> records = chosen_records(arguments);
  std::string text;
  for (const CacheRecord& record : records) text += (text.empty() ? "" : "\n") + record_text(record);
  print(arguments.json ? records_json(records, true) : text);
  return 0;
}

CacheReport print_report(const Arguments& arguments) {
  const std::string path = one_path(arguments);
  CacheReport report = verify_cache(path);
  Table table({">entries", ">damaged", ">records", ">binaries", ">unused", ">leftovers", ">size", "path"});
  table.add({std::to_string(report.entries), std::to_string(report.damaged.size()),
             std::to_string(report.records), std::to_string(report.binaries),
             std::to_string(report.unused_binaries), std::to_string(report.leftovers),
             size_text(report.bytes), path});
  print(arguments.json ? report_json(path, report) : table.text());
  if (!report.refusal.empty() && !arguments.options.allow_shared_cache) note("warning: " + report.refusal);
  return report;
}

int stats(const Arguments& arguments) {
  print_report(arguments);
  return 0;
}

int verify(const Arguments& arguments) {
  const CacheReport report = print_report(arguments);
  note_faults("skipped", report.skipped);
  note_faults("damaged", report.damaged);
  if (report.damaged.empty()) return 0;
  note(report.is_bundle
           ? "copy the bundle again, or make a new one with `kiln prebuild`"
           : "damaged entries are rebuilt when they are needed; `kiln cache prune` removes them");
  return 1;
}

int print_removal(const Arguments& arguments, const CacheRemoval& removal) {
  print(arguments.json
            ? removal_json(removal)
            : fmt::format("Removed {} ({}).\n", count_text(removal.files, "file"), size_text(removal.bytes)));
  note_faults("left", removal.skipped);
  return 0;
}

int prune(const Arguments& arguments) {
  return print_removal(arguments, prune_cache(one_path(arguments), arguments.options.cache_limit_bytes));
}

int clear(const Arguments& arguments) { return print_removal(arguments, clear_cache(one_path(arguments))); }

int merge(const Arguments& arguments) {
  const std::vector<std::string> sources = named_paths(arguments);
  if (sources.empty()) refuse("name the cache folders or bundles to merge");
  const std::string to = arguments.out ? *arguments.out : cache_folder(arguments);
  std::error_code ignored;
  const bool to_folder = !arguments.out || to.ends_with('/') || std::filesystem::is_directory(to, ignored);
  const CacheMerge merged =
      (to_folder ? merge_into_cache : merge_into_bundle)(sources, to, arguments.options.allow_shared_cache);
  print(arguments.json
            ? merge_json(merged)
            : fmt::format("{} now holds {}.\n", printable(to), count_text(merged.records, "record")));
  note_faults("skipped", merged.skipped);
  return 0;
}

int extract(const Arguments& arguments) {
  const std::vector<std::string> files = extract_binaries(
      one_path(arguments), required(arguments.out, "--out DIR"), arguments.options.allow_shared_cache);
  std::string text;
  for (const std::string& file : files) text += printable(file) + "\n";
  print(arguments.json ? files_json(files) : text);
  return 0;
}

struct Action {
  std::string_view name;
  int (*run)(const Arguments&);
  bool filters = false;
  bool writes = false;
};

constexpr auto actions = std::to_array<Action>({
    {.name = "list", .run = list, .filters = true},
    {.name = "stats", .run = stats},
    {.name = "verify", .run = verify},
    {.name = "explain", .run = explain, .filters = true},
    {.name = "prune", .run = prune},
    {.name = "clear", .run = clear},
    {.name = "merge", .run = merge, .writes = true},
    {.name = "extract", .run = extract, .writes = true},
});

}  // namespace

int cache_command(const Arguments& arguments) {
  if (arguments.operands.empty()) refuse("name an action, such as list; see `kiln cache --help`");
  const Action& action = find_named(arguments.operands[0], actions, "cache action");
  // `clear --quant q4_k` must not clear everything.
  const bool filtered =
      arguments.op || arguments.quant || !arguments.shape.empty() || !arguments.kernels.empty();
  if (filtered && !action.filters)
    refuse("--op, --quant, --shape and --kernel are for `cache list` and `cache explain`");
  const bool shapes_work = arguments.model || !arguments.batches.empty() || arguments.tensor_parallel ||
                           arguments.context || arguments.kv_type || !arguments.settings.empty();
  if (shapes_work && (action.run != explain || !names_work(arguments)))
    refuse("the flags of a model or a problem are for `cache explain WORK`");
  if (arguments.out && !action.writes) refuse("--out is for `cache merge` and `cache extract`");
  return action.run(arguments);
}

}  // namespace kiln::cli
