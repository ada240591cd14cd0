// Reorders weights, once, into the layout that a device reads fastest. The packed copy replaces the original.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel_templates/common/call.hpp"
#include "kiln/plan.hpp"
#include "kiln/policy/format.hpp"

namespace kiln {

Layout preferred_layout(const Format& format, DeviceKind kind);

// The size of an n x k matrix in a layout.
std::size_t packed_bytes(const Format& format, Layout layout, std::int64_t n, std::int64_t k);

// From GGUF rows to `layout`, both in host memory that does not overlap.
void pack(const Format& format, Layout layout, std::int64_t n, std::int64_t k, const void* rows,
          void* packed);

// The reverse.
void unpack(const Format& format, Layout layout, std::int64_t n, std::int64_t k, const void* packed,
            void* rows);

}  // namespace kiln
