// What the devices that live in this process share: its memory, and loading code into it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "jit/device/device.hpp"

namespace kiln::detail {

// Loaded from memory, so it works where the cache and the temporary folder are mounted noexec.
class SharedObject {
 public:
  // Throws bad_variant if the loader refuses the bytes, and unavailable if this process may load no code.
  explicit SharedObject(std::span<const std::byte> binary);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  // Throws bad_variant if there is none.
  [[nodiscard]] void* symbol(const std::string& name) const;
  // Throws bad_variant if one has too little room.
  void fill_constants(const Linkage& linkage) const;

 private:
  int descriptor_ = -1;
  void* handle_ = nullptr;
};

class HostDevice : public Device {
 public:
  [[nodiscard]] bool is_asynchronous() const override { return false; }
  // Pages cost nothing until they are touched.
  std::unique_ptr<Memory> allocate(std::size_t bytes) override;
  void write(std::byte* to, const void* host, std::size_t bytes) override;
  void read(void* host, const std::byte* from, std::size_t bytes) override;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override;
  void fill(std::byte* to, std::byte value, std::size_t bytes) override;
  void run(const std::function<void(Stream)>& work) override;
  double time(const std::function<void(Stream)>& work) override;
};

}  // namespace kiln::detail
