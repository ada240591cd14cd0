// What a variant's binary does, apart from what it is called.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace kiln::detail {

struct MachineCode {
  std::string hash;                       // of its instructions and constants; empty if it cannot be read
  std::int64_t static_shared_bytes = -1;  // the most of any stage; -1 where the binary does not say
};

MachineCode machine_code_of(std::span<const std::byte> binary);

}  // namespace kiln::detail
