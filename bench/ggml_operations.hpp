// Each operation as ggml's nodes.
#pragma once

#include <vector>

#include "bench/ggml_graphs.hpp"

namespace kiln::bench {

// An operand in the order and type that ggml reads best. A cache has each head's rows together.
Stored arrange(const Stored& operand, const Case& work, const Placement& placement);

// Returns the outputs. `operands` are matrices, as `arrange` left them.
Tensors build_operation(ggml_context* context, const Case& work, const Placement& placement,
                        const Tensors& operands, ggml_tensor* x);

}  // namespace kiln::bench
