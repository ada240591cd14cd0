#include "bench/sass/traffic.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "jit/compile/host_compiler.hpp"
#include "jit/device/emulator/emulator.hpp"

namespace kiln::bench {
namespace {

using gpu::warp_size;

constexpr int banks = 32;
constexpr int bank_bytes = 4;

// One instruction of one warp.
struct Access {
  gpu::Route route = gpu::Route::cached;
  int bytes = 0;
  std::array<std::uintptr_t, warp_size> addresses = {};  // 0 for a lane that takes no part
};

// The distinct units of memory that some lanes touch.
std::vector<std::uintptr_t> units_touched(std::span<const std::uintptr_t> addresses, int bytes, int unit) {
  std::vector<std::uintptr_t> units;
  for (const std::uintptr_t address : addresses) {
    if (address == 0) continue;
    for (std::uintptr_t at = address / unit; at <= (address + bytes - 1) / unit; ++at) units.push_back(at);
  }
  std::ranges::sort(units);
  units.erase(std::unique(units.begin(), units.end()), units.end());
  return units;
}

std::uint64_t flat(gpu::Index3 index, gpu::Index3 size) {
  return (std::uint64_t{index.z} * size.y + index.y) * size.x + index.x;
}

// The emulator runs a warp's lanes in turn, each up to the next shuffle or barrier. Within such a round, the
// lanes' n-th visits to one place in the code are one instruction.
class Recorder {
 public:
  explicit Recorder(Watched watched) : watched_(std::move(watched)) {}

  void record(const gpu::Machine& machine, const gpu::Touch& touch) {
    const auto address = reinterpret_cast<std::uintptr_t>(touch.address);
    const bool is_watched = std::ranges::any_of(watched_, [&](std::span<const std::byte> array) {
      return address - reinterpret_cast<std::uintptr_t>(array.data()) < array.size();
    });
    if (touch.route != gpu::Route::shared && !is_watched) return;
    follow(flat(machine.block, machine.grid_size), flat(machine.thread, machine.block_size));

    Site& site = round_[touch.site];
    const std::size_t visit = site.visits.at(machine.lane)++;
    if (visit == site.accesses.size()) site.accesses.push_back({touch.route});
    if (touch.bytes == 0) return;
    site.accesses[visit].bytes = touch.bytes;
    site.accesses[visit].addresses.at(machine.lane) = address;
    if (is_watched) traffic_.bytes_by_load_bits[8 * touch.bytes] += touch.bytes;
  }

  Traffic finish() {
    end_round();
    traffic_.distinct_sectors = touched_.size();
    return traffic_;
  }

 private:
  struct Site {
    std::array<std::size_t, warp_size> visits = {};
    std::vector<Access> accesses;
  };

  void follow(std::uint64_t block, std::uint64_t thread) {
    if (block != block_ || thread < thread_ || thread / warp_size != thread_ / warp_size) end_round();
    if (block != block_) cached_.clear();
    block_ = block;
    thread_ = thread;
  }

  void end_round() {
    for (const auto& [place, site] : round_) {
      for (const Access& access : site.accesses) {
        if (access.bytes == 0) continue;
        if (access.route == gpu::Route::shared) {
          count_conflicts(access);
        } else {
          count_sectors(access);
        }
      }
    }
    round_.clear();
  }

  void count_sectors(const Access& access) {
    for (const std::uintptr_t sector : units_touched(access.addresses, access.bytes, sector_bytes)) {
      touched_.insert(sector);
      if (access.route == gpu::Route::uncached || cached_.emplace(thread_ / warp_size, sector).second)
        ++traffic_.sectors;
    }
  }

  void count_conflicts(const Access& access) {
    const int lanes = banks * bank_bytes / std::max(access.bytes, bank_bytes);
    for (int first = 0; first < warp_size; first += lanes) {
      std::array<int, banks> words = {};
      const auto pass = std::span(access.addresses).subspan(first, lanes);
      for (const std::uintptr_t word : units_touched(pass, access.bytes, bank_bytes))
        ++words.at(word % banks);
      const int deepest = std::ranges::max(words);
      if (deepest == 0) continue;
      ++traffic_.shared_passes;
      traffic_.bank_conflicts += deepest - 1;
    }
  }

  Watched watched_;
  std::unordered_set<std::uintptr_t> touched_;
  std::uint64_t block_ = 0;
  std::uint64_t thread_ = 0;
  std::unordered_map<const void*, Site> round_;
  std::set<std::pair<std::uint64_t, std::uintptr_t>> cached_;  // the block's warps, with their sectors
  Traffic traffic_;
};

}  // namespace

std::unique_ptr<detail::Compiler> tracing_compiler() {
  std::vector<std::string> flags = detail::emulator_flags();
  // An optimizer may give the lanes that took different branches different copies of one access.
  flags.insert(flags.end(), {"-DKILN_TRACE", "-O0"});
  return detail::make_host_compiler(flags);
}

std::vector<Traffic> trace(const Bytes& binary, const Plan& plan, const void* call, const Watched& watched,
                           const DeviceLimits& limits) {
  const detail::SharedObject object(binary);
  auto& tracer = *static_cast<gpu::Tracer*>(object.symbol("kiln_tracer"));
  std::vector<Traffic> stages;
  for (const Stage& stage : plan) {
    Recorder recorder(watched);
    tracer = {
        .touch = [](void* context, const gpu::Machine& machine,
                    const gpu::Touch& touch) { static_cast<Recorder*>(context)->record(machine, touch); },
        .context = &recorder};
    detail::EmulatedKernel(object, "kiln_stage" + std::to_string(stages.size())).run(stage, call, limits);
    Traffic& traffic = stages.emplace_back(recorder.finish());
    traffic.dots = tracer.dots;
    traffic.multiply_adds = tracer.multiply_adds;
    traffic.barriers = tracer.barriers;
  }
  return stages;
}

}  // namespace kiln::bench
