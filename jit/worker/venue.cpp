#include "jit/worker/venue.hpp"

#include <fmt/format.h>

#include "jit/device/program_cache.hpp"
#include "jit/measure/local_rig.hpp"
#include "jit/worker/marker.hpp"

namespace kiln::detail {
namespace {

using Status = wire::Reply::Status;

constexpr double staging_limit_s = 600;
constexpr double suspicious_s = 1;

class InWorker final : public Venue {
 public:
  InWorker(Supervisor& supervisor, std::unique_ptr<Worker> worker, const Staging& staging)
      : supervisor_(supervisor), worker_(std::move(worker)) {
    {
      const wire::Request request = staging.workload();
      for (const Case& each : std::get<Workload>(request).cases) extents_.push_back(each.extent);
      finding_of(ask(request, staging_limit_s));
    }
    finding_of(ask(wire::Allocate{staging.workspace_bytes, staging.cold}, staging_limit_s));
  }
  InWorker(const InWorker&) = delete;
  InWorker& operator=(const InWorker&) = delete;

  ~InWorker() override {
    if (!worker_) return;
    try {
      ask(wire::Release{}, supervisor_.limit_s());
      supervisor_.keep(std::move(worker_));
    } catch (...) {  // NOLINT(bugprone-empty-catch): the worker is gone, and its memory with it
    }
  }

  Finding run(const Attempt& attempt) override {
    if (!attempt.variant.image) throw NeedsThisProcess{"the variant is part of this program"};
    if (!worker_) throw WorkerEnded{WorkerEnded::How::killed, "it was stopped"};
    const Image& image = *attempt.variant.image;
    wire::Request request =
        wire::Trial{image.key, {}, image.plan, {}, attempt.variant.precision, attempt.launches};
    auto& trial = std::get<wire::Trial>(request);
    for (const std::int64_t extent : extents_) trial.plans[extent] = attempt.variant.plan(extent);
    const double limit_s = supervisor_.limit_s() + attempt.allowance_s;
    wire::Reply reply = ask(request, limit_s);
    if (reply.status == Status::needs_binary) {
      trial.binary = image.bytes;
      if (image.linkage) trial.linkage = *image.linkage;
      reply = ask(request, limit_s + building_s(image));
    }
    if (reply.status == Status::not_loaded && reply.kind != ErrorKind::out_of_memory) {
      module_of(supervisor_.device(), attempt.variant);
      throw NeedsThisProcess{"in the worker, " + reply.message()};
    }
    return finding_of(reply);
  }

 private:
  // Some drivers compile while they load or first launch, which for a large template takes far longer than a
  // trial.
  [[nodiscard]] double building_s(const Image& image) const {
    if (dynamic_cast<const ProgramBuilder*>(&supervisor_.device()) == nullptr) return 0;
    return supervisor_.limit_s() * (image.linkage ? 2 : 20);
  }

  wire::Reply ask(const wire::Request& request, double limit_s) {
    std::unique_ptr<Worker> busy = std::move(worker_);  // an exception takes it along
    const wire::Reply reply = busy->ask(request, limit_s);
    if (reply.status == Status::device_lost) throw WorkerEnded{WorkerEnded::How::crashed, fault_of(reply)};
    worker_ = std::move(busy);
    return reply;
  }

  // Without the advice to restart, which has been followed.
  static std::string fault_of(const wire::Reply& reply) {
    const std::string message = reply.message();
    return message.substr(0, message.find(". "));
  }

  static Finding finding_of(const wire::Reply& reply) {
    if (reply.status != Status::done) throw Error(reply.kind, reply.message());
    return reply.finding;
  }

  Supervisor& supervisor_;
  std::unique_ptr<Worker> worker_;
  std::vector<std::int64_t> extents_;
};

class InProcess final : public Venue {
 public:
  InProcess(Supervisor& supervisor, const Staging& staging)
      : supervisor_(supervisor),
        rig_(supervisor.device(), std::make_shared<Workload>(staging.workload()), staging.workspace_bytes,
             staging.cold),
        marker_(supervisor.journal().folder()) {}

  Finding run(const Attempt& attempt) override {
    // The caller's own kernels may have done it.
    const bool was_lost = supervisor_.device().is_lost();
    const Marker::Run running(marker_, attempt.key, suspicious_s + attempt.allowance_s,
                              supervisor_.limit_s() + attempt.allowance_s);
    try {
      return examine(rig_, attempt.variant, attempt.launches);
    } catch (const Error& error) {
      if (!was_lost && supervisor_.device().is_lost())
        supervisor_.journal().condemn(attempt.key, fmt::format("{} on the GPU ({})", crashed, error.what()));
      throw;
    }
  }

 private:
  Supervisor& supervisor_;
  LocalRig rig_;
  Marker marker_;
};

}  // namespace

std::unique_ptr<Venue> in_worker(Supervisor& supervisor, const Staging& staging) {
  std::unique_ptr<Worker> worker = supervisor.take_kept();
  for (int started = 0;;) {
    if (!worker) {
      worker = supervisor.start_worker();
      if (!worker) return nullptr;
      ++started;
    }
    try {
      return std::make_unique<InWorker>(supervisor, std::exchange(worker, nullptr), staging);
    } catch (const WorkerEnded& ended) {
      if (started < 2) continue;
      throw Error(ended.is_own_doing() ? ErrorKind::failed : ErrorKind::out_of_memory,
                  "the worker ended while it set up the test data (" + ended.detail + ")");
    }
  }
}

std::unique_ptr<Venue> in_process(Supervisor& supervisor, const Staging& staging) {
  return std::make_unique<InProcess>(supervisor, staging);
}

}  // namespace kiln::detail
