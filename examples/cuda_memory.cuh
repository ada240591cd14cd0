// What the examples that nvcc builds share.
#pragma once

#include <cuda_runtime_api.h>

#include "sample.hpp"

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
void* upload(const std::vector<T>& values) {
  void* data = nullptr;
  check(cudaMalloc(&data, size_in_bytes(values)));
  check(cudaMemcpy(data, values.data(), size_in_bytes(values), cudaMemcpyHostToDevice));
  return data;
}
