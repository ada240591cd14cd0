#include "jit/device/cuda/events.hpp"

namespace kiln::detail::cuda {
namespace {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(const std::shared_ptr<const Context>& context) : context_(*context), event_(context) {
    const Working working(context_);
    context_.api().check(context_.api().event_create(event_.out(), 0), "create an event");
  }

  bool record(Stream stream) override {
    const Driver& api = context_.api();
    const Current current(context_);
    auto* handle = static_cast<CUstream_st*>(stream);
    int capturing = 0;
    const int status = api.is_capturing(handle, &capturing);
    if (status == capture_implicit || capturing != 0) return false;
    api.check(status, "ask whether a stream is being captured");
    api.check(api.event_record(event_.get(), handle, 0), "record an event");
    return true;
  }

  [[nodiscard]] std::optional<double> microseconds_since(const Event& earlier) const override {
    const Working working(context_);
    float milliseconds = 0;
    const int status = context_.api().event_elapsed(
        &milliseconds, dynamic_cast<const CudaEvent&>(earlier).event_.get(), event_.get());
    if (status == not_ready) return {};
    context_.api().check(status, "read the GPU's clock");
    return 1e3 * milliseconds;
  }

 private:
  const Context& context_;  // which the event keeps alive
  Owned<CUevent_st*, &Driver::event_destroy> event_;
};

}  // namespace

std::unique_ptr<Event> make_event_in(const std::shared_ptr<const Context>& context) {
  return std::make_unique<CudaEvent>(context);
}

}  // namespace kiln::detail::cuda
