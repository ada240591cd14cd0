// What the peers' files share.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "bench/gpu/peers.hpp"

namespace kiln::bench {

// Each library's status is 0 for success.
template <class Status>
void require(Status status, const char* what) {
  if (static_cast<int>(status) != 0)
    throw std::runtime_error(std::string(what) + " failed with status " +
                             std::to_string(static_cast<int>(status)));
}

using Memory = std::shared_ptr<void>;

inline Memory allocate(std::size_t bytes) {
  void* data = nullptr;
  require(cudaMalloc(&data, bytes + 1), "cudaMalloc");
  return {data, cudaFree};
}

// `launch` takes the Call and a stream.
template <class Call, class Launch>
void add_peer(LibraryPeers& peers, const char* name, Launch launch) {
  peers.push_back({name, [=](const void* call, void* stream) {
                     launch(*static_cast<const Call*>(call), static_cast<cudaStream_t>(stream));
                     require(cudaGetLastError(), name);
                   }});
}

// Calls body(float{}) or body(__half{}).
template <class Body>
void with_type(Element element, Body body) {
  if (element == Element::f32) {
    body(float{});
  } else {
    body(__half{});
  }
}

inline constexpr int block_threads = 256;

// Each file adds those of its own that suit the operation.
void add_cub_peers(std::string_view op, Element element, const void* call, LibraryPeers& peers);
void add_cudnn_peers(std::string_view op, Element element, const void* call, LibraryPeers& peers);

// Softmax of rows of F32 logits times `scale`. With a `period`, row r has 1 + r % period, and then zeros.
void softmax_rows(const float* x, Element element, void* y, i64 rows, i64 n, float scale, i64 period,
                  cudaStream_t stream);

}  // namespace kiln::bench
