// What the policies of the GPU kernels that cut y into tiles share.
#pragma once

#include "kiln/kernels/gpu_grids.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

template <class Tuning>
struct TileKernel : KernelPolicy<MatMulSignature, Tuning, DeviceKind::gpu>, GridRules {
  using Site = kiln::Site<MatMulProblem>;

  template <class Q>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Layout::gguf && is_plain(site.problem);
  }

 protected:
  // One block for each tile, as edges.cuh reads the grid.
  static constexpr Stage tile_stage(const Site& site, int rows, int columns, int warps, int shared_bytes) {
    return {folded_grid(ceil_div(site.extent, columns), ceil_div(site.problem.n, rows)),
            {static_cast<u32>(warps * gpu::warp_size_at(site))},
            static_cast<u32>(shared_bytes)};
  }
};

}  // namespace kiln::detail
