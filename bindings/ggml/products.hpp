// ggml's MUL_MAT and MUL_MAT_ID, for packed weights and F32 activations.
#pragma once

#include <ggml.h>

#include "bindings/ggml/team.hpp"

namespace kiln::ggml {

// Whether kiln computes this node once its weights are packed.
bool is_product(const ggml_tensor& node);

std::size_t product_workspace(const ggml_tensor& node, int threads);
void multiply(const ggml_tensor& node, const Team& team);

}  // namespace kiln::ggml
