// The CPUs that this process may use. Under OMP_PROC_BIND, OpenMP holds each of its threads to a few of them,
// the program's first thread included.
#pragma once

#include <sched.h>

#include <array>
#include <vector>

namespace kiln::detail {

using CpuMask = std::array<cpu_set_t, 8>;  // room for 8,192 CPUs

// This thread's, and those of OpenMP's places.
std::vector<int> allowed_cpus();

// For a scope, this thread may use them all, and so may the threads and processes that it starts.
class Unbound {
 public:
  Unbound();
  Unbound(const Unbound&) = delete;
  Unbound& operator=(const Unbound&) = delete;
  ~Unbound();

 private:
  CpuMask own_{};
  bool was_bound_;
};

}  // namespace kiln::detail
