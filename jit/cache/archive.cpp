#include "jit/cache/archive.hpp"

#include <algorithm>
#include <cereal/archives/portable_binary.hpp>
#include <concepts>
#include <cstdint>
#include <istream>
#include <sstream>
#include <streambuf>
#include <type_traits>
#include <utility>

#include "jit/cache/envelope.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

template <class T, class Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

// Each struct is stored behind its length, so members may be appended to these lists: an older reader skips
// them, and a newer one leaves them at their defaults. Never reorder or remove one.
void members(auto& archive, Is<Field> auto& field) { archive(field.name, field.value); }

// Files are named by this one's hash, so it is closed: a new part of the key goes into `settings`.
void members(auto& archive, Is<RecordKey> auto& key) {
  archive(key.op, key.quant, key.shape, key.settings, key.scope, key.extent_name, key.extent, key.backend,
          key.target, key.device, key.objective);
}

void members(auto& archive, Is<Measurement> auto& measurement) {
  archive(measurement.name, measurement.value);
}

void members(auto& archive, Is<TrialRecord> auto& trial) {
  archive(trial.kernel, trial.params, trial.time_us, trial.failure, trial.measurements, trial.score,
          trial.crashed, trial.code, trial.binary);
}

void members(auto& archive, Is<Record> auto& record) {
  archive(record.key, record.kernel, record.params, record.binary, record.time_us, record.default_us,
          record.spread, record.nmse, record.compiler, record.source_hash, record.space_hash,
          record.contract_hash, record.seconds_spent, record.exhausted, record.trials, record.measurements,
          record.notes, record.disturbed, record.unfinished, record.static_shared_bytes, record.provenance,
          record.why);
}

void members(auto& archive, Is<Bundle> auto& bundle) { archive(bundle.records, bundle.binaries); }

class Writer {
 public:
  void operator()(const auto&... values) { (put(values), ...); }
  [[nodiscard]] std::string_view text() const { return stream_.view(); }

 private:
  void put(std::int64_t value) { archive_(value); }
  void put(double value) { archive_(value); }
  void put(bool value) { archive_(static_cast<std::uint8_t>(value)); }
  void put_size(std::size_t size) { archive_(static_cast<std::uint64_t>(size)); }
  void put_block(const auto& block) {
    put_size(block.size());
    archive_(cereal::binary_data(reinterpret_cast<const char*>(block.data()), block.size()));
  }
  void put(const std::string& text) { put_block(text); }
  void put(const Bytes& bytes) { put_block(bytes); }
  void put(const std::optional<double>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  void put(const Value& value) {
    put(std::holds_alternative<std::string>(value));
    std::visit([this](const auto& held) { this->put(held); }, value);
  }
  template <class T>
  void put(const std::vector<T>& list) {
    put_size(list.size());
    for (const T& item : list) put(item);
  }
  void put(const std::map<std::string, Bytes>& binaries) {
    put_size(binaries.size());
    for (const auto& [key, binary] : binaries) (*this)(key, binary);
  }
  template <class Struct>
  void put(const Struct& value) {
    put_size(0);
    const auto start = stream_.tellp();
    members(*this, value);
    const auto end = stream_.tellp();
    stream_.seekp(start - std::streamoff{sizeof(std::uint64_t)});
    put_size(static_cast<std::size_t>(end - start));
    stream_.seekp(end);
  }

  std::ostringstream stream_;
  cereal::PortableBinaryOutputArchive archive_{stream_,
                                               cereal::PortableBinaryOutputArchive::Options::LittleEndian()};
};

// A stream over bytes in hand, which can be made to end where the current struct does.
class Window : public std::streambuf {
 public:
  explicit Window(std::span<const std::byte> bytes) {
    // A stream buffer takes mutable pointers, but an input stream never writes through them.
    char* const start = const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
    setg(start, start, start + bytes.size());
  }
  [[nodiscard]] std::size_t left() const { return static_cast<std::size_t>(egptr() - gptr()); }
  // Shows `read` only the next `size` bytes, then moves past them.
  void within(std::size_t size, const auto& read) {
    char* const outer_end = egptr();
    setg(eback(), gptr(), gptr() + size);
    read();
    setg(eback(), egptr(), outer_end);
  }
};

// cereal's own containers allocate whatever a stored length says. Here a length must fit in what is left.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes)
      : window_(bytes), allowance_(std::min(bytes.size() * 16, std::size_t{1} << 31U)) {}
  void operator()(auto&... values) { ((window_.left() > 0 ? get(values) : void()), ...); }

 private:
  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }
  std::size_t take_size() {
    std::uint64_t size = 0;
    archive_(size);
    if (size > window_.left()) throw_damaged("a length runs past its end");
    return size;
  }
  // An empty struct takes 8 bytes here and hundreds in memory, so a list's length alone is no bound.
  void charge(std::size_t bytes) {
    if (bytes > allowance_) throw_damaged("it lists more items than it holds");
    allowance_ -= bytes;
  }

  void get(std::int64_t& value) { archive_(value); }
  void get(double& value) { archive_(value); }
  void get(bool& value) {
    std::uint8_t byte = 0;
    archive_(byte);
    value = byte != 0;
  }
  void get_block(auto& block) {
    block.resize(take_size());
    archive_(cereal::binary_data(reinterpret_cast<char*>(block.data()), block.size()));
  }
  void get(std::string& text) { get_block(text); }
  void get(Bytes& bytes) { get_block(bytes); }
  void get(std::optional<double>& value) {
    if (take<bool>()) value = take<double>();
  }
  void get(Value& value) { value = take<bool>() ? Value(take<std::string>()) : Value(take<std::int64_t>()); }
  template <class T>
  void get(std::vector<T>& list) {
    const std::size_t count = take_size();
    charge(count * sizeof(T));
    list.resize(count);
    for (T& item : list) get(item);
  }
  void get(std::map<std::string, Bytes>& binaries) {
    for (std::size_t count = take_size(); count > 0; --count) {
      const auto key = take<std::string>();
      if (!is_digest(key)) throw_damaged("a binary's key is no hash");
      get(binaries[key]);
    }
  }
  template <class Struct>
  void get(Struct& value) {
    window_.within(take_size(), [&] { members(*this, value); });
  }

  Window window_;
  std::size_t allowance_;
  std::istream stream_{&window_};
  cereal::PortableBinaryInputArchive archive_{stream_};
};

Bytes encode_any(const auto& value) {
  Writer writer;
  writer(value);
  const auto bytes = std::as_bytes(std::span<const char>(writer.text().data(), writer.text().size()));
  return {bytes.begin(), bytes.end()};
}

template <class Struct>
Struct decode_any(std::span<const std::byte> bytes) {
  try {
    Struct value;
    Reader reader(bytes);
    reader(value);
    return value;
  } catch (const cereal::Exception&) {
    throw_damaged("a value runs past its end");
  }
}

}  // namespace

Bytes encode(const Record& record) { return encode_any(record); }
Bytes encode(const Bundle& bundle) { return encode_any(bundle); }
Record decode_record(std::span<const std::byte> bytes) { return decode_any<Record>(bytes); }
Bundle decode_bundle(std::span<const std::byte> bytes) { return decode_any<Bundle>(bytes); }

std::string digest_of(const RecordKey& key) {
  Writer writer;
  writer(key);
  return hash_text(writer.text());
}

std::string problem_digest_of(RecordKey key) {
  key.extent = 0;
  key.target.clear();
  key.device.clear();
  return digest_of(key);
}

}  // namespace kiln::detail
