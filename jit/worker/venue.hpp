// The two places where a variant can be tried: a worker, or this process.
#pragma once

#include <memory>
#include <string>

#include "jit/worker/supervisor.hpp"

namespace kiln::detail {

struct Attempt {
  const Runnable& variant;
  const std::string& key;  // in the journal
  int launches;            // to time; 0 checks it
  double allowance_s;      // on top of the options' limit
};

// Thrown for a variant that this process can load and a worker cannot, such as one that calls the host.
struct NeedsThisProcess {
  std::string why;
};

class Venue : public Interface {
 public:
  // Throws as a Rig does. After WorkerEnded the venue is of no more use.
  virtual Finding run(const Attempt& attempt) = 0;
};

// Null if there is no worker. These throw out_of_memory, or bad_alloc.
std::unique_ptr<Venue> in_worker(Supervisor& supervisor, const Staging& staging);
std::unique_ptr<Venue> in_process(Supervisor& supervisor, const Staging& staging);

}  // namespace kiln::detail
