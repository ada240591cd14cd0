// Runs kiln's kernels inside ggml's CPU back end, on its threads and between its own nodes, so that a graph
// is never split. That back end asks each of its "extra buffer types" about every node; this adds kiln's to
// the list.
#pragma once

#include <ggml-backend.h>

#include <string>

namespace kiln::ggml {

// Gives the reason if this process's ggml is not the one that the back end was built for. Else it is empty.
std::string take_over();

ggml_backend_t make_cpu_backend();
void set_cpu_threads(ggml_backend_t backend, int threads);

}  // namespace kiln::ggml
