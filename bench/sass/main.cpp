// The program behind `bench/run sass`.
#include <fmt/format.h>

#include <atomic>
#include <future>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/command.hpp"
#include "bench/sass/counts.hpp"
#include "bench/sass/peer.hpp"
#include "jit/support/machine.hpp"

namespace kiln::bench {
namespace {

struct Row {
  Subject subject;
  Counts ours;
  PeerCount peer;
};

template <class T>
nlohmann::ordered_json or_null(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

std::string or_dash(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::string as_json(const std::vector<Row>& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& [subject, ours, peer] : rows) {
    list.push_back({{"case", name_of(subject)},
                    {"registers", ours.registers},
                    {"spill_bytes", ours.spill_bytes},
                    {"load_bits", or_null(ours.load_bits)},
                    {"instructions_per_weight", or_null(ours.instructions_per_weight)},
                    {"peer", or_null(peer.kernel)},
                    {"peer_instructions_per_weight", or_null(peer.instructions_per_weight)},
                    {"peer_registers", or_null(peer.registers)},
                    {"peer_load_bits", or_null(peer.load_bits)},
                    {"weights_per_trip", or_null(ours.weights_per_trip)},
                    {"instructions_per_product", or_null(ours.instructions_per_product)},
                    {"sector_ratio", or_null(ours.sector_ratio)},
                    {"bank_conflicts", ours.bank_conflicts},
                    {"shape", to_string(subject.request.fields)},
                    {"variant", subject.request.kernels.at(0) + " " + subject.params}});
  }
  return list.dump(2) + "\n";
}

std::string as_table(const std::vector<Row>& rows) {
  static constexpr const char* line =
      "{:<48} {:>9} {:>6} {:>6} {:>9} {:>6} {:>12} {:>6} {:>13} {:>7} {:>9}\n";
  std::string table = fmt::format(line, "case", "registers", "peer's", "spills", "load bits", "peer's",
                                  "instr/weight", "peer's", "instr/product", "sectors", "conflicts");
  for (const auto& [subject, ours, peer] : rows) {
    table += fmt::format(line, name_of(subject), ours.registers, or_dash(peer.registers, 0), ours.spill_bytes,
                         or_dash(ours.load_bits, 0), or_dash(peer.load_bits, 0),
                         or_dash(ours.instructions_per_weight, 2), or_dash(peer.instructions_per_weight, 2),
                         or_dash(ours.instructions_per_product, 3), or_dash(ours.sector_ratio, 3),
                         or_dash(ours.bank_conflicts, 2));
  }
  return table +
         "\nThese are counts from machine code and the emulator. Nothing ran on a GPU, and none is a time.\n";
}

// A family at a time on each thread.
std::vector<Row> count_ours(const std::vector<Subject>& subjects, const std::string& cache) {
  detail::Store store(cache, [](const std::string& warning) { std::cerr << "warning: " + warning + "\n"; });
  std::vector<Row> rows(subjects.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t first = next++; first < subjects.size(); first = next++) {
      const auto is_other = [&](const Subject& other) { return other.request != subjects[first].request; };
      if (first > 0 && !is_other(subjects[first - 1])) continue;
      std::cerr << fmt::format("[{}/{}] {}\n", first + 1, subjects.size(), name_of(subjects[first]));
      const auto rest = std::span(subjects).subspan(first);
      const std::vector<Counts> counts =
          count_family({rest.begin(), std::ranges::find_if(rest, is_other)}, store);
      for (std::size_t i = 0; i < counts.size(); ++i) rows[first + i] = {rest[i], counts[i], {}};
    }
  };
  std::vector<std::future<void>> threads(static_cast<std::size_t>(detail::usable_cpus()));
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
  return rows;
}

std::string count_cases(const Settings& settings) {
  std::vector<Subject> subjects = all_subjects();
  std::erase_if(subjects,
                [&](const Subject& subject) { return !has_words(name_of(subject), settings.filter); });
  if (subjects.empty()) refuse_filter(settings);
  if (settings.list) {
    std::string names;
    for (const Subject& subject : subjects) names += name_of(subject) + "\n";
    return names;
  }

  std::vector<Row> rows = count_ours(subjects, settings.cache);
  Peers peers(settings.peers);
  for (Row& row : rows) row.peer = peers.count(row.subject);
  return settings.json ? as_json(rows) : as_table(rows);
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) { return kiln::bench::run_command(argc, argv, kiln::bench::count_cases); }
