// Blocks run one after another. In a block, each warp runs as far as the next barrier before another starts,
// and in a warp each lane runs as far as the next shuffle. So a missing barrier shows in one order or
// another.
#include "jit/device/emulator/grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <exception>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "jit/device/emulator/async_copies.hpp"
#include "jit/device/emulator/fiber.hpp"
#include "jit/device/emulator/shared_memory.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using gpu::Index3;
using gpu::Machine;

constexpr std::size_t max_static_shared_bytes = std::size_t{48} << 10;

// Where a thread has paused.
struct Wait {
  enum class At { end, barrier, exchange };

  At at = At::end;
  int line = 0;

  friend bool operator==(Wait, Wait) = default;
};

std::string describe(Wait wait) {
  if (wait.at == Wait::At::end) return "has ended";
  return fmt::format("waits at the {} on line {}",
                     wait.at == Wait::At::barrier ? "barrier" : "shuffle or warp barrier", wait.line);
}

Index3 index_in(Dim3 size, std::uint64_t flat) {
  return {static_cast<u32>(flat % size.x), static_cast<u32>(flat / size.x % size.y),
          static_cast<u32>(flat / size.x / size.y)};
}

// 0 to count - 1, in the given order.
std::vector<int> sequence(int count, ThreadOrder order) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order == ThreadOrder::reverse) std::ranges::reverse(numbers);
  if (order == ThreadOrder::shuffled) std::ranges::shuffle(numbers, std::minstd_rand(count));
  return numbers;
}

// The block that runs at `turn`. A grid is too large to list, so it is shuffled by steps of a large prime.
std::uint64_t block_at(std::uint64_t turn, std::uint64_t count, ThreadOrder order) {
  constexpr __uint128_t prime = (std::uint64_t{1} << 61) - 1;
  if (order == ThreadOrder::shuffled) return static_cast<std::uint64_t>((turn * prime + count / 2) % count);
  return order == ThreadOrder::reverse ? count - 1 - turn : turn;
}

class Block : Machine {
 public:
  Block(const gpu::EmulatedStage& entry, const Stage& stage, const void* call, const DeviceLimits& limits,
        ThreadOrder order)
      : Machine{
            .block_size = {stage.block.x, stage.block.y, stage.block.z},
            .grid_size = {stage.grid.x, stage.grid.y, stage.grid.z},
            .barrier = on_barrier,
            .exchange = on_exchange,
            .static_shared = on_static_shared,
            .copy_async = [](Machine& m, void* to, gpu::Words<4> bytes) { copies_of(m).start(to, bytes); },
            .commit_copies = [](Machine& m) { copies_of(m).commit(); },
            .await_copies = [](Machine& m, int pending) { copies_of(m).await(pending); },
            .trap = on_trap},
        entry_(entry),
        call_(call),
        max_shared_bytes_(
            std::min<std::size_t>(limits.max_shared_bytes, max_static_shared_bytes + stage.shared_bytes)) {
    dynamic_shared = static_cast<u8*>(shared_.piece(this, stage.shared_bytes, 16));
    const auto count = static_cast<int>(stage.block.x * stage.block.y * stage.block.z);
    const int warp_size = entry.warp_size;
    threads_.reserve(count);
    for (const int warp : sequence(static_cast<int>(ceil_div(count, warp_size)), order)) {
      const std::size_t first = threads_.size();
      for (const int in_warp : sequence(std::min(warp_size, count - warp * warp_size), order)) {
        threads_.push_back({index_in(stage.block, warp * warp_size + in_warp), in_warp});
      }
      warps_.emplace_back(threads_.data() + first, threads_.size() - first);
    }
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  ~Block() {
    stopping_ = true;
    for (Thread& stopped : threads_) {
      if (stopped.fiber != nullptr) stopped.fiber->resume();
    }
  }

  void run(Index3 index) {
    block = index;
    shared_.poison();
    do {
      for (const std::span<Thread> warp : warps_) run_warp(warp);
    } while (common_wait(threads_).at != Wait::At::end);
  }

 private:
  struct Thread {
    Index3 index;
    int lane;
    Wait wait = {};
    Fiber* fiber = nullptr;
    AsyncCopies copies = {};
  };

  // Thrown through a kernel's frames when the launch ends before the kernel does.
  struct Stop {};

  static Block& of(Machine& machine) { return static_cast<Block&>(machine); }

  static AsyncCopies& copies_of(Machine& machine) { return of(machine).running_->copies; }

  static void on_barrier(Machine& machine, int line) {
    of(machine).wait_in_kernel({Wait::At::barrier, line});
  }

  static const u32* on_exchange(Machine& machine, u32 value, int line) {
    Block& self = of(machine);
    self.offered_[self.lane] = value;
    self.wait_in_kernel({Wait::At::exchange, line});
    return self.exchanged_.data();
  }

  static void* on_static_shared(Machine& machine, const void* key, u64 bytes, u64 alignment) {
    Block& self = of(machine);
    void* data = self.shared_.piece(key, bytes, alignment);
    if (self.shared_.bytes() > self.max_shared_bytes_)
      on_trap(machine, "more shared memory than a block may have");
    return data;
  }

  [[noreturn]] static void on_trap(Machine& machine, const char* what) { of(machine).fail(what); }

  [[noreturn]] void fail(const std::string& what) const {
    throw Error(ErrorKind::bad_variant,
                fmt::format("the emulator stopped the kernel in block ({}, {}, {}), thread ({}, {}, {}): {}",
                            block.x, block.y, block.z, thread.x, thread.y, thread.z, what));
  }

  void wait_in_kernel(Wait wait) {
    running_->wait = wait;
    running_->fiber->pause();
    if (stopping_) throw Stop{};
  }

  // One fiber serves the same thread of every block.
  void serve(Thread& served) noexcept {
    try {
      while (!stopping_) {
        entry_.run(*this, call_);
        served.wait = {};
        served.copies.clear();
        served.fiber->pause();
      }
    } catch (...) {
      error_ = std::current_exception();
    }
    served.fiber = nullptr;
  }

  void resume(Thread& next) {
    if (next.fiber == nullptr)
      next.fiber = &fibers_.emplace_back(fibers_.size(), [this, &next] { serve(next); });
    running_ = &next;
    thread = next.index;
    lane = next.lane;
    next.fiber->resume();
    if (error_) std::rethrow_exception(error_);
  }

  void run_warp(std::span<Thread> warp) {
    for (;;) {
      for (Thread& next : warp) resume(next);
      if (common_wait(warp).at != Wait::At::exchange) return;
      exchanged_ = offered_;
      // A lane that a partial warp lacks offers NaN.
      std::fill(exchanged_.begin() + static_cast<std::ptrdiff_t>(warp.size()), exchanged_.end(), ~u32{0});
    }
  }

  Wait common_wait(std::span<const Thread> group) {
    const Wait first = group.front().wait;
    for (const Thread& other : group) {
      if (other.wait == first) continue;
      thread = other.index;
      fail(fmt::format("divergence: it {}, while another {}", describe(other.wait), describe(first)));
    }
    return first;
  }

  const gpu::EmulatedStage& entry_;
  const void* call_;
  std::size_t max_shared_bytes_;
  SharedMemory shared_;
  std::vector<Thread> threads_;  // in the order in which they run
  std::vector<std::span<Thread>> warps_;
  std::deque<Fiber> fibers_;
  Thread* running_ = nullptr;
  std::array<u32, gpu::max_warp_size> offered_ = {};
  std::array<u32, gpu::max_warp_size> exchanged_ = {};
  std::exception_ptr error_;
  bool stopping_ = false;
};

}  // namespace

void run_grid(const gpu::EmulatedStage& entry, const Stage& stage, const void* call,
              const DeviceLimits& limits, ThreadOrder order) {
  Block block(entry, stage, call, limits, order);
  const std::uint64_t count = std::uint64_t{stage.grid.x} * stage.grid.y * stage.grid.z;
  for (std::uint64_t turn = 0; turn < count; ++turn)
    block.run(index_in(stage.grid, block_at(turn, count, order)));
}

}  // namespace kiln::detail
