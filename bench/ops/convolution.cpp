// F32 convolution beside oneDNN's, in the layouts that it prefers, and OpenBLAS where it is a plain product.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "bench/ops/peers.hpp"
#include "kiln/operations/convolution_signature.hpp"
#include "kiln/request.hpp"

namespace kiln::bench::ops {
namespace {

using namespace convolution;

struct Layer {
  ConvolutionProblem problem;
  Floats x;
  Floats weights;
  Floats bias;

  [[nodiscard]] std::int64_t outputs() const { return problem.batch.max * y_axes(problem).outer; }
};

Entrant kiln_layer(Tuner& tuner, const Layer& layer) {
  const ConvolutionProblem& p = layer.problem;
  Request request{"convolution", "f32", {{"batch", p.batch.max}}};
  hana::for_each(hana::concat(ConvolutionSignature::shape, ConvolutionSignature::settings),
                 [&](const auto& member) {
                   const detail::MemberTable table = detail::table_of(member);
                   request.fields.push_back(detail::fields_of(&p, {&table, 1}).front());
                 });
  const Prepared<ConvolutionSignature> convolve(tuner.prepare(make_task(request)), p);
  const Floats y(layer.outputs());
  return {winner_of(convolve),
          [convolve, layer, y] {
            convolve({layer.problem.batch.max, layer.weights.data(), layer.x.data(), y.data(),
                      layer.problem.bias ? layer.bias.data() : nullptr});
          },
          [y] { return y.values(); }};
}

// `order` is that of x and y, which are converted outside the timing.
Entrant onednn_layer(const Layer& layer, onednn::Tag order) {
  using namespace onednn;
  const ConvolutionProblem& p = layer.problem;
  const Sweep rows = down(p);
  const Sweep columns = across(p);
  const Tag given = p.data_format == ImageLayout::nhwc ? Tag::nhwc : Tag::nchw;
  const dnnl::memory::dims x_sizes = {p.batch.max, p.channels, p.height, p.width};
  const dnnl::memory::dims y_sizes = {p.batch.max, p.filters, rows.outputs(), columns.outputs()};
  const Axes axes = weight_axes(p);
  dnnl::memory::dims sizes = {group_filters(p), group_channels(p), rows.taps, columns.taps};
  dnnl::memory::dims strides = {axes.outer, axes.channel, axes.row, axes.column};
  if (p.groups > 1) {
    sizes.insert(sizes.begin(), p.groups);
    strides.insert(strides.begin(), group_filters(p) * axes.outer);
  }
  const dnnl::convolution_forward::primitive_desc description(
      engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto, f32(x_sizes, order),
      f32(sizes, Tag::any), p.bias ? f32({p.filters}, Tag::a) : dnnl::memory::desc(), f32(y_sizes, order),
      {rows.stride, columns.stride}, {rows.dilation - 1, columns.dilation - 1},
      {rows.padding, columns.padding}, {rows.padding, columns.padding}, attributes());
  const dnnl::memory y(description.dst_desc(), engine());
  std::map<int, dnnl::memory> arguments = {
      {DNNL_ARG_SRC, reordered(view(f32(x_sizes, given), layer.x.data()), description.src_desc())},
      {DNNL_ARG_WEIGHTS,
       reordered(view(f32(sizes, strides), layer.weights.data()), description.weights_desc())},
      {DNNL_ARG_DST, y}};
  if (p.bias)
    arguments[DNNL_ARG_BIAS] =
        reordered(view(description.bias_desc(), layer.bias.data()), description.bias_desc());
  const Step step(description, arguments);
  return {step.name(), step, [y, plain = f32(y_sizes, given)] { return values_of(y, plain); }};
}

Entrant openblas_layer(const Layer& layer) {
  const ConvolutionProblem& p = layer.problem;
  const Gemm gemm{
      .m = p.batch.max * output_pixels(p), .n = p.filters, .k = p.channels, .weights_transposed = true};
  const Floats y(layer.outputs());
  return {openblas_name(),
          [gemm, layer, y] { gemm.by_openblas(layer.x.data(), layer.weights.data(), y.data()); },
          [y] { return y.values(); }};
}

Lineup enter_layer(Tuner& tuner, const ConvolutionProblem& p) {
  const Layer layer{p, Floats::random(p.batch.max * x_axes(p).outer, 1),
                    Floats::random(p.filters * depth(p), 2, 0.05F), Floats::random(p.filters, 3)};
  Lineup lineup{kiln_layer(tuner, layer),
                {onednn_layer(layer, onednn::Tag::any)},
                2 * static_cast<double>(layer.outputs() * depth(p))};
  if (p.groups == 1 && p.channels % 16 == 0)
    lineup.peers.push_back(onednn_layer(layer, onednn::Tag::nChw16c));
  if (depth(p) == p.channels && p.stride == 1 && p.padding == 0 && !p.bias &&
      p.data_format == ImageLayout::nhwc)
    lineup.peers.push_back(openblas_layer(layer));
  std::erase_if(lineup.peers, [&](const Entrant& peer) {
    return &peer != lineup.peers.data() && peer.name.starts_with("oneDNN ref");
  });
  if (lineup.ours.name.starts_with("winograd")) lineup.flops *= 16.0 / 36;
  return lineup;
}

Case layer_case(const char* group, const ConvolutionProblem& p, std::vector<int> threads) {
  std::string shape = fmt::format("c={} h={} w={} filters={} taps={}x{} stride={}", p.channels, p.height,
                                  p.width, p.filters, p.filter_height, p.filter_width, p.stride);
  if (p.groups != 1) shape += fmt::format(" groups={}", p.groups);
  if (p.data_format == ImageLayout::nchw) shape += " nchw";
  return {fmt::format("convolution {}", group), shape, [p](Tuner& tuner) { return enter_layer(tuner, p); },
          std::move(threads)};
}

ConvolutionProblem square_layer(int channels, int side, int filters, int taps, int stride) {
  return {.channels = channels,
          .height = side,
          .width = side,
          .filters = filters,
          .filter_height = taps,
          .filter_width = taps,
          .stride = stride,
          .padding = taps / 2};
}

}  // namespace

Cases convolution_cases() {
  // Every distinct layer of ResNet-50 v1.5, for one image: channels, side, filters, taps and stride.
  const std::vector<std::array<int, 5>> resnet = {
      {3, 224, 64, 7, 2},   {64, 56, 64, 1, 1},    {64, 56, 64, 3, 1},    {64, 56, 256, 1, 1},
      {256, 56, 64, 1, 1},  {256, 56, 128, 1, 1},  {128, 56, 128, 3, 2},  {256, 56, 512, 1, 2},
      {128, 28, 512, 1, 1}, {512, 28, 128, 1, 1},  {128, 28, 128, 3, 1},  {512, 28, 256, 1, 1},
      {256, 28, 256, 3, 2}, {512, 28, 1024, 1, 2}, {256, 14, 1024, 1, 1}, {1024, 14, 256, 1, 1},
      {256, 14, 256, 3, 1}, {1024, 14, 512, 1, 1}, {512, 14, 512, 3, 2},  {1024, 14, 2048, 1, 2},
      {512, 7, 2048, 1, 1}, {2048, 7, 512, 1, 1},  {512, 7, 512, 3, 1}};
  Cases cases;
  for (const auto& [channels, side, filters, taps, stride] : resnet)
    cases.push_back(layer_case("resnet50", square_layer(channels, side, filters, taps, stride), {1, 2}));

  ConvolutionProblem depthwise = square_layer(144, 56, 144, 3, 1);  // of MobileNetV2
  depthwise.groups = 144;
  cases.push_back(layer_case("other", depthwise, {1}));
  ConvolutionProblem planar = square_layer(128, 28, 128, 3, 1);
  planar.data_format = ImageLayout::nchw;
  cases.push_back(layer_case("other", planar, {1}));

  ConvolutionProblem odd{.batch = 3,
                         .channels = 15,
                         .height = 17,
                         .width = 23,
                         .filters = 21,
                         .filter_height = 3,
                         .filter_width = 5,
                         .stride = 2,
                         .padding = 3,
                         .dilation = 2,
                         .groups = 3,
                         .stride_w = 3,
                         .padding_w = 1,
                         .bias = true};
  cases.push_back(layer_case("odd", odd, {}));
  odd.data_format = ImageLayout::nchw;
  cases.push_back(layer_case("odd", odd, {}));
  cases.push_back(layer_case("odd", square_layer(83, 11, 37, 3, 1), {}));
  return cases;
}

}  // namespace kiln::bench::ops
