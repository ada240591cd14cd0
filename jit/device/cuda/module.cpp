#include "jit/device/cuda/module.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "jit/compile/batch.hpp"
#include "jit/device/linkage.hpp"
#include "kernel_templates/common/types.hpp"

namespace kiln::detail::cuda {
namespace {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  throw Error(ErrorKind::bad_variant, fmt::format(text, std::forward<Args>(args)...));
}

// A warp gets registers in units of 256, from one of four equal files, so warps count in fours.
i64 registers_of_block(const KernelFigures& kernel, i64 threads, int warp_size) {
  return round_up(i64{kernel.registers} * warp_size, 256) * round_up(ceil_div(threads, warp_size), 4);
}

void check_stage(const std::string& name, const KernelFigures& kernel, const Stage& stage, const Gpu& gpu) {
  if (static_cast<int>(kernel.warp_size) != gpu.limits.warp_size)
    refuse("{} was built for warps of {} threads, and {} has {}", name, kernel.warp_size, gpu.info.name,
           gpu.limits.warp_size);
  const u64 threads = u64{stage.block.x} * stage.block.y * stage.block.z;
  u64 max_threads = static_cast<u64>(gpu.limits.max_threads_per_block);
  if (kernel.max_threads != 0) max_threads = least(max_threads, kernel.max_threads);
  if (threads == 0 || threads > max_threads)
    refuse("{} has blocks of {} threads, and may have 1 to {}", name, threads, max_threads);
  const i64 registers = registers_of_block(kernel, static_cast<i64>(threads), gpu.limits.warp_size);
  if (gpu.registers_per_block != 0 && registers > gpu.registers_per_block) {
    refuse("{} needs {} registers for a block, and {} gives {}", name, registers, gpu.info.name,
           gpu.registers_per_block);
  }
  const u64 shared = kernel.shared_bytes + stage.shared_bytes;
  if (shared > static_cast<u64>(gpu.limits.max_shared_bytes)) {
    refuse("{} needs {} bytes of shared memory for a block, and {} gives {}", name, shared, gpu.info.name,
           gpu.limits.max_shared_bytes);
  }
}

void check_parameters(const std::string& name, const KernelFigures& kernel, const Linkage& linkage) {
  const std::vector<std::uint32_t>& taken = kernel.parameter_bytes;
  if (linkage.kernel.empty()) {
    if (taken.size() != 1) refuse("{} takes {} parameters, and a stage takes one", name, taken.size());
    return;
  }
  for (std::size_t i = 0; i < taken.size(); ++i) {
    if (i >= linkage.arguments.size() || linkage.arguments[i].bytes != taken[i])
      refuse("parameter {} of {} has no argument of its size", i + 1, linkage.kernel);
  }
}

// A variable's name is mangled only within a namespace. One that is static there, or in an unnamed one, has
// further parts that the source does not name.
std::string variable_of(std::string_view symbol) {
  if (!symbol.starts_with("_ZN")) return std::string(symbol);
  std::string name;
  for (symbol.remove_prefix(3); !symbol.empty() && symbol != "E";) {
    if (symbol.starts_with('L')) symbol.remove_prefix(1);
    std::size_t length = 0;
    const auto [start, error] = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length);
    symbol.remove_prefix(start - symbol.data());
    if (error != std::errc() || length > symbol.size()) return {};
    if (!symbol.starts_with("_INTERNAL_") && !symbol.starts_with("_GLOBAL__N_"))
      name += fmt::format("{}{}", name.empty() ? "" : "::", symbol.substr(0, length));
    symbol.remove_prefix(length);
  }
  return name;
}

std::string symbol_of(const std::string& name, const GpuBinary& binary) {
  for (const auto& [symbol, bytes] : binary.variables) {
    if (variable_of(symbol) == name) return symbol;
  }
  return name;
}

void check_binary(const GpuBinary& binary, const Entries& entries, const Plan& plan, const Linkage& linkage,
                  const Gpu& gpu) {
  for (int stage = 0; stage < plan.count; ++stage) {
    const auto found = binary.kernels.find(entries.stage(stage));
    if (found == binary.kernels.end()) refuse("the binary has no {}", entries.stage(stage));
    check_parameters(found->first, found->second, linkage);
    check_stage(found->first, found->second, plan.stages.at(stage), gpu);
  }
}

class CudaModule final : public Module {
 public:
  CudaModule(const std::shared_ptr<const Context>& context, const Entries& entries, const Plan& plan,
             const Linkage& linkage)
      : context_(context),
        image_(entries.image.begin(), entries.image.end()),
        module_(context),
        arguments_(linkage.arguments) {
    const Driver& api = context->api();
    const Working working(*context);
    api.check(api.module_load(module_.out(), image_.data()), "load the binary", ErrorKind::bad_variant);
    for (int stage = 0; stage < plan.count; ++stage) {
      CUfunc_st*& function = functions_.at(stage);
      api.check(api.module_function(&function, module_.get(), entries.stage(stage).c_str()), "find a stage",
                ErrorKind::bad_variant);
      // Else the first launch would load it, which can wait for the GPU.
      if (api.function_load != nullptr)
        api.check(api.function_load(function), "load a stage", ErrorKind::bad_variant);
      if (const auto shared = static_cast<int>(plan.stages.at(stage).shared_bytes); shared != 0) {
        api.check(api.function_set(function, function_dynamic_shared, shared), "reserve shared memory",
                  ErrorKind::bad_variant);
      }
    }
  }

  void fill(const Constant& constant, const std::string& symbol, CUstream_st* stream) const {
    const Driver& api = context_->api();
    const Working working(*context_);
    Address address = 0;
    std::size_t room = 0;
    if (api.module_global(&address, &room, module_.get(), symbol.c_str()) != 0)
      refuse("the kernel has no __constant__ variable {}", constant.name);
    check_room(constant, room);
    if (constant.bytes.empty()) return;
    api.check(api.write(address, constant.bytes.data(), constant.bytes.size(), stream), "fill a constant");
    api.check(api.stream_wait(stream), "fill a constant");
  }

  void launch(const Plan& plan, const void* call, Stream stream) const override {
    const Driver& api = context_->api();
    const Current current(*context_);
    std::array<void*, Linkage::most_arguments> parameters;  // NOLINT(*-member-init): as many as are read
    parameters[0] = const_cast<void*>(call);  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read
    auto* const start = static_cast<std::byte*>(parameters[0]);
    for (std::size_t i = 0; i < arguments_.size(); ++i) parameters.at(i) = start + arguments_[i].offset;
    CUfunc_st* const* next = functions_.data();
    for (const auto& [grid, block, shared_bytes] : plan) {
      CUfunc_st* function = *next++;
      if (grid.x == 0 || grid.y == 0 || grid.z == 0) continue;
      const int status = api.launch(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                                    static_cast<CUstream_st*>(stream), parameters.data(), nullptr);
      if (status != 0) fail(status, grid, block);
    }
  }

 private:
  [[noreturn]] void fail(int status, Dim3 grid, Dim3 block) const {
    const std::string doing = fmt::format("launch {} x {} x {} blocks of {} x {} x {} threads", grid.x,
                                          grid.y, grid.z, block.x, block.y, block.z);
    context_->api().fail(status, doing, ErrorKind::bad_variant);
  }

  std::shared_ptr<const Context> context_;
  std::vector<std::byte> image_;  // aligned, and there for a driver that loads lazily
  Owned<CUmod_st*, &Driver::module_unload> module_;
  std::array<CUfunc_st*, Plan::max_stages> functions_{};
  std::vector<Passed> arguments_;  // of a plain kernel
};

}  // namespace

std::unique_ptr<Module> load_module(const std::shared_ptr<const Context>& context, const Gpu& gpu,
                                    std::span<const std::byte> binary, const Plan& plan,
                                    const Linkage& linkage, CUstream_st* copies) {
  const Entries entries = entries_of(binary);
  const GpuBinary contents = gpu.read_binary(gpu, entries.image);
  check_binary(contents, entries, plan, linkage, gpu);
  auto module = std::make_unique<CudaModule>(context, entries, plan, linkage);
  for (const Constant& constant : linkage.constants)
    module->fill(constant, symbol_of(constant.name, contents), copies);
  return module;
}

}  // namespace kiln::detail::cuda
