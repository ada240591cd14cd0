// kiln tune
#include <fmt/core.h>

#include <algorithm>

#include "kiln/names.hpp"
#include "tools/kiln/advice.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/t1.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/tune_share.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

std::string gain_text(const Result& result) {
  if (!result.time_us || !result.default_us) return "-";
  return fmt::format("{:.2f}x", *result.default_us / *result.time_us);
}

std::string share_text(const Result& result, std::optional<double> bandwidth_gbs) {
  if (!result.time_us || !bandwidth_gbs) return "-";
  const double reached_gbs = result.bytes / *result.time_us / 1000;
  return fmt::format("{:.0f}%", 100 * reached_gbs / *bandwidth_gbs);
}

// With the model's own settings, which tell problems of one shape apart.
std::string shape_text(const Request& request, Fields shape) {
  for (const Field& field : request.fields) {
    if (std::ranges::count(shape, field.name, &Field::name) == 0) shape.push_back(field);
  }
  return to_string(shape);
}

std::string results_text(const std::vector<Tuned>& results, std::optional<double> bandwidth_gbs) {
  Table table({"op", "type", "shape", ">uses", ">step", ">time", ">gain", ">bandwidth", "source", "winner"});
  for (const auto& [problem, result, rank] : results) {
    table.add({result.op, result.quant, shape_text(problem->request, result.shape),
               std::to_string(problem->uses), std::to_string(problem->step_uses), time_text(result.time_us),
               gain_text(result), share_text(result, bandwidth_gbs), std::string(to_string(result.source)),
               result.kernel + " " + to_string(result.params)});
  }
  return table.text();
}

std::string notes_text(const std::vector<Tuned>& results, const Options& options) {
  std::string text;
  for (const Tuned& tuned : results) {
    const Result& result = tuned.result;
    const std::string label = fmt::format("{} {} {}", result.op, result.quant, to_string(result.shape));
    for (const Measurement& measured : result.measurements) {
      if (measured.name == "time" || !same_name(measured.name, options.objective)) continue;
      text += fmt::format("{}: {} {:.3g}{}\n", label, measured.name, measured.value,
                          measured.name == "energy" ? " J a launch" : "");
    }
    for (const std::string& note : result.notes) text += fmt::format("{}: {}\n", label, printable(note));
  }
  return text;
}

// Of each batch whose problems were all timed. One operation picked by --op has no fusion to give way to.
TokenTimes token_times(const std::vector<Tuned>& results, const Arguments& arguments) {
  TokenTimes times;
  for (const auto& [problem, result, rank] : results) {
    const std::int64_t launches = arguments.op ? problem->uses : problem->step_uses;
    times[problem->batch] += result.time_us.value_or(0) * launches / problem->batch;
  }
  for (const auto& [problem, result, rank] : results) {
    if (!result.time_us) times.erase(problem->batch);
  }
  return times;
}

std::string token_times_text(const TokenTimes& times, const Arguments& arguments) {
  std::string text;
  for (const auto& [batch, token_us] : times) {
    text += fmt::format("At batch {} {} add up to {} per token, which allows at most {:.1f} tokens/s.\n",
                        batch, arguments.op ? "these launches alone" : "the step's launches",
                        time_text(token_us), 1e6 / token_us);
  }
  return text;
}

std::string tune_text(Tuner& tuner, const std::vector<Tuned>& results, const Model& model,
                      const std::string& times, int compiled) {
  if (results.empty()) return skipped_text(model.skipped);
  const bool timed =
      std::ranges::any_of(results, [](const Tuned& tuned) { return tuned.result.time_us.has_value(); });
  const std::optional<double> bandwidth_gbs =
      timed && tuner.options().tune ? tuner.measured_bandwidth_gbs() : std::nullopt;
  std::string text = fmt::format("{} on {} ({})\n\n{}\n", printable(model.name), tuner.device().id,
                                 printable(tuner.device().name), results_text(results, bandwidth_gbs));
  if (bandwidth_gbs) {
    text +=
        fmt::format("Gain is over the default variant. Bandwidth is the share of a measured {:.1f} GB/s.\n",
                    *bandwidth_gbs);
  }
  return text + notes_text(results, tuner.options()) + times +
         fmt::format("Compiled {}.\n", count_text(compiled, "variant")) + skipped_text(model.skipped);
}

std::string other_teams_text(const std::vector<TeamResults>& teams) {
  std::string text;
  for (const TeamResults& team : std::span(teams).subspan(1)) {
    text += fmt::format("\nOn {} ({})\n\n{}{}", team.device, printable(team.name),
                        results_text(team.results, std::nullopt), skipped_text(team.model.skipped));
  }
  return text;
}

}  // namespace

int tune_command(const Arguments& arguments) {
  Ranks ranks(arguments);
  Options options = guided(arguments.options);
  if (!ranks.leads()) {
    follow_tuning(ranks, options);
    return 0;
  }
  if (names_t1(arguments)) return tune_t1(arguments);
  Model model = resolve_work(arguments);
  std::atomic<double> done = 0;
  options.progress = [&](const Progress& progress) {
    show_progress(done + progress.fraction / model.problems.size(),
                  fmt::format("{}, {}", progress.problem, count_text(progress.trials, "trial")));
  };
  Tuner tuner = open_tuner(with_own_device(options, ranks));
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);

  const TuningRun run = lead_tuning(ranks, tuner, model, arguments, done);
  const TeamResults& own = run.teams.front();
  const TokenTimes times = model.has_layers ? token_times(own.results, arguments) : TokenTimes();
  print(arguments.json
            ? tune_json(run.teams, run.compiled, times)
            : tune_text(tuner, own.results, own.model, token_times_text(times, arguments), run.compiled) +
                  other_teams_text(run.teams));
  return 0;
}

}  // namespace kiln::cli
