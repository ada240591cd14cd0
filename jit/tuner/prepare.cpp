#include "jit/tuner/prepare.hpp"

#include "jit/tuner/background.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/dispatcher.hpp"
#include "jit/tuner/manifest.hpp"
#include "jit/tuner/resolve.hpp"
#include "jit/tuner/standby.hpp"

namespace kiln::detail {
namespace {

std::shared_ptr<Dispatcher> dispatch(Engine& engine, const Workshop& workshop,
                                     const std::vector<Winner>& winners) {
  const Task& task = workshop.task();
  return std::make_shared<Dispatcher>(engine.device(), task, winners,
                                      workshop.workspace_bytes(task.extent.max), engine.options().streams);
}

AnyPrepared prepare_now(Engine& engine, const Task& task) {
  Workshop workshop = engine.workshop(task);
  std::vector<Winner> winners;
  for (const std::int64_t extent : bucket_extents(task.extent))
    winners.push_back(resolve(engine, workshop, extent));
  return AnyPrepared(dispatch(engine, workshop, winners));
}

AnyPrepared prepare_in_background(Engine& engine, const Task& task) {
  Workshop workshop = engine.workshop(task);
  std::vector<Winner> winners;
  std::vector<std::int64_t> untuned;
  for (const std::int64_t extent : bucket_extents(task.extent)) {
    Standby standby = find_standby(Job(engine, workshop, extent));
    winners.push_back(std::move(standby.winner));
    if (!standby.is_final) untuned.push_back(extent);
  }
  const std::shared_ptr<Dispatcher> dispatcher = dispatch(engine, workshop, winners);
  if (!untuned.empty()) engine.background().add(task, std::move(untuned), dispatcher);
  return AnyPrepared(dispatcher);
}

}  // namespace

AnyPrepared prepare(Engine& engine, const Task& task) {
  note_in_manifest(engine.options(), task);
  const auto lock = engine.lock();
  engine.device()->check_ready();
  if (engine.options().deterministic)
    return prepare_now(engine, deterministic_task(task, engine.device()->limits()));
  return engine.options().background ? prepare_in_background(engine, task) : prepare_now(engine, task);
}

}  // namespace kiln::detail
