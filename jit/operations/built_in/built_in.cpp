#include "jit/operations/built_in/built_in.hpp"

#include <algorithm>

#include "jit/operations/built_in/table.hpp"
#include "jit/search/space.hpp"
#include "kiln/error.hpp"
#include "kiln/request.hpp"

namespace kiln::detail {
namespace {

const BuiltInLists& best_lists([[maybe_unused]] const Device& device) {
#if defined(__x86_64__)
  if (device.runs("avx512vnni")) return built_in_avx512vnni;
  if (device.runs("avx2")) return built_in_avx2;
#elif defined(__aarch64__)
  if (device.runs("neon-dotprod")) return built_in_neon_dotprod;
#endif
  return built_in_baseline;
}

const BuiltInVariant* find_entry(const Device& device, const Task& task, const Family& family) {
  for (const BuiltInList* list : best_lists(device)) {
    for (const BuiltInVariant& variant : *list) {
      if (variant.op == task.op && variant.quant == task.quant && variant.kernel == family.name)
        return &variant;
    }
  }
  return nullptr;
}

// A user's operation, type or kernel may have inherited a built-in one's name.
bool is_built_in(const Task& task, const Candidate& candidate) {
  Request request{task.op, task.quant, task.shape};
  request.fields.push_back({task.extent_name, task.extent.max});
  request.fields.insert(request.fields.end(), task.settings.begin(), task.settings.end());
  const Family& asked = task.families[candidate.family];
  try {
    return std::ranges::any_of(make_task(request).families, [&](const Family& own) {
      return own.name == asked.name && own.axes.size() == asked.axes.size() &&
             own.code(candidate.point) == asked.code(candidate.point);
    });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::optional<BuiltIn> find_built_in(const Task& task, std::int64_t extent, const Device& device) {
  if (device.limits().kind != DeviceKind::cpu) return std::nullopt;
  const Space space(task.families, extent, device.limits());
  for (Candidate candidate : space.defaults()) {
    const Family& family = task.families[candidate.family];
    const BuiltInVariant* variant = find_entry(device, task, family);
    if (variant == nullptr || !is_built_in(task, candidate)) continue;
    std::copy_n(variant->point.begin(), candidate.point.size(), candidate.point.begin());
    const auto plan = [of = family.plan, point = candidate.point, limits = device.limits()](std::int64_t at) {
      return of(point, at, limits);
    };
    return BuiltIn{family.name,
                   space.params(candidate),
                   {variant->stages.begin(), variant->stages.begin() + plan(extent).count},
                   plan};
  }
  return std::nullopt;
}

}  // namespace kiln::detail
