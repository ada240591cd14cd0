// The general operations in NVIDIA's libraries. bench/run builds the .cu files here into peers.so, with nvcc.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_templates/common/element.hpp"

namespace kiln::bench {

struct LibraryPeer {
  std::string name;
  // `call` is the operation's Call. Its first launch with each call may allocate.
  std::function<void(const void* call, void* stream)> launch;
};

using LibraryPeers = std::vector<LibraryPeer>;

// Adds every way that it has for calls like this one. Throws std::exception.
extern "C" void add_library_peers(std::string_view op, Element element, const void* call,
                                  LibraryPeers& peers);

}  // namespace kiln::bench
