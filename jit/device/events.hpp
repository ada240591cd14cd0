// Marks in a stream that the device stamps with its own clock.
#pragma once

#include <memory>
#include <optional>

#include "jit/device/device.hpp"

namespace kiln::detail {

// Nothing here waits for the device, or disturbs a stream capture.
class Event : public Interface {
 public:
  // Returns false, and does nothing, if the stream is being captured.
  virtual bool record(Stream stream) = 0;
  // Empty until the device has passed both.
  [[nodiscard]] virtual std::optional<double> microseconds_since(const Event& earlier) const = 0;
};

// A Device whose launches only queue work is also one of these.
class EventSource {
 public:
  virtual std::unique_ptr<Event> make_event() = 0;

 protected:
  ~EventSource() = default;
};

}  // namespace kiln::detail
