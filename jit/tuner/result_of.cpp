#include "jit/tuner/result_of.hpp"

namespace kiln::detail {

Result result_of(const Task& task, const Winner& winner) {
  const Record& record = winner.record;
  Fields shape = task.shape;
  shape.insert(shape.begin(), {task.extent_name, record.key.extent});
  const Cost cost = task.cost(record.key.extent);
  return {.op = task.op,
          .quant = task.quant,
          .shape = std::move(shape),
          .settings = task.settings,
          .kernel = record.kernel,
          .params = record.params,
          .time_us = record.time_us,
          .default_us = record.default_us,
          .nmse = record.nmse,
          .trials = static_cast<int>(record.trials.size()),
          .source = winner.origin,
          .bytes = cost.bytes,
          .flops = cost.flops};
}

}  // namespace kiln::detail
