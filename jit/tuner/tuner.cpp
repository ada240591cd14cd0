#include "kiln/tuner.hpp"

#include <mutex>
#include <set>

#include "jit/tuner/engine.hpp"
#include "jit/tuner/prepare.hpp"

namespace kiln {
namespace {

Tuner& global_tuner(std::optional<Options> options) {
  static std::mutex mutex;
  static std::optional<Tuner> tuner;
  const std::scoped_lock lock(mutex);
  if (tuner && options) {
    throw Error(ErrorKind::invalid_input,
                "the process-wide tuner exists already; give its options at the first call of Tuner::global");
  }
  return tuner ? *tuner : tuner.emplace(std::move(options).value_or(Options{}));
}

}  // namespace

Tuner::Tuner(Options options) : engine_(std::make_shared<detail::Engine>(std::move(options))) {}

Tuner& Tuner::global() { return global_tuner(std::nullopt); }

Tuner& Tuner::global(Options options) { return global_tuner(std::move(options)); }

AnyPrepared Tuner::prepare(const Task& task) { return detail::prepare(*engine_, task); }

const Options& Tuner::options() const { return engine_->options(); }

const DeviceInfo& Tuner::device() const { return engine_->device()->info(); }

const DeviceLimits& Tuner::limits() const { return engine_->device()->limits(); }

DeviceInfo Tuner::platform() {
  const auto lock = engine_->lock();
  DeviceInfo info = device();
  if (!info.bandwidth_gbs) info.bandwidth_gbs = engine_->instruments().bandwidth_gbs();
  if (!info.peak_tflops) info.peak_tflops = engine_->instruments().peak_tflops();
  return info;
}

std::optional<double> Tuner::measured_bandwidth_gbs() {
  const auto lock = engine_->lock();
  return engine_->instruments().bandwidth_gbs();
}

void Tuner::save_cache(const std::string& path) { engine_->store().save(path); }

void Tuner::clear_cache() {
  const auto lock = engine_->lock();
  engine_->store().clear();
}

Statistics Tuner::statistics() const {
  const std::vector<detail::RecordKey> keys = engine_->store().keys();
  std::set<std::string> backends;
  std::set<std::string> operations;
  for (const detail::RecordKey& key : keys) {
    backends.insert(key.backend);
    operations.insert(key.op);
  }
  const detail::Tally& tally = engine_->tally();
  return {.cached = keys.size(),
          .backends = {backends.begin(), backends.end()},
          .operations = {operations.begin(), operations.end()},
          .hits = tally.hits,
          .misses = tally.misses,
          .tuning_seconds = tally.tuning_seconds};
}

int Tuner::compiled() const { return engine_->compiled(); }

Buffer Tuner::allocate(std::size_t bytes) const { return {engine_->device(), bytes}; }

std::shared_ptr<detail::Device> detail::device_of(const Tuner& tuner) { return tuner.engine_->device(); }

detail::Engine& detail::engine_of(const Tuner& tuner) { return *tuner.engine_; }

}  // namespace kiln
