// The results of a context's splits, in the workspace, and the stage that merges them.
#pragma once

#include "kernel_templates/gpu/attention/team.cuh"

namespace kiln::gpu::flash {

struct alignas(8) PartialSoftmax {
  float maximum;
  float total;
};

// Of one head of one split. The softmax has a sector of its own after the sums.
KILN_INLINE constexpr i64 partial_floats(const AttentionProblem& problem) { return problem.head_size + 8; }

struct Partial {
  float* sums;
  PartialSoftmax* softmax;

  KILN_DEVICE Partial(const AttentionProblem& problem, const Workspace& workspace, i64 partial, int head)
      : sums(static_cast<float*>(workspace.data) +
             (partial * problem.heads + head) * partial_floats(problem)),
        softmax(reinterpret_cast<PartialSoftmax*>(sums + problem.head_size)) {}
};

inline constexpr int merge_warps = 4;

// Grid (heads, m, merge_blocks): a block finishes a value of one head for each lane.
KILN_INLINE constexpr u32 merge_blocks(const AttentionProblem& problem, int warp) {
  return static_cast<u32>(ceil_div(problem.head_size, warp));
}

// Of the partials from `first` on, each warp adds every fourth.
KILN_DEVICE void merge(const AttentionProblem& problem, const AttentionCall& call, int first, int count) {
  struct Shared {
    float sums[merge_warps][warp_size];
  };
  auto& shared = static_shared<Shared>();
  const auto head = static_cast<int>(block_index().x);
  const int i = static_cast<int>(block_index().z) * warp_size + lane_number();
  const auto partial = [&](int split) { return Partial(problem, call.workspace, first + split, head); };

  PartialSoftmax mine{attention::no_maximum, 0};
  for (int split = lane_number(); split < count; split += warp_size) {
    const PartialSoftmax next = *partial(split).softmax;
    const float larger_one = larger(mine.maximum, next.maximum);
    mine = {larger_one, mine.total * power_of_two(mine.maximum - larger_one) +
                            next.total * power_of_two(next.maximum - larger_one)};
  }
  const float maximum = largest_across(mine.maximum);
  const float total = sum_across(mine.total * power_of_two(mine.maximum - maximum));

  float sum = 0;
  for (int split = warp_number(); split < count && i < problem.head_size; split += merge_warps)
    sum = multiply_add(power_of_two(partial(split).softmax->maximum - maximum), partial(split).sums[i], sum);
  shared.sums[warp_number()][lane_number()] = sum;
  barrier();
  if (warp_number() != 0 || i >= problem.head_size) return;
  KILN_UNROLL for (int warp = 1; warp < merge_warps; ++warp)
    sum += shared.sums[warp][lane_number()];
  store_output(problem, call.args, static_cast<int>(block_index().y), head, i, sum, total);
}

}  // namespace kiln::gpu::flash
