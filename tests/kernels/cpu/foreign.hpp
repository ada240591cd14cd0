// A device whose variants run in another process, under qemu-user, on memory that both have mapped.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string>
#include <vector>

#include "jit/device/host.hpp"
#include "kiln/error.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {

class ForeignDevice final : public detail::HostDevice {
 public:
  // A launch copies this much, so pad each Call to it.
  static constexpr std::size_t call_bytes = 1024;

  // `runner` is the command line up to runner.cpp's own arguments.
  explicit ForeignDevice(std::vector<std::string> runner) : runner_(std::move(runner)) {
    const int file = open((folder_ / "memory").c_str(), O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, size) != 0 ||
        mmap(start(), size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) != start()) {
      throw std::runtime_error("cannot map the shared memory");
    }
    close(file);
  }
  ForeignDevice(const ForeignDevice&) = delete;
  ForeignDevice& operator=(const ForeignDevice&) = delete;
  ~ForeignDevice() override { munmap(start(), size); }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] const DeviceLimits& limits() const override { return limits_; }
  [[nodiscard]] bool runs(const std::string& /*target*/) const override { return true; }
  [[nodiscard]] bool is_timed() const override { return false; }
  std::optional<double> measure_bandwidth() override { return std::nullopt; }

  std::unique_ptr<detail::Memory> allocate(std::size_t bytes) override {
    auto piece = std::make_unique<Piece>();
    piece->address = start() + used_;
    used_ += (bytes + 255) / 256 * 256;
    if (used_ > size) throw Error(ErrorKind::out_of_memory, "the shared memory is full");
    return piece;
  }

  std::unique_ptr<detail::Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    write_file(folder_ / "variant.so", {reinterpret_cast<const char*>(binary.data()), binary.size()});
    auto module = std::make_unique<Remote>();
    module->command = runner_;
    module->command.insert(module->command.end(), {folder_ / "variant.so", folder_ / "memory",
                                                   std::to_string(address), std::to_string(plan.count), "3"});
    return module;
  }

 private:
  static constexpr std::uintptr_t address = 0x6000'0000;  // free under qemu and every sanitizer
  static constexpr std::size_t size = std::size_t{256} << 20;
  static std::byte* start() {
    return reinterpret_cast<std::byte*>(address);
  }  // NOLINT(performance-no-int-to-ptr)

  struct Piece final : detail::Memory {
    std::byte* address = nullptr;
    [[nodiscard]] std::byte* data() const override { return address; }
  };

  struct Remote final : detail::Module {
    std::vector<std::string> command;
    void launch(const Plan& /*plan*/, const void* call, Stream /*stream*/) const override {
      std::memcpy(start(), call, call_bytes);
      const Outcome outcome = run_program(command);
      if (outcome.status != 0)
        throw Error(ErrorKind::bad_variant, "status " + std::to_string(outcome.status) + ": " + outcome.err);
    }
  };

  TempFolder folder_;
  std::vector<std::string> runner_;
  DeviceInfo info_;
  DeviceLimits limits_;
  std::size_t used_ = 4096;
};

}  // namespace kiln::test
