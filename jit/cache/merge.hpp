// Merging, with entries that are only in memory among the sources.
#pragma once

#include <string>
#include <vector>

#include "jit/cache/bundle.hpp"
#include "kiln/cache.hpp"

namespace kiln::detail {

struct MergeSources {
  std::vector<std::string> paths;
  bool allow_shared = false;
  Bundle in_memory = {};  // comes last
};

CacheMerge merge_to_folder(const MergeSources& sources, const std::string& folder);
CacheMerge merge_to_bundle(MergeSources sources, const std::string& file);

}  // namespace kiln::detail
