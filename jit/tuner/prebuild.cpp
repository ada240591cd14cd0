#include "kiln/prebuild.hpp"

#include <array>

#include "jit/cache/record_set.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/engine.hpp"
#include "jit/tuner/packer.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace {

// The serving machine's threads are not known, and this machine's must not change the bundle.
constexpr int serving_threads = 8;

}  // namespace

struct Prebuilder::State {
  explicit State(Options given)
      : options(std::move(given)),
        store(detail::open_store(options)),
        bundled(detail::read_bundles(options)) {}

  Options options;
  detail::Store store;
  detail::Bundle bundled;
  std::map<std::string, detail::Toolchain> toolchains;
};

Prebuilder::Prebuilder(Options options) {
  detail::check_options(options);
  state_ = std::make_shared<State>(std::move(options));
}

Bytes Prebuilder::build(const Task& task, const std::string& arch, std::span<const Bytes> known) {
  const Options& options = state_->options;
  detail::FoundTarget found = detail::find_target(arch);
  DeviceLimits& limits = found.target.limits;
  if (limits.kind == DeviceKind::cpu)
    limits.compute_units = options.threads > 0 ? options.threads : serving_threads;
  if (!state_->toolchains.contains(found.target.name))
    state_->toolchains.emplace(found.target.name, detail::open_toolchain(found, options));

  const detail::Bundle given = detail::read_bundles({.bundle_images = {known.begin(), known.end()}});
  const std::array<const detail::Bundle*, 2> bundles = {&state_->bundled, &given};
  const Task served = options.deterministic ? detail::deterministic_task(task, limits) : task;
  detail::Workshop workshop(served, *found.backend, found.target, options.include_dirs);
  detail::Bundle packed;
  for (const std::int64_t extent : detail::bucket_extents(task.extent))
    detail::pack_bucket(options, state_->toolchains.at(found.target.name), workshop, extent, state_->store,
                        bundles, packed);
  return detail::image_of(packed);
}

Prebuilt join_bundles(std::span<const Bytes> parts, const std::string& file) {
  detail::Bundle all = detail::read_bundles({.bundle_images = {parts.begin(), parts.end()}});
  detail::RecordSet records;
  for (const detail::Record& record : all.records) records.add(record);
  detail::Bundle joined{records.all(), {}};
  for (const detail::Record& record : joined.records)
    joined.binaries.insert(all.binaries.extract(record.binary));
  return {static_cast<int>(joined.binaries.size()), detail::write_bundle(joined, file)};
}

Prebuilt prebuild(const std::vector<Task>& tasks, const std::vector<std::string>& archs,
                  const std::string& file, const Options& options) {
  if (archs.empty())
    throw Error(ErrorKind::invalid_input, "prebuild needs an architecture, such as sm_90 or native");
  for (const std::string& arch : archs) detail::find_target(arch);  // a wrong name is refused before any work
  Options inputs = options;
  std::erase(inputs.bundles, file);  // the same options may serve from it afterwards
  Prebuilder prebuilder(std::move(inputs));
  std::vector<Bytes> parts;
  for (const std::string& arch : archs) {
    for (const Task& task : tasks) {
      parts.push_back(prebuilder.build(task, arch));
      const double done =
          static_cast<double>(parts.size()) / static_cast<double>(tasks.size() * archs.size());
      if (options.progress) options.progress({arch + " " + detail::describe(task, task.extent.max), done});
    }
  }
  return join_bundles(parts, file);
}

}  // namespace kiln
