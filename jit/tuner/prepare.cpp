#include "jit/tuner/prepare.hpp"

#include "jit/tuner/buckets.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/dispatcher.hpp"
#include "jit/tuner/manifest.hpp"
#include "jit/tuner/resolve.hpp"

namespace kiln::detail {
namespace {

AnyPrepared prepare_now(Engine& engine, const Task& task) {
  Workshop workshop = engine.workshop(task);
  std::vector<Winner> winners;
  for (const std::int64_t extent : bucket_extents(task.extent))
    winners.push_back(resolve(engine, workshop, extent));
  return AnyPrepared(std::make_shared<Dispatcher>(
      engine.device(), task, winners, workshop.workspace_bytes(task.extent.max), engine.options().streams));
}

}  // namespace

AnyPrepared prepare(Engine& engine, const Task& task) {
  note_in_manifest(engine.options(), task);
  const auto lock = engine.lock();
  engine.device()->check_ready();
  if (engine.options().deterministic)
    return prepare_now(engine, deterministic_task(task, engine.device()->limits()));
  return prepare_now(engine, task);
}

}  // namespace kiln::detail
