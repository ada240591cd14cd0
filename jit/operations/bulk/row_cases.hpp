// The cases of an operation that rewrites each row of a matrix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "jit/operations/bulk/test_tensor.hpp"

namespace kiln::detail {

// Gives a row's value in a column.
using RowKind = std::function<float(std::int64_t column)>;

struct RowRecipe {
  std::string name;
  std::int64_t m;
  std::vector<RowKind> kinds;  // which the rows take in turn
  bool skewed = false;         // odd strides and unaligned pointers

  // As they are passed: 0 for no gap.
  [[nodiscard]] std::int64_t x_stride(std::int64_t n) const { return skewed ? n + 1 : 0; }
  [[nodiscard]] std::int64_t y_stride(std::int64_t n) const { return skewed ? n + 3 : 0; }
};

// Typical rows at m, which are timed; odd strides; and as many cases as give each extreme kind a row.
std::vector<RowRecipe> row_recipes(std::int64_t m, std::int64_t n, const RowKind& typical,
                                   const std::vector<RowKind>& extremes);

struct RowValue {
  double value;
  double sigma;
};

using RowReference = std::function<std::vector<RowValue>(std::span<const float> row)>;

struct RowArrays {
  Element type;
  std::int64_t n;
  std::size_t x_offset;  // of the pointer in the Call
  std::size_t y_offset;
};

// Adds x and y to a case.
void add_rows(Case& made, const RowRecipe& recipe, const RowArrays& arrays, const RowReference& reference,
              Random& random);

}  // namespace kiln::detail
