// The stored variants that a tuner has loaded. Buckets and prepared operations with the same winner share one
// module, since each costs time to load, memory, and on the CPU a file descriptor.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "jit/measure/rig.hpp"

namespace kiln::detail {

// Safe from any thread. It keeps no module alive.
class LoadedModules {
 public:
  // Throws as Device::load does.
  [[nodiscard]] std::shared_ptr<const Module> find_or_load(Device& device, const Image& image);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Module>> modules_;
};

}  // namespace kiln::detail
