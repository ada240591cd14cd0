// The finished parts of a bundle, in the folder FILE.parts, for a run that loses a rank. The library reuses
// only what is still current, and trouble with the folder costs no more than building a part again.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/kiln/letter.hpp"

namespace kiln::cli {

class KeptParts {
 public:
  KeptParts(const std::string& bundle, int threads) : folder_(bundle + ".parts"), threads_(threads) {}

  [[nodiscard]] std::optional<Bytes> find(const Order& order) const;
  void keep(const Order& order, const Bytes& part) const;
  void remove() const;

 private:
  [[nodiscard]] std::string file_of(const Order& order) const;
  [[nodiscard]] bool is_ours() const;

  std::filesystem::path folder_;
  int threads_;
};

}  // namespace kiln::cli
