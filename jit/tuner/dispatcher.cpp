#include "jit/tuner/dispatcher.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "kiln/error.hpp"
#include "kiln/prepared.hpp"
#include "kiln/workspace.hpp"

namespace kiln {
namespace detail {

Dispatcher::Dispatcher(std::shared_ptr<Device> device, const Task& task, const std::vector<Winner>& winners,
                       std::size_t workspace_bytes, int streams)
    : device_(std::move(device)),
      kind_(device_->limits().kind),
      extent_name_(task.extent_name),
      range_(task.extent),
      workspace_bytes_(workspace_bytes) {
  Table& first = tables_.emplace_back();
  for (const Winner& winner : winners) {
    const std::int64_t from =
        first.buckets.empty() ? std::max<std::int64_t>(range_.min, 1) : first.buckets.back()->extent + 1;
    first.buckets.push_back(add_bucket(winner, from, &winner == &winners.back()));
    first.results.push_back(result_of(task, winner, device_->limits()));
  }
  current_ = &first;
  if (workspace_bytes != 0) pool_.emplace(*device_, workspace_bytes, streams);
}

const Dispatcher::Bucket* Dispatcher::add_bucket(const Winner& winner, std::int64_t first, bool is_last) {
  constexpr std::int64_t most_ready = 512;
  const std::int64_t extent = winner.record.key.extent;
  Bucket bucket{extent, module_of(*device_, winner.runnable), winner.runnable.plan, first};
  if (kind_ == DeviceKind::cpu) {
    bucket.plans = {bucket.plan_at(extent)};
  } else {
    const std::int64_t last = is_last ? range_.max : extent;
    for (std::int64_t i = 0; i < most_ready && i <= last - first; ++i)
      bucket.plans.push_back(bucket.plan_at(first + i));
  }
  return &buckets_.emplace_back(std::move(bucket));
}

void Dispatcher::refuse(std::int64_t extent) const {
  throw Error(ErrorKind::invalid_input, fmt::format("{}={} is outside the range that was prepared, {} to {}",
                                                    extent_name_, extent, range_.min, range_.max));
}

void Dispatcher::launch(Workspace& call, std::int64_t extent, Stream stream) const {
  if (extent < range_.min || extent > range_.max) refuse(extent);
  const std::vector<const Bucket*>& buckets = table().buckets;
  std::size_t index = 0;
  while (buckets[index]->extent < extent && index + 1 < buckets.size()) ++index;
  const Bucket& bucket = *buckets[index];
  // On the CPU one plan serves up to the bucket's extent. Past that, more threads may pay.
  const auto ready = static_cast<std::size_t>(
      kind_ == DeviceKind::cpu ? most<std::int64_t>(extent - bucket.extent, 0) : extent - bucket.first);
  const auto go = [&] {
    if (ready < bucket.plans.size()) {
      bucket.module->launch(bucket.plans[ready], &call, stream);
    } else {
      bucket.module->launch(bucket.plan_at(extent), &call, stream);
    }
  };
  if (pool_ && call.data == nullptr) {
    const WorkspacePool::Loan loan = pool_->borrow(stream);
    call = loan.workspace();
    go();
  } else {
    check_workspace(call, workspace_bytes_);
    go();
  }
}

void Dispatcher::replace(const Task& task, const Winner& winner) {
  Table next = table();
  const auto bucket = std::ranges::find(next.buckets, winner.record.key.extent, &Bucket::extent);
  next.results.at(static_cast<std::size_t>(bucket - next.buckets.begin())) =
      result_of(task, winner, device_->limits());
  *bucket = add_bucket(winner, (*bucket)->first, bucket + 1 == next.buckets.end());
  current_.store(&tables_.emplace_back(std::move(next)), std::memory_order_release);
}

bool Dispatcher::InProcess::is_this() const { return owner == getpid(); }

void Dispatcher::InProcess::operator()(Waiting* waiting) const {
  if (is_this()) delete waiting;
}

void Dispatcher::begin_tuning() { waiting_ = {new Waiting, InProcess{getpid()}}; }

void Dispatcher::end_tuning() {
  const std::scoped_lock lock(waiting_->mutex);
  waiting_->tuning = false;
  waiting_->ended.notify_all();
}

bool Dispatcher::wait(std::optional<double> seconds) const {
  if (!waiting_ || !waiting_.get_deleter().is_this()) return true;
  std::unique_lock lock(waiting_->mutex);
  const auto ended = [&] { return !waiting_->tuning; };
  constexpr double longest_s = 1e9;  // more would overflow the clock
  const double limit_s = std::min(seconds.value_or(longest_s), longest_s);
  return limit_s > 0 ? waiting_->ended.wait_for(lock, std::chrono::duration<double>(limit_s), ended)
                     : ended();
}

}  // namespace detail

AnyPrepared::AnyPrepared(std::shared_ptr<const detail::Dispatcher> dispatcher)
    : dispatcher_(std::move(dispatcher)), kind_(dispatcher_->kind()) {}

const std::vector<Result>& AnyPrepared::results() const { return dispatcher_->results(); }

void AnyPrepared::wait() const { static_cast<void>(dispatcher_->wait(std::nullopt)); }

bool AnyPrepared::wait_for(double seconds) const { return dispatcher_->wait(seconds); }

std::size_t AnyPrepared::workspace_bytes() const { return dispatcher_->workspace_bytes(); }

void AnyPrepared::launch(Workspace& call, std::int64_t extent, Stream stream) const {
  dispatcher_->launch(call, extent, stream);
}

}  // namespace kiln
