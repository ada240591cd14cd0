#include "jit/operations/shapes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>

#include "kiln/error.hpp"
#include "kiln/names.hpp"

namespace kiln::detail {
namespace {

using Sizes = std::vector<std::int64_t>;

struct ShapeOrder {
  std::vector<std::string> names;
  std::size_t needed;  // the rest may be left out
};

ShapeOrder order_of(const OperationInfo& info) {
  static const std::map<std::string, ShapeOrder> orders = {
      {"matmul", {{"m", "n", "k", "batch"}, 3}},
      {"convolution",
       {{"batch", "channels", "height", "width", "filters", "filter_height", "filter_width", "stride",
         "padding", "dilation", "groups"},
        7}},
      {"prefill_attention", {{"tokens", "heads", "head_size", "kv_heads", "batch"}, 3}},
      {"softmax", {{"m", "n"}, 2}},
      {"layernorm", {{"m", "n"}, 2}},
      {"elementwise", {{"m", "n", "k", "l"}, 1}},
      {"reduction", {{"m", "n", "k", "l"}, 1}},
      {"transpose", {{"m", "n", "k", "l"}, 2}},
  };
  if (const auto found = orders.find(info.name); found != orders.end()) return found->second;
  ShapeOrder order{{}, info.typical_shape.size()};
  for (const Field& field : info.typical_shape) order.names.push_back(field.name);
  return order;
}

[[noreturn]] void refuse_shape(const std::string& operation, const std::string& why) {
  throw Error(ErrorKind::invalid_input, operation + ": " + why);
}

std::string usage_of(const ShapeOrder& order) {
  const auto optional = order.names.begin() + static_cast<std::ptrdiff_t>(order.needed);
  std::string text = fmt::format("{}", fmt::join(order.names.begin(), optional, ", "));
  if (optional == order.names.end()) return text;
  return fmt::format("{}, and then if you like {}", text, fmt::join(optional, order.names.end(), ", "));
}

// A tensor as rows along its last axis.
Sizes as_rows(const std::string& operation, const Sizes& sizes) {
  std::int64_t rows = 1;
  for (auto size = sizes.begin(); size + 1 != sizes.end(); ++size) {
    if (__builtin_mul_overflow(rows, *size, &rows))
      refuse_shape(operation,
                   fmt::format("the shape {} is too large: its size overflows", fmt::join(sizes, " x ")));
  }
  return {rows, sizes.back()};
}

bool has_field(const Fields& fields, const std::string& name) {
  return std::ranges::any_of(fields, [&](const Field& field) { return same_name(field.name, name); });
}

}  // namespace

Fields named_sizes(std::string_view operation, const Sizes& sizes) {
  constexpr std::size_t most_axes = 4;
  const OperationInfo& info = find_operation(operation);
  const ShapeOrder order = order_of(info);
  const bool by_rows = info.name == "softmax" || info.name == "layernorm";
  const std::size_t least = by_rows ? 1 : order.needed;
  const std::size_t most = by_rows ? most_axes : order.names.size();
  if (sizes.size() < least || sizes.size() > most) {
    refuse_shape(info.name,
                 fmt::format("a shape of rank {} is wrong; it takes {} sizes: {}", sizes.size(),
                             least == most ? std::to_string(least) : fmt::format("{} to {}", least, most),
                             by_rows ? "the axes, with the rows' length last" : usage_of(order)));
  }
  if (const auto negative = std::ranges::find_if(sizes, [](auto size) { return size < 0; });
      negative != sizes.end())
    refuse_shape(info.name,
                 fmt::format("the shape {} has a negative size, {}", fmt::join(sizes, " x "), *negative));

  const Sizes placed =
      by_rows || (sizes.size() == 1 && order.names.size() > 1) ? as_rows(info.name, sizes) : sizes;
  Fields fields;
  for (const std::int64_t size : placed) fields.push_back({order.names[fields.size()], size});
  if (info.name == "reduction") fields.push_back({"axis", std::ssize(placed) - 1});
  return fields;
}

Request request_for(std::string_view operation, const Fields& shape, std::string_view type) {
  const OperationInfo& info = find_operation(operation);
  const Format& format = find_format(type);
  Request request{info.name, std::string(format.name), shape};
  // A dense product has one type throughout, unless the shape says otherwise.
  if (info.name == "matmul" && format.element) {
    for (const char* setting : {"x_type", "y_type"}) {
      if (!has_field(shape, setting)) request.fields.push_back({setting, request.quant});
    }
  }
  const ShapeOrder order = order_of(info);
  for (std::size_t i = 0; i < order.needed; ++i) {
    if (has_field(shape, order.names[i])) continue;
    refuse_shape(info.name, fmt::format("the shape '{}' lacks {}; it takes {}", to_string(shape),
                                        order.names[i], usage_of(order)));
  }
  return request;
}

bool works_in_tiles(std::string_view operation) {
  const OperationInfo& info = find_operation(operation);
  return info.name == "convolution" || info.name == "transpose" || info.name.ends_with("attention") ||
         info.name.find("matmul") != std::string::npos || info.name == "qkv" || info.name == "swiglu";
}

}  // namespace kiln::detail
