#include "bindings/ggml/buffer.hpp"

#include <ggml-backend-impl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "kiln/operations/matmul_signature.hpp"
#include "kiln/pack.hpp"
#include "kiln/request.hpp"

namespace kiln::ggml {
namespace {

constexpr Layout layout = Layout::rows16;
constexpr std::size_t huge_page = std::size_t{2} << 20;

struct Memory {
  void* mapping = nullptr;
  std::size_t mapped = 0;
  std::byte* base = nullptr;
  std::mutex mutex;
  std::map<const void*, std::vector<std::byte>> plain_copies;  // by the packed data's address
};

Memory& memory_of(ggml_backend_buffer_t buffer) { return *static_cast<Memory*>(buffer->context); }

// Null for a tensor that is never packed. ggml multiplies dense weights as fast as kiln does.
const Format* format_of(const ggml_tensor& owner) {
  const Format* format = ggml_is_quantized(owner.type) ? format_of_gguf_type(owner.type) : nullptr;
  const bool fits = std::max(owner.ne[0], owner.ne[1]) <= MatMulSignature::max_size;
  return format != nullptr && fits && !ggml_is_empty(&owner) && ggml_is_contiguous(&owner) ? format : nullptr;
}

std::size_t row_bytes(const ggml_tensor& tensor) { return ggml_row_size(tensor.type, tensor.ne[0]); }

std::size_t matrix_bytes(const ggml_tensor& tensor) {
  return row_bytes(tensor) * static_cast<std::size_t>(round_up(tensor.ne[1], rows16::rows));
}

// The addresses of a file, mapped so that the process cannot have changed it.
struct MappedFile {
  std::uintptr_t begin;
  std::uintptr_t end;

  // The pages stay in the kernel's cache while there is room, and come back if they are read again. Reading
  // one also maps its neighbours, so those go too.
  void let_go_of(const std::byte* data, std::size_t bytes) const {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    const std::uintptr_t first = std::max(begin, address / huge_page * huge_page);
    const std::uintptr_t last = std::min(end, (address + bytes) / huge_page * huge_page + huge_page);
    madvise(const_cast<std::byte*>(data) - (address - first), last - first, MADV_DONTNEED);
  }
};

std::optional<MappedFile> file_with(const void* data, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(data);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::size_t length = 0;
    const std::uintptr_t begin = std::stoull(line, &length, 16);
    const std::uintptr_t end = std::stoull(line.substr(length + 1), nullptr, 16);
    if (first >= begin && first + bytes <= end && line.substr(line.find(' '), 6) == " r--s ")
      return MappedFile{begin, end};
  }
  return std::nullopt;
}

// A few megabytes at a time, so that a mapped model is never resident twice.
void pack_tensor(ggml_tensor& owner, const std::byte* from) {
  const Format& format = *format_of(owner);
  const std::size_t row = row_bytes(owner);
  const std::int64_t step = round_up(static_cast<std::int64_t>(huge_page / row) + 1, rows16::rows);
  const std::optional<MappedFile> file = owner.buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS
                                             ? file_with(from, ggml_nbytes(&owner))
                                             : std::nullopt;
  for (std::int64_t matrix = 0; matrix < owner.ne[2] * owner.ne[3]; ++matrix) {
    std::byte* to = static_cast<std::byte*>(owner.data) + matrix * matrix_bytes(owner);
    for (std::int64_t first = 0; first < owner.ne[1]; first += step) {
      const std::int64_t rows = std::min(step, owner.ne[1] - first);
      pack(format, layout, rows, owner.ne[0], from, to + first * row);
      if (file) file->let_go_of(from, rows * row);
      from += rows * row;
    }
  }
  owner.extra = buffer_type();
  Memory& memory = memory_of(owner.buffer);
  const std::scoped_lock lock(memory.mutex);
  memory.plain_copies.erase(owner.data);
}

// Bytes `offset` to `offset + size` of a packed tensor, as ggml lays it out.
void unpack_bytes(const ggml_tensor& owner, std::byte* to, std::size_t offset, std::size_t size) {
  const std::size_t row = row_bytes(owner);
  const std::size_t matrix = row * owner.ne[1];
  std::vector<std::byte> strip(row * rows16::rows);
  while (size > 0) {
    const std::size_t start = offset % matrix / strip.size() * strip.size();
    const std::size_t skipped = offset % matrix - start;
    const std::size_t bytes = std::min(size, std::min(strip.size(), matrix - start) - skipped);
    unpack(*format_of(owner), layout, rows16::rows, owner.ne[0],
           static_cast<const std::byte*>(owner.data) + offset / matrix * matrix_bytes(owner) + start,
           strip.data());
    to = std::copy_n(strip.data() + skipped, bytes, to);
    offset += bytes;
    size -= bytes;
  }
}

std::vector<std::byte> unpacked(const ggml_tensor& owner) {
  std::vector<std::byte> all(ggml_nbytes(&owner));
  unpack_bytes(owner, all.data(), 0, all.size());
  return all;
}

void set_tensor(ggml_backend_buffer_t /*buffer*/, ggml_tensor* tensor, const void* data, std::size_t offset,
                std::size_t size) {
  if (tensor->view_src == nullptr && size == ggml_nbytes(tensor) && format_of(*tensor) != nullptr) {
    pack_tensor(*tensor, static_cast<const std::byte*>(data));
  } else if (is_packed(*tensor)) {
    ggml_tensor& owner = tensor->view_src != nullptr ? *tensor->view_src : *tensor;
    std::vector<std::byte> all = unpacked(owner);
    std::memcpy(all.data() + tensor->view_offs + offset, data, size);
    pack_tensor(owner, all.data());
  } else {
    std::memcpy(static_cast<std::byte*>(tensor->data) + offset, data, size);
  }
}

void get_tensor(ggml_backend_buffer_t /*buffer*/, const ggml_tensor* tensor, void* data, std::size_t offset,
                std::size_t size) {
  if (is_packed(*tensor)) {
    unpack_bytes(owner_of(*tensor), static_cast<std::byte*>(data), tensor->view_offs + offset, size);
  } else {
    std::memcpy(data, static_cast<const std::byte*>(tensor->data) + offset, size);
  }
}

ggml_backend_buffer_i buffer_functions() {
  ggml_backend_buffer_i functions{};
  functions.free_buffer = [](ggml_backend_buffer_t buffer) {
    munmap(memory_of(buffer).mapping, memory_of(buffer).mapped);
    delete &memory_of(buffer);
  };
  functions.get_base = [](ggml_backend_buffer_t buffer) -> void* { return memory_of(buffer).base; };
  functions.init_tensor = [](ggml_backend_buffer_t /*buffer*/, ggml_tensor* tensor) {
    tensor->extra = nullptr;
    return GGML_STATUS_SUCCESS;
  };
  functions.memset_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, std::uint8_t value,
                               std::size_t offset, std::size_t size) {
    set_tensor(buffer, tensor, std::vector(size, value).data(), offset, size);
  };
  functions.set_tensor = set_tensor;
  functions.get_tensor = get_tensor;
  functions.clear = [](ggml_backend_buffer_t buffer, std::uint8_t value) {
    std::memset(memory_of(buffer).base, value, buffer->size);
    memory_of(buffer).plain_copies.clear();
  };
  return functions;
}

// Every token reads all of the weights, so huge pages spare it thousands of misses in the TLB.
ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, std::size_t size) {
  const std::size_t mapped = size + huge_page;
  void* mapping = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::byte* base = static_cast<std::byte*>(mapping) + -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  madvise(base, size / huge_page * huge_page, MADV_HUGEPAGE);
  return ggml_backend_buffer_init(type, buffer_functions(), new Memory{mapping, mapped, base}, size);
}

}  // namespace

ggml_backend_buffer_type_t buffer_type() {
  static ggml_backend_buffer_type type = [] {
    ggml_backend_buffer_type made{};
    made.iface.get_name = [](ggml_backend_buffer_type_t /*type*/) { return "KILN"; };
    made.iface.alloc_buffer = allocate;
    made.iface.get_alignment = [](ggml_backend_buffer_type_t /*type*/) -> std::size_t { return 64; };
    made.iface.get_alloc_size = [](ggml_backend_buffer_type_t /*type*/,
                                   const ggml_tensor* tensor) -> std::size_t {
      return format_of(*tensor) != nullptr ? matrix_bytes(*tensor) * tensor->ne[2] * tensor->ne[3]
                                           : ggml_nbytes(tensor);
    };
    return made;
  }();
  return &type;
}

bool is_packed(const ggml_tensor& tensor) { return owner_of(tensor).extra == buffer_type(); }

std::optional<PackedMatrices> packed_matrices(const ggml_tensor& tensor) {
  const ggml_tensor& owner = owner_of(tensor);
  if (format_of(owner) == nullptr) return std::nullopt;
  const std::size_t bytes = matrix_bytes(tensor);
  if (&owner == &tensor) return PackedMatrices{0, {bytes, bytes * owner.ne[2]}, bytes};

  // With no padding, a strip starts where its first row would.
  const std::size_t strip = row_bytes(owner) * rows16::rows;
  const auto is_at_strips = [&](int axis) { return tensor.ne[axis] == 1 || tensor.nb[axis] % strip == 0; };
  const bool same_rows = tensor.type == owner.type && tensor.ne[0] == owner.ne[0] &&
                         tensor.nb[0] == owner.nb[0] && tensor.nb[1] == owner.nb[1] &&
                         tensor.ne[1] <= MatMulSignature::max_size;
  if (!same_rows || owner.ne[1] % rows16::rows != 0 || tensor.view_offs % strip != 0 || !is_at_strips(2) ||
      !is_at_strips(3))
    return std::nullopt;
  return PackedMatrices{tensor.view_offs, {tensor.nb[2], tensor.nb[3]}, bytes};
}

void* plain_copy(const ggml_tensor& tensor) {
  const ggml_tensor& owner = owner_of(tensor);
  Memory& memory = memory_of(owner.buffer);
  const std::scoped_lock lock(memory.mutex);
  std::vector<std::byte>& copy = memory.plain_copies[owner.data];
  if (copy.empty()) copy = unpacked(owner);
  return copy.data() + tensor.view_offs;
}

}  // namespace kiln::ggml
