#include "jit/operations/registry.hpp"

#include <algorithm>

namespace kiln {
namespace {

const std::vector<detail::RegisteredOperation>& registry() {
  static const std::vector<detail::RegisteredOperation> all = {
      detail::registered_matmul(),
      detail::registered_rmsnorm(),
      detail::registered_rmsnorm_matmul(),
      detail::registered_qkv(),
      detail::registered_swiglu(),
      detail::registered_matmul_id(),
      detail::registered_rope_append(),
      detail::registered_attention(),
      detail::registered_prefill_attention(),
      detail::registered_convolution(),
      detail::registered_softmax(),
      detail::registered_layernorm(),
      detail::registered_elementwise(),
      detail::registered_reduction(),
      detail::registered_transpose(),
  };
  return all;
}

template <class Item>
std::size_t position_of(std::string_view name, const std::vector<Item>& items, std::string_view what) {
  if (const auto exact = std::ranges::find(items, name, &Item::name); exact != items.end())
    return static_cast<std::size_t>(exact - items.begin());
  std::vector<std::string> names;
  for (const Item& item : items) {
    if (std::ranges::count(names, item.name) == 0) names.emplace_back(item.name);
  }
  const std::string& found = names[match_name(name, names, what)];
  return static_cast<std::size_t>(std::ranges::find(items, found, &Item::name) - items.begin());
}

void keep_kernels(Task& task, const std::vector<std::string>& wanted) {
  std::set<std::string> names;
  for (const std::string& name : wanted) {
    names.insert(
        task.families[position_of(name, task.families, fmt::format("{} {} kernel", task.quant, task.op))]
            .name);
  }
  std::erase_if(task.families, [&](const Family& family) { return !names.contains(family.name); });
  for (const Family& family : task.families) task.scope += family.name + ";";
}

}  // namespace

const std::vector<OperationInfo>& operations() {
  static const std::vector<OperationInfo> all = [] {
    std::vector<OperationInfo> infos;
    for (const detail::RegisteredOperation& operation : registry()) infos.push_back(operation.info);
    return infos;
  }();
  return all;
}

const OperationInfo& find_operation(std::string_view name) {
  return operations()[position_of(name, operations(), "operation")];
}

const std::vector<Format>& formats() {
  static const std::vector<Format> all = hana::unpack(built_in_quants, [](auto... type) {
    return std::vector<Format>{format_of<typename decltype(type)::type>()...};
  });
  return all;
}

const Format& find_format(std::string_view name) {
  return formats()[position_of(name, formats(), "quant type")];
}

const Format* format_of_gguf_type(int gguf_type) {
  const auto found = std::ranges::find(formats(), gguf_type, &Format::gguf_type);
  return found == formats().end() ? nullptr : &*found;
}

Task make_task(const Request& request) {
  const detail::RegisteredOperation& operation =
      registry()[position_of(request.op, operations(), "operation")];
  const std::string_view quant = find_format(request.quant).name;
  const auto make = operation.by_quant.find(quant);
  if (make == operation.by_quant.end()) {
    throw Error(ErrorKind::invalid_input, fmt::format("{} has no {} form; try {}", operation.info.name, quant,
                                                      operation.info.typical_quant));
  }
  Task task = make->second(request.fields);
  if (!request.kernels.empty()) keep_kernels(task, request.kernels);
  return task;
}

}  // namespace kiln
