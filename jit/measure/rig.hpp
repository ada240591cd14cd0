// One workload on one device, in buffers of its own: checks variants and times them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "jit/device/device.hpp"
#include "kernel_templates/common/call.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

// A variant's binary, which any process can load.
struct Image {
  std::string key;  // a hash of the bytes
  Bytes bytes;
  Plan plan;
  std::string code = {};  // its C++ type, which is the same however it was compiled
  std::shared_ptr<const Module> loaded = {};
  std::shared_ptr<const Linkage> linkage = {};  // null for most

  [[nodiscard]] std::shared_ptr<const Module> load_on(Device& device) const {
    return linkage ? device.load_linked(bytes, plan, *linkage) : device.load(bytes, plan);
  }
};

// A variant, and its plan for any extent. With no module, it is loaded from its image when first needed.
struct Runnable {
  std::shared_ptr<const Module> module;
  std::function<Plan(std::int64_t extent)> plan;
  Precision precision = Precision::exact;
  std::shared_ptr<Image> image = {};  // null for code that is part of this program
};

// Throws as Device::load does.
inline const std::shared_ptr<const Module>& module_of(Device& device, const Runnable& variant) {
  if (variant.module) return variant.module;
  Image& image = *variant.image;
  if (!image.loaded) image.loaded = image.load_on(device);
  return image.loaded;
}

// One timed run.
struct Lap {
  double us = 0;      // for each launch
  bool clean = true;  // false if other work kept its threads off their cores
};

// Both calls throw bad_variant for a variant that is wrong, crashes or hangs, and the rig stays usable.
class Rig : public Interface {
 public:
  // Runs every case. Returns the first one's NMSE.
  virtual double check(const Runnable& variant) = 0;
  // Launches the first case. Each launch finds an output that is updated in place as it was at first.
  virtual Lap time(const Runnable& variant, int launches) = 0;
};

// How the failures start that are never tried again.
inline constexpr std::string_view crashed = "it crashed";
inline constexpr std::string_view hung = "it hung";

inline bool is_fatal(std::string_view failure) {
  return failure.starts_with(crashed) || failure.starts_with(hung);
}

}  // namespace kiln::detail
