// kiln as an engine runs it on a GPU: all the launches captured once as a CUDA graph.
#include <algorithm>
#include <limits>

#include "bench/gpu/graph.hpp"
#include "bench/kiln_operations.hpp"

namespace kiln::bench {
namespace {

template <class T>
Buffer upload(const Tuner& tuner, const std::vector<T>& values) {
  Buffer buffer = tuner.allocate(values.size() * sizeof(T));
  buffer.write(values.data(), buffer.size());
  return buffer;
}

std::size_t stride_of(const Stored& operand) { return (operand.rows.size() + 255) / 256 * 256; }

// One allocation for each operand, as ggml has.
std::vector<Buffer> upload_copies(const Tuner& tuner, const Inputs& inputs) {
  std::vector<Buffer> buffers;
  for (const Stored& operand : inputs.operands) {
    Bytes copies(inputs.batch_size * stride_of(operand));
    for (std::size_t at = 0; at < copies.size(); at += stride_of(operand))
      std::ranges::copy(operand.rows, &copies[at]);
    buffers.push_back(upload(tuner, copies));
  }
  return buffers;
}

class KilnGpuContender final : public Contender {
 public:
  KilnGpuContender(Tuner& tuner, const Inputs& inputs)
      : launcher_(make_launcher(tuner, inputs.work, Layout::gguf)),
        repeats_(inputs.repeats),
        operands_(upload_copies(tuner, inputs)),
        x_(upload(tuner, inputs.x)),
        y_(upload(tuner, std::vector(output_count(inputs.work), std::numeric_limits<float>::quiet_NaN()))),
        length_(upload(tuner, std::vector{length_of(inputs.work)})),
        workspace_(tuner.allocate(launcher_.workspace_bytes)),
        graph_([&](Stream stream) { launch_all(inputs, stream); }) {}

  [[nodiscard]] std::string name() const override { return launcher_.winner; }
  void run(std::size_t /*batch*/) override { graph_.run(repeats_); }

  [[nodiscard]] std::vector<float> output() const override {
    std::vector<float> values(y_.size() / sizeof(float));
    y_.read(values.data(), y_.size());
    return values;
  }

 private:
  void launch_all(const Inputs& inputs, Stream stream) const {
    std::vector<void*> operands(operands_.size());
    for (std::size_t copy = 0; copy < inputs.batch_size; ++copy) {
      for (std::size_t i = 0; i < operands.size(); ++i)
        operands[i] = static_cast<std::byte*>(operands_[i].data()) + copy * stride_of(inputs.operands[i]);
      launcher_.launch({operands,
                        static_cast<const float*>(x_.data()),
                        static_cast<float*>(y_.data()),
                        static_cast<const i32*>(length_.data()),
                        stream,
                        {workspace_.data(), workspace_.size()}});
    }
  }

  Launcher launcher_;
  std::size_t repeats_;
  std::vector<Buffer> operands_;
  Buffer x_;
  Buffer y_;
  Buffer length_;
  Buffer workspace_;
  CudaGraph graph_;
};

}  // namespace

std::unique_ptr<Contender> kiln_gpu_contender(Tuner& tuner, const Inputs& inputs) {
  return std::make_unique<KilnGpuContender>(tuner, inputs);
}

}  // namespace kiln::bench
