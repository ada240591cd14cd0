#include "jit/tuner/supply.hpp"

#include <algorithm>
#include <numeric>

#include "jit/support/stop.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

// The search learns nothing while a batch compiles, so batches stay a small share of what is left.
constexpr double batches_to_come = 6;
constexpr double long_search_s = 1.7;

}  // namespace

Supply::Supply(const Job& job, Search& search) : job_(job), search_(search) {}

std::optional<Candidate> Supply::next(Room room, bool needed) {
  if (needed) room = {std::max<std::size_t>(room.trials, 1), std::max(room.seconds, round_seconds_)};
  if (room.trials == 0 || room.seconds < 0) return std::nullopt;
  if (ready_.empty()) {
    if (!building_.valid()) order(room, std::launch::deferred);
    const Stopwatch waiting;
    collect();
    if (ready_.empty()) return std::nullopt;
    const double left = room.seconds - waiting.seconds();
    if (job_.device().is_asynchronous() && room.trials > ready_.size() && left > round_seconds_)
      order({room.trials - ready_.size(), left}, std::launch::async);
  }
  Candidate candidate = std::move(ready_.front());
  ready_.pop_front();
  return candidate;
}

void Supply::order(Room room, std::launch when) {
  if (room.seconds < round_seconds_ / 2) return;
  const std::size_t jobs =
      job_.engine.instruments().can_rank() || job_.workshop.is_plain() ? Workshop::jobs() : 1;
  const double rounds_left = std::min(round_seconds_ > 0 ? room.seconds / round_seconds_ : 0,
                                      static_cast<double>(room.trials) / static_cast<double>(jobs));
  const auto rounds = static_cast<std::size_t>(
      std::clamp<double>(rounds_left / batches_to_come, 1, Workshop::best_order(*job_.engine.compiler())));
  while (ordered_.size() < std::min(jobs * rounds, room.trials) && !search_ended_) {
    std::optional<Candidate> proposed = search_.propose();
    search_ended_ = !proposed;
    if (proposed) ordered_.push_back(std::move(*proposed));
  }
  if (ordered_.empty()) return;
  const bool more_to_come = !search_ended_ && room.trials > ordered_.size() && room.seconds > long_search_s;
  if (round_seconds_ == 0 && more_to_come && job_.engine.instruments().can_rank() &&
      !job_.workshop.is_plain()) {
    const Slot slot = Slot::to_work();
    job_.engine.compiler()->warm_up();
  }
  building_ = std::async(when, with_stop([this, rounds] {
                           const Stopwatch clock;
                           job_.engine.build(job_.workshop, ordered_, Workshop::Purpose::trial);
                           return clock.seconds() / static_cast<double>(rounds);
                         }));
}

void Supply::collect() {
  if (!building_.valid()) return;
  const double seconds = building_.get();
  round_seconds_ = round_seconds_ > 0 ? std::midpoint(round_seconds_, seconds) : seconds;
  std::ranges::move(ordered_, std::back_inserter(ready_));
  ordered_.clear();
}

}  // namespace kiln::detail
