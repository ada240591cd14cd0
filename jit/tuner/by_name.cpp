// The part of Tuner for callers who know the operation only at run time.
#include <bit>
#include <cmath>

#include "jit/operations/shapes.hpp"
#include "jit/tuner/job.hpp"
#include "kiln/tuner.hpp"

namespace kiln {

TunedOperation Tuner::tune_operation(std::string_view operation, const Fields& shape, std::string_view type) {
  const Task task = make_task(detail::request_for(operation, shape, type));
  return {prepare(task), task.problem};
}

TunedOperation Tuner::tune_operation(std::string_view operation, const std::vector<std::int64_t>& sizes,
                                     std::string_view type) {
  return tune_operation(operation, detail::named_sizes(operation, sizes), type);
}

int Tuner::suggested_block_size(std::string_view operation) const {
  const OperationInfo& info = find_operation(operation);
  if (limits().kind == DeviceKind::gpu) {
    const Task task = make_task({info.name, info.typical_quant, info.typical_shape});
    const detail::Space space(task.families, task.extent.max, limits());
    const Dim3 block = detail::largest_stage(space.plan(detail::require_defaults(task, space).front())).block;
    return static_cast<int>(block.x * block.y * block.z);
  }
  // Two operands and a result, in F32, should fit the innermost cache together.
  const std::uint64_t cache = device().cache_bytes.empty() ? 32 << 10 : device().cache_bytes.front();
  const double elements = static_cast<double>(cache) / (3 * sizeof(float));
  return static_cast<int>(std::bit_floor(
      static_cast<unsigned>(detail::works_in_tiles(operation) ? std::sqrt(elements) : elements)));
}

}  // namespace kiln
