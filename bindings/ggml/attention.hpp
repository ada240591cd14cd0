// ggml's FLASH_ATTN_EXT over an F16 cache. It has a mask of any form and a list of rows, which kiln's own
// attention operations do not, so these kernels are compiled with the back end, for this processor.
#pragma once

#include <ggml.h>

#include "bindings/ggml/team.hpp"

namespace kiln::ggml {

// Whether kiln computes this node.
bool is_attention(const ggml_tensor& node);

std::size_t attention_workspace(const ggml_tensor& node, int threads);
void attend(const ggml_tensor& node, const Team& team);

}  // namespace kiln::ggml
