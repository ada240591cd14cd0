// The devices "opencl:N". "opencl:intel" is the first of Intel's, a GPU if there is one.
#include "jit/device/opencl/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "jit/compile/spirv.hpp"
#include "jit/compile/spirv_compiler.hpp"
#include "jit/device/opencl/device.hpp"
#include "jit/device/opencl/plain.hpp"

namespace kiln::detail {
namespace {

using opencl::Detected;

constexpr std::string_view intel = "intel";

std::vector<DeviceInfo> list(bool /*measure*/) {
  std::vector<DeviceInfo> devices;
  for (Detected& device : opencl::detect_devices()) devices.push_back(std::move(device.info));
  return devices;
}

// "2", "intel" or "intel:2"
Detected select(const std::string& selector) {
  std::string_view number = selector;
  const bool only_intels = number == intel || number.starts_with("intel:");
  if (only_intels) number.remove_prefix(std::min(number.size(), intel.size() + 1));
  std::size_t index = 0;
  const auto [stop, error] = std::from_chars(number.begin(), number.end(), index);
  if (!number.empty() && (error != std::errc{} || stop != number.end())) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("'{}' is no OpenCL device; write its number, as in opencl:0", number));
  }
  std::vector<Detected> devices = opencl::detect_devices();
  if (only_intels) std::erase_if(devices, [](const Detected& device) { return !device.is_intels; });
  if (index < devices.size()) return std::move(devices[index]);
  if (devices.empty()) {
    throw Error(ErrorKind::unavailable,
                "oneAPI's devices are reached through OpenCL, which finds none of Intel's. Install Intel's "
                "OpenCL driver (the package intel-opencl-icd)");
  }
  throw Error(ErrorKind::unavailable,
              fmt::format("there is no {0}:{1}; the last is {0}:{2}", only_intels ? "oneapi" : "opencl",
                          index, devices.size() - 1));
}

std::shared_ptr<Device> open(const std::string& selector, const Options& /*options*/) {
  Detected device = select(selector);
  if (device.shares_addresses) return opencl::open_detected(std::move(device));
  throw Error(ErrorKind::unavailable,
              fmt::format("{} ({}) has no shared virtual memory, which came with OpenCL 2.0", device.info.id,
                          device.info.name));
}

std::optional<Target> find_spirv_target(const std::string& arch) {
  if (arch != spirv_target && arch != "spirv") return std::nullopt;
  return Target{spirv_target, opencl::common_limits()};
}

// kiln's templates need clang, and OpenCL C needs only a driver. With no device, nothing checks the latter.
class OpenClCompiler final : public Compiler {
 public:
  explicit OpenClCompiler(const Device* device)
      : context_(device != nullptr ? opencl::context_of(*device) : nullptr),
        spirv_(device == nullptr || has_spirv_compiler() ? make_spirv_compiler() : nullptr) {}

  [[nodiscard]] std::string identity() const override { return spirv_ ? spirv_->identity() : "OpenCL C"; }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (!directions.language)
      return spirv_ ? spirv_->compile_as(source, directions)
                    : make_spirv_compiler()->compile_as(source, directions);
    if (directions.language != Language::opencl) return Compiler::compile_as(source, directions);
    Bytes binary = opencl::plain_binary(source, directions);
    if (context_) opencl::build_program(*context_, opencl::text_of_plain(binary), {});
    return binary;
  }

 private:
  std::shared_ptr<const opencl::Context> context_;
  std::unique_ptr<Compiler> spirv_;
};

std::unique_ptr<Compiler> make_compiler(const std::string& /*target*/, const Device* device) {
  return std::make_unique<OpenClCompiler>(device);
}

}  // namespace

const Backend& opencl_backend() {
  static constexpr Backend backend{"opencl", ".spv", list, open, find_spirv_target, make_compiler};
  return backend;
}

std::vector<DeviceInfo> opencl_gpus() {
  // Loading the drivers may bring a whole LLVM, threads and signal handlers into the process. The second file
  // is how Windows lends its GPU to Linux.
  std::error_code error;
  const bool has_gpu =
      std::filesystem::exists("/dev/dri", error) || std::filesystem::exists("/dev/dxg", error);
  std::vector<DeviceInfo> gpus;
  if (!has_gpu || !has_spirv_compiler()) return gpus;
  try {
    for (Detected& device : opencl::detect_devices()) {
      if (device.is_gpu) gpus.push_back(std::move(device.info));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): list_devices gives the reason
  }
  return gpus;
}

}  // namespace kiln::detail
