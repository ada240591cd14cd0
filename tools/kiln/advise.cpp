// kiln advise
#include <fmt/core.h>

#include <algorithm>

#include "tools/kiln/advice.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

advisor::Hardware hardware_of(const Arguments& arguments) {
  if (const std::optional<advisor::Hardware> gpu = described_gpu(arguments)) {
    if (!arguments.options.device.empty()) refuse("give --device or describe a GPU, but not both");
    return *gpu;
  }
  Tuner tuner = open_tuner(arguments.options);
  return advisor::hardware_of_device(tuner);
}

}  // namespace

int advise_command(const Arguments& given) {
  if (!given.kernels.empty()) refuse("advise chooses among all kernels, and takes no --kernel");
  const Arguments arguments = for_one_run(given);
  const Model model = resolve_work(arguments);
  advisor::Advisor advisor = open_advisor(arguments);
  learn_records(advisor, arguments);
  advisor::Run run{.hardware = hardware_of(arguments)};
  run.config = config_of(model, arguments, run.hardware.kind);
  if (!arguments.gpu_figures.bandwidth_gbs) recall_profile(run, arguments);
  if (arguments.tensor_parallel > 1)
    note("the prediction is of one rank, and leaves out the traffic between ranks");
  if (run.hardware.arch && *run.hardware.arch < 75)
    note("kiln's own kernels need compute capability 7.5 or later");

  const advisor::Recommendation advice = advisor.recommend(run);
  if (arguments.json) {
    for (const std::string& caveat : advice.caveats()) note(caveat);
    print(advice_json(run, advice));
  } else {
    print(fmt::format("{} on {}, at batch {} and context {}\n\n{}", printable(run.config.name),
                      printable(run.hardware.fingerprint()), run.config.batch_size, run.config.seq_len,
                      advice.panel()));
  }
  return 0;
}

}  // namespace kiln::cli
