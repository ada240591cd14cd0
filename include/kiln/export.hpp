// The cache's results, in the forms that other tools read.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kiln/cache.hpp"

namespace kiln {

struct Options;
struct Task;

// All of the records' trials, as T4 results (version 1.0.0 of the Open Autotuning Results Schema).
std::string to_t4(const std::vector<CacheRecord>& records);

// Writes winners as a C++ header of Variant types (see docs/export.md). For one thread at a time.
class HeaderWriter {
 public:
  // The winners are those in the options' cache and bundles. No compiler is started.
  explicit HeaderWriter(const Options& options);

  // Adds a variant for each bucket of the task on one architecture ("sm_90", "avx2", "native"), and returns
  // how many are new. Where no winner is stored it takes the default variant, and warns.
  int add(const Task& task, const std::string& arch);

  // `includes` are the headers of your own operations and policies, as the program will find them.
  [[nodiscard]] std::string text(const std::string& name_space = "tuned",
                                 const std::vector<std::string>& includes = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace kiln
