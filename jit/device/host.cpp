#include "jit/device/host.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <system_error>

#include "jit/device/linkage.hpp"
#include "kernel_templates/source/constants.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

// Between two zones that trap, so that a variant which runs far past an array damages nothing else.
class MappedMemory final : public Memory {
 public:
  explicit MappedMemory(std::size_t bytes)
      : bytes_(std::min(bytes, SIZE_MAX / 2) + 2 * zone_bytes),
        start_(mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start_ != MAP_FAILED && mprotect(data(), bytes, PROT_READ | PROT_WRITE) == 0) return;
    if (start_ != MAP_FAILED) munmap(start_, bytes_);
    throw Error(ErrorKind::out_of_memory, fmt::format("out of memory for {} bytes", bytes));
  }
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;
  ~MappedMemory() override { munmap(start_, bytes_); }

  [[nodiscard]] std::byte* data() const override { return static_cast<std::byte*>(start_) + zone_bytes; }

 private:
  static constexpr std::size_t zone_bytes = std::size_t{2} << 20;  // keeps huge pages aligned

  std::size_t bytes_;
  void* start_;
};

std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

// The loader knows a library by its path. One that could not be unloaded keeps its descriptor, so that no
// later binary gets the same path and with it the old code.
void release(int descriptor) {
  if (void* resident = dlopen(path_of(descriptor).c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    dlclose(resident);
  } else {
    close(descriptor);
  }
}

}  // namespace

SharedObject::SharedObject(std::span<const std::byte> binary)
    : descriptor_(memfd_create("kiln-variant", MFD_CLOEXEC)) {
  if (descriptor_ < 0 ||
      ::write(descriptor_, binary.data(), binary.size()) != static_cast<ssize_t>(binary.size()) ||
      access(path_of(descriptor_).c_str(), R_OK) != 0) {
    const std::string why = std::generic_category().message(errno);
    close(descriptor_);
    throw Error(ErrorKind::unavailable, "cannot load code from a memory file under /proc/self/fd: " + why);
  }
  handle_ = dlopen(path_of(descriptor_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) {
    const std::string why = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc's is per thread
    close(descriptor_);
    const bool forbidden = why.find("failed to map segment") != std::string::npos;
    throw Error(forbidden ? ErrorKind::unavailable : ErrorKind::bad_variant,
                "cannot load the binary: " + why);
  }
}

SharedObject::~SharedObject() {
  dlclose(handle_);
  release(descriptor_);
}

void* SharedObject::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) throw Error(ErrorKind::bad_variant, "the binary has no " + name);
  return address;
}

void SharedObject::fill_constants(const Linkage& linkage) const {
  int number = 0;
  for (const Constant& constant : linkage.constants) {
    const auto* variable = static_cast<const KilnConstant*>(symbol(fmt::format("kiln_constant{}", number++)));
    check_room(constant, variable->bytes);
    std::ranges::copy(constant.bytes, static_cast<std::byte*>(variable->address));
  }
}

std::unique_ptr<Memory> HostDevice::allocate(std::size_t bytes) {
  return std::make_unique<MappedMemory>(bytes);
}

void HostDevice::write(std::byte* to, const void* host, std::size_t bytes) {
  if (bytes != 0) std::memcpy(to, host, bytes);
}

void HostDevice::read(void* host, const std::byte* from, std::size_t bytes) {
  write(static_cast<std::byte*>(host), from, bytes);
}

void HostDevice::copy(std::byte* to, const std::byte* from, std::size_t bytes) { write(to, from, bytes); }

void HostDevice::fill(std::byte* to, std::byte value, std::size_t bytes) {
  std::memset(to, static_cast<int>(value), bytes);
}

void HostDevice::run(const std::function<void(Stream)>& work) { work(nullptr); }

double HostDevice::time(const std::function<void(Stream)>& work) {
  const auto start = std::chrono::steady_clock::now();
  work(nullptr);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace kiln::detail
