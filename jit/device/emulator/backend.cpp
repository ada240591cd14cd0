// The device "emulator". "emulator:reverse" and "emulator:shuffled" run threads and blocks in another order.
// "emulator:wave64", which may be followed by those too, has the warps of AMD's data-centre GPUs.
#include "jit/device/backend.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/device/emulator/compiler.hpp"
#include "jit/device/emulator/emulator.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr const char* emulator = "emulator";
constexpr const char* wide_target = "emulator_wave64";

DeviceInfo emulator_info(const DeviceLimits& limits) {
  const bool is_wide = limits.warp_size == gpu::max_warp_size;
  return {.id = is_wide ? "emulator:wave64" : emulator,
          .backend = emulator,
          .name = "GPU emulator",
          .target = is_wide ? wide_target : emulator,
          .warp_size = limits.warp_size,
          .max_threads_per_block = limits.max_threads_per_block};
}

class EmulatedModule final : public Module {
 public:
  EmulatedModule(std::span<const std::byte> binary, const Plan& plan, const DeviceLimits& limits,
                 ThreadOrder order)
      : object_(binary), limits_(limits), order_(order) {
    for (const Stage& stage : plan) {
      kernels_.emplace_back(object_, "kiln_stage" + std::to_string(kernels_.size()));
      kernels_.back().check(stage, limits_);
    }
  }

  [[nodiscard]] const SharedObject& object() const { return object_; }

  void launch(const Plan& plan, const void* call, Stream /*stream*/) const override {
    std::size_t next = 0;
    for (const Stage& stage : plan) kernels_.at(next++).run(stage, call, limits_, order_);
  }

 private:
  SharedObject object_;
  DeviceLimits limits_;
  ThreadOrder order_;
  std::vector<EmulatedKernel> kernels_;
};

class Emulator final : public HostDevice {
 public:
  Emulator(int warp_size, ThreadOrder order) : limits_(emulator_limits(warp_size)), order_(order) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }
  [[nodiscard]] bool runs(const std::string& target) const override { return target == info_.target; }
  [[nodiscard]] bool is_timed() const override { return false; }
  std::optional<double> measure_bandwidth() override { return std::nullopt; }

  std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                      const Linkage& linkage) override {
    std::unique_ptr<Module> module = load(binary, plan);
    dynamic_cast<const EmulatedModule&>(*module).object().fill_constants(linkage);
    return module;
  }

  std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    return std::make_unique<EmulatedModule>(binary, plan, limits_, order_);
  }

 private:
  DeviceLimits limits_;
  DeviceInfo info_ = emulator_info(limits_);
  ThreadOrder order_;
};

std::shared_ptr<Device> open_emulator(const std::string& selector, const Options& /*options*/) {
  std::string order = selector;
  int warp_size = gpu::min_warp_size;
  for (const int size : {gpu::min_warp_size, gpu::max_warp_size}) {
    const std::string word = "wave" + std::to_string(size);
    if (selector != word && !selector.starts_with(word + ':')) continue;
    warp_size = size;
    order.erase(0, word.size() + 1);
  }
  if (order.empty()) return std::make_shared<Emulator>(warp_size, ThreadOrder::forward);
  if (order == "reverse") return std::make_shared<Emulator>(warp_size, ThreadOrder::reverse);
  if (order == "shuffled") return std::make_shared<Emulator>(warp_size, ThreadOrder::shuffled);
  throw Error(ErrorKind::invalid_input,
              "there is no device emulator:" + selector +
                  "; use emulator, emulator:reverse or emulator:shuffled, or the same of emulator:wave64");
}

int warp_size_of(const std::string& target) {
  return target == wide_target ? gpu::max_warp_size : gpu::min_warp_size;
}

}  // namespace

const Backend& emulator_backend() {
  static const Backend backend{
      .name = emulator,
      .binary_suffix = ".so",
      .list = [](bool /*measure*/) { return std::vector{emulator_info(emulator_limits())}; },
      .open = open_emulator,
      .find_target = [](const std::string& arch) -> std::optional<Target> {
        if (arch != emulator && arch != wide_target) return std::nullopt;
        return Target{arch, emulator_limits(warp_size_of(arch))};
      },
      .make_compiler =
          [](const std::string& target, const Device* /*device*/) {
            return make_emulator_compiler(emulator_flags(warp_size_of(target)));
          }};
  return backend;
}

}  // namespace kiln::detail
