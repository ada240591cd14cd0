#include "kiln/replay.hpp"
#include "tests/fuzz/fuzz.hpp"

void kiln::fuzz::recording(std::string_view input) {
  allowing_refusal([&] {
    const Recording read = parse_recording(input, "input");
    for (const RecordedTrial& trial : read.trials) require(trial.settings.size() == read.parameters.size());
    const double fraction = replay(read, {.trials = 8}).fraction_of_optimum;
    require(fraction >= 0 && fraction <= 1);
  });
}
