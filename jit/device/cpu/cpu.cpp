// The cpu back end: shared objects from the host's compiler, run by an executor.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "jit/compile/host_compiler.hpp"
#include "jit/device/backend.hpp"
#include "jit/device/cpu/default_executor.hpp"
#include "jit/device/cpu/isa.hpp"
#include "jit/device/cpu/probe.hpp"
#include "jit/device/host.hpp"
#include "jit/device/linkage.hpp"
#include "jit/support/machine.hpp"
#include "kiln/error.hpp"
#include "kiln/names.hpp"

namespace kiln::detail {
namespace {

const Isa* find_isa(const std::string& name) {
  const auto& sets = instruction_sets();
  const auto it = name == "native" ? std::ranges::find(sets, true, &Isa::present)
                                   : std::ranges::find(sets, name, &Isa::name);
  return it == sets.end() ? nullptr : &*it;
}

DeviceLimits limits_of(const Isa& isa, int threads) {
  return {.kind = DeviceKind::cpu,
          .compute_units = threads,
          .vector_bytes = isa.vector_bytes,
          .vector_registers = isa.vector_registers};
}

class CpuModule final : public Module {
 public:
  CpuModule(std::vector<CpuStage> stages, std::unique_ptr<SharedObject> code,
            std::shared_ptr<Executor> executor, int threads)
      : stages_(std::move(stages)),
        code_(std::move(code)),
        executor_(std::move(executor)),
        threads_(threads) {}

  void launch(const Plan& plan, const void* call, Stream /*stream*/) const override {
    executor_->run(stages_, call, plan.threads(threads_));
  }

 private:
  std::vector<CpuStage> stages_;
  std::unique_ptr<SharedObject> code_;
  std::shared_ptr<Executor> executor_;
  int threads_;
};

class CpuDevice final : public HostDevice {
 public:
  CpuDevice(const Isa& isa, const Options& options)
      : isa_(isa),
        limits_(limits_of(isa, options.threads > 0 ? options.threads : usable_cpus())),
        info_{.id = "cpu",
              .backend = "cpu",
              .name = cpu_name(),
              .target = isa.name,
              .compute_units = limits_.compute_units,
              .memory_bytes = memory_bytes(),
              .cache_bytes = cache_sizes()},
        executor_(options.executor ? options.executor : std::make_shared<DefaultExecutor>()) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }
  [[nodiscard]] bool is_timed() const override { return true; }

  [[nodiscard]] bool runs(const std::string& target) const override {
    const Isa* isa = find_isa(target);
    return isa != nullptr && isa->present && isa >= &isa_;
  }

  std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    return load_linked(binary, plan, {});
  }

  std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                      const Linkage& linkage) override {
    auto code = std::make_unique<SharedObject>(binary);
    code->fill_constants(linkage);
    std::vector<CpuStage> stages(static_cast<std::size_t>(plan.count));
    for (std::size_t i = 0; i < stages.size(); ++i)
      stages[i] = reinterpret_cast<CpuStage>(code->symbol(fmt::format("kiln_stage{}", i)));
    return std::make_unique<CpuModule>(std::move(stages), std::move(code), executor_, limits_.compute_units);
  }

  std::unique_ptr<Module> adopt(std::span<const CpuStage> stages) override {
    return std::make_unique<CpuModule>(std::vector(stages.begin(), stages.end()), nullptr, executor_,
                                       limits_.compute_units);
  }

  std::optional<double> measure_bandwidth() override { return probe_bandwidth(*this, *executor_); }
  double measure_tflops() { return probe_tflops(*this, *executor_); }

 private:
  const Isa& isa_;
  DeviceLimits limits_;
  DeviceInfo info_;
  std::shared_ptr<Executor> executor_;
};

std::vector<DeviceInfo> list(bool measure) {
  CpuDevice device(*find_isa("native"), {});
  DeviceInfo info = device.info();
  if (measure) {
    info.bandwidth_gbs = device.measure_bandwidth();
    info.peak_tflops = device.measure_tflops();
  }
  return {info};
}

std::shared_ptr<Device> open(const std::string& selector, const Options& options) {
  if (selector.empty() || selector == "0") return std::make_shared<CpuDevice>(*find_isa("native"), options);
  std::vector<std::string> names;
  for (const Isa& isa : instruction_sets()) names.push_back(isa.name);
  const Isa& isa = instruction_sets()[match_name(selector, names, "instruction set")];
  if (!isa.present) {
    throw Error(ErrorKind::unavailable,
                fmt::format("this processor lacks {}; its best is {}", isa.name, find_isa("native")->name));
  }
  return std::make_shared<CpuDevice>(isa, options);
}

std::optional<Target> target(const std::string& arch) {
  const Isa* isa = find_isa(arch);
  if (isa == nullptr) return std::nullopt;
  return Target{isa->name, limits_of(*isa, usable_cpus())};
}

std::unique_ptr<Compiler> make_compiler(const std::string& name, const Device* /*device*/) {
  const Isa& isa = *find_isa(name);
  std::vector<std::string> flags = isa.flags;
  flags.emplace_back("-ffp-contract=fast");
  const char* intrinsics = name.starts_with("neon") ? "arm_neon.h" : "";
  return make_host_compiler(flags, name.starts_with("avx") ? "immintrin.h" : intrinsics);
}

}  // namespace

const Backend& cpu_backend() {
  static const Backend backend{"cpu", ".so", list, open, target, make_compiler};
  return backend;
}

}  // namespace kiln::detail
