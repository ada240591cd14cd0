// From a task to a prepared operation, in the mode that the options ask for.
#pragma once

#include "jit/tuner/engine.hpp"
#include "kiln/prepared.hpp"

namespace kiln::detail {

// Takes the engine's lock.
AnyPrepared prepare(Engine& engine, const Task& task);

}  // namespace kiln::detail
