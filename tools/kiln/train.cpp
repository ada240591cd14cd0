// kiln train
#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "tools/kiln/advice.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

constexpr double poor_calibration = 0.3;  // as a MAPE

// Returns how many rows were no samples.
std::size_t train_on_files(advisor::Advisor& advisor, const Arguments& arguments) {
  const advisor::Hardware unknown_gpu = described_gpu(arguments).value_or(advisor::Hardware());
  std::vector<advisor::Run> samples;
  if (arguments.operands.empty())
    samples = advisor::Collector::load(cache_or_none(arguments), note).samples();
  std::size_t skipped = 0;
  std::string sources;
  for (const std::string& file : arguments.operands) {
    const advisor::SampleFile read = advisor::read_measurements(file, unknown_gpu);
    samples.insert(samples.end(), read.samples.begin(), read.samples.end());
    std::map<std::string, std::size_t> by_reason;
    for (const std::string& why : read.skipped) ++by_reason[why];
    std::error_code ignored;
    const char* unit = std::filesystem::is_directory(file, ignored) ? "file" : "row";
    for (const auto& [why, count] : by_reason)
      note(fmt::format("{}: skipped {}: {}", file, count_text(count, unit), why));
    skipped += read.skipped.size();
    sources += (sources.empty() ? "" : ", ") + file;
  }
  try {
    advisor.train(samples);
  } catch (const Error& error) {
    refuse(fmt::format("{}: {}", sources.empty() ? "the profiles in the cache" : sources, error.what()));
  }
  return skipped;
}

}  // namespace

int train_command(const Arguments& arguments) {
  if (arguments.calibrate && !arguments.operands.empty()) refuse("give files or --calibrate, but not both");
  if (arguments.out) check_output(*arguments.out, arguments.operands, "the measurements");
  if (!arguments.out && cache_or_none(arguments).empty())
    refuse("--out FILE is missing, and there is no cache folder");

  // A file's advisor comes from its inputs alone. The cache's keeps what it knows of other hardware.
  advisor::Advisor advisor = arguments.advisor ? advisor::Advisor::load(*arguments.advisor)
                             : arguments.out   ? advisor::Advisor::pretrained()
                                               : open_advisor(arguments);
  std::size_t skipped = 0;
  if (arguments.calibrate) {
    Tuner tuner = open_timing_tuner(arguments);
    advisor.calibrate(tuner);
    if (advisor.mape() > poor_calibration)
      note("these times fit the model poorly; if the device was busy, calibrate again when it is idle");
  } else {
    skipped = train_on_files(advisor, arguments);
  }
  learn_records(advisor, arguments);

  if (arguments.out) advisor.save(*arguments.out);
  const std::string file = arguments.out ? *arguments.out : advisor.save_in(cache_or_none(arguments));
  const std::string error = advisor.mape() ? fmt::format("{:.1f}%", 100 * *advisor.mape()) : "unmeasured";
  print(arguments.json
            ? training_json(advisor, file, skipped)
            : fmt::format("Fitted {}, with a cross-validated error (MAPE) of {}.\nWrote advisor {} to {}.\n",
                          count_text(advisor.sample_count(), "sample"), error, advisor.version(),
                          printable(file)));
  return 0;
}

}  // namespace kiln::cli
