// What a device can tell of its own state: the energy that it has used, and whether it is shared or slowed.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "jit/device/device.hpp"

namespace kiln::detail {

class Sensors : public Interface {
 public:
  // A count that only grows. Throws unavailable, with the reason, if there is none.
  virtual double joules() = 0;
  // How long work must run for that count to give its power.
  [[nodiscard]] virtual double energy_window_s() const = 0;

  // What shows that other programs use the device, if anything does. To be asked while kiln leaves it idle.
  virtual std::optional<std::string> other_load() = 0;
  // What slows its clocks now, or has since the last call.
  virtual std::optional<std::string> throttling() = 0;
};

// Null for a device that has none.
std::unique_ptr<Sensors> open_sensors(const DeviceInfo& device);

// RAPL, under $KILN_POWERCAP or else /sys/class/powercap. `root` stands for "/" in the other paths.
std::unique_ptr<Sensors> open_cpu_sensors(int threads, const std::string& root = "/");
// NVML: $KILN_NVML, else the driver's libnvidia-ml.so.1.
std::unique_ptr<Sensors> open_cuda_sensors(int ordinal);

}  // namespace kiln::detail
