// The device "emulator". "emulator:reverse" and "emulator:shuffled" run threads and blocks in another order.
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

DeviceInfo emulator_info() {
  const DeviceLimits limits = emulator_limits();
  return {.id = emulator,
          .backend = emulator,
          .name = "GPU emulator",
          .target = emulator,
          .warp_size = limits.warp_size,
          .max_threads_per_block = limits.max_threads_per_block};
}

class EmulatedModule final : public Module {
 public:
  EmulatedModule(std::span<const std::byte> binary, const Plan& plan, ThreadOrder order)
      : object_(binary), order_(order) {
    for (const Stage& stage : plan) {
      kernels_.emplace_back(object_, "kiln_stage" + std::to_string(kernels_.size()));
      kernels_.back().check(stage, emulator_limits());
    }
  }

  [[nodiscard]] const SharedObject& object() const { return object_; }

  void launch(const Plan& plan, const void* call, Stream /*stream*/) const override {
    std::size_t next = 0;
    for (const Stage& stage : plan) kernels_.at(next++).run(stage, call, emulator_limits(), order_);
  }

 private:
  SharedObject object_;
  ThreadOrder order_;
  std::vector<EmulatedKernel> kernels_;
};

class Emulator final : public HostDevice {
 public:
  explicit Emulator(ThreadOrder order) : order_(order) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }
  [[nodiscard]] bool runs(const std::string& target) const override { return target == emulator; }
  [[nodiscard]] bool is_timed() const override { return false; }
  std::optional<double> measure_bandwidth() override { return std::nullopt; }

  std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                      const Linkage& linkage) override {
    std::unique_ptr<Module> module = load(binary, plan);
    dynamic_cast<const EmulatedModule&>(*module).object().fill_constants(linkage);
    return module;
  }

  std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    return std::make_unique<EmulatedModule>(binary, plan, order_);
  }

 private:
  DeviceInfo info_ = emulator_info();
  DeviceLimits limits_ = emulator_limits();
  ThreadOrder order_;
};

ThreadOrder order_named(const std::string& name) {
  if (name.empty()) return ThreadOrder::forward;
  if (name == "reverse") return ThreadOrder::reverse;
  if (name == "shuffled") return ThreadOrder::shuffled;
  throw Error(ErrorKind::invalid_input, "there is no device emulator:" + name +
                                            "; use emulator, emulator:reverse or emulator:shuffled");
}

}  // namespace

const Backend& emulator_backend() {
  static const Backend backend{
      .name = emulator,
      .binary_suffix = ".so",
      .list = [](bool /*measure*/) { return std::vector{emulator_info()}; },
      .open = [](const std::string& selector, const Options& /*options*/) -> std::shared_ptr<Device> {
        return std::make_shared<Emulator>(order_named(selector));
      },
      .find_target = [](const std::string& arch) -> std::optional<Target> {
        if (arch != emulator) return std::nullopt;
        return Target{emulator, emulator_limits()};
      },
      .make_compiler = [](const std::string& /*target*/,
                          const Device* /*device*/) { return make_emulator_compiler(emulator_flags()); }};
  return backend;
}

}  // namespace kiln::detail
