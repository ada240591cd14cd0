// Regression with a Gaussian process. The covariance of two points is a Matérn 3/2 function of a weighted
// distance, plus simple terms of single features. Every weight is learnt, under a log-normal prior.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace kiln::detail {

struct Term {
  enum class Kind {
    distance,  // adds (a - b)^2 to the squared distance
    mismatch,  // adds 1 to it unless a and b are equal
    offset,    // adds 1 to the covariance if they are
    slope,     // adds a * b to the covariance
  };
  Kind kind = Kind::distance;
  std::size_t feature = 0;
  float weight = 1;  // the prior's median
};

using Features = std::vector<float>;

struct Prediction {
  float mean = 0;
  float deviation = 0;
};

class GaussianProcess {
 public:
  using Points = std::span<const Features* const>;

  explicit GaussianProcess(std::vector<Term> terms);

  // Moves the weights some steps towards those that explain the values best.
  void learn(Points points, std::span<const float> values, int steps);
  // Points past the last value count as having turned out as expected. They must outlive the predictions.
  void condition(Points points, std::span<const float> values);

  [[nodiscard]] std::vector<Prediction> predict(Points points) const;
  [[nodiscard]] float mean(const Features& point) const;

  // Arithmetic is done on this many points at once.
  static constexpr std::size_t lanes = 16;
  using Lanes = std::array<float, lanes>;

 private:
  using Tile = std::vector<Lanes>;
  struct Covariance {
    Lanes total{};
    Lanes smooth{};    // its Matérn part
    Lanes gradient{};  // of that, by the squared distance
  };

  [[nodiscard]] Tile features_of(Points points, std::size_t first) const;
  [[nodiscard]] Covariance covariance(const Features& point, const Tile& others) const;
  [[nodiscard]] float variance(const Features& point) const;
  [[nodiscard]] float factor(std::size_t row, std::size_t column) const {
    return factor_[row / lanes][column][row % lanes];
  }
  [[nodiscard]] Lanes eliminated(std::size_t row, Lanes right, const Tile& solved,
                                 std::size_t from = 0) const;
  [[nodiscard]] std::vector<Tile> inverse_factor() const;
  [[nodiscard]] std::vector<float> likelihood_gradient() const;

  std::vector<Term> terms_;
  // The terms', then those of the Matérn part, a constant and the noise.
  std::vector<float> weights_;
  std::vector<float> medians_;
  std::vector<float> step_sizes_;
  std::vector<float> last_gradient_;

  std::vector<const Features*> points_;
  std::vector<Tile> factor_;     // Cholesky's L: for each 16 rows, their columns
  std::vector<Tile> tiles_;      // the points' features
  std::vector<float> whitened_;  // L^-1 y
  Tile alpha_;                   // K^-1 y
};

}  // namespace kiln::detail
