#include "jit/worker/wire.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cereal/archives/binary.hpp>
#include <cereal/types/common.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <istream>
#include <ostream>
#include <streambuf>

#include "jit/compile/embedded.hpp"
#include "jit/support/hash.hpp"

// A binding names every member, so that a new one cannot be forgotten here.
#define KILN_MEMBERS(Type, ...)                \
  template <class Archive>                     \
  void serialize(Archive& archive, Type& it) { \
    auto& [__VA_ARGS__] = it;                  \
    archive(__VA_ARGS__);                      \
  }

// NOLINTBEGIN(misc-use-internal-linkage): cereal finds these in their arguments' namespaces
namespace kiln {

template <class Archive, class T>
void serialize(Archive& archive, std::vector<T>& list) {
  std::size_t size = list.size();
  archive(size);
  if constexpr (Archive::is_loading::value) list.resize(size);
  if constexpr (std::is_trivially_copyable_v<T>) {
    archive(cereal::binary_data(list.data(), size * sizeof(T)));
  } else {
    for (T& item : list) archive(item);
  }
}

template <class Archive>
void serialize(Archive& archive, Plan& plan) {
  archive(cereal::binary_data(&plan, sizeof plan));
}

KILN_MEMBERS(Array, name, pointer_offset, bytes, pattern, misalignment)
KILN_MEMBERS(Tolerance, absolute, relative, total)
KILN_MEMBERS(Answer, type, values, tolerance, compared, restored)
KILN_MEMBERS(Output, array, element, width, stride, expected, slack, scattered_type, holds, answer)
KILN_MEMBERS(Case, name, extent, call, inputs, outputs)
KILN_MEMBERS(Workload, weights, cases)
KILN_MEMBERS(Constant, name, bytes)

namespace detail {

template <class Archive>
void serialize(Archive& archive, Linkage& linkage) {
  auto& [kernel, arguments, constants] = linkage;
  archive(kernel);
  kiln::serialize(archive, arguments);
  archive(constants);
}

}  // namespace detail

}  // namespace kiln

namespace cereal {

template <class Archive>
void serialize(Archive& archive, kiln::Bytes& bytes) {
  kiln::serialize(archive, bytes);
}

}  // namespace cereal

namespace kiln::detail::wire {

KILN_MEMBERS(Open, device, threads, driver_file, name, target)
KILN_MEMBERS(Allocate, workspace_bytes, cold)
KILN_MEMBERS(Trial, key, binary, loaded_for, plans, precision, launches, linkage)

template <class Archive>
void serialize(Archive& /*archive*/, Release& /*release*/) {}
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr int protocol = 2;  // raise it with any change to a message, or to how a rig judges a variant
constexpr std::size_t chunk_bytes = std::size_t{32} << 10;

class Outgoing : public std::streambuf {
 public:
  explicit Outgoing(const std::function<void(std::span<const char>)>& write) : write_(&write) {}

  void finish() {
    (*write_)(pending_);
    pending_.clear();
  }

 protected:
  std::streamsize xsputn(const char* data, std::streamsize count) override {
    const std::span bytes(data, static_cast<std::size_t>(count));
    if (pending_.size() + bytes.size() > chunk_bytes) {
      finish();
      (*write_)(bytes);
    } else {
      pending_.append(bytes.begin(), bytes.end());
    }
    return count;
  }

 private:
  const std::function<void(std::span<const char>)>* write_;
  std::string pending_;
};

// It may read ahead, since the next request is not sent before this one has its reply.
class Incoming : public std::streambuf {
 public:
  explicit Incoming(const std::function<std::size_t(std::span<char>)>& read) : read_(&read) {}

 protected:
  int_type underflow() override {
    setg(chunk_.data(), chunk_.data(), chunk_.data() + (*read_)(chunk_));
    return traits_type::to_int_type(chunk_.front());
  }

 private:
  const std::function<std::size_t(std::span<char>)>* read_;
  std::array<char, chunk_bytes> chunk_{};
};

}  // namespace

std::string version() {
  static const std::string hash = [] {
    std::string text = fmt::format("{} {} {} {} {} {} {}", protocol, sizeof(Reply), sizeof(Plan),
                                   sizeof(Expected), sizeof(Output), sizeof(Case), sizeof(Request));
    for (const EmbeddedFile& file : embedded_files()) text += hash_text(file.text);
    return hash_text(text).substr(0, 12);
  }();
  return KILN_VERSION "+" + hash;
}

std::string Reply::message() const { return {text.begin(), std::ranges::find(text, '\0')}; }

void send(const Request& request, const std::function<void(std::span<const char>)>& write) {
  Outgoing buffer(write);
  std::ostream stream(&buffer);
  cereal::BinaryOutputArchive{stream}(request);
  buffer.finish();
}

Request receive(const std::function<std::size_t(std::span<char>)>& read) {
  Incoming buffer(read);
  std::istream stream(&buffer);
  Request request;
  cereal::BinaryInputArchive{stream}(request);
  return request;
}

}  // namespace kiln::detail::wire
