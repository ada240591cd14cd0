#include "jit/worker/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "jit/support/hash.hpp"
#include "jit/support/stop.hpp"
#include "jit/support/stopwatch.hpp"
#include "jit/worker/program.hpp"
#include "jit/worker/venue.hpp"

namespace kiln::detail {
namespace {

constexpr double opening_limit_s = 20;

// What a very poor variant may take for all of a workload's cases.
double first_allowance_s(const Cost& cost, const Device& device) {
  if (cost.flops == 0 && !device.is_timed()) return cost.bytes / 2e5;  // its work is not known
  return cost.flops / (device.is_timed() ? 2.5e8 : 2.5e6) + cost.bytes / 5e7;
}

// The same at every extent, so that one death is enough.
std::string journal_key(const Runnable& variant, const std::string& contract, const Device& device) {
  std::string text = fmt::format("{}|{}|{}|{}", variant.image ? variant.image->code : "", contract,
                                 device.info().name, device.limits().compute_units);
  for (const Stage& stage : variant.plan(7))
    text += fmt::format("|{},{},{},{}", stage.grid.x, stage.grid.y, stage.block.x, stage.shared_bytes);
  return hash_text(text);
}

class SupervisedRig final : public Rig {
 public:
  SupervisedRig(Supervisor& supervisor, Staging staging)
      : supervisor_(supervisor), staging_(std::move(staging)), venue_(open_venue()) {}

  double check(const Runnable& variant) override {
    const std::string key = key_of(variant);
    if (const auto why = supervisor_.journal().objection(key)) throw Error(ErrorKind::bad_variant, *why);
    const double nmse = run(variant, key, 0).nmse;
    supervisor_.journal().acquit(key);
    if (!staging_.has_reference && !yardstick_) {
      yardstick_ = variant;
      venue_has_answers_ = true;
    }
    return nmse;
  }

  Lap time(const Runnable& variant, int launches) override {
    const std::string key = key_of(variant);
    if (const auto found = condemned_.find(key); found != condemned_.end())
      throw Error(ErrorKind::bad_variant, found->second);
    return run(variant, key, std::max(launches, 1)).lap;
  }

 private:
  [[nodiscard]] std::string key_of(const Runnable& variant) const {
    return journal_key(variant, staging_.contract, supervisor_.device());
  }

  [[nodiscard]] double allowance_s() const {
    const double first = first_allowance_s(staging_.cost, supervisor_.device());
    return slowest_check_s_ && supervisor_.device().is_timed() ? std::min(first, 100 * *slowest_check_s_)
                                                               : first;
  }

  std::unique_ptr<Venue> open_venue() {
    std::unique_ptr<Venue> venue = in_worker(supervisor_, staging_);
    return venue ? std::move(venue) : in_process(supervisor_, staging_);
  }

  void leave_venue() {
    venue_.reset();
    venue_has_answers_ = false;
  }

  Finding run(const Runnable& variant, const std::string& key, int launches) {
    for (int endings = 0;;) {
      throw_if_stopped();
      if (!venue_) venue_ = open_venue();
      try {
        if (yardstick_ && !venue_has_answers_) {
          venue_->run({*yardstick_, key_of(*yardstick_), 0, allowance_s()});
          venue_has_answers_ = true;
        }
        const Stopwatch clock;
        // A meter may ask for any number of launches.
        const double allowed = allowance_s() + std::max(launches - 1, 0) * launch_s_;
        const Finding finding = venue_->run({variant, key, launches, allowed});
        if (launches > 0) launch_s_ = 4 * clock.seconds() / launches;
        if (launches == 0) slowest_check_s_ = std::max(slowest_check_s_.value_or(0), clock.seconds());
        return finding;
      } catch (const NeedsThisProcess& needs) {
        supervisor_.warn_of_no_worker(needs.why);
        leave_venue();
        venue_ = in_process(supervisor_, staging_);
      } catch (const WorkerEnded& ended) {
        const bool had_started = !yardstick_ || venue_has_answers_;
        leave_venue();
        if (had_started && ended.is_own_doing()) condemn(variant, key, ended);
        if (++endings == 2) give_up(had_started, ended);
      }
    }
  }

  // A worker is killed for lack of memory. That is the variant's doing only if another ran with the same
  // data.
  [[noreturn]] void give_up(bool had_started, const WorkerEnded& ended) const {
    if (!had_started)
      throw Error(ErrorKind::failed,
                  "the variant that gives the answers ended two workers (" + ended.detail + ")");
    const bool has_no_room = ended.how == WorkerEnded::How::killed && !slowest_check_s_;
    throw Error(has_no_room ? ErrorKind::out_of_memory : ErrorKind::bad_variant,
                "two workers ended while they ran it (" + ended.detail + ")");
  }

  [[noreturn]] void condemn(const Runnable& variant, const std::string& key, const WorkerEnded& ended) {
    const std::string why = ended.how == WorkerEnded::How::overdue
                                ? fmt::format("{}, or needs over {:.3g} s (see trial_limit_s)", hung,
                                              supervisor_.limit_s() + allowance_s())
                                : fmt::format("{} ({})", crashed, ended.detail);
    if (variant.image) supervisor_.journal().condemn(key, why);
    condemned_.emplace(key, why);
    throw Error(ErrorKind::bad_variant, why);
  }

  Supervisor& supervisor_;
  Staging staging_;
  std::unique_ptr<Venue> venue_;
  double launch_s_ = 0;  // ample for one launch of the variant that was timed last
  std::optional<double> slowest_check_s_;
  std::optional<Runnable> yardstick_;  // a new venue runs it first
  bool venue_has_answers_ = false;
  std::map<std::string, std::string> condemned_;  // by key, why: the best so far is timed beside each trial
};

}  // namespace

Supervisor::Supervisor(const Options& options, Device& device, const std::filesystem::path& journal_folder)
    : options_(options),
      device_(device),
      journal_(journal_folder, options.trial_limit_s),
      program_(find_worker(options.worker)) {}

std::unique_ptr<Rig> Supervisor::make_rig(Staging staging) {
  journal_.review_deaths();
  return std::make_unique<SupervisedRig>(*this, std::move(staging));
}

void Supervisor::refuse_if_condemned(const Runnable& variant, const std::string& contract) {
  journal_.review_deaths();
  if (const auto why = journal_.objection(journal_key(variant, contract, device_)))
    throw Error(ErrorKind::bad_variant, *why);
}

std::unique_ptr<Worker> Supervisor::start_worker() {
  if (program_.empty()) return nullptr;
  const DeviceInfo& info = device_.info();
  const wire::Open open{options_.device.empty() ? info.id : options_.device,
                        device_.limits().kind == DeviceKind::cpu ? device_.limits().compute_units : 0,
                        device_.driver_file(), info.name, info.target};
  for (int attempt = 0;; ++attempt) {
    try {
      auto worker = std::make_unique<Worker>(program_);
      const wire::Reply reply = worker->ask(open, opening_limit_s);
      if (reply.status == wire::Reply::Status::done) return worker;
      warn_of_no_worker(fmt::format("the worker cannot use {}: {}", info.id, reply.message()));
      if (reply.kind == ErrorKind::out_of_memory) return nullptr;
    } catch (const WorkerEnded& ended) {
      if (!ended.is_own_doing() && attempt == 0) continue;
      const std::string why = fmt::format("{} does not work as kiln's worker ({})", program_, ended.detail);
      if (options_.worker) throw Error(ErrorKind::invalid_input, why);
      warn_of_no_worker(why);
    }
    program_.clear();
    return nullptr;
  }
}

void Supervisor::warn_of_no_worker(const std::string& why) {
  if (std::exchange(warned_, true) || !options_.log) return;
  options_.log(LogLevel::warning,
               "untried variants will run in this process, which a bad one can end: " + why);
}

}  // namespace kiln::detail
