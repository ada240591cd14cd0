// From policies to a Task. Types are crossed here, at compile time; values are left to the run-time search.
#pragma once

#include <array>
#include <boost/hana/concat.hpp>
#include <boost/hana/filter.hpp>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kiln/error.hpp"
#include "kiln/policy/hooks.hpp"
#include "kiln/policy/tables.hpp"

namespace kiln {

namespace detail {

template <class K>
typename K::Tuning tuning_at(const std::int64_t* point) {
  typename K::Tuning tuning{};
  hana::for_each(K::axes, [&](const auto& axis) {
    axis.of(tuning) = static_cast<typename std::decay_t<decltype(axis)>::Type>(*point++);
  });
  return tuning;
}

template <class K>
typename K::Site site_of(AnySite site) {
  return {*static_cast<const typename K::Signature::Problem*>(site.problem), site.extent, *site.limits};
}

template <class K, class Quant>
constexpr decltype(KernelTable::constants) constants_of() {
  using Problem = typename K::Signature::Problem;
  if constexpr (std::is_void_v<decltype(K::template constants<Quant>(sample_of<Problem>))>) {
    return nullptr;
  } else {
    return [](const void* problem) -> std::vector<Constant> {
      return K::template constants<Quant>(*static_cast<const Problem*>(problem));
    };
  }
}

// Whether source text can name the type.
template <class T>
inline constexpr bool is_nameable = type_name<T>().find("{anonymous}") == std::string_view::npos &&
                                    type_name<T>().find("(anonymous") == std::string_view::npos;

template <class K, class Quant>
constexpr KernelTable kernel_table() {
  static_assert(
      is_nameable<typename K::Tuning>,
      "kiln: the JIT cannot see into an unnamed namespace; declare the Tuning in the kernel's header");
  return {K::name,
          K::runs_on,
          K::precision,
          K::row_invariant,
          K::repeatable,
          K::source,
          type_name<K>(),
          type_name<typename K::Tuning>(),
          member_tables<K::axes>,
          [](AnySite site, std::int64_t* point) {
            const typename K::Tuning tuning = K::template start<Quant>(site_of<K>(site));
            for (const MemberTable& axis : member_tables<K::axes>) *point++ = axis.read(&tuning);
          },
          [](AnySite site, const std::int64_t* point) {
            return kernel_fits<K, Quant>(tuning_at<K>(point), site_of<K>(site));
          },
          [](AnySite site, const std::int64_t* point) {
            return K::template plan<Quant>(tuning_at<K>(point), site_of<K>(site));
          },
          [](AnySite site) { return K::template preferred<Quant>(site_of<K>(site)); },
          [](AnySite any) -> std::size_t {
            const typename K::Site site = site_of<K>(any);
            return K::template handles<Quant>(site) ? K::template workspace<Quant>(site) : 0;
          },
          K::compiler_options,
          constants_of<K, Quant>()};
}

template <class Op>
struct Serves {
  template <class Type>
  constexpr auto operator()(Type /*kernel*/) const {
    using K = typename Type::type;
    if constexpr (check_kernel<K, typename Op::Quant>()) {
      static_assert(std::is_base_of_v<typename K::Signature, Op>,
                    "kiln: this kernel computes another operation");
      return hana::bool_c<K::template supports<typename Op::Quant>>;
    } else {
      return hana::false_c;
    }
  }
};

template <class Op, class KernelList>
inline constexpr auto kernel_tables =
    hana::unpack(hana::filter(KernelList::types, Serves<Op>{}), [](auto... kernel) {
      static_assert(sizeof...(kernel) > 0,
                    "kiln: no kernel in this list supports this quant type; see each kernel's `supports`");
      return std::array<KernelTable, sizeof...(kernel)>{
          kernel_table<typename decltype(kernel)::type, typename Op::Quant>()...};
    });

template <class Op, class KernelList>
constexpr OperationTable operation_table() {
  using Problem = typename Op::Problem;
  using Quant = typename Op::Quant;
  static_assert(
      member_tables<Op::shape>.size() + member_tables<Op::settings>.size() + 1 == member_count<Problem>(),
      "kiln: every member of a Problem must be listed once, as the operation's extent, shape or "
      "settings; else two different problems would share a record");
  std::string_view header;
  if constexpr (requires { Quant::header; }) {
    header = Quant::header;
  } else {
    static_assert(
        type_name<Quant>().starts_with("kiln::"),
        "kiln: a quant type of your own needs `static constexpr const char* header`, the name of its "
        "own file");
  }
  return {Op::name,
          format_of<Quant>(),
          type_name<Quant>(),
          header,
          type_name<Problem>(),
          sizeof(Problem),
          sizeof(Call<typename Op::Args, Problem>),
          Op::call_version,
          Op::extent.name(),
          member_tables<Op::shape>,
          member_tables<Op::settings>,
          std::is_same_v<KernelList, typename Op::Kernels>,
          kernel_tables<Op, KernelList>,
          [](const void* problem, std::int64_t extent) {
            return Op::cost(*static_cast<const Problem*>(problem), extent);
          },
          [](const void* problem, std::int64_t extent, std::uint64_t seed) {
            return Op::workload(*static_cast<const Problem*>(problem), extent, seed);
          }};
}

}  // namespace detail

template <class Op, class KernelList = typename Op::Kernels>
Task make_task(const typename Op::Problem& problem) {
  if constexpr (check_quant<typename Op::Quant>()) {
    static constexpr detail::OperationTable table = detail::operation_table<Op, KernelList>();
    const typename Op::Problem whole = detail::completed<Op>(problem);
    Op::validate(whole);
    Task task = detail::task_from(table, &whole, Op::extent.of(whole));
    if constexpr (requires { Op::has_reference(whole); }) task.has_reference = Op::has_reference(whole);
    return task;
  } else {
    return {};
  }
}

}  // namespace kiln
