#include "jit/advisor/hardware.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "jit/advisor/demand.hpp"
#include "jit/formats/csv.hpp"
#include "kiln/names.hpp"

namespace kiln::advisor {
namespace {

using Words = std::vector<std::string>;

const std::vector<Hardware>& gpu_table() {
  static const std::vector<Hardware> gpus = [] {
    const detail::CsvTable table(gpus_csv, "gpus.csv");
    std::vector<Hardware> all;
    for (std::size_t row = 0; row < table.rows(); ++row) {
      const auto figure = [&](std::string_view column) { return table.number(row, *table.find(column)); };
      all.push_back({.bandwidth_gbs = figure("bandwidth_gbs"),
                     .tflops = figure("fp32_tflops"),
                     .units = static_cast<int>(*figure("sms")),
                     .arch = static_cast<int>(std::lround(10 * *figure("cc"))),
                     .l2_mb = figure("l2_mb"),
                     .memory_gb = figure("memory_gb"),
                     .name = table.text(row, *table.find("name"))});
    }
    return all;
  }();
  return gpus;
}

// In lower case, without the words that only name the maker or the product line.
Words words_of(std::string_view name) {
  Words words(1);
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z') {
      words.back() += static_cast<char>(c - 'A' + 'a');
    } else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase_if(words, [](const std::string& word) {
    return word.empty() || word == "nvidia" || word == "geforce" || word == "tesla" || word == "generation" ||
           word == "workstation" || word == "edition";
  });
  return words;
}

// Of "40gb".
std::optional<double> gigabytes_of(std::string_view word) {
  int count = 0;
  const char* end = std::from_chars(word.begin(), word.end(), count).ptr;
  return count > 0 && std::string_view(end, word.end()) == "gb" ? std::optional<double>(count) : std::nullopt;
}

// Drivers add a card's form and memory to its name. The table names them only where the figures differ.
std::string key_of(const Words& words, bool with_form, bool with_memory) {
  std::string key;
  for (const std::string& word : words) {
    if (word.starts_with("sxm") || word.starts_with("hbm")) continue;
    if ((with_form || word != "pcie") && (with_memory || !gigabytes_of(word))) key += word;
  }
  return key;
}

}  // namespace

std::string Hardware::fingerprint() const {
  if (!name.empty()) return fmt::format("{} x {}", name, units.value_or(0));
  if (kind == DeviceKind::cpu) return fmt::format("CPU x {}", units.value_or(0));
  return fmt::format("GPU of {} GB/s{}{}", bandwidth_gbs.value_or(0),
                     tflops ? fmt::format(" and {} TFLOPS", *tflops) : "",
                     units ? fmt::format(" x {}", *units) : "");
}

std::optional<Hardware> find_gpu(std::string_view name) {
  static const Words keys = [] {
    Words all;
    for (const Hardware& gpu : gpu_table()) all.push_back(key_of(words_of(gpu.name), true, true));
    return all;
  }();
  const Words words = words_of(name);
  for (const auto& [with_form, with_memory] : {std::pair{false, true}, {true, false}, {false, false}}) {
    if (with_memory &&
        std::ranges::none_of(words, [](const auto& word) { return gigabytes_of(word).has_value(); }))
      continue;
    const std::string key = key_of(words, with_form, with_memory);
    const auto found = std::ranges::find_if(
        keys, [&](const std::string& known) { return known == key || known == "rtx" + key; });
    if (found == keys.end()) continue;
    Hardware gpu = gpu_table()[static_cast<std::size_t>(found - keys.begin())];
    for (const std::string& word : words) gpu.memory_gb = gigabytes_of(word).value_or(*gpu.memory_gb);
    return gpu;
  }
  return {};
}

std::vector<std::string> gpu_names() {
  std::vector<std::string> names;
  for (const Hardware& gpu : gpu_table()) names.push_back(gpu.name);
  return names;
}

Hardware hardware_of_gpu(std::string_view name) {
  if (std::optional<Hardware> gpu = find_gpu(name)) return *gpu;
  try {
    return gpu_table()[match_name(name, gpu_names(), "GPU")];
  } catch (const Error& error) {
    refuse(fmt::format("{} If it is another, give its bandwidth, TFLOPS, SMs and compute capability",
                       error.what()));
  }
}

Hardware hardware_of_info(const DeviceInfo& info, const DeviceLimits& limits) {
  Hardware hardware{.bandwidth_gbs = info.bandwidth_gbs,
                    .tflops = info.peak_tflops,
                    .units = limits.compute_units,
                    .kind = limits.kind,
                    .name = info.name};
  if (info.memory_bytes) hardware.memory_gb = static_cast<double>(*info.memory_bytes) / 0x1p30;
  if (!info.cache_bytes.empty()) hardware.l2_mb = static_cast<double>(info.cache_bytes.back()) / 0x1p20;
  if (limits.kind == DeviceKind::cpu) {
    hardware.zero_copy = true;
    hardware.target = info.target;
  } else {
    if (limits.arch != 0) hardware.arch = limits.arch;
    if (limits.arch == 0) hardware.target = info.target;
    if (const std::optional<Hardware> known = find_gpu(info.name)) hardware.name = known->name;
  }
  return hardware;
}

}  // namespace kiln::advisor
