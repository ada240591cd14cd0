#include "jit/tuner/loaded_modules.hpp"

#include <fmt/core.h>

namespace kiln::detail {
namespace {

// A module is made for its stages' blocks and shared bytes. Grids come with each launch.
std::string module_key(const Image& image) {
  std::string key = image.key;
  for (const auto& [grid, block, shared_bytes] : image.plan)
    key += fmt::format(";{},{},{},{}", block.x, block.y, block.z, shared_bytes);
  return key;
}

}  // namespace

std::shared_ptr<const Module> LoadedModules::find_or_load(Device& device, const Image& image) {
  // Constants are written into the module, and differ between tasks with the same binary.
  if (image.linkage) return image.load_on(device);
  const std::string key = module_key(image);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = modules_.find(key); found != modules_.end()) {
      if (std::shared_ptr<const Module> module = found->second.lock()) return module;
    }
  }
  std::shared_ptr<const Module> module = image.load_on(device);
  const std::scoped_lock lock(mutex_);
  std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
  modules_.insert_or_assign(key, module);
  return module;
}

}  // namespace kiln::detail
