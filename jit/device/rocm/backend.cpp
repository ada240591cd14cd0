// The devices "rocm:N".
#include "jit/device/backend.hpp"

#include <fmt/core.h>

#include "jit/compile/code_object.hpp"
#include "jit/compile/gfx.hpp"
#include "jit/compile/hiprtc_compiler.hpp"
#include "jit/device/cuda/device.hpp"
#include "jit/device/rocm/runtime.hpp"

namespace kiln::detail {
namespace {

using cuda::Gpu;

GpuBinary read_binary(const Gpu& gpu, std::span<const std::byte> image) {
  CodeObject object = read_code_object(image);
  if (object.target == gpu.info.target) return object;
  throw Error(ErrorKind::bad_variant, fmt::format("the binary is for {}, and {} is {}", object.target,
                                                  gpu.info.name, gpu.info.target));
}

Gpu detect_gpu(int ordinal) {
  const cuda::Driver& api = rocm::runtime();
  Gpu gpu{.runs = [](const Gpu& self, const std::string& target) { return target == self.info.target; },
          .read_binary = read_binary};
  api.check(api.device_get(&gpu.handle, ordinal), "find the GPU", ErrorKind::unavailable);
  const auto required = [&](int attribute) { return cuda::required(api, gpu.handle, attribute); };
  const auto reported = [&](int attribute) { return cuda::reported(api, gpu.handle, attribute); };
  gpu.limits = {.kind = DeviceKind::gpu,
                .compute_units = required(rocm::attribute_units),
                .warp_size = required(rocm::attribute_warp_size),
                .max_threads_per_block = required(rocm::attribute_threads),
                .max_shared_bytes = required(rocm::attribute_shared_bytes)};
  DeviceInfo& info = gpu.info;
  info = cuda::describe_gpu(api, gpu.handle, gpu.limits, fmt::format("rocm:{}", ordinal));
  info.target = rocm::architecture_of(gpu.handle);
  if (info.name.empty()) info.name = "AMD " + info.target;  // without libdrm's table of names
  if (const double l2 = reported(rocm::attribute_l2_bytes); l2 > 0)
    info.cache_bytes = {static_cast<std::uint64_t>(l2)};
  if (const GfxFacts* facts = find_gfx(info.target)) {
    const double gbs = 1e-6 * facts->transfers * reported(rocm::attribute_memory_khz) *
                       reported(rocm::attribute_bus_bits) / 8;
    if (gbs > 0) info.bandwidth_gbs = gbs;
    const double tflops =
        2e-9 * reported(rocm::attribute_clock_khz) * facts->fp32_lanes * gpu.limits.compute_units;
    if (tflops > 0) info.peak_tflops = tflops;
    // HIP does not report it, and timing must know of it to keep weights out of it.
    if (facts->last_cache_mib > 0)
      info.cache_bytes.push_back(static_cast<std::uint64_t>(facts->last_cache_mib) << 20);
  }
  return gpu;
}

int count_gpus() { return cuda::count_gpus(rocm::runtime()); }

std::vector<DeviceInfo> list_gpus(bool /*measure*/) {
  std::vector<DeviceInfo> gpus;
  for (const int count = count_gpus(); std::ssize(gpus) < count;)
    gpus.push_back(detect_gpu(static_cast<int>(gpus.size())).info);
  return gpus;
}

std::shared_ptr<Device> open_selected(const std::string& selector, const Options& /*options*/) {
  const int ordinal = cuda::ordinal_in("rocm", selector, count_gpus);
  return cuda::open_gpu(rocm::runtime(), detect_gpu(ordinal));
}

// HIP adds features, as in "gfx90a:sramecc+:xnack-". kiln's binaries suit every setting of them.
std::optional<Target> find_gfx_target(const std::string& arch) {
  std::string name;
  for (const char c : arch.substr(0, arch.find(':'))) {
    if (c != '_' && c != '-') name += c;
  }
  if (!name.starts_with("gfx")) return std::nullopt;
  const GfxFacts* facts = find_gfx(name);
  if (facts == nullptr) {
    std::string known;
    for (const GfxFacts& other : known_gfxs()) known.append(known.empty() ? "" : ", ").append(other.name);
    throw Error(ErrorKind::invalid_input,
                fmt::format("unknown GPU architecture '{}'. Use one of {}", arch, known));
  }
  return Target{name,
                {.kind = DeviceKind::gpu,
                 .compute_units = facts->typical_units,
                 .warp_size = wave_size_of(name),
                 .max_threads_per_block = 1024,
                 .max_shared_bytes = facts->shared_kib * 1024}};
}

}  // namespace

const Backend& rocm_backend() {
  static constexpr Backend backend{.name = "rocm",
                                   .binary_suffix = ".hsaco",
                                   .list = list_gpus,
                                   .open = open_selected,
                                   .find_target = find_gfx_target,
                                   .make_compiler = [](const std::string& target, const Device* /*device*/) {
                                     return make_hiprtc_compiler(target);
                                   }};
  return backend;
}

}  // namespace kiln::detail
