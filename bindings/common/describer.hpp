// Builds an Interface from references into one sample of an operation's Call.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "bindings/common/operation.hpp"
#include "kernel_templates/common/kv_cache.hpp"
#include "kiln/pack.hpp"

namespace kiln::bindings {

using Sizes = std::vector<std::int64_t>;

constexpr Scalar scalar_of(Element element) {
  return element == Element::f32 ? Scalar::f32 : element == Element::f16 ? Scalar::f16 : Scalar::bf16;
}

// An Operand that it returns is valid until the next is added.
class Describer {
 public:
  Describer(Interface& interface, const void* call, const Format& format)
      : interface_(interface), call_(static_cast<const std::byte*>(call)), format_(format) {}

  [[nodiscard]] const Format& format() const { return format_; }
  // Of an operation whose tensors all have its own type.
  [[nodiscard]] Scalar scalar() const { return scalar_of(format_.element.value_or(Element::f32)); }

  std::size_t add(const std::string& name, Argument::Kind kind, const void* member) {
    const auto offset = static_cast<std::size_t>(static_cast<const std::byte*>(member) - call_);
    interface_.arguments.push_back({name, kind, offset});
    return offset;
  }

  void real(const std::string& name, const float& member) { add(name, Argument::Kind::real, &member); }

  template <class T>
  Operand& dense(const std::string& name, T* const& member, Scalar scalar, Sizes sizes) {
    const std::size_t offset = add(name, Argument::Kind::pointer, static_cast<const void*>(&member));
    return interface_.operands.emplace_back(
        Operand{name, offset, scalar, {}, std::move(sizes), {}, !std::is_const_v<T>});
  }

  template <class T>
  Operand& rows(const std::string& name, T* const& member, Scalar scalar, Sizes rows, Sizes row,
                const std::int64_t& stride, const std::string& stride_name = {}) {
    Operand& operand = dense(name, member, scalar, std::move(row));
    operand.rows = std::move(rows);
    operand.stride_offset = stride_of(stride_name.empty() ? name + "_stride" : stride_name, stride);
    return operand;
  }

  // `count` matrices of n x k.
  void weights(const std::string& name, const void* const& member, const Format& format, Layout layout,
               std::int64_t count, std::int64_t n, std::int64_t k) {
    if (layout != Layout::gguf) {
      dense(name, member, Scalar::byte,
            {count, static_cast<std::int64_t>(packed_bytes(format, layout, n, k))});
    } else if (format.element) {
      dense(name, member, scalar_of(*format.element), {count, n, k});
    } else {
      dense(name, member, Scalar::byte, {count, n, k / format.block_weights * format.block_bytes});
    }
  }

  template <class Problem>
  void caches(const Problem& problem, const KvCache& cache, bool is_written) {
    const Sizes page = {tokens_per_page(problem), problem.kv_heads, problem.head_size};
    one_cache("k_cache", cache.k, cache.k_strides, page).is_written = is_written;
    one_cache("v_cache", cache.v, cache.v_strides, page).is_written = is_written;
  }

  template <class Problem>
  void pages(const Problem& problem, const KvCache& cache, std::int64_t sequences) {
    if (problem.page_size == 0) return;
    rows("pages", cache.pages, Scalar::i32, {sequences}, {ceil_div(problem.context, problem.page_size)},
         cache.pages_stride)
        .indexes_cache = true;
  }

 private:
  // Two operands may share one.
  std::size_t stride_of(const std::string& name, const std::int64_t& member) {
    for (const Argument& argument : interface_.arguments) {
      if (argument.name == name) return argument.offset;
    }
    return add(name, Argument::Kind::integer, &member);
  }

  Operand& one_cache(const std::string& name, void* const& member, const KvStrides& strides, Sizes page) {
    const std::int64_t scalars = format_.element ? 1 : format_.block_bytes;
    page.back() = page.back() / format_.block_weights * scalars;
    Operand& operand = rows(name, member, format_.element ? scalar() : Scalar::byte, {Operand::any},
                            std::move(page), strides.page, name + "_page_stride");
    stride_of(name + "_token_stride", strides.token);
    stride_of(name + "_head_stride", strides.head);
    operand.block_scalars = scalars;
    operand.block_values = format_.block_weights;
    return operand;
  }

  Interface& interface_;
  const std::byte* call_;
  const Format& format_;
};

}  // namespace kiln::bindings
