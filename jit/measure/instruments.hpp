// All that one tuner can measure: of a variant beyond its time, and of the device itself.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "jit/device/sensors.hpp"
#include "jit/measure/objective.hpp"
#include "kiln/meter.hpp"

namespace kiln::detail {

class Instruments {
 public:
  // Both must outlive it. With tuning on, it throws if the objective cannot be measured on this device.
  Instruments(const Options& options, Device& device);

  [[nodiscard]] const Objective& objective() const { return objective_; }
  // False where variants can only be checked.
  [[nodiscard]] bool can_rank() const { return device_.is_timed() || objective_.name != "time"; }

  // The objective's value. Throws bad_variant if that is not finite.
  double score(const Subject& subject);
  // Every measurement, with `score` as the objective's. Unless `thorough`, not one that takes long.
  Measurements read(const Subject& subject, std::optional<double> score, bool thorough);

  std::optional<std::string> other_load();
  std::optional<std::string> throttling();

  // Measured at the first call.
  std::optional<double> bandwidth_gbs();
  std::optional<double> peak_tflops();

 private:
  Sensors* sensors();
  double joules_per_launch(const Subject& subject);
  std::optional<double> energy_if_readable(const Subject& subject, bool thorough);

  const Options& options_;
  Device& device_;
  Objective objective_;
  std::optional<std::unique_ptr<Sensors>> sensors_;  // opened when first needed
  bool has_energy_ = true;                           // until a reading fails
  std::optional<double> bandwidth_gbs_;
  std::optional<double> peak_tflops_;
};

}  // namespace kiln::detail
