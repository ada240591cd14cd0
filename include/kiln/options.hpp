// A tuner's settings. Fields are only ever appended, with defaults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kiln/executor.hpp"

namespace kiln {

class Strategy;  // kiln/strategy.hpp
class Meter;     // kiln/meter.hpp
struct DeviceInfo;
struct DeviceLimits;
struct Task;

enum class LogLevel { info, warning };

// How far the search for one bucket has come.
struct Progress {
  std::string problem;
  double fraction = 0;
  int trials = 0;
};

struct Options {
  // "cpu", "cuda:N", "rocm:N", "opencl:N" or "emulator". Empty: the first GPU, else the CPU. "cpu:avx2" caps
  // the instruction set.
  std::string device = {};
  // Unset: $KILN_CACHE, else $XDG_CACHE_HOME/kiln, else ~/.cache/kiln. Empty: keep nothing on disk.
  std::optional<std::string> cache = {};
  std::vector<std::string> bundles = {};  // read before the cache
  bool compile = true;
  // Off, nothing is measured: a stored winner serves, else that of the nearest shape, else the default.
  bool tune = true;

  // Limits for each bucket of a problem, whichever comes first. With neither, a stored winner is taken as it
  // is and a new search gets 10 seconds. With either, a stored search that spent less goes on.
  std::optional<double> budget_s = {};
  std::optional<int> trials = {};

  int threads = 0;  // for CPU kernels; 0 follows the affinity mask and the container's quota
  std::uint64_t seed = 1;

  // The final race between the best few variants and the default.
  int warmup_runs = 3;
  int timed_runs = 10;
  double margin = 0.05;  // by how much a winner must beat the default variant to replace it

  std::shared_ptr<Executor> executor = {};     // empty: OpenMP
  std::vector<std::string> include_dirs = {};  // where your own kernels' headers are
  // How many GPU streams may launch one prepared operation without passing a workspace.
  int streams = 8;

  std::function<void(LogLevel, const std::string&)> log = {};
  std::function<void(const Progress&)> progress = {};

  // "bayesian", "genetic", "random" or "exhaustive"; or your own, which then counts.
  std::string strategy = "bayesian";
  std::shared_ptr<const Strategy> own_strategy = {};
  // The measurement to optimize: "time", "error", "energy", or one that a meter of yours gives.
  std::string objective = "time";
  bool maximize = false;
  std::vector<std::shared_ptr<Meter>> meters = {};

  // `prepare` returns at once with a default variant, and the winner takes its place later.
  bool background = false;
  // A row has the same bits in every run, at every batch size and thread count. Nothing is raced or swapped.
  bool deterministic = false;
  // The program that runs untried variants. Unset: kiln-worker, if installed. Empty: this process runs them.
  std::optional<std::string> worker = {};

  std::vector<std::span<const std::byte>> bundle_images = {};  // bundles in memory, read after `bundles`
  std::string manifest = {};  // a file that collects the problems prepared, for `kiln tune` and `prebuild`
  std::uint64_t cache_limit_bytes = std::uint64_t{4} << 30;  // 0 for none
  bool allow_shared_cache = false;  // whether to run code from a folder that others can write
  double wait_s = 60;               // for another process that is tuning the same problem

  // A trial counts as hung after this, plus an allowance that grows with the problem's size.
  double trial_limit_s = 10;

  // The kernel whose default variant a search tries first; empty for none.
  std::function<std::string(const Task&, std::int64_t extent, const DeviceInfo&, const DeviceLimits&)>
      first_kernel = {};
};

}  // namespace kiln
