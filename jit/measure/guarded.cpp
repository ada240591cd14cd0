#include "jit/measure/guarded.hpp"

#include <algorithm>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t guard_bytes = 512;
constexpr std::size_t page_bytes = 4096;

// Extends the first `filled` bytes to `bytes`, doubling them each time.
void repeat(Device& device, std::byte* data, std::size_t filled, std::size_t bytes) {
  for (; filled < bytes; filled *= 2) device.copy(data + filled, data, std::min(filled, bytes - filled));
}

}  // namespace

GuardedArray::GuardedArray(Device& device, const Array& array, std::size_t copies, std::byte guard)
    : device_(&device),
      array_(&array),
      guard_(guard),
      room_(copies > 1 ? footprint(array) : (footprint(array) / page_bytes + 2) * page_bytes),
      memory_(device.allocate(room_ * copies)) {
  reset();
  repeat(device, memory_->data(), footprint(array), footprint(array) * copies);
}

std::size_t GuardedArray::footprint(const Array& array) {
  return (array.misalignment + array.bytes + 255) / 256 * 256 + 2 * guard_bytes;
}

std::byte* GuardedArray::data(std::size_t copy) const {
  return memory_->data() + copy * footprint(*array_) + guard_bytes + array_->misalignment;
}

void GuardedArray::point(Bytes& call, std::size_t copy) const {
  const std::byte* address = data(copy);
  std::memcpy(call.data() + array_->pointer_offset, static_cast<const void*>(&address), sizeof address);
}

void GuardedArray::reset() const {
  device_->fill(memory_->data(), guard_, room_);
  const std::size_t given = std::min(array_->pattern.size(), array_->bytes);
  if (given == 0 && guard_ != nan_byte && array_->bytes != 0) device_->fill(data(), nan_byte, array_->bytes);
  if (given == 0) return;
  device_->write(data(), array_->pattern.data(), given);
  repeat(*device_, data(), given, array_->bytes);
}

Bytes GuardedArray::read() const {
  Bytes bytes(array_->bytes);
  if (!bytes.empty()) device_->read(bytes.data(), data(), bytes.size());
  return bytes;
}

void GuardedArray::check_guards() const {
  const std::size_t before = guard_bytes + array_->misalignment;
  Bytes guards(room_ - array_->bytes);
  device_->read(guards.data(), memory_->data(), before);
  device_->read(guards.data() + before, data() + array_->bytes, guards.size() - before);
  if (std::ranges::count(guards, guard_) != std::ssize(guards)) {
    throw Error(ErrorKind::bad_variant, "it wrote outside " + array_->name);
  }
}

void GuardedArray::check_unchanged(std::size_t window) const {
  check_guards();
  const Bytes& pattern = array_->pattern;
  const std::size_t length = std::min({window, pattern.size(), array_->bytes});
  if (length == 0) return;
  const std::size_t last =
      (array_->bytes - 1) / pattern.size() * pattern.size();  // where the last repeat starts
  const std::size_t tail = std::min(length, array_->bytes - last);
  Bytes found(length);
  for (const auto& [offset, bytes] :
       {std::pair{std::size_t{0}, length}, std::pair{array_->bytes - tail, tail}}) {
    device_->read(found.data(), data() + offset, bytes);
    if (std::memcmp(found.data(), &pattern[offset % pattern.size()], bytes) != 0) {
      throw Error(ErrorKind::bad_variant, "it changed " + array_->name);
    }
  }
}

}  // namespace kiln::detail
