// The processor's energy from RAPL, and its thermal throttling, as Linux shows them.
#include "jit/device/sensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <utility>

#include "jit/measure/contention.hpp"
#include "jit/support/machine.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_named(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (at->path().filename().string().starts_with(prefix)) found.push_back(at->path());
  }
  return found;
}

class CpuSensors final : public Sensors {
 public:
  CpuSensors(int threads, const fs::path& root)
      : threads_(threads), powercap_(root / "sys/class/powercap"), cpus_(root / "sys/devices/system/cpu") {
    if (const char* chosen = std::getenv("KILN_POWERCAP"); chosen != nullptr && *chosen != '\0')
      powercap_ = chosen;
    // A package's count holds its cores' but not its memory's. AMD's zones have these names too.
    for (const fs::path& zone : entries_named(powercap_, "intel-rapl:")) {
      const std::string name = first_line(zone / "name");
      if (name.starts_with("package") || name == "dram") last_counts_[zone] = std::nullopt;
    }
  }

  double joules() override {
    if (last_counts_.empty())
      throw Error(ErrorKind::unavailable, "there is no RAPL counter in " + powercap_.string());
    for (auto& [zone, last] : last_counts_) {
      const std::optional<std::uint64_t> count = number_in(zone / "energy_uj");
      if (!count) {
        throw Error(ErrorKind::unavailable,
                    fmt::format("{} cannot be read; most systems let only root read it",
                                (zone / "energy_uj").string()));
      }
      const std::uint64_t before = std::exchange(last, count).value_or(*count);
      const std::uint64_t wrap = *count < before ? number_in(zone / "max_energy_range_uj").value_or(0) : 0;
      microjoules_ += std::max(*count + wrap, before) - before;
    }
    return static_cast<double>(microjoules_) / 1e6;
  }

  [[nodiscard]] double energy_window_s() const override { return 0.02; }

  std::optional<std::string> other_load() override {
    if (cores_are_free(threads_)) return std::nullopt;
    return "other work holds its cores";
  }

  std::optional<std::string> throttling() override {
    std::uint64_t events = 0;
    for (const fs::path& cpu : entries_named(cpus_, "cpu")) {
      for (const char* file : {"core_throttle_count", "package_throttle_count"})
        events += number_in(cpu / "thermal_throttle" / file).value_or(0);
    }
    if (std::exchange(throttle_events_, events).value_or(events) >= events) return std::nullopt;
    return "it is too hot";
  }

 private:
  int threads_;
  fs::path powercap_;
  fs::path cpus_;
  std::map<fs::path, std::optional<std::uint64_t>> last_counts_;
  std::uint64_t microjoules_ = 0;
  std::optional<std::uint64_t> throttle_events_;
};

}  // namespace

std::unique_ptr<Sensors> open_cpu_sensors(int threads, const std::string& root) {
  return std::make_unique<CpuSensors>(threads, root);
}

}  // namespace kiln::detail
