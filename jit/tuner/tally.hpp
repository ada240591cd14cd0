// What a tuner counts over its life. Safe to read while another thread tunes.
#pragma once

#include <atomic>
#include <cstddef>

namespace kiln::detail {

struct Tally {
  std::atomic<std::size_t> hits = 0;
  std::atomic<std::size_t> misses = 0;
  std::atomic<double> tuning_seconds = 0;
};

}  // namespace kiln::detail
