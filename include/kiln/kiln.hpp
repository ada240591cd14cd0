// All that a program needs to prepare and launch the built-in operations. Models (kiln/model.hpp,
// kiln/gguf.hpp), bundles (kiln/prebuild.hpp) and the cache's upkeep (kiln/cache.hpp) have headers of their
// own.
#pragma once

// IWYU pragma: begin_exports
#include "kiln/error.hpp"
#include "kiln/launch.hpp"
#include "kiln/operations/attention.hpp"
#include "kiln/operations/convolution.hpp"
#include "kiln/operations/elementwise.hpp"
#include "kiln/operations/layernorm.hpp"
#include "kiln/operations/matmul.hpp"
#include "kiln/operations/matmul_id.hpp"
#include "kiln/operations/prefill_attention.hpp"
#include "kiln/operations/qkv.hpp"
#include "kiln/operations/reduction.hpp"
#include "kiln/operations/rmsnorm.hpp"
#include "kiln/operations/rmsnorm_matmul.hpp"
#include "kiln/operations/rope_append.hpp"
#include "kiln/operations/softmax.hpp"
#include "kiln/operations/swiglu.hpp"
#include "kiln/operations/transpose.hpp"
#include "kiln/pack.hpp"
#include "kiln/process.hpp"
#include "kiln/quants.hpp"
#include "kiln/request.hpp"
#include "kiln/space.hpp"
#include "kiln/tuner.hpp"
// IWYU pragma: end_exports
