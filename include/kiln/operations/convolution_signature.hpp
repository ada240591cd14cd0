// The part of convolution that depends on no element type and needs no library: what its kernels build on.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernel_templates/common/convolution.hpp"
#include "kiln/operations/checks.hpp"
#include "kiln/policy/reflect.hpp"

namespace kiln {

constexpr std::array<std::string_view, 2> enum_names(ImageLayout /*tag*/) { return {"nhwc", "nchw"}; }

struct ConvolutionSignature {
  using Signature = ConvolutionSignature;
  using Problem = ConvolutionProblem;
  using Args = ConvolutionArgs;

  static constexpr std::string_view name = "convolution";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr Member<&Problem::batch> extent{};
  static constexpr auto shape =
      members<&Problem::channels, &Problem::height, &Problem::width, &Problem::filters,
              &Problem::filter_height, &Problem::filter_width, &Problem::stride, &Problem::padding,
              &Problem::dilation, &Problem::groups>;
  static constexpr auto settings = members<&Problem::stride_w, &Problem::padding_w, &Problem::dilation_w,
                                           &Problem::data_format, &Problem::precision, &Problem::bias>;

  static constexpr std::int64_t max_step = 1 << 12;  // of a filter's side, a stride, a padding, a dilation

  static constexpr std::int64_t extent_of(const Args& args) { return args.batch; }
  static constexpr Precision precision_of(const Problem& problem) { return problem.precision; }

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    using namespace convolution;
    checks.range("batch", problem.batch);
    checks.size("channels", problem.channels, 0);
    checks.size("filters", problem.filters, 0);
    checks.size("groups", problem.groups);
    checks.multiple_of("channels", problem.channels, "groups", problem.groups);
    checks.multiple_of("filters", problem.filters, "groups", problem.groups);
    check_sweep(down(problem), {"height", "filter_height", "stride", "padding", "dilation"});
    check_sweep(across(problem), {"width", "filter_width", "stride_w", "padding_w", "dilation_w"});
    checks.elements("x", {problem.batch.max, problem.channels, problem.height, problem.width});
    checks.elements("y",
                    {problem.batch.max, problem.filters, down(problem).outputs(), across(problem).outputs()});
    checks.size("filter_height * filter_width * channels / groups", depth(problem), 0);
    checks.elements("weights", {problem.filters, depth(problem)});
  }

  // Refuses, before the launch, arguments that would fault. An empty tensor may be null.
  static void check(const Problem& problem, const Args& args, DeviceKind kind) {
    if (problem.filters == 0 || convolution::output_pixels(problem) == 0) return;
    if (problem.channels != 0) {
      checks.weights("weights", args.weights, kind);
      checks.weights("x", args.x, kind);
    }
    checks.weights("y", args.y, kind);
    checks.bias("bias", args.bias, problem.bias);
    if (args.x == args.y) checks.refuse("y cannot be x");
  }

 private:
  static constexpr detail::Checks checks{name};

  static void check_sweep(const convolution::Sweep& sweep, const std::array<const char*, 5>& names) {
    checks.size(names[0], sweep.size, 0);
    checks.size(names[1], sweep.taps, 1, max_step);
    checks.size(names[2], sweep.stride, 1, max_step);
    checks.size(names[3], sweep.padding, 0, max_step);
    checks.size(names[4], sweep.dilation, 1, max_step);
    const std::int64_t padded = sweep.size + 2 * sweep.padding;
    if (sweep.size == 0 || sweep.reach() <= padded) return;
    checks.refuse("the filter spans " + std::to_string(sweep.reach()) + " pixels, but the padded " +
                  names[0] + " is only " + std::to_string(padded));
  }
};

}  // namespace kiln
