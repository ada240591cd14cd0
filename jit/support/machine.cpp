#include "jit/support/machine.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "jit/support/affinity.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

std::optional<double> quota_of_group(const fs::path& group) {
  std::string text = first_line(group / "cpu.max");
  if (text.empty())
    text = first_line(group / "cpu.cfs_quota_us") + " " + first_line(group / "cpu.cfs_period_us");
  std::istringstream numbers(text);
  numbers.imbue(std::locale::classic());
  double quota = 0;
  double period = 0;
  if (numbers >> quota >> period && quota > 0 && period > 0) return quota / period;
  return std::nullopt;
}

std::string cpuinfo_value(const std::string& key) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon != std::string::npos && line.starts_with(key + "\t")) return line.substr(colon + 2);
  }
  return {};
}

// Version 2 writes "max" for no limit, and version 1 a huge number.
std::optional<double> memory_of_group(const fs::path& group) {
  const std::optional<std::uint64_t> bytes = number_in(group / "memory.max");
  return bytes ? bytes : number_in(group / "memory.limit_in_bytes");
}

std::optional<double> tightest_limit(const std::string& root,
                                     std::optional<double> (*limit_of)(const fs::path&)) {
  std::optional<double> tightest;
  std::ifstream groups(fs::path(root) / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // "0::/a/b" or "4:cpu,cpuacct:/a/b"
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const fs::path mount = fs::path(root) / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    for (fs::path group = fs::path(line.substr(second + 1)).relative_path();; group = group.parent_path()) {
      if (const auto quota = limit_of(mount / group)) tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace

std::string first_line(const std::string& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

std::optional<std::uint64_t> number_in(const std::string& file) {
  const std::string line = first_line(file);
  std::uint64_t number = 0;
  if (std::from_chars(line.data(), line.data() + line.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

std::optional<double> cpu_quota(const std::string& root) { return tightest_limit(root, quota_of_group); }

std::optional<double> memory_quota(const std::string& root) { return tightest_limit(root, memory_of_group); }

int cpus_within(std::size_t allowed, std::optional<double> quota) {
  const auto cpus = static_cast<double>(allowed);
  return std::max(1, static_cast<int>(std::min(cpus, quota.value_or(cpus))));
}

int usable_cpus() {
  static const std::optional<double> quota = cpu_quota();  // reading it takes a tenth of a warm prepare
  return cpus_within(allowed_cpus().size(), quota);
}

std::string cpu_name() {
  // A virtual machine may give one name to several generations, so the numbers are part of it.
  if (const std::string family = cpuinfo_value("cpu family"); !family.empty()) {
    return fmt::format("{} (family {}, model {})", cpuinfo_value("model name"), family,
                       cpuinfo_value("model"));
  }
  if (const std::string part = cpuinfo_value("CPU part"); !part.empty()) {
    return fmt::format("Arm (implementer {}, part {})", cpuinfo_value("CPU implementer"), part);
  }
  return "unknown processor";
}

std::optional<std::uint64_t> memory_bytes() {
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0) return std::nullopt;
  const double installed = static_cast<double>(pages) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return static_cast<std::uint64_t>(std::min(installed, memory_quota().value_or(installed)));
}

std::vector<std::uint64_t> cache_sizes() {
  std::map<std::string, std::map<std::string, std::uint64_t>> levels;  // level -> who shares one -> its bytes
  for (const int cpu : allowed_cpus()) {
    for (int index = 0;; ++index) {
      const fs::path cache = fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}", cpu, index);
      const std::string type = first_line(cache / "type");
      if (type.empty()) break;
      const std::uint64_t kibibytes = std::strtoull(first_line(cache / "size").c_str(), nullptr, 10);
      if (type == "Instruction" || kibibytes == 0) continue;
      levels[first_line(cache / "level")][first_line(cache / "shared_cpu_list")] = kibibytes * 1024;
    }
  }
  std::vector<std::uint64_t> sizes;
  for (const auto& [level, instances] : levels) {
    std::uint64_t total = 0;
    for (const auto& [sharers, bytes] : instances) total += bytes;
    sizes.push_back(sizes.size() + 1 == levels.size() ? total : instances.begin()->second);
  }
  return sizes;
}

}  // namespace kiln::detail
