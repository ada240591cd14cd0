// Finds the variant for a product. It never compiles or times anything: that is `kiln tune`'s work.
#pragma once

#include <ggml.h>

#include <compare>
#include <cstdint>
#include <variant>

#include "bindings/ggml/team.hpp"
#include "kiln/operations/matmul_id_signature.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/prepared.hpp"

namespace kiln::ggml {

inline constexpr std::int64_t most_rows = 512;  // of x, or tokens, in one launch

struct Product {
  ggml_type type = GGML_TYPE_F32;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t experts = 0;  // 0 for a plain product
  std::int64_t used = 0;
  bool x_per_expert = false;

  friend auto operator<=>(const Product&, const Product&) = default;
};

struct Kernel {
  std::variant<Prepared<MatMulSignature>, Prepared<MatMulIdSignature>> prepared;
  std::size_t workspace_bytes;  // the same for every number of threads
  bool is_tuned;

  // All of the team's threads call these with the same arguments. They do not wait for each other at the end.
  void launch(const MatMulArgs& args, const Team& team) const;
  void launch(const MatMulIdArgs& args, const Team& team) const;
};

// The cache's winner for the nearest number of threads, else the default that is built into kiln. A model's
// product with no winner goes into the manifest. After a thread's first call for a bucket of m, this takes no
// lock.
const Kernel& kernel_for(const Product& product, std::int64_t m, int threads, bool of_a_model);

}  // namespace kiln::ggml
