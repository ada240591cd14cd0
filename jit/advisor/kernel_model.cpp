#include "jit/advisor/kernel_model.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace kiln::advisor {
namespace {

constexpr std::size_t voters = 5;
constexpr std::size_t most_validated = 256;
constexpr std::size_t least_validated = 10;
constexpr double rule_distance = 16;  // the rule votes like a record so far away

// In doublings of a size. The batch size matters most.
double distance_between(const Position& a, const Position& b) {
  double sum =
      (a.quant != b.quant ? 3 : 0) + (a.settings != b.settings ? 2 : 0) + (a.device != b.device ? 3 : 0);
  for (std::size_t i = 0; i < std::min(a.sizes.size(), b.sizes.size()); ++i)
    sum += (i == 0 ? 2 : 1) * std::abs(a.sizes[i] - b.sizes[i]);
  return sum;
}

double weight_at(double distance) { return 1 / (1 + distance * distance); }

// The winner has a whole vote, and another kernel half of one if it is as fast.
double vote_of(const KernelRecord& record, const std::string& kernel) {
  if (kernel == record.winner) return 1;
  const auto found = record.time_us.find(kernel);
  if (found == record.time_us.end()) return 0;
  return 0.5 * std::min(record.time_us.at(record.winner) / found->second, 1.0);
}

}  // namespace

Position::Position(const Setting& setting) {
  const std::hash<std::string> hash;
  group = hash(setting.op + (setting.kind == DeviceKind::gpu ? " gpu" : " cpu"));
  quant = hash(setting.quant);
  settings = hash(kiln::to_string(setting.settings));
  device = hash(setting.device + " " + setting.target);
  for (const Field& field : setting.shape) {
    const auto* size = std::get_if<std::int64_t>(&field.value);
    sizes.push_back(size != nullptr && *size > 0 ? std::log2(static_cast<double>(*size)) : -1);
  }
}

KernelModel::KernelModel(std::vector<KernelRecord> records) {
  std::map<Position, KernelRecord> latest;
  for (KernelRecord& record : records) {
    const Position position = record.position = Position(record.setting);
    latest[position] = std::move(record);
  }
  for (auto& [position, record] : latest) records_.push_back(std::move(record));
  gpu_accuracy_ = cross_validate(DeviceKind::gpu);
  cpu_accuracy_ = cross_validate(DeviceKind::cpu);
}

Ranking KernelModel::rank(const Contest& contest, const std::string& by_rule,
                          const KernelRecord* left_out) const {
  std::vector<std::pair<double, const KernelRecord*>> nearest;
  Ranking ranking;
  for (const KernelRecord& record :
       std::ranges::equal_range(records_, contest.position.group, {},
                                [](const KernelRecord& each) { return each.position.group; })) {
    const std::pair voter(distance_between(record.position, contest.position), &record);
    if (&record == left_out || (nearest.size() == voters && voter > nearest.back()) ||
        std::ranges::count(contest.kernels, record.winner) == 0) {
      continue;
    }
    if (record.position == contest.position) {
      nearest = {voter};
      ranking.basis = Basis::record;
      break;
    }
    if (record.time_us.size() < 2) continue;  // it beat no other kernel
    nearest.insert(std::ranges::upper_bound(nearest, voter), voter);
    nearest.resize(std::min(nearest.size(), voters));
    ranking.basis = Basis::model;
  }

  double total = 0;
  for (const std::string& kernel : contest.kernels) {
    double votes = kernel == by_rule ? weight_at(rule_distance) : 0;
    for (const auto& [distance, record] : nearest) votes += weight_at(distance) * vote_of(*record, kernel);
    ranking.kernels.emplace_back(kernel, votes);
    total += votes;
  }
  for (auto& [kernel, votes] : ranking.kernels) votes = total > 0 ? votes / total : 0;
  std::ranges::stable_sort(ranking.kernels, std::greater(), [](const auto& entry) { return entry.second; });
  return ranking;
}

std::optional<double> KernelModel::cross_validate(DeviceKind kind) const {
  std::vector<const KernelRecord*> raced;
  for (const KernelRecord& record : records_) {
    if (record.setting.kind == kind && record.time_us.size() >= 2) raced.push_back(&record);
  }
  if (raced.size() < least_validated) return {};
  double tried = 0;
  double right = 0;
  for (std::size_t i = 0; i < raced.size(); i += raced.size() / most_validated + 1) {
    Contest contest{raced[i]->position, {}};
    for (const auto& [kernel, time_us] : raced[i]->time_us) contest.kernels.push_back(kernel);
    const Ranking ranking = rank(contest, {}, raced[i]);
    ++tried;
    if (ranking.basis == Basis::model && ranking.kernels.front().first == raced[i]->winner) ++right;
  }
  return right / tried;
}

}  // namespace kiln::advisor
