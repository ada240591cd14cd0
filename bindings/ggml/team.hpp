// One of ggml's threads, at work on one node of a graph. All of the team's threads take the same node.
#pragma once

#include <cstddef>

struct ggml_threadpool;

namespace kiln::ggml {

struct Team {
  int thread = 0;
  int threads = 1;
  std::byte* workspace = nullptr;  // shared, aligned as kiln's workspaces are, and as large as was asked for
  ggml_threadpool* pool = nullptr;
  void (*barrier)(ggml_threadpool*) = nullptr;

  void wait_for_all() const { barrier(pool); }
};

}  // namespace kiln::ggml
