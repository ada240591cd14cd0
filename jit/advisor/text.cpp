// A recommendation in words.
#include <fmt/core.h>

#include <algorithm>

#include "jit/advisor/demand.hpp"
#include "kiln/advisor/recommendation.hpp"

namespace kiln::advisor {
namespace {

constexpr std::size_t most_shown = 3;

std::string text_of(Confidence confidence) {
  return fmt::format("confidence {:.0f}%{}", 100 * confidence.value,
                     confidence.measured ? "" : ", unmeasured");
}

std::string text_of(const KernelChoice& choice) {
  const std::string_view type = to_string(choice.type);
  if (choice.kernel.empty()) return std::string(type);
  const std::string real = fmt::format("{} `{}`", choice.op, choice.kernel);
  return choice.type == KernelType::unknown ? real : fmt::format("{} as {}", type, real);
}

std::string throughput_text(const Recommendation& advice) {
  std::string text;
  if (advice.measured_tokens_per_s)
    text = fmt::format("{:.1f} tokens/s measured; ", *advice.measured_tokens_per_s);
  if (!advice.throughput) return text + "no prediction";
  const Prediction& speed = *advice.throughput;
  return text + fmt::format("{:.1f} tokens/s predicted, from {:.1f} to {:.1f} ({})", speed.tokens_per_s,
                            speed.low, speed.high, text_of(speed.confidence));
}

}  // namespace

std::string_view to_string(Basis basis) {
  return std::to_array<std::string_view>({"rule", "model", "record", "bandit"})
      .at(static_cast<std::size_t>(basis));
}

std::string_view to_string(Experiment::Kind kind) {
  return std::to_array<std::string_view>({"IncreaseBatchSize", "EnableCudaGraphs", "TryKernel",
                                          "ReduceSequenceLength", "EnableMultiKvCache"})
      .at(static_cast<std::size_t>(kind));
}

std::string Experiment::text() const {
  if (kind == Kind::increase_batch_size)
    return fmt::format("Increase the batch size from {} to {}", from, to);
  if (kind == Kind::enable_cuda_graphs) return "Enable CUDA graphs";
  if (kind == Kind::try_kernel) return "Try " + text_of(kernel);
  if (kind == Kind::reduce_sequence_length)
    return fmt::format("Cut the sequence length by {:.0f}%", 100 * (1 - factor));
  return fmt::format("Keep {} KV caches, one for each sequence", count);
}

std::optional<double> Recommendation::tokens_per_s() const {
  if (measured_tokens_per_s || !throughput) return measured_tokens_per_s;
  return throughput->tokens_per_s;
}

std::vector<std::string> Recommendation::caveats() const {
  std::vector<std::string> list;
  if (fits == false) {
    list.push_back(
        fmt::format("The model does not fit in memory: its weights and KV caches take {:.1f} GiB. The speed "
                    "is for a device "
                    "that has room; take a smaller type, context or batch.",
                    memory_gb));
  }
  if (!throughput) {
    list.emplace_back("There is no prediction without a bandwidth and a parameter count.");
  } else if (!throughput->mape) {
    list.emplace_back(
        "The advisor is untrained for this hardware, or knows fewer than three different runs on it, so its "
        "error is unmeasured and the interval is a guess. Calibrate or train it.");
  } else if (!throughput->outside.empty()) {
    std::string names;
    for (const std::string_view name : throughput->outside)
      names += (names.empty() ? "" : ", ") + std::string(name);
    list.push_back(fmt::format(
        "The run lies outside the advisor's data ({}), so the interval is widened by a guess.", names));
  }
  if (kernel.kernel.empty() && !kernel.op.empty())
    list.emplace_back("kiln has no kernel for this type and shape.");
  return list;
}

std::string Recommendation::panel() const {
  std::string text =
      fmt::format("Advisor       {}\nThroughput    {}\n", model_version, throughput_text(*this));
  if (roofline && tokens_per_s() && throughput) {
    text += fmt::format("              {:.0f}% of the roofline of {:.1f} tokens/s\n",
                        100 * *tokens_per_s() / *roofline, *roofline);
  }
  text += fmt::format("Kernel        {}, by {} ({})\n", text_of(kernel), to_string(kernel_basis),
                      text_of(kernel.confidence));
  for (const KernelChoice& other : alternatives) text += fmt::format("              or {}\n", text_of(other));
  text += fmt::format("Bottleneck    {} ({})\n              {} {}\nOverall       {}\n",
                      to_string(diagnosis.bottleneck), text_of(diagnosis.confidence), diagnosis.reason,
                      diagnosis.action, text_of(confidence));
  if (!experiments.empty()) text += "\nExperiments:\n";
  for (std::size_t i = 0; i < std::min(experiments.size(), most_shown); ++i) {
    const Experiment& experiment = experiments[i];
    text += fmt::format("  {}. {}", i + 1, experiment.text());
    if (experiment.gain) text += fmt::format(" (predicted gain {:.2f}x)", *experiment.gain);
    if (experiment.gain && experiment.kind == Experiment::Kind::enable_cuda_graphs)
      text += ", from an assumed cost of launches";
    text += !experiment.gain && throughput ? " (would not fit in memory)\n" : "\n";
  }
  const std::vector<std::string> limits = caveats();
  if (!limits.empty()) text += "\n";
  for (const std::string& caveat : limits) text += caveat + "\n";
  return text;
}

std::string Recommendation::status_line() const {
  return fmt::format("{} | {} | {} | {}{}",
                     tokens_per_s() ? fmt::format("{:.1f} tokens/s", *tokens_per_s()) : "no prediction",
                     text_of(kernel), to_string(diagnosis.bottleneck), text_of(confidence),
                     fits == false ? " | does not fit in memory" : "");
}

std::string comparison_text(double predicted, double measured) {
  const double percent = 100 * relative_error(predicted, measured);
  const char* grade = percent < 5 ? "excellent" : percent < 10 ? "good" : percent < 20 ? "fair" : "poor";
  return fmt::format("Predicted {:.1f} tokens/s, measured {:.1f}: off by {:.1f}% ({})", predicted, measured,
                     percent, grade);
}

}  // namespace kiln::advisor
