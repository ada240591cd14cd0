// kiln prebuild
#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "kiln/manifest.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/kept_parts.hpp"
#include "tools/kiln/ranks.hpp"
#include "tools/kiln/t1.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

// One problem for one architecture.
struct Part {
  std::size_t problem;
  std::string arch;
  Task task;
};

// Each order brings what rank 0 holds, so that no other cache can change the bundle.
Prebuilder builder_for_orders(Options options) {
  options.cache = "";
  options.bundles.clear();
  return Prebuilder(std::move(options));
}

Outcome fulfil(Prebuilder& builder, const Order& order) {
  return {builder.build(make_task(order.request), order.arch, order.known)};
}

std::vector<Part> parts_of(const Model& model, const Arguments& arguments, const std::string& native) {
  std::vector<Part> parts;
  for (const std::string& arch : arguments.archs) {
    std::size_t problem = 0;
    for (Task& task : tasks_of(model, arguments, limits_of_arch(arch).kind))
      parts.push_back({problem++, same_name(arch, "native") ? native : arch, std::move(task)});
  }
  return parts;
}

std::vector<std::string> input_files(const Arguments& arguments) {
  if (arguments.operands.empty() || is_manifest(arguments.operands[0])) return arguments.operands;
  return GgufFile(arguments.operands[0]).paths();
}

Prebuilt lead(Ranks& ranks, Model& model, const Arguments& arguments, const std::string& out) {
  Options options = with_warnings(arguments.options);
  options.device = "cpu";
  options.tune = false;  // so that this machine need not be able to measure the objective
  const Tuner holder(options);
  Prebuilder builder = builder_for_orders(options);
  const std::vector<Part> parts = parts_of(model, arguments, holder.device().target);
  const KeptParts kept(out, arguments.options.threads);
  ranks.meet({"prebuild"});

  std::vector<Bytes> built(parts.size());
  std::atomic<std::size_t> done = 0;
  Sharing sharing{std::vector<std::size_t>(ranks.size()), std::vector<std::size_t>(parts.size())};
  sharing.order = [&](std::size_t job) {
    const Part& part = parts[job];
    Order order{requests_of(part.task).front(), part.arch, {holder.export_records(part.task, true)}};
    if (std::optional<Bytes> earlier = kept.find(order)) order.known.push_back(std::move(*earlier));
    return order;
  };
  sharing.accept = [&](std::size_t job, int /*rank*/, Outcome outcome) {
    if (ranks.size() > 1) kept.keep({requests_of(parts[job].task).front(), parts[job].arch}, outcome.bundle);
    built[job] = std::move(outcome.bundle);
    ++done;
  };
  sharing.here = [&](std::size_t job) {
    show_progress(static_cast<double>(done) / static_cast<double>(parts.size()),
                  parts[job].arch + " " + label_of(parts[job].task));
    sharing.accept(job, 0, fulfil(builder, sharing.order(job)));
  };
  // With no compiler, the bundle does without the optional problems that the cache lacks.
  std::map<std::size_t, std::string, std::greater<>> left_out;
  sharing.forgive = [&](std::size_t job, const Error& error) {
    const std::size_t problem = parts[job].problem;
    if (error.kind() != ErrorKind::unavailable || !is_optional(model.problems[problem], arguments))
      return false;
    left_out.emplace(problem, error.what());
    return true;
  };
  ranks.share(sharing);

  for (const auto& [problem, why] : left_out) model.skip(problem, why);
  std::erase_if(built, [](const Bytes& bundle) { return bundle.empty(); });
  const Prebuilt prebuilt = join_bundles(built, out);
  kept.remove();
  return prebuilt;
}

}  // namespace

int prebuild_command(const Arguments& arguments) {
  Ranks ranks(arguments);
  if (!ranks.leads()) {
    std::optional<Prebuilder> builder;
    const auto start = [&] {
      builder = builder_for_orders(ranks.forwarding(arguments.options));
      return RankInfo{"prebuild"};
    };
    ranks.follow(start, [&](const Order& order) { return fulfil(*builder, order); });
    return 0;
  }
  if (names_t1(arguments)) return prebuild_t1(arguments);
  Model model = resolve_work(arguments);
  if (arguments.archs.empty()) refuse("--arch LIST is missing: such as sm_80,sm_90, or native for this CPU");
  const std::string& out = required(arguments.out, "--out FILE");
  check_output(out, input_files(arguments));
  for (const std::string& arch : arguments.archs) skip_unfit(model, arguments, limits_of_arch(arch), arch);
  const Prebuilt prebuilt = lead(ranks, model, arguments, out);
  print(arguments.json
            ? prebuild_json(prebuilt, model)
            : fmt::format("Wrote {} for {} to {} ({}).\n{}", count_text(prebuilt.variants, "variant"),
                          fmt::join(arguments.archs, ", "), printable(out), size_text(prebuilt.bytes),
                          skipped_text(model.skipped)));
  return 0;
}

}  // namespace kiln::cli
