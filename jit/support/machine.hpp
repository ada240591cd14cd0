// What the operating system says of this machine, as far as this process may use it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kiln::detail {

// Empty for a file that cannot be read.
std::string first_line(const std::string& file);
std::optional<std::uint64_t> number_in(const std::string& file);

// The number of allowed CPUs, cut to the container's CPU quota, rounded down; at least 1.
int usable_cpus();
int cpus_within(std::size_t allowed, std::optional<double> quota);

// The tightest CPU quota, in CPUs, over a process's control groups (version 1 or 2) and their parents.
// `root` stands for "/", and holds proc/self/cgroup and sys/fs/cgroup.
std::optional<double> cpu_quota(const std::string& root = "/");

// The same for memory, in bytes.
std::optional<double> memory_quota(const std::string& root = "/");

std::string cpu_name();
// The machine's, cut to the container's limit.
std::optional<std::uint64_t> memory_bytes();

// Data caches, innermost first: one core's, but for the last level, all that the affinity mask reaches.
std::vector<std::uint64_t> cache_sizes();

}  // namespace kiln::detail
