#include "jit/support/affinity.hpp"

#include <omp.h>

namespace kiln::detail {
namespace {

bool read_mask(CpuMask& mask) { return sched_getaffinity(0, sizeof mask, mask.data()) == 0; }

CpuMask with_places(CpuMask mask) {
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cpus(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, cpus.data());
    for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  }
  return mask;
}

}  // namespace

std::vector<int> allowed_cpus() {
  CpuMask mask{};
  if (!read_mask(mask)) return {0};
  mask = with_places(mask);
  const auto count = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
  std::vector<int> cpus;
  for (int cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

Unbound::Unbound() : was_bound_(omp_get_num_places() > 0 && read_mask(own_)) {
  if (was_bound_) sched_setaffinity(0, sizeof own_, with_places(own_).data());
}

Unbound::~Unbound() {
  if (was_bound_) sched_setaffinity(0, sizeof own_, own_.data());
}

}  // namespace kiln::detail
