// Device memory is the host's, with a page after each allocation that traps.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "tests/standin/state.hpp"

namespace standin {
namespace {

constexpr double copied_bytes_per_us = 1e5;

char* pointer(Address address) {
  return reinterpret_cast<char*>(address);
}  // NOLINT(performance-no-int-to-ptr)

std::size_t total_bytes() { return static_cast<std::size_t>(setting("MEMORY", 4L << 30)); }

void check_range(Address address, std::size_t bytes) {
  require(is_allocated(current(), address, bytes), invalid_value);
}

// The addresses stay taken, so that a stale pointer is never mistaken for a new one.
void release(Address address, std::size_t bytes) {
  require(
      mmap(pointer(address), bytes, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
      invalid_value);
  state().released[address] = bytes;
}

}  // namespace

bool is_allocated(const Context& context, Address address, std::size_t bytes) {
  auto found = state().allocations.upper_bound(address);
  if (found == state().allocations.begin()) return false;
  const auto& [begin, allocation] = *--found;
  return allocation.owner == &context && bytes <= allocation.bytes &&
         address - begin <= allocation.bytes - bytes;
}

// That a page is mapped is too little: a float and its padding can point into a sanitizer's reserves.
bool holds_data(Address address) {
  if (auto found = state().released.upper_bound(address); found != state().released.begin()) {
    const auto& [begin, bytes] = *--found;
    if (address - begin <= bytes) return true;
  }
  if (std::ranges::any_of(state().allocations,
                          [&](const auto& entry) { return address - entry.first <= entry.second.bytes; })) {
    return true;
  }
  const auto page = static_cast<Address>(getpagesize());
  unsigned char resident = 0;
  return mincore(pointer(address / page * page), 1, &resident) == 0 && (resident & 1) != 0;
}

void free_memory_of(const Context& context) {
  std::erase_if(state().allocations, [&](const auto& entry) {
    if (entry.second.owner == &context) release(entry.first, entry.second.bytes);
    return entry.second.owner == &context;
  });
}

STANDIN_API cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  return serve(__func__, [&] { *bytes = total_bytes(); });
}

STANDIN_API cuMemAlloc_v2(Address* out, std::size_t bytes) {
  return serve(__func__, [&] {
    Context& context = current();
    unsafe_call();
    require(bytes != 0, invalid_value);
    std::size_t used = 0;
    for (const auto& [address, allocation] : state().allocations) used += allocation.bytes;
    require(used <= total_bytes() && bytes <= total_bytes() - used, out_of_memory);
    void* data = mmap(nullptr, bytes + static_cast<std::size_t>(getpagesize()), PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(data != MAP_FAILED && mprotect(data, bytes, PROT_READ | PROT_WRITE) == 0, out_of_memory);
    *out = reinterpret_cast<Address>(data);
    state().allocations[*out] = {&context, bytes};
  });
}

STANDIN_API cuMemFree_v2(Address address) {
  return serve(__func__, [&] {
    require(state().allocations.contains(address), invalid_value);
    check_range(address, 0);
    unsafe_call();
    wait_for(current());
    release(address, state().allocations.extract(address).mapped().bytes);
  });
}

STANDIN_API cuMemcpyHtoDAsync_v2(Address to, const void* host, std::size_t bytes, CUstream_st* stream) {
  return serve(__func__, [&] {
    check_range(to, bytes);
    enqueue(find_stream(stream), [to, staged = std::string(static_cast<const char*>(host), bytes)](bool) {
      staged.copy(pointer(to), staged.size());
    });
  });
}

STANDIN_API cuMemcpyDtoHAsync_v2(void* host, Address from, std::size_t bytes, CUstream_st* stream) {
  return serve(__func__, [&] {
    check_range(from, bytes);
    enqueue(find_stream(stream), [=](bool) { std::memcpy(host, pointer(from), bytes); });
  });
}

STANDIN_API cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, CUstream_st* stream) {
  return serve(__func__, [&] {
    check_range(to, bytes);
    check_range(from, bytes);
    require(to + bytes <= from || from + bytes <= to, invalid_value);
    enqueue(find_stream(stream), [=](bool timed) {
      state().clock_us += static_cast<double>(bytes) / copied_bytes_per_us;
      if (!timed) std::memcpy(pointer(to), pointer(from), bytes);
    });
  });
}

STANDIN_API cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, CUstream_st* stream) {
  return serve(__func__, [&] {
    check_range(to, bytes);
    enqueue(find_stream(stream), [=](bool) { std::memset(pointer(to), value, bytes); });
  });
}

}  // namespace standin
