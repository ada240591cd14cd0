// convolution's cost and reference.
#include "kiln/operations/convolution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "jit/operations/product_cases.hpp"

namespace kiln::detail {
namespace {

using namespace convolution;

constexpr std::int64_t checked_taps = 3'000'000;  // in each of a case's two samples

constexpr std::size_t convolution_at(std::size_t in_args) {
  return offsetof(ConvolutionCall, args) + in_args;
}

class ConvolutionCases {
 public:
  ConvolutionCases(Element element, const ConvolutionProblem& problem, Random& random)
      : element_(element),
        problem_(problem),
        random_(random),
        weights_(element, 1, problem.filters * depth(problem), TestMatrix::Values::typical,
                 TestWeights::typical, random) {}

  [[nodiscard]] Array weights() const {
    return weights_.array("weights", convolution_at(offsetof(ConvolutionArgs, weights)), 0, false);
  }

  Case make(const CaseRecipe& recipe) {
    const ConvolutionCall call{{}, {.batch = recipe.m}, problem_};
    const TestMatrix x =
        recipe.activations(element_, element_, 1, recipe.m * x_axes(problem_).outer, random_);
    const TestMatrix bias(Element::f32, 1, problem_.filters, TestMatrix::Values::typical,
                          problem_.bias ? 1 : 0, random_);
    Case made{fmt::format("{}, batch={}", recipe.name, recipe.m), recipe.m, bytes_of_object(call), {}, {}};
    made.inputs.push_back(x.array("x", convolution_at(offsetof(ConvolutionArgs, x)), 0, false));
    if (problem_.bias)
      made.inputs.push_back(bias.array("bias", convolution_at(offsetof(ConvolutionArgs, bias)), 0, true));

    const std::int64_t count = recipe.m * y_axes(problem_).outer;
    Output y =
        output_matrix("y", convolution_at(offsetof(ConvolutionArgs, y)), element_, 1, count, count, false);
    if (count != 0) sample(x.row(0), bias.row(0), recipe.m * output_pixels(problem_), y);
    y.slack = slack_for(y.expected.size(), depth(problem_));
    made.outputs.push_back(std::move(y));
    return made;
  }

 private:
  // A few pixels with many filters, and a few filters with many pixels; of a small problem, everything.
  void sample(std::span<const float> x, std::span<const float> bias, std::int64_t pixels, Output& y) {
    const std::int64_t outputs = checked_taps / std::clamp<std::int64_t>(depth(problem_), 64, 4096);
    const auto some = [&](std::int64_t size, std::int64_t count) {
      return sample_indices(size, static_cast<std::size_t>(std::max<std::int64_t>(count, 2)), random_);
    };
    const auto check = [&](const std::vector<std::int64_t>& filters,
                           const std::vector<std::int64_t>& places) {
      for (const std::int64_t filter : filters) {
        for (const std::int64_t pixel : places) y.expected.push_back(expected(x, bias, pixel, filter));
      }
    };
    const std::vector<std::int64_t> many_filters = some(problem_.filters, outputs / 4);
    const std::vector<std::int64_t> few_pixels = some(pixels, outputs / std::ssize(many_filters));
    check(many_filters, few_pixels);
    if (std::ssize(few_pixels) == pixels) return;
    const std::vector<std::int64_t> many_pixels = some(pixels, outputs / 2);
    check(some(problem_.filters, outputs / std::ssize(many_pixels)), many_pixels);
  }

  // `pixel` counts through all the images.
  Expected expected(std::span<const float> x, std::span<const float> bias, std::int64_t pixel,
                    std::int64_t filter) {
    const Sweep rows = down(problem_);
    const Sweep columns = across(problem_);
    const std::int64_t image = pixel / output_pixels(problem_);
    const std::int64_t row = pixel / columns.outputs() % rows.outputs();
    const std::int64_t column = pixel % columns.outputs();
    const std::int64_t channels = group_channels(problem_);
    const std::int64_t first = filter / group_filters(problem_) * channels;
    const Axes in_x = x_axes(problem_);
    const Axes in_weights = weight_axes(problem_);
    const float* weights = weights_.row(0).data();
    taps_.clear();
    patch_.clear();
    for (std::int64_t r = 0; r < rows.taps; ++r) {
      for (std::int64_t s = 0; s < columns.taps; ++s) {
        const std::int64_t h = rows.source(row, r);
        const std::int64_t w = columns.source(column, s);
        for (std::int64_t c = 0; c < channels && rows.holds(h) && columns.holds(w); ++c) {
          taps_.push_back(weights[in_weights.at(filter, c, r, s)]);
          patch_.push_back(x[static_cast<std::size_t>(in_x.at(image, first + c, h, w))]);
        }
      }
    }
    Estimate estimate = dot_reference(taps_, patch_, TestWeights::typical);
    estimate.add(bias[static_cast<std::size_t>(filter)]);
    // The operands already are of the tensors' type, so a coarser Precision explains only a tensor core's
    // sums, which it truncates.
    estimate.variance[1] = estimate.variance[2] = 64 * estimate.variance[0];
    return estimate.stored(y_axes(problem_).at(image, filter, row, column), element_);
  }

  Element element_;
  ConvolutionProblem problem_;
  Random& random_;
  TestMatrix weights_;
  std::vector<float> taps_;
  std::vector<float> patch_;
};

}  // namespace

Workload convolution_workload(Element element, const ConvolutionProblem& problem, std::int64_t batch,
                              std::uint64_t seed) {
  Random random(seed);
  ConvolutionCases maker(element, problem, random);
  Workload workload{{maker.weights()}, {}};
  workload.cases.push_back(maker.make({"typical values", batch, TestMatrix::Values::typical, false}));
  workload.cases.push_back(maker.make(
      {"extreme values", std::clamp<std::int64_t>(batch - 1, 1, 3), TestMatrix::Values::extreme, false}));
  return workload;
}

Cost convolution_cost(Element element, const ConvolutionProblem& problem, std::int64_t batch) {
  const auto weights = static_cast<double>(problem.filters * depth(problem));
  const auto images = static_cast<double>(batch * (x_axes(problem).outer + y_axes(problem).outer));
  return {(weights + images) * bytes_of(element),
          product_flops(batch * output_pixels(problem), problem.filters, depth(problem)),
          (weights + images) * (4 + 3 * bytes_of(element))};
}

}  // namespace kiln::detail
