// A source kernel's valid points, with the launch and the macros of each.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/source/restrictions.hpp"

namespace kiln::detail {

// It keeps nothing of the kernel, whose callbacks only the constructor calls. Safe from any thread.
class Variants {
 public:
  // Throws invalid_input, also if no point is valid.
  explicit Variants(const SourceKernel& kernel);
  Variants(const Variants&) = delete;
  Variants& operator=(const Variants&) = delete;

  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }
  [[nodiscard]] const Point& start() const { return start_; }
  [[nodiscard]] bool fits(const Point& point) const;
  [[nodiscard]] Plan plan(const Point& point) const;
  // Its macros, and what was generated for it.
  [[nodiscard]] std::string code(const Point& point) const;
  // Of what decides which points are valid and how they are launched, but for the axes.
  [[nodiscard]] const std::string& hash() const { return hash_; }

  // Empty if a value is no longer there.
  [[nodiscard]] std::optional<Configuration> configuration_of(const Fields& params) const;

 private:
  void read_launch(const SourceKernel& kernel);
  void find_start(const SourceKernel& kernel);
  const std::string& keep_generated(const Places& places, std::string text);
  [[nodiscard]] std::string macros(const Point& point) const;
  [[nodiscard]] Places places_of(const Point& point) const;
  // Empty if a size is 0 or too large.
  [[nodiscard]] std::optional<Stage> computed_stage(const Places& places) const;
  [[nodiscard]] std::optional<Stage> stage_at(const Places& places) const;

  Restrictions restrictions_;
  bool kernel_tuner_macros_;
  bool has_grid_;
  std::vector<Axis> axes_;
  std::vector<Expression> launch_;  // the block, the problem's size, the divisors, the shared bytes
  std::optional<std::map<Places, Stage>> listed_;  // where there are callbacks
  std::set<std::string> texts_;
  std::size_t text_bytes_ = 0;
  std::map<Places, const std::string*> generated_;  // into texts_
  Point start_;
  std::string hash_;
};

}  // namespace kiln::detail
