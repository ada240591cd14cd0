#include "jit/device/opencl/detect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "jit/compile/library.hpp"
#include "jit/compile/spirv.hpp"
#include "jit/compile/spirv_compiler.hpp"

namespace kiln::detail::opencl {
namespace {

constexpr Bits type_cpu = 2;
constexpr Bits type_gpu = 4;
constexpr Bits all_types = 0xFFFFFFFF;
constexpr Bits coarse_grained = 1;

template <class Handle, class Ask, class... Arguments>
std::vector<Handle*> handles_of(Ask ask, Arguments... arguments) {
  unsigned count = 0;
  if (ask(arguments..., 0, nullptr, &count) != 0) return {};
  std::vector<Handle*> handles(count);
  if (count != 0 && ask(arguments..., count, handles.data(), nullptr) != 0) handles.clear();
  return handles;
}

std::string lack_of(const Api& api, _cl_device_id* handle) {
  // Intel's older drivers say 1.2, and take 1.3 all the same, without which there are no shuffles.
  const std::string versions = text_of(api.device_info, handle, device_il_version);
  if (versions.find("SPIR-V_1.3") == std::string::npos && versions.find("SPIR-V_1.2") == std::string::npos)
    return "SPIR-V 1.3";
  if (text_of(api.device_info, handle, device_extensions).find("cl_khr_subgroup_shuffle") ==
      std::string::npos)
    return "cl_khr_subgroup_shuffle";
  const std::vector<Size> sizes = values_of<Size>(api.device_info, handle, device_sub_group_sizes);
  return std::ranges::count(sizes, Size{spirv_warp_size}) == 0 ? "sub-groups of 32" : "";
}

Detected detect(const Api& api, _cl_platform_id* platform, _cl_device_id* handle) {
  const auto wide = [&](Query query) { return value_of<std::uint64_t>(api.device_info, handle, query); };
  const auto narrow = [&](Query query) { return value_of<unsigned>(api.device_info, handle, query); };
  const auto at_most = [](std::uint64_t value, int most) {
    return static_cast<int>(std::min<std::uint64_t>(value, most));
  };
  const std::string version = text_of(api.platform_info, platform, platform_version);
  Detected found{&api, platform, handle};
  // By its driver, since on a processor of Intel's PoCL gives Intel as the device's vendor.
  found.is_intels = text_of(api.platform_info, platform, platform_name).starts_with("Intel");
  found.shares_addresses = (wide(device_svm_capabilities) & coarse_grained) != 0;
  found.lacks = lack_of(api, handle);

  found.limits = common_limits();
  found.limits.compute_units = std::max(at_most(narrow(device_compute_units), 1 << 20), 1);
  found.limits.max_threads_per_block = at_most(wide(device_work_group_size), 1 << 20);
  found.limits.max_shared_bytes = at_most(wide(device_local_memory_size), 1 << 30);
  if ((wide(device_type) & type_cpu) != 0)
    found.limits.vector_bytes = 4 * at_most(narrow(device_float_lanes), 64);

  found.info = {.backend = "opencl",
                .name = text_of(api.device_info, handle, device_name),
                .target = spirv_target,
                .compute_units = found.limits.compute_units,
                .memory_bytes = wide(device_memory_size),
                .max_threads_per_block = found.limits.max_threads_per_block};
  if (const std::uint64_t cache = wide(device_cache_size); cache != 0) found.info.cache_bytes = {cache};
  if (found.lacks.empty()) found.info.warp_size = spirv_warp_size;
  found.is_gpu = (wide(device_type) & type_gpu) != 0 && found.shares_addresses && found.lacks.empty();
  found.driver_build =
      fmt::format("{}\n{}\n{}", version, text_of(api.device_info, handle, driver_version), found.info.name);
  return found;
}

}  // namespace

std::vector<Detected> detect_devices() {
  std::vector<Detected> found;
  for (const Api& api : loaders()) {
    for (_cl_platform_id* platform : handles_of<_cl_platform_id>(api.platforms)) {
      for (_cl_device_id* handle : handles_of<_cl_device_id>(api.devices, platform, all_types)) {
        if (std::ranges::count(found, handle, &Detected::handle) == 0)
          found.push_back(detect(api, platform, handle));
      }
    }
  }
  if (found.empty()) {
    if (const std::string fetched = fetched_opencl(); !fetched.empty()) require_own_llvm(fetched + "/lib");
    throw Error(ErrorKind::unavailable,
                "OpenCL's loader finds no driver with a device. Install your GPU's OpenCL driver, or run "
                "tools/setup opencl for one that runs on the CPU");
  }
  std::ranges::stable_partition(found, [](const Detected& device) { return device.is_gpu; });
  for (std::size_t i = 0; i < found.size(); ++i) found[i].info.id = fmt::format("opencl:{}", i);
  return found;
}

// Those of Intel's integrated GPUs since Gen9, which are the smallest.
DeviceLimits common_limits() {
  return {.kind = DeviceKind::gpu,
          .compute_units = 24,
          .warp_size = spirv_warp_size,
          .max_threads_per_block = 256,
          .max_shared_bytes = 64 * 1024};
}

}  // namespace kiln::detail::opencl
