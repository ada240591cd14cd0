// Where the time of a decoding step goes: scoped timers for your own code, and a ready-made step to time.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/plan.hpp"

namespace kiln {

class Tuner;
struct Model;
struct Task;

enum class Category {
  norm,
  attention,  // with its projections and RoPE
  ffn,
  other,  // embedding, output head, sampling
};

std::string_view to_string(Category category);

struct TimedSpan {
  std::string name;
  Category category = Category::other;
  double start_us = 0;
  double time_us = 0;
  bool on_gpu = false;
  int track = 0;  // numbers the threads and streams, in order of first use
};

struct Profile {
  std::int64_t tokens = 0;
  std::array<double, 4> category_us = {};  // in Category's order
  std::vector<TimedSpan> spans = {};       // the first 262,144; later ones count only in the sums
  std::size_t pending = 0;                 // scopes that the GPU has yet to finish
  std::size_t dropped = 0;                 // scopes that could not be timed, as during a stream capture

  [[nodiscard]] double time_us(Category category) const {
    return category_us.at(static_cast<std::size_t>(category));
  }
  [[nodiscard]] double total_us() const;
  // Empty with no tokens or no time.
  [[nodiscard]] std::optional<double> tokens_per_s() const;
  // In the Trace Event format, which Perfetto opens.
  [[nodiscard]] std::string trace_json() const;
};

// Safe to share between threads. It never waits for a GPU.
class Profiler {
  struct State;

 public:
  // Times from its creation to its end. It must end on its own thread, before the profiler does. The time of
  // a scope within another counts once, in the inner one's category.
  class Scope {
   public:
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (open_ != nullptr) end();
    }

   private:
    friend class Profiler;
    struct Open;

    Scope(Profiler& profiler, Category category, std::string_view name, std::optional<Stream> stream) {
      if (profiler.is_on()) begin(*profiler.state_, category, name, stream);
    }
    void begin(State& state, Category category, std::string_view name, std::optional<Stream> stream);
    void end() noexcept;

    Open* open_ = nullptr;
  };

  // Both start switched on. Without a tuner, or with one on the CPU, every scope reads the host's clock.
  Profiler();
  explicit Profiler(const Tuner& tuner);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // While it is off, a scope costs one load and a branch at each end.
  void switch_on(bool on) { on_.store(on, std::memory_order_relaxed); }
  [[nodiscard]] bool is_on() const { return on_.load(std::memory_order_relaxed); }

  // For code that runs on the host.
  [[nodiscard]] Scope scope(Category category, std::string_view name) {
    return {*this, category, name, std::nullopt};
  }
  // For launches. On a GPU, two events on `stream` time them.
  [[nodiscard]] Scope scope(Category category, std::string_view name, Stream stream) {
    return {*this, category, name, stream};
  }

  void add_tokens(std::int64_t tokens);
  // What has finished since the last call. Scopes that are still pending go to the next.
  Profile take();

 private:
  std::unique_ptr<State> state_;
  std::atomic<bool> on_ = true;
};

// The launches of one problem in one category, summed over a step.
struct KernelTime {
  std::size_t problem = 0;  // its position in the model's
  Category category = Category::other;
  std::string kernel;
  bool tuned = false;  // else nothing has raced this variant
  std::int64_t launches = 0;
  double time_us = 0;
  double bytes = 0;
  double flops = 0;
};

struct StepProfile {
  Profile profile;  // of one step: each launch at its median time, and with no gap before the next
  std::vector<KernelTime> kernels;  // in the order of their first launch
  int steps = 0;                    // that count
  std::vector<std::string> left_out;
  bool disturbed = false;  // other work took the CPU's cores in every step, so the times are too long
};

// Prepares `tasks`, one for each of the model's problems at a single batch size, and runs its step with every
// layer in order on weights of its own: at least three times, and for `seconds`. Throws out_of_memory if the
// model does not fit, and invalid_input on a device whose times mean nothing.
StepProfile profile_step(Tuner& tuner, const Model& model, std::span<const Task> tasks, double seconds = 1);

}  // namespace kiln
