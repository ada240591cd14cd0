#include "jit/device/cuda/gpu.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "jit/compile/cubin.hpp"
#include "jit/compile/nvrtc_library.hpp"

namespace kiln::detail::cuda {
namespace {

DeviceLimits detect_limits(const Driver& api, int device) {
  return {.kind = DeviceKind::gpu,
          .compute_units = required(api, device, attribute_units),
          .arch = required(api, device, attribute_major) * 10 + required(api, device, attribute_minor),
          .warp_size = required(api, device, attribute_warp_size),
          .max_threads_per_block = required(api, device, attribute_threads),
          .max_shared_bytes = required(api, device, attribute_shared_bytes)};
}

DeviceInfo detect_info(const Driver& api, int device, const DeviceLimits& limits, int ordinal) {
  DeviceInfo info = describe_gpu(api, device, limits, fmt::format("cuda:{}", ordinal));
  info.target = Sm{limits.arch}.name();

  // Two transfers a clock, and two operations in a fused multiply-add.
  const double gbs =
      2e-6 * reported(api, device, attribute_memory_khz) * reported(api, device, attribute_bus_bits) / 8;
  if (gbs > 0) info.bandwidth_gbs = gbs;
  const double khz = reported(api, device, attribute_clock_khz);
  const SmFacts* facts = find_sm(limits.arch);
  if (facts != nullptr && khz > 0) info.peak_tflops = 2e-9 * khz * facts->fp32_lanes * limits.compute_units;
  const double l2 = reported(api, device, attribute_l2_bytes);
  if (l2 > 0) info.cache_bytes = {static_cast<std::uint64_t>(l2)};
  return info;
}

bool runs(const Gpu& gpu, const std::string& target) {
  const std::optional<Sm> sm = Sm::parse(target);
  return sm && sm->runs_on(gpu.limits.arch);
}

GpuBinary read_binary(const Gpu& gpu, std::span<const std::byte> image) {
  Cubin cubin = read_cubin(image);
  if (!cubin.target.runs_on(gpu.limits.arch)) {
    throw Error(ErrorKind::bad_variant, fmt::format("the binary is for {}, and {} is {}", cubin.target.name(),
                                                    gpu.info.name, gpu.info.target));
  }
  if (const int version = driver().version(); cubin.toolkit / 1000 > version / 1000) {
    throw Error(ErrorKind::bad_variant,
                fmt::format("the binary was built with CUDA {}, and the driver is for CUDA {}. Update the "
                            "driver, or build it anew",
                            cuda_version_text(cubin.toolkit), cuda_version_text(version)));
  }
  return cubin;
}

}  // namespace

int required(const Driver& api, int device, int attribute) {
  int value = 0;
  api.check(api.device_attribute(&value, attribute, device), "read the GPU's properties");
  return value;
}

double reported(const Driver& api, int device, int attribute) {
  int value = 0;
  return api.device_attribute(&value, attribute, device) == 0 ? value : 0;
}

DeviceInfo describe_gpu(const Driver& api, int device, const DeviceLimits& limits, const std::string& id) {
  std::array<char, 256> name{};
  std::size_t memory = 0;
  api.check(api.device_name(name.data(), name.size() - 1, device), "read the GPU's name");
  api.check(api.device_memory(&memory, device), "read the GPU's memory size");
  return {.id = id,
          .backend = id.substr(0, id.find(':')),
          .name = name.data(),
          .compute_units = limits.compute_units,
          .memory_bytes = memory,
          .warp_size = limits.warp_size,
          .max_threads_per_block = limits.max_threads_per_block};
}

int ordinal_in(const std::string& backend, const std::string& selector, int (*count)()) {
  int ordinal = 0;
  const char* end = selector.data() + selector.size();
  const auto [stop, error] = std::from_chars(selector.data(), end, ordinal);
  if (!selector.empty() && (error != std::errc{} || stop != end || ordinal < 0)) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("'{0}:{1}' is no device; write a GPU's number, as in {0}:0", backend, selector));
  }
  if (const int present = count(); ordinal >= present) {
    throw Error(ErrorKind::unavailable,
                fmt::format("there is no {0}:{1}; the last GPU is {0}:{2}", backend, ordinal, present - 1));
  }
  return ordinal;
}

int count_gpus(const Driver& api) {
  int count = 0;
  api.check(api.device_count(&count), "count the GPUs", ErrorKind::unavailable);
  if (count <= 0) api.fail(no_device, "find a GPU", ErrorKind::unavailable);
  return count;
}

Gpu detect_gpu(const Driver& api, int ordinal) {
  Gpu gpu{.runs = runs, .read_binary = read_binary};
  api.check(api.device_get(&gpu.handle, ordinal), "find the GPU", ErrorKind::unavailable);
  gpu.limits = detect_limits(api, gpu.handle);
  gpu.info = detect_info(api, gpu.handle, gpu.limits, ordinal);
  gpu.registers_per_block = required(api, gpu.handle, attribute_registers);
  return gpu;
}

}  // namespace kiln::detail::cuda
