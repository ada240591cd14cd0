#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "jit/device/backend.hpp"
#include "jit/device/opencl/backend.hpp"
#include "jit/device/sensors.hpp"
#include "kiln/error.hpp"
#include "kiln/names.hpp"
#include "kiln/space.hpp"

namespace kiln {
namespace detail {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

// Names that people may ask for, and that no back end of kiln's has.
constexpr std::array unsupported = {"vulkan", "metal", "tpu"};

[[noreturn]] void refuse_absent(const std::string& why) {
  std::vector<std::string> present;
  for (const DeviceInfo& device : list_devices().devices) present.push_back(device.id);
  throw Error(ErrorKind::unavailable, fmt::format("{}{} Present here: {}", why, why.ends_with('.') ? "" : ".",
                                                  fmt::join(present, ", ")));
}

std::string default_device() {
  for (const Backend* backend : backends()) {
    try {
      const auto devices = backend == &opencl_backend() ? opencl_gpus() : backend->list(false);
      if (!devices.empty()) return devices.front().id;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next one may have a device
    }
  }
  return "cpu";
}

// oneAPI's devices are Intel's among OpenCL's.
std::string without_alias(const std::string& id) {
  const std::string name(id.begin(), std::ranges::find(id, ':'));
  return same_name(name, "oneapi") || same_name(name, "sycl") ? "opencl:intel" + id.substr(name.size()) : id;
}

}  // namespace

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> all = {&cuda_backend(), &rocm_backend(), &opencl_backend(),
                                                  &cpu_backend(), &emulator_backend()};
  return all;
}

const Backend& find_backend(std::string_view name) {
  if (name == "hip") return rocm_backend();
  std::vector<std::string> names;
  for (const Backend* backend : backends()) names.emplace_back(backend->name);
  names.insert(names.end(), unsupported.begin(), unsupported.end());
  const std::size_t index = match_name(name, names, "device");
  if (index >= backends().size())
    refuse_absent(fmt::format("kiln's {} back end is not built yet", names[index]));
  return *backends()[index];
}

FoundTarget find_target(const std::string& arch) {
  for (const Backend* backend : backends()) {
    if (auto target = backend->find_target(lower_case(arch))) return {backend, std::move(*target)};
  }
  throw Error(
      ErrorKind::invalid_input,
      fmt::format(
          "unknown architecture '{}'; give a GPU's (such as sm_90 or gfx942), 'native' for this CPU, or an "
          "instruction set such as avx2",
          arch));
}

std::shared_ptr<Device> open_device(const Options& options) {
  const std::string id =
      without_alias(lower_case(options.device.empty() ? default_device() : options.device));
  const auto colon = std::ranges::find(id, ':');
  const Backend& backend = find_backend({id.begin(), colon});
  try {
    return backend.open({colon == id.end() ? colon : colon + 1, id.end()}, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    refuse_absent(error.what());
  }
}

std::unique_ptr<Sensors> open_sensors(const DeviceInfo& device) {
  if (device.backend == "cuda")
    return open_cuda_sensors(std::stoi(device.id.substr(device.id.find(':') + 1)));
  return device.backend == "cpu" ? open_cpu_sensors(device.compute_units.value_or(1)) : nullptr;
}

}  // namespace detail

DeviceList list_devices(bool measure) {
  DeviceList list;
  for (const detail::Backend* backend : detail::backends()) {
    try {
      std::ranges::move(backend->list(measure), std::back_inserter(list.devices));
    } catch (const Error& error) {
      list.absent.push_back({std::string(backend->name), error.what()});
    }
  }
  const std::vector<DeviceInfo> gpus = detail::opencl_gpus();
  std::ranges::stable_partition(list.devices, [&](const DeviceInfo& device) {
    return device.backend != detail::opencl_backend().name ||
           std::ranges::count(gpus, device.id, &DeviceInfo::id) != 0;
  });
  return list;
}

DeviceLimits limits_of_arch(const std::string& arch) { return detail::find_target(arch).target.limits; }

}  // namespace kiln
