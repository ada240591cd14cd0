#pragma once

#include <memory>

#include "jit/device/cuda/context.hpp"
#include "jit/device/events.hpp"

namespace kiln::detail::cuda {

std::unique_ptr<Event> make_event_in(const std::shared_ptr<const Context>& context);

}  // namespace kiln::detail::cuda
