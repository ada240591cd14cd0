// A back end's entry points. backends.cpp lists them; nothing else knows one by name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/compile/compiler.hpp"
#include "jit/device/device.hpp"
#include "kiln/options.hpp"

namespace kiln::detail {

// An architecture that can be compiled for, whether or not it is present.
struct Target {
  std::string name;
  DeviceLimits limits;
};

struct Backend {
  std::string_view name;
  std::string_view binary_suffix;  // ".cubin"
  // Throws unavailable, with the reason, if there are none.
  std::vector<DeviceInfo> (*list)(bool measure);
  // `selector` is what follows the colon in the id, if anything. Throws unavailable or invalid_input.
  std::shared_ptr<Device> (*open)(const std::string& selector, const Options& options);
  // Empty if `arch` is not this back end's. Starts no compiler.
  std::optional<Target> (*find_target)(const std::string& arch);
  // Throws unavailable if the compiler is missing, or does not suit the target or (if given) the device's
  // driver.
  std::unique_ptr<Compiler> (*make_compiler)(const std::string& target, const Device* device);
};

const Backend& cpu_backend();
const Backend& cuda_backend();
const Backend& emulator_backend();
const Backend& rocm_backend();

// GPUs first.
const std::vector<const Backend*>& backends();
const Backend& find_backend(std::string_view name);

struct FoundTarget {
  const Backend* backend;
  Target target;
};
FoundTarget find_target(const std::string& arch);

// Opens options.device.
std::shared_ptr<Device> open_device(const Options& options);

}  // namespace kiln::detail
