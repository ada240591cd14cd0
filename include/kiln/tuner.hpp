// Turns a problem into its fastest correct variant on one device, and remembers it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/device.hpp"
#include "kiln/meter.hpp"
#include "kiln/options.hpp"
#include "kiln/policy/erase.hpp"
#include "kiln/prepared.hpp"
#include "kiln/result.hpp"
#include "kiln/task.hpp"
#include "kiln/tuned.hpp"

namespace kiln {

class Tuner;
struct Explanation;  // kiln/cache.hpp

namespace detail {
class Engine;
std::shared_ptr<Device> device_of(const Tuner& tuner);
Engine& engine_of(const Tuner& tuner);
}  // namespace detail

struct Statistics {
  // Of the cache, and of the winners that are kept in memory.
  std::size_t cached = 0;
  std::vector<std::string> backends;
  std::vector<std::string> operations;
  // Of this tuner's life, counted in buckets.
  std::size_t hits = 0;
  std::size_t misses = 0;
  double tuning_seconds = 0;
};

// Safe to share between threads. On a GPU it uses the context that is current when it is made, if that
// belongs to the device, and else the device's primary context.
class Tuner {
 public:
  explicit Tuner(Options options = {});

  // The process's one tuner. The first call makes it; after that, options are refused.
  static Tuner& global();
  static Tuner& global(Options options);

  template <class Op, class KernelList = typename Op::Kernels>
  Prepared<Op> prepare(const typename Op::Problem& problem) {
    return {prepare(make_task<Op, KernelList>(problem)), problem};
  }
  AnyPrepared prepare(const Task& task);

  // A built-in operation of one shape: its sizes in order, or its fields by name.
  TunedOperation tune_operation(std::string_view operation, const Fields& shape,
                                std::string_view type = "f32");
  TunedOperation tune_operation(std::string_view operation, const std::vector<std::int64_t>& sizes,
                                std::string_view type = "f32");
  TunedOperation tune_operation(std::string_view operation, std::initializer_list<std::int64_t> sizes,
                                std::string_view type = "f32") {
    return tune_operation(operation, std::vector(sizes), type);
  }
  TunedOperation tune_matmul(std::int64_t m, std::int64_t n, std::int64_t k, std::string_view type = "f32") {
    return tune_operation("matmul", {m, n, k}, type);
  }

  // Checks variants against the reference: of each kernel, its default and a seeded sample, `samples` in all.
  Verification verify(const Task& task, int samples);

  [[nodiscard]] const Options& options() const;
  // What was detected.
  [[nodiscard]] const DeviceInfo& device() const;
  [[nodiscard]] const DeviceLimits& limits() const;
  // The same, with a bandwidth and peak arithmetic that cannot be detected measured at the first call.
  DeviceInfo platform();
  // How fast the device reads its memory (on the CPU, with this tuner's threads). Measured at the first call.
  std::optional<double> measured_bandwidth_gbs();
  // Where to start a kernel of your own: threads on a GPU; on the CPU, elements along a block's side.
  [[nodiscard]] int suggested_block_size(std::string_view operation) const;

  // Adds every winner to the cache's folder, or to `path`: a bundle if it is a file or ends in ".kiln", else
  // a folder. Throws if they cannot be written.
  void save_cache(const std::string& path = {});
  // Forgets every winner, on disk and in memory. Bundles and what has been prepared stay as they are.
  void clear_cache();
  // For each bucket, whether a stored winner would serve it, and if not, what has changed.
  std::vector<Explanation> explain(const Task& task);
  // What the cache and the bundles hold for a task, as a bundle in memory, to import on another machine.
  [[nodiscard]] std::vector<std::byte> export_records(const Task& task, bool of_all_devices = false) const;
  // Adds a bundle's measured records to the cache, unless it holds a longer search of the same build.
  void import_records(std::span<const std::byte> bundle);

  [[nodiscard]] Statistics statistics() const;
  // How many variants this tuner has compiled.
  [[nodiscard]] int compiled() const;

  [[nodiscard]] Buffer allocate(std::size_t bytes) const;

 private:
  friend std::shared_ptr<detail::Device> detail::device_of(const Tuner& tuner);
  friend detail::Engine& detail::engine_of(const Tuner& tuner);

  std::shared_ptr<detail::Engine> engine_;
};

}  // namespace kiln
