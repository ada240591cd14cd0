// kiln verify
#include <fmt/format.h>

#include <algorithm>

#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/t1.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

constexpr int default_samples = 4;

void add(Verified& all, const Task& task, const Verification& verification) {
  all.checked += verification.checked;
  all.max_nmse = std::max(all.max_nmse, verification.max_nmse);
  for (const std::string& kernel : verification.kernels) {
    if (std::ranges::count(all.kernels, kernel) == 0) all.kernels.push_back(kernel);
  }
  for (const Failure& failure : verification.failures) all.failures.push_back({&task, failure});
}

}  // namespace

int verify_command(const Arguments& arguments) {
  if (names_t1(arguments)) return verify_t1(arguments);
  Model model = resolve_work(arguments, DefaultShape::small);
  Tuner tuner = open_tuner(arguments.options);
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);
  const std::vector<Task> tasks = tasks_of(model, arguments, tuner.limits().kind);

  Verified all;
  Table table({"problem", ">checked", ">failed", ">max NMSE", "kernels"});
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const std::string label = label_of(tasks[i]);
    show_progress(static_cast<double>(i) / tasks.size(), label);
    const Verification verification =
        tuner.verify(tasks[i], arguments.options.trials.value_or(default_samples));
    // Passing with nothing checked would mislead a script.
    if (verification.checked == 0 && verification.failures.empty()) {
      refuse(fmt::format("no kernel fits {} on {}; see `kiln space`", label, tuner.device().id));
    }
    add(all, tasks[i], verification);
    table.add({label, std::to_string(verification.checked), std::to_string(verification.failures.size()),
               error_text(verification.max_nmse), fmt::format("{}", fmt::join(verification.kernels, ", "))});
  }

  print(arguments.json ? verify_json(tuner.device(), all, model)
                       : fmt::format("{}\nChecked {} on {}; {} failed.\n{}", table.text(),
                                     count_text(all.checked, "variant"), tuner.device().id,
                                     all.failures.size(), skipped_text(model.skipped)));
  for (const auto& [task, failure] : all.failures) {
    note(fmt::format("{}: {} {} failed: {}", label_of(*task), failure.kernel, to_string(failure.params),
                     failure.why));
  }
  return all.failures.empty() ? 0 : 1;
}

}  // namespace kiln::cli
