#include "jit/device/emulator/emulator.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "jit/device/emulator/grid.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr Dim3 max_grid = {0x7FFFFFFFU, 65535, 65535};
constexpr Dim3 max_block = {1024, 1024, 64};

bool is_empty(Dim3 size) { return size.x == 0 || size.y == 0 || size.z == 0; }

void check_size(const char* what, Dim3 size, Dim3 limit) {
  if (size.x <= limit.x && size.y <= limit.y && size.z <= limit.z) return;
  throw Error(ErrorKind::bad_variant, fmt::format("a {} of {} x {} x {} passes the limit of {} x {} x {}",
                                                  what, size.x, size.y, size.z, limit.x, limit.y, limit.z));
}

}  // namespace

// A trap unwinds through the kernel, and GPU code reads one piece of memory as several types.
std::vector<std::string> emulator_flags(int warp_size) {
  return {"-fexceptions", "-fno-strict-aliasing", "-ffp-contract=off",
          fmt::format("-DKILN_WARP_SIZE={}", warp_size)};
}

DeviceLimits emulator_limits(int warp_size) {
  return {.kind = DeviceKind::gpu,
          .arch = warp_size == gpu::min_warp_size ? 75 : 0,
          .warp_size = warp_size,
          .max_threads_per_block = 1024,
          .max_shared_bytes = 64 << 10};
}

EmulatedKernel::EmulatedKernel(const SharedObject& object, const std::string& name)
    : entry_(static_cast<const gpu::EmulatedStage*>(object.symbol(name))) {
  if (entry_->version != gpu::Machine::version) {
    throw Error(ErrorKind::bad_variant,
                name + " was not built for this version of the emulator; compile it again");
  }
}

void EmulatedKernel::check(const Stage& stage, const DeviceLimits& limits) const {
  if (entry_->warp_size != limits.warp_size) {
    throw Error(ErrorKind::bad_variant,
                fmt::format("the kernel was built for warps of {} threads, and these have {}",
                            entry_->warp_size, limits.warp_size));
  }
  check_size("grid", stage.grid, max_grid);
  check_size("block", stage.block, max_block);
  const std::int64_t threads = std::int64_t{stage.block.x} * stage.block.y * stage.block.z;
  const int max_threads = least(limits.max_threads_per_block, entry_->max_threads);
  if (threads < 1 || threads > max_threads) {
    throw Error(
        ErrorKind::bad_variant,
        fmt::format("a block has {} threads, and this kernel can have 1 to {}", threads, max_threads));
  }
  if (std::int64_t{stage.shared_bytes} > limits.max_shared_bytes) {
    throw Error(ErrorKind::bad_variant, fmt::format("{} bytes of shared memory pass the limit of {}",
                                                    stage.shared_bytes, limits.max_shared_bytes));
  }
}

void EmulatedKernel::run(const Stage& stage, const void* call, const DeviceLimits& limits,
                         ThreadOrder order) const {
  check(stage, limits);
  if (!is_empty(stage.grid)) run_grid(*entry_, stage, call, limits, order);
}

}  // namespace kiln::detail
