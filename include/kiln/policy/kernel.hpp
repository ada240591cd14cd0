// What a kernel policy is, with a plain message for each way to get one wrong. docs/kernels.md has the guide.
#pragma once

#include <array>
#include <boost/hana/length.hpp>
#include <boost/hana/type.hpp>
#include <boost/hana/unpack.hpp>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "kernel_templates/common/quant/policy.hpp"
#include "kiln/plan.hpp"
#include "kiln/policy/axes.hpp"

namespace kiln {

template <class... Policies>
struct Kernels {
  static constexpr auto types = hana::tuple_t<Policies...>;
};

namespace detail {
template <class... A, class... B>
Kernels<A..., B...> join(Kernels<A...>, Kernels<B...>);
}

// Two lists as one: Joined<MatMul<Q4K>::Kernels, Kernels<Mine>>.
template <class A, class B>
using Joined = decltype(detail::join(A{}, B{}));

// Where the JIT finds a kernel's device code: a header, and a template <Quant, Tuning, Shape> in it.
struct Source {
  std::string_view header;
  std::string_view code;
};

// A kernel policy derives from this and overrides what differs.
template <class Signature_, class Tuning_, DeviceKind Kind>
struct KernelPolicy {
  using Signature = Signature_;
  using Tuning = Tuning_;
  using Site = kiln::Site<typename Signature::Problem>;

  static constexpr DeviceKind runs_on = Kind;
  static constexpr Precision precision = Precision::exact;
  // Whether a row's result has the same bits at every extent and thread count.
  static constexpr bool row_invariant = false;
  // Whether one variant gives the same bits on every run. One that adds floats atomically does not.
  static constexpr bool repeatable = true;
  // For the JIT's compiler, one word each.
  static constexpr std::array<const char*, 0> compiler_options = {};

  template <class Quant>
  static constexpr bool supports = true;

  // Constraints that hold or fail whatever the problem. A Variant checks them at compile time.
  template <class Quant>
  static constexpr bool valid(const Tuning& /*tuning*/) {
    return true;
  }

  // Whether the kernel can compute this problem at all, whatever the tuning and the extent.
  template <class Quant>
  static constexpr bool handles(const Site& /*site*/) {
    return true;
  }

  // Whether a tuning is worth trying here. A valid variant must still be right at every other extent.
  template <class Quant>
  static constexpr bool fits(const Tuning& /*tuning*/, const Site& /*site*/) {
    return true;
  }

  // False where a kernel that comes later in the list makes the better default. It is still searched.
  template <class Quant>
  static constexpr bool preferred(const Site& /*site*/) {
    return true;
  }

  // The default variant: the best single choice known without measuring.
  template <class Quant>
  static constexpr Tuning start(const Site& /*site*/) {
    return {};
  }

  // Scratch bytes, enough for any tuning at this extent and every smaller one.
  template <class Quant>
  static constexpr std::size_t workspace(const Site& /*site*/) {
    return 0;
  }

  // A kernel with __constant__ variables returns their contents here, as a std::vector<Constant>.
  template <class Quant>
  static constexpr void constants(const typename Signature::Problem& /*problem*/) {}
};

namespace detail {

template <class Quant>
constexpr bool is_sound_plane(Plane plane) {
  const int bytes = Quant::weights * plane.bits / 8;
  return plane.bits > 0 && 8 % plane.bits == 0 && (plane.run == 1 || (plane.run > 0 && plane.run % 4 == 0)) &&
         bytes % plane.run == 0 && plane.offset >= 0 && plane.offset + bytes <= block_bytes<Quant>;
}

template <class Axis, class... All>
inline constexpr int times_named = (int{std::is_same_v<typename Axis::Named, typename All::Named>} + ...);

// What hides a default of KernelPolicy must be a static template too.
template <class K, class Quant>
constexpr bool check_overrides() {
  using Tuning = const typename K::Tuning&;
  using Site = const typename K::Site&;
  static_assert(
      requires(Tuning tuning) { K::template valid<Quant>(tuning); },
      "kiln: write `template <class Quant> static constexpr bool valid(const Tuning&)`");
  static_assert(
      requires(Site site) { K::template handles<Quant>(site); },
      "kiln: write `template <class Quant> static constexpr bool handles(const Site&)`");
  static_assert(
      requires(Tuning tuning, Site site) { K::template fits<Quant>(tuning, site); },
      "kiln: write `template <class Quant> static constexpr bool fits(const Tuning&, const Site&)`");
  static_assert(
      requires(Site site) { K::template preferred<Quant>(site); },
      "kiln: write `template <class Quant> static constexpr bool preferred(const Site&)`");
  static_assert(
      requires(Site site) { K::template start<Quant>(site); },
      "kiln: write `template <class Quant> static constexpr Tuning start(const Site&)`");
  static_assert(
      requires(Site site) { K::template workspace<Quant>(site); },
      "kiln: write `template <class Quant> static constexpr std::size_t workspace(const Site&)`");
  static_assert(
      requires(Site site) { K::template constants<Quant>(site.problem); },
      "kiln: write `template <class Quant> static std::vector<kiln::Constant> constants(const Problem&)`");
  static_assert(
      requires { std::span<const char* const>(K::compiler_options); },
      "kiln: write `static constexpr std::array compiler_options = {\"-first\", \"-second\"}`");
  return true;
}

}  // namespace detail

template <class Quant>
constexpr bool check_quant() {
  static_assert(
      QuantPolicy<Quant>,
      "kiln: this is not a quant policy. It needs name, Block and weights, and then either gguf_type and "
      "element (a dense type) or group, low, d() and set_scales() on top of kiln::BlockDefaults");
  if constexpr (BlockQuant<Quant>) {
    static_assert(Quant::weights % 32 == 0, "kiln: a block must hold a multiple of 32 weights");
    static_assert(Quant::group == 16 || Quant::group == 32, "kiln: a scale must cover 16 or 32 weights");
    static_assert(code_bits<Quant> <= 8, "kiln: a code may have at most 8 bits");
    static_assert(
        requires(ByteReader block) { Quant::d(block); },
        "kiln: a quant policy needs `template <class Reader> static KILN_INLINE auto d(const Reader& "
        "block)`");
    static_assert(detail::is_sound_plane<Quant>(Quant::low) &&
                      (Quant::high.bits == 0 || detail::is_sound_plane<Quant>(Quant::high)),
                  "kiln: a plane has 1, 2, 4 or 8 bits and a run of 1 or a multiple of 4, and its codes fill "
                  "whole runs inside the Block; check its offset, bits and run");
    static_assert(Quant::high.bits == 0 || Quant::high.offset % 4 == Quant::low.offset % 4,
                  "kiln: the offsets of the planes `low` and `high` must differ by a multiple of 4");
  }
  return QuantPolicy<Quant>;
}

template <class K, class Quant>
constexpr bool check_kernel() {
  constexpr bool derived = requires {
    typename K::Site;
    typename K::Tuning;
  };
  static_assert(derived,
                "kiln: a kernel policy must derive from kiln::KernelPolicy<Signature, Tuning, DeviceKind>");
  if constexpr (derived) {
    using Tuning = typename K::Tuning;
    static_assert(std::is_aggregate_v<Tuning> && std::is_trivially_copyable_v<Tuning>,
                  "kiln: a Tuning must be a plain struct of values, with no constructors");
    static_assert(requires { std::string_view(K::name); }, "kiln: a kernel policy needs a `name`");
    static_assert(
        requires { Source(K::source); },
        "kiln: a kernel policy needs `static constexpr kiln::Source source{.header = ..., .code = ...}`");
    static_assert(
        requires(Tuning tuning, typename K::Site site) {
          { K::template plan<Quant>(tuning, site) } -> std::same_as<Plan>;
        },
        "kiln: a kernel policy needs `template <class Quant> static constexpr kiln::Plan plan(const Tuning&, "
        "const Site&)`");
    static_assert(detail::check_overrides<K, Quant>());
    constexpr bool has_axes = requires { K::axes; };
    static_assert(has_axes,
                  "kiln: a kernel policy needs `static constexpr auto axes = kiln::make_axes(...)`");
    if constexpr (has_axes) {
      constexpr bool own = hana::unpack(K::axes, [](const auto&... axes) {
        return (std::is_same_v<typename std::decay_t<decltype(axes)>::Struct, Tuning> && ...);
      });
      static_assert(own, "kiln: every axis must name a member of the kernel's own Tuning");
      constexpr bool distinct = hana::unpack(K::axes, []<class... Axes>(const Axes&...) {
        return ((detail::times_named<Axes, Axes...> == 1) && ...);
      });
      static_assert(distinct, "kiln: two axes name the same member of the Tuning; give each member one axis");
      static_assert(
          decltype(hana::length(K::axes))::value == member_count<Tuning>(),
          "kiln: every member of a Tuning needs exactly one axis; to pin one, give its axis one value");
    }
  }
  return derived;
}

// Everything that rules a tuning out, apart from the device's limits on the plan.
template <class K, class Quant>
constexpr bool kernel_fits(const typename K::Tuning& tuning, const typename K::Site& site) {
  return K::runs_on == site.limits.kind && K::precision <= K::Signature::precision_of(site.problem) &&
         K::template handles<Quant>(site) && K::template valid<Quant>(tuning) &&
         K::template fits<Quant>(tuning, site);
}

}  // namespace kiln
