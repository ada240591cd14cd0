// Turns points into the model's features. Axes of one name share theirs, so what one kernel shows about
// unrolling is a first guess for the next.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/search/gaussian_process.hpp"
#include "kiln/strategy.hpp"

namespace kiln::detail {

class Encoding {
 public:
  explicit Encoding(const SearchState& search);

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] std::size_t size() const { return absent_.size(); }
  // The point must be on its axes.
  [[nodiscard]] Features operator()(const Candidate& candidate) const;

 private:
  // One feature of one axis.
  struct Column {
    std::size_t feature = 0;
    std::vector<float> by_value;
  };
  struct SharedAxis {
    std::vector<std::int64_t> values;  // sorted
    std::vector<Column> columns;
    std::optional<std::size_t> logarithm;  // that feature, if the axis is a size
  };
  // The logarithm of two sizes' product, such as a block's threads or a tile's registers.
  struct Product {
    std::size_t feature = 0;
    std::size_t first = 0;
    std::size_t second = 0;
  };

  std::size_t add_column(SharedAxis& axis, std::vector<float> by_value);
  void add_columns(SharedAxis& axis, float weight);
  void add_products(const std::vector<std::size_t>& axes, float weight);

  std::vector<SharedAxis> axes_;
  std::vector<std::vector<std::size_t>> axes_of_family_;
  std::vector<Product> products_;
  std::vector<Term> terms_;
  Features absent_;  // of a point with none of the axes
};

}  // namespace kiln::detail
