#include "tools/kiln/tune_share.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "kiln/manifest.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

constexpr std::size_t no_team = SIZE_MAX;

// One problem of one team.
struct Assignment {
  std::size_t team;
  std::size_t problem;
  Task task;
  std::vector<Result> results = {};
  int rank = 0;
  std::optional<std::string> why_skipped = {};
};

bool is_gpu(const DeviceInfo& device) { return device.backend != "cpu" && device.backend != "emulator"; }

// A scheduler may show each rank another GPU as its first, through a vendor's variable.
std::string visible_devices() {
  std::set<std::string_view> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (setting.substr(0, setting.find('=')).ends_with("_VISIBLE_DEVICES")) settings.insert(setting);
  }
  std::string text;
  for (const std::string_view setting : settings) text.append(" ").append(setting);
  return text;
}

RankInfo introduce(const Tuner& tuner) {
  const DeviceInfo& device = tuner.device();
  return {.command = "tune",
          .host = host_name(),
          .device = device.id,
          .seat = is_gpu(device) ? fmt::format("{} {}{}", host_name(), device.id, visible_devices()) : "",
          .model = fmt::format("{} x {}, {}", device.name, tuner.limits().compute_units, device.target),
          .kind = tuner.limits().kind};
}

// Fills `teams`, and returns each rank's.
std::vector<std::size_t> form_teams(const std::vector<RankInfo>& ranks, const Model& model,
                                    std::vector<TeamResults>& teams, std::vector<DeviceKind>& kinds) {
  std::vector<std::size_t> team_of_rank;
  std::set<std::string> seats;
  std::set<std::string> cpu_hosts;
  bool shares_cpu = false;
  for (const RankInfo& rank : ranks) {
    if (!rank.seat.empty() && !seats.insert(rank.seat).second) {
      note(fmt::format("warning: rank {} stands by, since an earlier rank has {} on {}", team_of_rank.size(),
                       rank.device, rank.host));
      team_of_rank.push_back(no_team);
      continue;
    }
    shares_cpu = (rank.device == "cpu" && !cpu_hosts.insert(rank.host).second) || shares_cpu;
    const auto team = std::ranges::find(teams, rank.model, &TeamResults::name);
    team_of_rank.push_back(static_cast<std::size_t>(team - teams.begin()));
    if (team != teams.end()) continue;
    teams.push_back({rank.device, rank.model, model});
    kinds.push_back(rank.kind);
  }
  if (shares_cpu)
    note("warning: ranks on one machine share its caches and memory, which can spoil their times");
  return team_of_rank;
}

void gather(std::vector<Assignment>& assignments, std::vector<TeamResults>& teams) {
  std::vector<std::size_t> kept(teams.size());
  // The problems before a skipped one stay where the results point.
  for (Assignment& assignment : assignments) {
    TeamResults& team = teams[assignment.team];
    std::size_t& place = kept[assignment.team];
    if (assignment.why_skipped) {
      team.model.skip(place, *assignment.why_skipped);
      continue;
    }
    for (Result& result : assignment.results)
      team.results.push_back({&team.model.problems[place], std::move(result), assignment.rank});
    ++place;
  }
}

}  // namespace

Options with_own_device(Options options, const Ranks& ranks) {
  if (ranks.size() == 1) return options;
  std::vector<DeviceInfo> gpus = list_devices().devices;
  // What is listed after the CPU serves only when it is asked for.
  if (options.device.empty()) gpus.erase(std::ranges::find(gpus, "cpu", &DeviceInfo::id), gpus.end());
  std::erase_if(gpus, [&](const DeviceInfo& device) {
    return !is_gpu(device) || !(options.device.empty() || same_name(options.device, device.backend));
  });
  if (!gpus.empty()) options.device = gpus[static_cast<std::size_t>(ranks.local_rank()) % gpus.size()].id;
  return options;
}

TuningRun lead_tuning(Ranks& ranks, Tuner& tuner, const Model& model, const Arguments& arguments,
                      std::atomic<double>& done) {
  TuningRun run;
  std::vector<DeviceKind> kinds;
  Sharing sharing{form_teams(ranks.meet(introduce(tuner)), model, run.teams, kinds)};
  std::vector<Assignment> assignments;
  for (std::size_t team = 0; team < kinds.size(); ++team) {
    std::size_t problem = 0;
    for (Task& task : tasks_of(model, arguments, kinds[team])) {
      assignments.push_back({team, problem++, std::move(task)});
      sharing.team_of_job.push_back(team);
    }
  }

  // Only results are kept, so that memory does not grow with the model.
  sharing.here = [&](std::size_t job) {
    const AnyPrepared prepared = tuner.prepare(assignments[job].task);
    for (const Result& result : prepared.results()) assignments[job].results.push_back(result);
    done += 1.0 / static_cast<double>(assignments.size());
  };
  sharing.order = [&](std::size_t job) {
    const Task& task = assignments[job].task;
    return Order{requests_of(task).front(), {}, {tuner.export_records(task, true)}};
  };
  sharing.accept = [&](std::size_t job, int rank, Outcome outcome) {
    tuner.import_records(outcome.bundle);
    assignments[job].results = std::move(outcome.results);
    assignments[job].rank = rank;
    run.compiled += outcome.compiled;
    done += 1.0 / static_cast<double>(assignments.size());
  };
  sharing.forgive = [&](std::size_t job, const Error& error) {
    Assignment& assignment = assignments[job];
    // Only rank 0's device is known to have a kernel for each problem.
    const bool unfit = error.kind() == ErrorKind::invalid_input && assignment.team != 0;
    if ((error.kind() == ErrorKind::unavailable || unfit) &&
        is_optional(model.problems[assignment.problem], arguments))
      assignment.why_skipped = error.what();
    return assignment.why_skipped.has_value();
  };
  ranks.share(sharing);
  gather(assignments, run.teams);
  run.compiled += tuner.compiled();
  return run;
}

void follow_tuning(Ranks& ranks, const Options& options) {
  std::optional<Tuner> tuner;
  const auto start = [&] {
    return introduce(tuner.emplace(ranks.forwarding(with_own_device(options, ranks))));
  };
  ranks.follow(start, [&](const Order& order) {
    const Task task = make_task(order.request);
    const int compiled_before = tuner->compiled();
    for (const Bytes& bundle : order.known) tuner->import_records(bundle);
    const AnyPrepared prepared = tuner->prepare(task);
    Outcome outcome{tuner->export_records(task), {}, tuner->compiled() - compiled_before};
    for (const Result& result : prepared.results()) outcome.results.push_back(result);
    return outcome;
  });
}

}  // namespace kiln::cli
