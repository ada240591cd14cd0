// Builds a bundle, so that the serving machine needs no compiler.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kiln/options.hpp"
#include "kiln/task.hpp"

namespace kiln {

struct Prebuilt {
  int variants = 0;
  std::uint64_t bytes = 0;
};

// For each bucket of each task and each architecture ("sm_90", "avx2", "native"), packs the winners that the
// options' cache and bundles hold, or else the best few candidates by a static model. Needs no device. `file`
// is replaced atomically.
Prebuilt prebuild(const std::vector<Task>& tasks, const std::vector<std::string>& archs,
                  const std::string& file, const Options& options = {});

// The same in parts, which may be built on different machines. For one thread at a time.
class Prebuilder {
 public:
  explicit Prebuilder(Options options = {});

  // A bundle in memory. Those in `known` count like the options' own, and what is current in them is reused.
  Bytes build(const Task& task, const std::string& arch, std::span<const Bytes> known = {});

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// The file that prebuild would have written, whatever the order of the parts.
Prebuilt join_bundles(std::span<const Bytes> parts, const std::string& file);

}  // namespace kiln
