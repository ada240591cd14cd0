// What the programs behind bench/run share: their arguments, and how they end.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace kiln::bench {

struct Settings {
  std::string benchmark;
  std::string filter;
  std::string cache;       // kiln's
  std::string peers;       // the folder with what nvcc made of the peers
  std::string recordings;  // a folder of search spaces
  int seeds = 10;
  std::optional<double> budget_s;
  bool json = false;
  bool list = false;
  bool in_place = false;
  bool stand_in = false;
};

// Prints what `benchmark` returns, or its error. Returns the exit status.
int run_command(int argc, char** argv, const std::function<std::string(const Settings&)>& benchmark);

// Whole words, so that "m=1" does not select m=128, nor "f16" bf16.
bool has_words(const std::string& name, const std::string& filter);

[[noreturn]] void refuse_filter(const Settings& settings);

}  // namespace kiln::bench
