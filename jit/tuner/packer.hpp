// Chooses and builds what a bundle holds for one bucket.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "jit/cache/bundle.hpp"
#include "jit/cache/store.hpp"
#include "jit/tuner/workshop.hpp"

namespace kiln::detail {

// One target's compiler, and all that it has built: buckets and batch sizes share many variants.
struct Toolchain {
  std::unique_ptr<Compiler> compiler;
  std::string why_none = "compiling is turned off";
  std::map<std::string, Binary> built;
};

Toolchain open_toolchain(const FoundTarget& found, const Options& options);

// Adds to `packed` the winners that the store and the bundles hold for this target, or else a shortlist.
void pack_bucket(const Options& options, Toolchain& toolchain, Workshop& workshop, std::int64_t extent,
                 Store& store, std::span<const Bundle* const> bundles, Bundle& packed);

}  // namespace kiln::detail
