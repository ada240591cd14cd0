// The peers' side of the counts: ggml-cuda for matmul, and CUB for the memory-bound operations.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "bench/sass/listing.hpp"
#include "bench/sass/subjects.hpp"
#include "jit/compile/cubin.hpp"

namespace kiln::bench {

// All empty where no peer's source is at hand.
struct PeerCount {
  std::optional<std::string> kernel;
  std::optional<int> registers;
  std::optional<int> load_bits;  // its widest
  std::optional<double> instructions_per_weight;
};

class Peers {
 public:
  // It holds the CUBINs of sass/peer.cu and gpu/cub.cu, such as peer.sm_90.cubin.
  explicit Peers(std::string folder) : folder_(std::move(folder)) {}

  // Throws if a kernel that should be there is not.
  PeerCount count(const Subject& subject);

 private:
  struct Binary {
    Listing listing;
    detail::Cubin cubin;
  };

  const Binary& binary(const std::string& name, const std::string& arch);

  std::string folder_;
  std::map<std::string, Binary> binaries_;
};

}  // namespace kiln::bench
