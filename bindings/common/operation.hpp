// A prepared built-in operation whose arguments are named at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/tuned.hpp"

namespace kiln::bindings {

// An operation's Call, with its type gone.
struct AnyCall {
  alignas(16) std::array<std::byte, 384> bytes = {};

  template <class T>
  void set(std::size_t offset, const T& value) {
    std::memcpy(&bytes.at(offset), static_cast<const void*>(&value), sizeof value);
  }
};

struct Argument {
  enum class Kind { pointer, integer, real };

  std::string name;
  Kind kind;
  std::size_t offset;  // in the Call
};

enum class Scalar { f32, f16, bf16, i32, i64, byte };

// What an argument's pointer must lead to. Callers who have shapes check them against this.
struct Operand {
  static constexpr std::int64_t extent = -1;  // as a size: that of the launch
  static constexpr std::int64_t any = -2;     // as the number of rows

  std::string name;
  std::size_t offset = 0;
  Scalar scalar = Scalar::f32;
  std::vector<std::int64_t> rows;  // the outer axes, which together step by one stride
  std::vector<std::int64_t> row;   // the inner axes, which have no gaps
  std::optional<std::size_t> stride_offset = {};
  bool is_written = false;
  bool is_optional = false;
  bool may_be_output = false;
  bool indexes_cache = false;  // with it, a KV cache need not have an entry for each row of the launch
  // A KV cache: `stride_offset` is that of its KvStrides, and a block of so many scalars holds so many
  // values.
  std::int64_t block_scalars = 0;
  std::int64_t block_values = 0;
};

struct Interface {
  AnyCall call;  // with the problem, and every argument's default
  std::string extent_name;
  std::size_t extent_offset = 0;
  std::int64_t largest_extent = 0;
  std::vector<Argument> arguments;
  std::vector<Operand> operands;  // those that every problem needs come first
  void (*launch)(const AnyPrepared& prepared, const AnyCall& call, Stream stream) = nullptr;
};

class Operation {
 public:
  explicit Operation(const TunedOperation& tuned);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const AnyPrepared& prepared() const { return prepared_; }
  [[nodiscard]] const Interface& interface() const { return interface_; }

  // These two throw invalid_input: for a name that the operation lacks, and a number that does not suit.
  [[nodiscard]] const Argument& argument(std::string_view name) const;
  void set_number(AnyCall& call, const Argument& argument, double number) const;

  void launch(AnyCall& call, std::int64_t extent, Stream stream) const {
    call.set(interface_.extent_offset, extent);
    interface_.launch(prepared_, call, stream);
  }

  [[noreturn]] void refuse(const std::string& why) const;

 private:
  std::string name_;
  Interface interface_;
  AnyPrepared prepared_;
};

// Fills in the interface of a built-in operation, and returns what launches it.
AnyPrepared describe(const TunedOperation& tuned, Interface& interface);

}  // namespace kiln::bindings
