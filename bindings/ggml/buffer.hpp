// The back end's buffer type. It is host memory, in which a quantized tensor that is written whole is kept in
// kiln's layout, each of its matrices by itself. All other tensors keep ggml's.
#pragma once

#include <ggml-backend.h>

#include <cstddef>
#include <optional>

namespace kiln::ggml {

// Its device and its context are for the caller to fill in.
ggml_backend_buffer_type_t buffer_type();

// The tensor itself, unless it is a view of another.
inline const ggml_tensor& owner_of(const ggml_tensor& tensor) {
  return *(tensor.view_src != nullptr ? tensor.view_src : &tensor);
}

bool is_packed(const ggml_tensor& tensor);

// Where the matrices of a packed tensor, or of a view of one, start: in bytes from its owner's data.
struct PackedMatrices {
  std::size_t first;
  std::size_t step[2];  // along the third axis and the fourth
  std::size_t bytes;    // of each
};

// Empty if its owner is never packed, or if a view cuts through packed rows. The tensor need have no data
// yet.
std::optional<PackedMatrices> packed_matrices(const ggml_tensor& tensor);

// The data of a packed tensor in ggml's layout: a second copy, which stays until the tensor is written or
// freed.
void* plain_copy(const ggml_tensor& tensor);

}  // namespace kiln::ggml
