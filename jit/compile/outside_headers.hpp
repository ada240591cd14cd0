// Headers that the host compiler finds only because the environment says where: through $KILN_CXXFLAGS,
// $CPATH or $CPLUS_INCLUDE_PATH. They may be whole libraries, so they are hashed for the key, and not
// expanded.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

class OutsideHeaders {
 public:
  OutsideHeaders();

  // With all that it includes, whatever condition surrounds that. One that is in no such folder is passed
  // over.
  void add(std::string_view name);
  // Those that $KILN_CXXFLAGS names with -include.
  void add_forced();
  // Empty if there were none.
  [[nodiscard]] std::string hash() const;

 private:
  std::vector<std::filesystem::path> folders_;
  std::vector<std::string> forced_;
  std::set<std::filesystem::path> seen_;
  std::string hashes_;
};

}  // namespace kiln::detail
