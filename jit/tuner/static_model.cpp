#include "jit/tuner/static_model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "jit/compile/batch.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

// Round figures for one multiprocessor of any recent NVIDIA GPU.
constexpr double schedulers = 4;
constexpr double bytes_per_cycle = 12;
constexpr double flops_per_cycle = 1024;
constexpr double launch_cycles = 3000;
constexpr double cycles_to_start_a_warp = 25;
constexpr double bookkeeping_registers = 24;
// Memory answers in some 700 cycles, so about 70 registers of a warp's width must be loading at any time. Not
// all spare registers are, so this many keep it busy half of the time.
constexpr double half_busy_registers = 150;

double product(Dim3 size) { return static_cast<double>(size.x) * size.y * size.z; }

double warps_of(const Stage& stage, const DeviceLimits& limits) {
  return std::max(1.0, std::ceil(product(stage.block) / limits.warp_size));
}

// From the technical specifications in NVIDIA's CUDA Programming Guide. With no `arch`, from AMD's.
double register_file(const DeviceLimits& limits) { return limits.arch == 0 ? 131072 : 65536; }

double most_warps(const DeviceLimits& limits) {
  const int arch = limits.arch;
  if (arch == 0) return 2048.0 / limits.warp_size;
  if (arch == 75) return 32;
  return arch == 80 || arch == 90 || arch == 100 || arch == 103 ? 64 : 48;
}

double most_blocks(const DeviceLimits& limits) {
  if (limits.arch == 0 || most_warps(limits) == 64) return 32;
  return limits.arch >= 89 ? 24 : 16;
}

// The share of the device's speed that a stage reaches.
double efficiency(const Stage& stage, const KernelFigures& figures, const DeviceLimits& limits) {
  const double blocks = std::max(1.0, product(stage.grid));
  const double most_on_a_unit = std::ceil(blocks / limits.compute_units);
  const double balance = blocks / (most_on_a_unit * limits.compute_units);
  const double waves = std::ceil(most_on_a_unit / resident_blocks(stage, figures, limits));
  const double active_warps = most_on_a_unit / waves * warps_of(stage, limits);
  const double spare_registers = active_warps * std::max(8.0, figures.registers - bookkeeping_registers);
  const double hiding = spare_registers / (spare_registers + half_busy_registers);
  // A spilled value is stored and loaded, where one in a register costs nothing.
  const double spilled = figures.stack_bytes / 4.0 / std::max(1U, figures.registers);
  return balance * hiding * std::min(1.0, active_warps / schedulers) / (1 + 2 * spilled);
}

}  // namespace

std::vector<KernelFigures> stage_figures(std::span<const std::byte> binary, const Plan& plan) {
  std::vector<KernelFigures> figures;
  try {
    const GpuBinary read = read_gpu_binary(binary);
    for (int stage = 0; stage < plan.count; ++stage) {
      const auto found = read.kernels.find(entries_of(binary).stage(stage));
      if (found == read.kernels.end()) return {};
      figures.push_back(found->second);
    }
  } catch (const Error&) {
    return {};
  }
  return figures;
}

int resident_blocks(const Stage& stage, const KernelFigures& figures, const DeviceLimits& limits) {
  const double warps = warps_of(stage, limits);
  // A warp gets registers in units of 256, from one scheduler's file.
  const double of_a_warp = std::ceil(std::max(1U, figures.registers) * limits.warp_size / 256.0) * 256;
  const double warps_by_registers = schedulers * std::floor(register_file(limits) / schedulers / of_a_warp);
  const double reserved = limits.arch >= 80 ? 1024 : 0;
  const double shared = static_cast<double>(figures.shared_bytes + stage.shared_bytes) + reserved;
  return static_cast<int>(
      std::min({most_blocks(limits), most_warps(limits) / warps, warps_by_registers / warps,
                (limits.max_shared_bytes + reserved) / std::max(1.0, shared)}));
}

double modelled_cycles(const Plan& plan, std::span<const KernelFigures> figures, const Cost& cost,
                       const DeviceLimits& limits) {
  if (figures.empty()) return 1;
  const auto figures_of = [&](int stage) -> const KernelFigures& {
    return figures[std::min<std::size_t>(stage, figures.size() - 1)];
  };
  double cycles = 0;
  int heaviest = -1;  // a plan does not say which stage does the work, but its registers do
  for (int i = 0; i < plan.count; ++i) {
    const Stage& stage = plan.stages.at(i);
    if (product(stage.grid) == 0) continue;
    if (resident_blocks(stage, figures_of(i), limits) == 0) return std::numeric_limits<double>::infinity();
    cycles += launch_cycles + std::ceil(product(stage.grid) / limits.compute_units) *
                                  warps_of(stage, limits) * cycles_to_start_a_warp;
    if (heaviest < 0 || figures_of(i).registers >= figures_of(heaviest).registers) heaviest = i;
  }
  if (heaviest < 0) return 1;
  const double work =
      std::max(cost.bytes / bytes_per_cycle, cost.flops / flops_per_cycle) / limits.compute_units;
  return cycles + work / efficiency(plan.stages.at(heaviest), figures_of(heaviest), limits);
}

}  // namespace kiln::detail
