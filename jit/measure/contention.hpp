// Notices when other work keeps this process's threads off their cores.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace kiln::detail {

class WaitWatch {
 public:
  // The longest that any one thread has been ready to run, but without a core, since this was made. 0 where
  // the kernel keeps no such account.
  [[nodiscard]] double longest_us() const;
  // Whether that is too little to matter to work that took so long.
  [[nodiscard]] bool spared(double span_us) const;

 private:
  using Waits = std::map<std::string, std::uint64_t>;  // nanoseconds, by thread
  static Waits read();

  Waits before_ = read();
};

// Whether so many threads could each have a core now. Takes about 10 ms.
bool cores_are_free(int threads);

}  // namespace kiln::detail
