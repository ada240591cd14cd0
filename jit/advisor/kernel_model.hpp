// Which kernel is likely to win a problem: a vote among the tuning records of the nearest ones.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kiln/advisor/recommendation.hpp"

namespace kiln::advisor {

// A problem on a device.
struct Setting {
  std::string op;
  std::string quant;
  Fields shape;  // the extent first
  Fields settings;
  DeviceKind kind = DeviceKind::gpu;
  std::string device;  // a fingerprint
  std::string target;  // a CPU's
};

// The same as numbers, so that thousands are compared in microseconds.
struct Position {
  Position() = default;
  explicit Position(const Setting& setting);

  std::size_t group = 0;  // the operation and the kind of device
  std::size_t quant = 0;
  std::size_t settings = 0;
  std::size_t device = 0;
  std::vector<double> sizes;

  friend auto operator<=>(const Position&, const Position&) = default;
};

struct KernelRecord {
  Setting setting;
  std::string winner;
  std::map<std::string, double> time_us;  // of each kernel's best variant
  Position position = {};
};

// A problem, and the kernels that fit it in the order of their preference.
struct Contest {
  Position position;
  std::vector<std::string> kernels;
};

Contest contest_of(const Task& task, std::int64_t extent, const Hardware& hardware,
                   const DeviceLimits& limits);
// Remembered from call to call. It has no kernels if kiln cannot build it.
std::shared_ptr<const Contest> find_contest(const std::string& op, const std::string& quant,
                                            const Fields& problem, std::int64_t extent,
                                            const Hardware& hardware);

struct Ranking {
  Basis basis = Basis::rule;
  std::vector<std::pair<std::string, double>> kernels = {};  // best first, with shares of the vote
};

class KernelModel {
 public:
  KernelModel() = default;
  // Of two with one setting, the later counts.
  explicit KernelModel(std::vector<KernelRecord> records);

  [[nodiscard]] const std::vector<KernelRecord>& records() const { return records_; }
  // `by_rule` is first unless the records say otherwise.
  [[nodiscard]] Ranking rank(const Contest& contest, const std::string& by_rule,
                             const KernelRecord* left_out = nullptr) const;
  // How often the vote picks the winner of a record that is left out. Empty with fewer than ten.
  [[nodiscard]] std::optional<double> accuracy(DeviceKind kind) const {
    return kind == DeviceKind::gpu ? gpu_accuracy_ : cpu_accuracy_;
  }

 private:
  [[nodiscard]] std::optional<double> cross_validate(DeviceKind kind) const;

  std::vector<KernelRecord> records_;  // by position
  std::optional<double> gpu_accuracy_;
  std::optional<double> cpu_accuracy_;
};

}  // namespace kiln::advisor
