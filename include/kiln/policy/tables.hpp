// Policies as constant tables. The library turns these into a Task, so that a file which prepares an
// operation compiles little more than its kernels' own constraints and plans.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kiln/policy/format.hpp"
#include "kiln/policy/kernel.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// A member of a Problem or a Tuning.
struct MemberTable {
  std::string_view name;
  const void* address = nullptr;  // in one object of the struct, which gives the order of declaration
  std::int64_t (*read)(const void* object) = nullptr;
  std::string_view enum_type = {};
  std::span<const std::string_view> enum_names = {};
  std::span<const std::int64_t> values = {};  // of an axis
};

template <class T>
inline constexpr T sample_of{};

template <class Enum>
inline constexpr auto names_of = enum_names(Enum{});

template <auto Pointer>
constexpr MemberTable table_of(const Member<Pointer>& member) {
  using Struct = typename Member<Pointer>::Struct;
  using Type = typename Member<Pointer>::Type;
  static_assert(std::is_integral_v<Type> || std::is_enum_v<Type>,
                "kiln: a Problem holds integers, bools and enumerations; move any other member to the Args");
  MemberTable table{member.name(), &member.of(sample_of<Struct>), [](const void* object) {
                      return static_cast<std::int64_t>(static_cast<const Struct*>(object)->*Pointer);
                    }};
  if constexpr (std::is_enum_v<Type>) table.enum_type = type_name<Type>();
  if constexpr (requires { enum_names(Type{}); }) table.enum_names = names_of<Type>;
  return table;
}

template <auto Pointer, std::size_t Count>
constexpr MemberTable table_of(const AxisOf<Pointer, Count>& axis) {
  MemberTable table = table_of(Member<Pointer>{});
  table.values = axis.values;
  return table;
}

// `Listed` is a tuple of Members or axes.
template <const auto& Listed>
inline constexpr auto member_tables = hana::unpack(
    Listed, [](const auto&... each) { return std::array<MemberTable, sizeof...(each)>{table_of(each)...}; });

// A Site whose problem has lost its type.
struct AnySite {
  const void* problem;
  std::int64_t extent;
  const DeviceLimits* limits;
};

// One kernel for one quant type. A `point` has a value for each axis.
struct KernelTable {
  std::string_view name;
  DeviceKind runs_on;
  Precision precision;
  bool row_invariant;
  bool repeatable;
  Source source;
  std::string_view policy_type;
  std::string_view tuning_type;
  std::span<const MemberTable> axes;
  void (*start)(AnySite, std::int64_t* point);
  bool (*fits)(AnySite, const std::int64_t* point);
  Plan (*plan)(AnySite, const std::int64_t* point);
  bool (*preferred)(AnySite);
  std::size_t (*workspace)(AnySite);
  std::span<const char* const> compiler_options;
  std::vector<Constant> (*constants)(const void* problem);  // null for none
};

// One operation for one quant type.
struct OperationTable {
  std::string_view name;
  Format format;
  std::string_view quant_type;
  std::string_view quant_header;  // empty for a built-in type
  std::string_view problem_type;
  std::size_t problem_bytes;
  std::size_t call_bytes;
  int call_version;
  std::string_view extent_name;
  std::span<const MemberTable> shape;
  std::span<const MemberTable> settings;
  bool own_kernels;
  std::span<const KernelTable> kernels;
  Cost (*cost)(const void* problem, std::int64_t extent);
  Workload (*workload)(const void* problem, std::int64_t extent, std::uint64_t seed);
};

// Throws invalid_input for an enumeration's value that has no name.
Fields fields_of(const void* object, std::span<const MemberTable> members);

// The table must outlive the task; the problem is copied.
Task task_from(const OperationTable& operation, const void* problem, Range extent);

}  // namespace kiln::detail
