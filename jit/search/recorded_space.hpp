// A recording's rows as the points of a space. Nothing here depends on their values or, repeats apart, on
// their order.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "jit/search/space.hpp"
#include "kiln/replay.hpp"

namespace kiln::detail {

class RecordedSpace {
 public:
  // `recording` must outlive it.
  explicit RecordedSpace(const Recording& recording);

  [[nodiscard]] Space space() const { return {families_, 1, {}}; }
  [[nodiscard]] const std::vector<Candidate>& points() const { return points_; }  // sorted
  [[nodiscard]] std::size_t row_of(const Candidate& candidate) const;

  // Another recording's results, on these axes.
  [[nodiscard]] Prior adopt(const Recording& other) const;

 private:
  // Whole numbers stand for themselves. Fractions and words stand for their place in order.
  class Codes {
   public:
    Codes(const Recording& recording, std::size_t parameter);
    [[nodiscard]] std::optional<std::int64_t> operator()(const Value& setting) const;

   private:
    std::map<Value, std::int64_t> places_;
  };

  void find_families();
  [[nodiscard]] std::vector<std::optional<std::size_t>> columns_in(const Recording& other) const;

  const Recording& recording_;
  std::vector<Codes> codes_;
  std::vector<Family> families_;
  std::vector<std::vector<std::size_t>> parameters_of_;  // each family's; its last axis numbers repeated rows
  std::vector<Candidate> points_;
  std::vector<std::size_t> rows_;
};

}  // namespace kiln::detail
