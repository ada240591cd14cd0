#pragma once

#include <sys/types.h>

#include <string>

namespace kiln::detail {

// Starts `program` as a worker, by exec and in a process group of its own, which Ctrl-C does not reach. Both
// descriptors must lie above wire::worker_socket. Returns 0 or an errno.
int spawn_worker(pid_t& child, const std::string& program, int socket, int output);

}  // namespace kiln::detail
