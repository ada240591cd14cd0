#include <fmt/format.h>

#include "jit/device/device.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace {

void check_fits(std::size_t bytes, std::size_t size) {
  if (bytes > size)
    throw Error(ErrorKind::invalid_input,
                fmt::format("cannot copy {} bytes: the buffer holds {}", bytes, size));
}

}  // namespace

Buffer::Buffer(std::shared_ptr<detail::Device> device, std::size_t bytes)
    : device_(std::move(device)),
      memory_(device_->allocate(std::max<std::size_t>(bytes, 1))),
      bytes_(bytes) {}

void* Buffer::data() const { return memory_->data(); }

void Buffer::write(const void* host, std::size_t bytes) {
  check_fits(bytes, bytes_);
  device_->wait_for_caller();
  if (bytes != 0) device_->write(memory_->data(), host, bytes);
}

void Buffer::read(void* host, std::size_t bytes) const {
  check_fits(bytes, bytes_);
  device_->wait_for_caller();
  if (bytes != 0) device_->read(host, memory_->data(), bytes);
}

}  // namespace kiln
