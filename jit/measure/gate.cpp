#include "jit/measure/gate.hpp"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <utility>

#include "jit/support/stop.hpp"

namespace kiln::detail {
namespace {

// Work and CPU measurements enter in the order in which they came, so that neither can starve the other.
struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<const Slot*> queue;
  int working = 0;
  bool measuring_cpu = false;
  std::set<std::string> measuring_gpus;
};

// Never destroyed: a background thread may be at the gate when the program exits.
Gate*& the_gate() {
  static Gate* gate = new Gate;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { gate = new Gate; });
  return gate;
}

thread_local int slots_held = 0;

void wait(Gate& gate, std::unique_lock<std::mutex>& lock, const auto& is_open) {
  while (!gate.changed.wait_for(lock, std::chrono::milliseconds(50), is_open)) throw_if_stopped();
}

}  // namespace

Slot Slot::to_work() { return Slot(Kind::work); }

Slot Slot::to_measure(const Device& device) {
  if (!device.is_timed()) return to_work();
  if (device.limits().kind == DeviceKind::cpu) return Slot(Kind::cpu);
  return Slot(Kind::gpu, device.info().id);
}

Slot::Slot(Kind kind, std::string gpu) : kind_(kind), gpu_(std::move(gpu)), outermost_(slots_held == 0) {
  if (outermost_) enter();
  ++slots_held;
}

void Slot::enter() const {
  Gate& gate = *the_gate();
  std::unique_lock lock(gate.mutex);
  if (kind_ == Kind::gpu) {
    wait(gate, lock, [&] { return gate.measuring_gpus.insert(gpu_).second; });
    return;
  }
  gate.queue.push_back(this);
  try {
    wait(gate, lock, [&] {
      return gate.queue.front() == this && !gate.measuring_cpu && (kind_ == Kind::work || gate.working == 0);
    });
  } catch (...) {
    std::erase(gate.queue, this);
    throw;
  }
  gate.queue.pop_front();
  if (kind_ == Kind::work) ++gate.working;
  gate.measuring_cpu = kind_ == Kind::cpu;
  gate.changed.notify_all();
}

Slot::~Slot() {
  --slots_held;
  if (!outermost_) return;
  Gate& gate = *the_gate();
  const std::scoped_lock lock(gate.mutex);
  if (kind_ == Kind::gpu) gate.measuring_gpus.erase(gpu_);
  if (kind_ == Kind::work) --gate.working;
  if (kind_ == Kind::cpu) gate.measuring_cpu = false;
  gate.changed.notify_all();
}

}  // namespace kiln::detail
