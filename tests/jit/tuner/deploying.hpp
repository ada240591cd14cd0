// A fixture for what a cache and a bundle hold of the toy kernel.
#pragma once

#include <fmt/core.h>

#include "jit/cache/store.hpp"
#include "tests/jit/tuner/toy.hpp"

namespace kiln::test {

class Deploying : public toy::Fixture {
 protected:
  Deploying() { options.trials = 1; }

  template <class Kernel = toy::Sound>
  static Task task(const MatMulProblem& problem = toy::problem) {
    return make_task<toy::Op, Kernels<Kernel>>(problem);
  }

  // "part: before -> now" for each change, or else the reason.
  [[nodiscard]] std::vector<std::string> changes(const Task& asked = task()) const {
    const Explanation explanation = Tuner(options).explain(asked).at(0);
    std::vector<std::string> found;
    found.reserve(explanation.changes.size());
    for (const KeyChange& change : explanation.changes)
      found.push_back(fmt::format("{}: {} -> {}", change.part, change.before, change.now));
    return found.empty() ? std::vector{explanation.why} : found;
  }

  [[nodiscard]] detail::Record cached_record() const {
    detail::Store store(*options.cache, {});
    return store.find_record(store.keys().at(0)).value();
  }

  std::string arch = Tuner(options).device().target;
  std::string bundle = folder / "toy.kiln";
};

}  // namespace kiln::test
