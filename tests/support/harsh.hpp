// Threads and memory that a careless CPU kernel does not survive.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>

#include "kiln/executor.hpp"

namespace kiln::test {

// More threads than cores, one after another, last first.
struct Backwards final : Executor {
  void run(std::span<const CpuStage> stages, const void* call, int /*threads*/) override {
    for (const CpuStage stage : stages) {
      for (int thread = 4; thread >= 0; --thread) stage(call, thread, 5);
    }
  }
};

// Bytes that end where an unreadable page begins.
class AtAnEdge {
 public:
  explicit AtAnEdge(std::size_t bytes)
      : bytes_(bytes),
        room_((bytes / page + 1) * page),
        start_(static_cast<char*>(
            mmap(nullptr, room_ + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(start_ + room_, page, PROT_NONE);
  }
  AtAnEdge(const AtAnEdge&) = delete;
  AtAnEdge& operator=(const AtAnEdge&) = delete;
  ~AtAnEdge() { munmap(start_, room_ + page); }

  [[nodiscard]] void* data() const { return start_ + room_ - bytes_; }

 private:
  static constexpr std::size_t page = 65536;
  std::size_t bytes_;
  std::size_t room_;
  char* start_;
};

}  // namespace kiln::test
