// kiln as a user runs it: `prepare` at its default budget, then one launch for each copy of the operands.
#include <algorithm>
#include <cstring>

#include "bench/kiln_operations.hpp"
#include "bench/slots.hpp"
#include "kiln/pack.hpp"

namespace kiln::bench {
namespace {

Slots packed_copies(const Stored& operand, Layout layout_of_weights, std::size_t count) {
  const Format& format = find_format(operand.quant);
  const Layout layout = operand.role == Role::weights ? layout_of_weights : Layout::gguf;
  const std::size_t bytes = packed_bytes(format, layout, operand.n, operand.k);
  Slots copies(count, bytes);
  pack(format, layout, operand.n, operand.k, operand.rows.data(), copies[0]);
  for (std::size_t i = 1; i < count; ++i) std::memcpy(copies[i], copies[0], bytes);
  return copies;
}

class KilnContender final : public Contender {
 public:
  KilnContender(Tuner& tuner, const Inputs& inputs, Layout layout)
      : launcher_(make_launcher(tuner, inputs.work, layout)),
        batch_size_(inputs.batch_size),
        length_(length_of(inputs.work)),
        outputs_(output_count(inputs.work)),
        x_(1, inputs.x.size() * sizeof(float)),
        y_(1, outputs_ * sizeof(float)) {
    std::ranges::copy(inputs.x, static_cast<float*>(x_[0]));
    ggml_backend_buffer_clear(y_.buffer(), 0xFF);  // NaN
    const std::size_t copies = inputs.batches * batch_size_;
    for (const Stored& operand : inputs.operands) operands_.push_back(packed_copies(operand, layout, copies));
    for (std::size_t copy = 0; copy < copies; ++copy) {
      for (const Slots& operand : operands_) addresses_.push_back(operand[copy]);
    }
  }

  [[nodiscard]] std::string name() const override { return launcher_.winner; }

  void run(std::size_t batch) override {
    Addresses at{.x = static_cast<const float*>(x_[0]), .y = static_cast<float*>(y_[0]), .length = &length_};
    for (std::size_t i = 0; i < batch_size_; ++i) {
      at.operands = {&addresses_[(batch * batch_size_ + i) * operands_.size()], operands_.size()};
      launcher_.launch(at);
    }
  }

  [[nodiscard]] std::vector<float> output() const override {
    const auto* y = static_cast<const float*>(y_[0]);
    return {y, y + outputs_};
  }

 private:
  Launcher launcher_;
  std::size_t batch_size_;
  i32 length_;
  std::size_t outputs_;
  Slots x_;
  Slots y_;
  std::vector<Slots> operands_;
  std::vector<void*> addresses_;  // of each copy's operands
};

}  // namespace

std::unique_ptr<Contender> kiln_contender(Tuner& tuner, const Inputs& inputs, Layout layout) {
  return std::make_unique<KilnContender>(tuner, inputs, layout);
}

}  // namespace kiln::bench
