// Keeps the work of all of this process's tuners out of each other's measurements.
#pragma once

#include "jit/device/device.hpp"

namespace kiln::detail {

// A thread that holds one may take more. In a forked child, none is held.
class Slot {
 public:
  // For compiling and other heavy work of the host's. Many run at once, but none beside a CPU measurement.
  static Slot to_work();
  // A GPU measures one thing at a time; the CPU also waits for all work to end.
  static Slot to_measure(const Device& device);

  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

 private:
  enum class Kind { work, cpu, gpu };
  explicit Slot(Kind kind, std::string gpu = {});
  void enter() const;

  Kind kind_;
  std::string gpu_;
  bool outermost_;
};

}  // namespace kiln::detail
