// Samples from users' files.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "jit/advisor/hardware.hpp"
#include "jit/advisor/row.hpp"
#include "jit/advisor/stored.hpp"
#include "jit/formats/csv.hpp"
#include "jit/formats/text.hpp"
#include "jit/support/machine.hpp"
#include "kiln/advisor/learning.hpp"

namespace kiln::advisor {
namespace {

using detail::CsvTable;
using detail::JsonValue;

constexpr std::size_t largest_file = std::size_t{64} << 20;

Hardware hardware_in(const Row& row, const Hardware& unknown_gpu) {
  std::string name = row.text("gpu").empty() ? row.text("device") : row.text("gpu");
  Hardware hardware;
  if (detail::plain_name(name) == "cpu") {
    hardware = {.units = static_cast<int>(row.count("threads", detail::usable_cpus())),
                .zero_copy = true,
                .kind = DeviceKind::cpu,
                .name = detail::cpu_name()};
  } else if (row.number("bandwidth_gbs")) {
    hardware = find_gpu(name).value_or(Hardware{.name = name});
  } else if (name.empty() && !unknown_gpu.bandwidth_gbs) {
    refuse("it needs a gpu or a bandwidth_gbs");
  } else {
    hardware = gpu_or(name, unknown_gpu);
  }
  if (row.number("bandwidth_gbs")) hardware.bandwidth_gbs = row.figure("bandwidth_gbs");
  if (row.number("fp32_tflops")) hardware.tflops = row.figure("fp32_tflops");
  if (row.number("sms")) hardware.units = static_cast<int>(row.count("sms", 0));
  if (row.number("cc")) hardware.arch = static_cast<int>(std::lround(10 * std::min(row.figure("cc"), 1e3)));
  return hardware;
}

Reading read_plain(const Row& row, const Hardware& unknown_gpu) {
  Run run{.tokens_per_s = row.figure("tokens_per_s")};
  const std::string quant = row.text("quant");
  if (quant.empty()) refuse("it needs a quant, such as q4_k_m");
  if (row.number("parameters")) {
    if (row.figure("parameters") < 1e4) refuse("parameters must be a count, such as 7e9");
    run.config = config_of_size(row.figure("parameters"), quant);
  } else if (row.text("model").empty()) {
    refuse("it needs a model, such as llama-2-7b, or a count of parameters");
  } else {
    run.config = preset_config(row.text("model"), quant);
  }
  run.config.batch_size = row.count("batch", row.count("batch_size", 1));
  run.config.seq_len = row.count("context", row.count("seq_len", short_context));
  run.config.cuda_graphs = row.is_on("cuda_graphs");
  run.config.is_prefill = row.is_on("prefill");
  run.hardware = hardware_in(row, unknown_gpu);
  return {run};
}

Row row_of(const CsvTable& table, std::size_t index) {
  return {[&table, index](std::string_view field) {
            const std::optional<std::size_t> column = table.find(field);
            return column ? table.text(index, *column) : std::string();
          },
          [&table, index](std::string_view field) {
            const std::optional<std::size_t> column = table.find(field);
            if (column && detail::plain_name(table.text(index, *column)) == "nan")
              refuse(std::string(field) + " is empty or NaN, and must be a number above 0");
            return column ? table.number(index, *column) : std::nullopt;
          }};
}

Row row_of(const JsonValue& object) {
  return {[&object](std::string_view field) {
            const auto* whole = std::get_if<std::int64_t>(&object[field].content);
            return whole != nullptr ? std::to_string(*whole) : std::string(object[field].text());
          },
          [&object](std::string_view field) -> std::optional<double> {
            const JsonValue& value = object[field];
            if (value.is<std::int64_t>()) return static_cast<double>(std::get<std::int64_t>(value.content));
            if (value.is<double>()) return std::get<double>(value.content);
            if (!value.is<std::monostate>()) refuse(fmt::format("{} is not a number", field));
            return {};
          }};
}

class Reader {
 public:
  Reader(std::string name, const Hardware& unknown_gpu) : name_(std::move(name)), unknown_gpu_(unknown_gpu) {}

  SampleFile csv(std::string_view text) && {
    const CsvTable table(text, name_);
    const bool is_llama_bench = table.find("avg_ts").has_value();
    if (!is_llama_bench && !table.find("tokens_per_s"))
      detail::refuse_file(
          name_, fmt::format("it has no column tokens_per_s, nor llama-bench's avg_ts; its last column is {}",
                             detail::quoted_text(table.columns().back())));
    for (std::size_t i = 0; i < table.rows(); ++i)
      add(row_of(table, i), is_llama_bench, fmt::format("line {}", table.line(i)));
    return std::move(found_);
  }

  // One list, or one object on each line.
  SampleFile json(std::string text) && {
    const std::size_t second = text.find("\n{");
    const std::size_t last = text.find_last_not_of(" \t\r\n", second);
    if (text.starts_with('{') && second != std::string::npos && text[last] == '}') {
      for (std::size_t at = second; at != std::string::npos; at = text.find("\n{", at)) text[at] = ',';
      text = "[" + text + "]";
    }
    add(detail::parse_json(text, name_));
    return std::move(found_);
  }

 private:
  void add(const JsonValue& value) {
    if (value.is<JsonValue::Array>()) {
      for (const JsonValue& item : value.items) add(item);
      return;
    }
    ++entries_;
    // `kiln profile --json` holds its sample as a collector would.
    const JsonValue& collected = value["collected"].is<JsonValue::Object>() ? value["collected"] : value;
    if (collected["format"].is<std::string>()) {
      std::ranges::move(samples_from(collected, name_), std::back_inserter(found_.samples));
    } else {
      const bool is_llama_bench = std::ranges::count(value.items, "avg_ts", &JsonValue::key) != 0;
      add(row_of(value), is_llama_bench, fmt::format("entry {}", entries_));
    }
  }

  void add(const Row& row, bool is_llama_bench, const std::string& place) {
    if (found_.samples.size() == most_samples)
      detail::refuse_file(name_, fmt::format("it has more than {} samples", most_samples));
    try {
      Reading reading = is_llama_bench ? read_llama_bench(row, unknown_gpu_) : read_plain(row, unknown_gpu_);
      if (reading.sample) {
        check_sample(found_.samples.emplace_back(std::move(*reading.sample)));
      } else {
        found_.skipped.push_back(std::move(reading.why_not));
      }
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(name_ + ": ")) throw;
      detail::refuse_file(name_, fmt::format("{}: {}", place, error.what()));
    }
  }

  std::string name_;
  const Hardware& unknown_gpu_;
  SampleFile found_;
  std::size_t entries_ = 0;
};

}  // namespace

SampleFile read_measurements(const std::string& path, const Hardware& unknown_gpu) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    SampleFile found;
    found.samples =
        Collector::load(path, [&](const std::string& why) { found.skipped.push_back(why); }).samples();
    return found;
  }
  std::string bytes = detail::read_bytes(path);
  if (is_sealed(bytes))
    return {samples_from(opened(std::move(bytes), detail::EntryKind::samples, path), path), {}};
  const std::string text = detail::decode_text(std::move(bytes), path, largest_file);
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start != std::string::npos && (text[start] == '[' || text[start] == '{'))
    return Reader(path, unknown_gpu).json(text.substr(start));
  return Reader(path, unknown_gpu).csv(text);
}

std::vector<Run> published_measurements() { return Reader("decode.csv", {}).csv(decode_csv).samples; }

std::vector<Run> published_prompts() {
  const CsvTable table(decode_csv, "decode.csv");
  std::vector<Run> prompts = published_measurements();
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    prompts[i].config.is_prefill = true;
    prompts[i].config.seq_len = 512;
    prompts[i].tokens_per_s = row_of(table, i).figure("pp512_tokens_per_s");
  }
  return prompts;
}

}  // namespace kiln::advisor
