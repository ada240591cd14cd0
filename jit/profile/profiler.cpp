#include "kiln/profiler.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "jit/device/events.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/error.hpp"
#include "kiln/tuner.hpp"

namespace kiln {
namespace {

using detail::Event;

constexpr std::size_t most_spans = std::size_t{1} << 18;
constexpr std::size_t most_pending = std::size_t{1} << 16;
constexpr std::size_t poll_from = 1024;  // pending scopes, so that their events are used again

struct Timing {
  TimedSpan span;
  std::optional<Category> outer = {};  // of the GPU scope around this one, which then loses its time
  double inner_us = 0;                 // of the host's scopes within this one
  bool counts = true;                  // a host's scope around the GPU's only groups them
  std::unique_ptr<Event> start = {};
  std::unique_ptr<Event> stop = {};
};

}  // namespace

struct Profiler::State {
  std::shared_ptr<detail::Device> device;
  detail::EventSource* events = nullptr;
  detail::Stopwatch clock;

  std::mutex mutex;
  Profile profile;
  std::map<std::pair<std::thread::id, Stream>, int> tracks;
  std::deque<Timing> pending;
  std::vector<std::unique_ptr<Event>> spare;
  // The GPU's times count from this event, which is set where the host recorded it.
  std::unique_ptr<Event> origin;
  double origin_us = 0;
  int open_on_gpu = 0;

  [[nodiscard]] double now_us() const { return 1e6 * clock.seconds(); }

  // Null during a capture.
  std::unique_ptr<Event> mark(Stream stream) {
    if (spare.empty()) spare.push_back(events->make_event());
    if (!spare.back()->record(stream)) return nullptr;
    std::unique_ptr<Event> event = std::move(spare.back());
    spare.pop_back();
    return event;
  }

  void finish(Timing& timing) {
    const auto add = [&](Category category, double us) {
      profile.category_us.at(static_cast<std::size_t>(category)) += us;
    };
    if (timing.counts) {
      add(timing.span.category, timing.span.time_us - timing.inner_us);
      if (timing.outer) add(*timing.outer, -timing.span.time_us);
    }
    if (profile.spans.size() < most_spans) profile.spans.push_back(std::move(timing.span));
  }

  // Returns whether the GPU is done with it.
  bool settle(Timing& timing) {
    const std::optional<double> time_us = timing.stop->microseconds_since(*timing.start);
    const std::optional<double> start_us = time_us ? timing.start->microseconds_since(*origin) : std::nullopt;
    if (!start_us) return false;
    timing.span.start_us = origin_us + *start_us;
    timing.span.time_us = *time_us;
    finish(timing);
    spare.push_back(std::move(timing.start));
    spare.push_back(std::move(timing.stop));
    return true;
  }
};

struct Profiler::Scope::Open {
  State& state;
  Open* outer;
  Stream stream;
  Timing timing;

  static thread_local Open* innermost;

  [[nodiscard]] Open* outer_on_track() const {
    Open* found = outer;
    while (found != nullptr && (&found->state != &state || found->timing.span.track != timing.span.track))
      found = found->outer;
    return found;
  }
};

thread_local Profiler::Scope::Open* Profiler::Scope::Open::innermost = nullptr;

void Profiler::Scope::begin(State& state, Category category, std::string_view name,
                            std::optional<Stream> stream) {
  const bool on_gpu = stream && state.events != nullptr;
  auto open =
      std::make_unique<Open>(Open{state,
                                  Open::innermost,
                                  on_gpu ? *stream : nullptr,
                                  {{.name = std::string(name), .category = category, .on_gpu = on_gpu}}});
  Timing& timing = open->timing;
  const std::scoped_lock lock(state.mutex);
  const std::pair track(on_gpu ? std::thread::id() : std::this_thread::get_id(), open->stream);
  timing.span.track = state.tracks.try_emplace(track, static_cast<int>(state.tracks.size())).first->second;
  if (on_gpu) {
    while (state.pending.size() >= poll_from && state.settle(state.pending.front()))
      state.pending.pop_front();
    if (!state.origin) {
      state.origin = state.mark(*stream);
      state.origin_us = state.now_us();
    }
    if (state.origin && state.pending.size() < most_pending) timing.start = state.mark(*stream);
    if (!timing.start) {
      ++state.profile.dropped;
      return;
    }
    ++state.open_on_gpu;
  }
  for (Open* outer = open->outer; on_gpu && outer != nullptr; outer = outer->outer) {
    if (&outer->state == &state && !outer->timing.span.on_gpu) outer->timing.counts = false;
  }
  if (const Open* outer = open->outer_on_track(); on_gpu && outer != nullptr)
    timing.outer = outer->timing.span.category;
  timing.span.start_us = state.now_us();
  open_ = Open::innermost = open.release();
}

void Profiler::Scope::end() noexcept {
  const std::unique_ptr<Open> open(open_);
  State& state = open->state;
  Timing& timing = open->timing;
  timing.span.time_us = state.now_us() - timing.span.start_us;
  // Scopes on the heap need not end in order.
  Open** link = &Open::innermost;
  while (*link != nullptr && *link != open_) link = &(*link)->outer;
  if (*link != nullptr) *link = open->outer;

  const std::scoped_lock lock(state.mutex);
  try {
    if (!timing.span.on_gpu) {
      if (Open* outer = open->outer_on_track()) outer->timing.inner_us += timing.span.time_us;
      state.finish(timing);
      return;
    }
    --state.open_on_gpu;
    timing.stop = state.mark(open->stream);
    if (timing.stop) {
      state.pending.push_back(std::move(timing));
      return;
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller's next launch will meet it
  }
  ++state.profile.dropped;
}

Profiler::Profiler() : state_(std::make_unique<State>()) {}

Profiler::Profiler(const Tuner& tuner) : Profiler() {
  state_->device = detail::device_of(tuner);
  if (!state_->device->is_timed())
    throw Error(ErrorKind::invalid_input,
                "times on the " + tuner.device().id + " mean nothing; profile on a GPU or cpu");
  state_->events = dynamic_cast<detail::EventSource*>(state_->device.get());
}

Profiler::~Profiler() = default;

void Profiler::add_tokens(std::int64_t tokens) {
  if (tokens < 0)
    throw Error(ErrorKind::invalid_input, "a count of tokens cannot be " + std::to_string(tokens));
  if (!is_on()) return;
  const std::scoped_lock lock(state_->mutex);
  state_->profile.tokens += tokens;
}

Profile Profiler::take() {
  const std::scoped_lock lock(state_->mutex);
  std::deque<Timing>& pending = state_->pending;
  for (std::size_t left = pending.size(); left > 0; --left) {
    if (!state_->settle(pending.front())) pending.push_back(std::move(pending.front()));
    pending.pop_front();
  }
  // A float of milliseconds grows coarse, so the GPU's clock starts anew whenever it can.
  if (pending.empty() && state_->open_on_gpu == 0) state_->origin.reset();
  Profile profile = std::exchange(state_->profile, {});
  profile.pending = pending.size();
  // An outer scope that is still pending has lost time that it has yet to gain.
  for (std::size_t i = 0; i < profile.category_us.size(); ++i) {
    state_->profile.category_us.at(i) = std::min(profile.category_us.at(i), 0.0);
    profile.category_us.at(i) = std::max(profile.category_us.at(i), 0.0);
  }
  return profile;
}

}  // namespace kiln
