// ggml's GET_ROWS on packed weights, so that an embedding which is also the output matrix is held once.
#pragma once

#include <ggml.h>

#include "bindings/ggml/team.hpp"

namespace kiln::ggml {

// Whether kiln computes this node once its table is packed.
bool is_lookup(const ggml_tensor& node);

void look_up(const ggml_tensor& node, const Team& team);

}  // namespace kiln::ggml
