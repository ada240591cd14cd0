// A GPU's energy, load and throttling, from NVML. Like the driver, that is opened at run time.
#include "jit/device/sensors.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "jit/device/cuda/driver.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

constexpr unsigned busy_percent = 20;
constexpr double load_memory_s = 1.2;  // NVML's figure for load covers up to the last second

constexpr std::array<std::pair<unsigned long long, const char*>, 3> throttle_reasons = {{
    {0x20 | 0x40, "it is too hot"},
    {0x08 | 0x80, "the hardware has slowed its clocks"},
    {0x04, "it is at its power limit"},
}};

// NVML numbers the GPUs in an order of its own, and ignores $CUDA_VISIBLE_DEVICES.
std::optional<std::string> pci_address(int ordinal) {
  const cuda::Driver& api = cuda::driver();
  int handle = 0;
  int domain = 0;
  int bus = 0;
  int slot = 0;
  if (api.device_get(&handle, ordinal) != 0 ||
      api.device_attribute(&domain, cuda::attribute_pci_domain, handle) != 0 ||
      api.device_attribute(&bus, cuda::attribute_pci_bus, handle) != 0 ||
      api.device_attribute(&slot, cuda::attribute_pci_device, handle) != 0) {
    return std::nullopt;
  }
  return fmt::format("{:08X}:{:02X}:{:02X}.0", domain, bus, slot);
}

class NvmlSensors final : public Sensors {
 public:
  explicit NvmlSensors(int ordinal) {
    const char* chosen = std::getenv("KILN_NVML");
    const std::string file = chosen != nullptr && *chosen != '\0' ? chosen : "libnvidia-ml.so.1";
    library_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);  // never closed: it starts threads
    if (library_ == nullptr) {
      why_not_ = fmt::format("NVML ({}) was not found; $KILN_NVML may name it", file);
    } else if (const int status = call("nvmlInit_v2"); status != 0) {
      why_not_ = fmt::format("NVML does not start (error {})", status);
    } else if (!find_gpu(ordinal)) {
      why_not_ = "NVML does not list this GPU";
    }
  }

  double joules() override {
    if (!why_not_.empty()) throw Error(ErrorKind::unavailable, why_not_);
    unsigned long long millijoules = 0;
    if (const int status = call("nvmlDeviceGetTotalEnergyConsumption", gpu_, &millijoules); status != 0)
      throw Error(ErrorKind::unavailable,
                  fmt::format("NVML has no energy counter for it (error {})", status));
    return static_cast<double>(millijoules) / 1e3;
  }

  // The counter moves every 20 to 100 ms.
  [[nodiscard]] double energy_window_s() const override { return 0.2; }

  std::optional<std::string> other_load() override {
    if (!why_not_.empty() || (last_race_ && last_race_->seconds() < load_memory_s)) return load_;
    std::array<unsigned, 2> percent{};  // of the time that kernels ran, and that memory was in use
    load_.reset();
    if (call("nvmlDeviceGetUtilizationRates", gpu_, percent.data()) == 0 && percent[0] >= busy_percent)
      load_ = fmt::format("other kernels ran {}% of the time", percent[0]);
    return load_;
  }

  std::optional<std::string> throttling() override {
    last_race_.emplace();
    unsigned long long reasons = 0;
    if (!why_not_.empty() || (call("nvmlDeviceGetCurrentClocksEventReasons", gpu_, &reasons) != 0 &&
                              call("nvmlDeviceGetCurrentClocksThrottleReasons", gpu_, &reasons) != 0)) {
      return std::nullopt;
    }
    for (const auto& [bits, text] : throttle_reasons) {
      if ((reasons & bits) != 0) return text;
    }
    return std::nullopt;
  }

 private:
  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    constexpr int function_not_found = 13;
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    return function != nullptr ? function(arguments...) : function_not_found;
  }

  bool find_gpu(int ordinal) {
    const std::optional<std::string> address = pci_address(ordinal);
    if (address && call("nvmlDeviceGetHandleByPciBusId_v2", address->c_str(), &gpu_) == 0) return true;
    unsigned count = 0;
    return call("nvmlDeviceGetCount_v2", &count) == 0 && count == 1 &&
           call("nvmlDeviceGetHandleByIndex_v2", 0U, &gpu_) == 0;
  }

  void* library_ = nullptr;
  void* gpu_ = nullptr;
  std::string why_not_;
  std::optional<Stopwatch> last_race_;
  std::optional<std::string> load_;
};

}  // namespace

std::unique_ptr<Sensors> open_cuda_sensors(int ordinal) { return std::make_unique<NvmlSensors>(ordinal); }

}  // namespace kiln::detail
