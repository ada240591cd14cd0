// For a device whose driver compiles a binary further when it is loaded: where the results are kept.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kiln/workload.hpp"

namespace kiln::detail {

// Both are safe from any thread. A key is a hash_text.
struct ProgramCache {
  std::function<std::optional<Bytes>(const std::string& key)> find;
  std::function<void(const std::string& key, const Bytes& program)> put;
};

// Such a Device is also one of these.
class ProgramBuilder {
 public:
  // To be called before the first load, if at all.
  virtual void keep_programs_in(ProgramCache cache) = 0;

 protected:
  ~ProgramBuilder() = default;
};

}  // namespace kiln::detail
