// The peers in cuDNN, where the toolkit has it.
#include "bench/gpu/support.cuh"

#if defined(KILN_HAS_CUDNN)

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <map>

#include "kernel_templates/common/convolution.hpp"
#include "kernel_templates/common/softmax.hpp"
#include "kernel_templates/common/transpose.hpp"

namespace kiln::bench {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

cudnnHandle_t dnn_on(cudaStream_t stream) {
  static cudnnHandle_t handle = nullptr;
  if (handle == nullptr) require(cudnnCreate(&handle), "cudnnCreate");
  require(cudnnSetStream(handle, stream), "cudnnSetStream");
  return handle;
}

template <class T>
std::shared_ptr<T> created(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* object = nullptr;
  require(create(&object), "creating a descriptor");
  return {object, destroy};
}

cudnnDataType_t type_of(Element element) {
  return element == Element::f32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_HALF;
}

using Tensor = std::shared_ptr<cudnnTensorStruct>;
using Four = std::array<i64, 4>;

Tensor tensor(Element element, Four sizes, convolution::Axes strides) {
  const Tensor made = created(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  require(cudnnSetTensor4dDescriptorEx(made.get(), type_of(element), sizes[0], sizes[1], sizes[2], sizes[3],
                                       strides.outer, strides.channel, strides.row, strides.column),
          "cudnnSetTensor4dDescriptorEx");
  return made;
}

Tensor packed(Element element, Four sizes, ImageLayout layout = ImageLayout::nchw) {
  return tensor(element, sizes, convolution::image_axes(layout, sizes[1], sizes[2], sizes[3]));
}

void transform(const Tensor& from, const void* x, const Tensor& to, void* y, cudaStream_t stream) {
  require(cudnnTransformTensor(dnn_on(stream), &one, from.get(), x, &zero, to.get(), y),
          "cudnnTransformTensor");
}

// With the algorithm that cuDNN itself times as the fastest. The weights are put in its order once, untimed.
void add_convolution(Element element, const ConvolutionCall& like, LibraryPeers& peers) {
  const ConvolutionProblem p = like.problem;
  const convolution::Sweep down = convolution::down(p);
  const convolution::Sweep across = convolution::across(p);
  const Four sizes = {p.filters, convolution::group_channels(p), down.taps, across.taps};
  const Tensor x = packed(element, {like.args.batch, p.channels, p.height, p.width}, p.data_format);
  const Tensor y =
      packed(element, {like.args.batch, p.filters, down.outputs(), across.outputs()}, p.data_format);
  const auto filter = created(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  require(
      cudnnSetFilter4dDescriptor(filter.get(), type_of(element),
                                 p.data_format == ImageLayout::nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                 sizes[0], sizes[1], sizes[2], sizes[3]),
      "cudnnSetFilter4dDescriptor");
  const auto how = created(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  require(cudnnSetConvolution2dDescriptor(how.get(), down.padding, across.padding, down.stride, across.stride,
                                          down.dilation, across.dilation, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT),
          "cudnnSetConvolution2dDescriptor");
  require(cudnnSetConvolutionGroupCount(how.get(), p.groups), "cudnnSetConvolutionGroupCount");
  // Its default would round F32 to TF32.
  require(
      cudnnSetConvolutionMathType(how.get(), element == Element::f32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH),
      "cudnnSetConvolutionMathType");

  cudnnConvolutionFwdAlgoPerf_t best{};
  int found = 0;
  require(cudnnFindConvolutionForwardAlgorithm(dnn_on(nullptr), x.get(), filter.get(), how.get(), y.get(), 1,
                                               &found, &best),
          "cudnnFindConvolutionForwardAlgorithm");
  if (found == 0 || best.status != CUDNN_STATUS_SUCCESS) return;
  if (element != Element::f32)
    require(cudnnSetConvolutionMathType(how.get(), best.mathType), "cudnnSetConvolutionMathType");
  std::size_t bytes = 0;
  require(cudnnGetConvolutionForwardWorkspaceSize(dnn_on(nullptr), x.get(), filter.get(), how.get(), y.get(),
                                                  best.algo, &bytes),
          "cudnnGetConvolutionForwardWorkspaceSize");

  const auto ordered = std::make_shared<std::map<const void*, Memory>>();
  add_peer<ConvolutionCall>(
      peers, "cuDNN", [=, scratch = allocate(bytes)](const ConvolutionCall& call, cudaStream_t stream) {
        Memory& weights = (*ordered)[call.args.weights];
        if (!weights) {
          weights = allocate(p.filters * convolution::depth(p) * bytes_of(element));
          transform(tensor(element, sizes, convolution::weight_axes(p)), call.args.weights,
                    packed(element, sizes, p.data_format), weights.get(), stream);
        }
        require(
            cudnnConvolutionForward(dnn_on(stream), &one, x.get(), call.args.x, filter.get(), weights.get(),
                                    how.get(), best.algo, scratch.get(), bytes, &zero, y.get(), call.args.y),
            "cudnnConvolutionForward");
      });
}

void add_softmax(Element element, const SoftmaxCall& like, LibraryPeers& peers) {
  const Tensor rows = packed(element, {like.args.m, like.problem.n, 1, 1});
  add_peer<SoftmaxCall>(peers, "cuDNN", [=](const SoftmaxCall& call, cudaStream_t stream) {
    require(cudnnSoftmaxForward(dnn_on(stream), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &one,
                                rows.get(), call.args.x, &zero, rows.get(), call.args.y),
            "cudnnSoftmaxForward");
  });
}

void add_transpose(Element element, const TransposeCall& like, LibraryPeers& peers) {
  const Four sizes = {like.args.m, like.problem.n, like.problem.k, like.problem.l};
  Four strides = {};
  i64 stride = 1;
  for (int place = 3; place >= 0; --place) {
    const int axis = bulk::axis_at(like.problem.permutation, place);
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  const Tensor from = packed(element, sizes);
  const Tensor to = tensor(element, sizes, {strides[0], strides[1], strides[2], strides[3]});
  add_peer<TransposeCall>(peers, "cuDNN", [=](const TransposeCall& call, cudaStream_t stream) {
    transform(from, call.args.x, to, call.args.y, stream);
  });
}

}  // namespace

void add_cudnn_peers(std::string_view op, Element element, const void* call, LibraryPeers& peers) {
  if (op == "convolution") add_convolution(element, *static_cast<const ConvolutionCall*>(call), peers);
  if (op == "softmax") add_softmax(element, *static_cast<const SoftmaxCall*>(call), peers);
  if (op == "transpose") add_transpose(element, *static_cast<const TransposeCall*>(call), peers);
}

}  // namespace kiln::bench

#else

void kiln::bench::add_cudnn_peers(std::string_view, Element, const void*, LibraryPeers&) {}

#endif
