// kiln replay
#include "kiln/replay.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"

namespace kiln::cli {
namespace {

std::string value_text(const Recording& recording, std::optional<std::size_t> row) {
  if (!row) return "all failed";
  return fmt::format("{:.7g}{}{}", *recording.trials[*row].value, recording.unit.empty() ? "" : " ",
                     recording.unit);
}

std::string replay_text(const Recording& recording, const ReplayOptions& options, const Replay& result) {
  Table table({">seed", ">trials", ">best", ">row", ">fraction"});
  for (const ReplayRun& run : result.runs) {
    table.add({std::to_string(run.seed), std::to_string(run.tried.size()), value_text(recording, run.best),
               run.best ? std::to_string(*run.best) : "-", fmt::format("{:.3f}", run.fraction_of_optimum)});
  }
  return fmt::format(
      "{}: {}, of which {} failed.\nThe {} {} is {}, in row {}: {}\n\n{}\n"
      "The {} search reaches {:.4f} of the optimum, on average.\n",
      printable(recording.name), count_text(recording.trials.size(), "result"), recording.failures(),
      options.maximize ? "highest" : "lowest", printable(recording.objective),
      value_text(recording, result.optimum), result.optimum,
      printable(to_string(recording.params(result.optimum))), table.text(), options.strategy,
      result.fraction_of_optimum);
}

}  // namespace

int replay_command(const Arguments& arguments) {
  if (arguments.operands.size() != 1) refuse("name one recording to replay; give others with --prior");
  const Options& given = arguments.options;
  if (given.budget_s) refuse("--budget is for live searches; a replay is limited by --trials");
  const Recording recording = read_recording(arguments.operands[0], given.objective);
  ReplayOptions options{
      .seeds = arguments.seeds, .seed = given.seed, .maximize = given.maximize, .strategy = given.strategy};
  if (given.trials) options.trials = *given.trials;
  for (const std::string& file : arguments.priors)
    options.priors.push_back(read_recording(file, given.objective));
  const Replay result = replay(recording, options);
  print(arguments.json ? replay_json(recording, options, result) : replay_text(recording, options, result));
  return 0;
}

}  // namespace kiln::cli
