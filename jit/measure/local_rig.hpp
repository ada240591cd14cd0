// The rig that runs variants in this process, with nothing to catch one that crashes.
#pragma once

#include <memory>
#include <vector>

#include "jit/measure/guarded.hpp"
#include "jit/measure/rig.hpp"

namespace kiln::detail {

class LocalRig final : public Rig {
 public:
  // With `cold`, there are so many copies of the weights that a timed launch never finds its own in a cache.
  LocalRig(Device& device, std::shared_ptr<const Workload> workload, std::size_t workspace_bytes, bool cold);

  double check(const Runnable& variant) override;
  Lap time(const Runnable& variant, int launches) override;

 private:
  struct Staged {
    const Case* source;
    Bytes call;
    std::vector<GuardedArray> inputs;
    std::vector<GuardedArray> outputs;
    std::vector<Bytes> first_found = {};  // by the first variant that passed, for answers that are empty
  };

  double check_case(const Runnable& variant, Staged& staged);
  static double judge(const Runnable& variant, Staged& staged, const std::vector<Bytes>& before);
  void restore_outputs(int copies);

  Device& device_;
  std::shared_ptr<const Workload> workload_;
  Array workspace_array_;
  GuardedArray workspace_;
  std::size_t copies_ = 1;
  std::size_t next_copy_ = 0;
  int launches_per_reset_;
  std::vector<GuardedArray> weights_;
  std::vector<Staged> cases_;
};

}  // namespace kiln::detail
