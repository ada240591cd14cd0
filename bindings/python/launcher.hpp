// Launches a prepared operation on Python's tensors.
#pragma once

#include <vector>

#include "bindings/common/operation.hpp"
#include "bindings/python/tensor.hpp"
#include "kiln/device.hpp"

namespace kiln::python {

class Launcher {
 public:
  Launcher(const TunedOperation& tuned, const DeviceInfo& device);

  [[nodiscard]] const bindings::Operation& operation() const { return operation_; }

  // Tensors by place or name; numbers, `stream` and `workspace` by name. The launch itself runs without the
  // GIL.
  void launch(const nb::args& placed, const nb::kwargs& named) const;

 private:
  struct Launch;

  void sort_arguments(Launch& launch, const nb::args& placed, const nb::kwargs& named) const;
  void open_tensors(Launch& launch) const;
  void place_tensors(Launch& launch) const;
  void refuse_overlap(const Launch& launch) const;
  [[noreturn]] void refuse_call(const std::string& why) const;

  bindings::Operation operation_;
  std::vector<bindings::Operand> operands_;  // the operation's, and last the workspace
  std::string device_id_;
  DlDevice device_;
};

}  // namespace kiln::python
