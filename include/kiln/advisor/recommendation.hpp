// What the advisor answers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/advisor/run.hpp"

namespace kiln::advisor {

struct Confidence {
  double value = 0;
  bool measured = false;  // else it is a rule's fixed score, or measured on other kinds of run, or 0
};

// A part of the predicted time, named for the inputs that decide it.
struct Importance {
  std::string_view inputs;
  double share = 0;
};

struct Prediction {
  double tokens_per_s = 0;  // over the whole batch
  // The 90% interval, from cross-validation. Unless the confidence is measured, part of its width is a guess.
  double low = 0;
  double high = 0;
  Confidence confidence;                  // 1 - mape
  std::optional<double> mape;             // empty if nothing was trained for this hardware
  std::vector<Importance> importances;    // the largest five
  std::vector<std::string_view> outside;  // in what the run differs from all of the data: "batch size"
};

enum class Basis {
  rule,
  model,   // learned from other problems, or from the time model
  record,  // measured on this very problem and device, or given as a label
  bandit,
};

std::string_view to_string(Basis basis);

struct KernelChoice {
  KernelType type = KernelType::unknown;
  Confidence confidence;
  // What `prepare` builds for it on this hardware. Empty if kiln has no kernel for the quant type.
  std::string op = {};
  std::string kernel = {};
};

struct Diagnosis {
  Bottleneck bottleneck = Bottleneck::unknown;
  Confidence confidence;
  Basis basis = Basis::rule;
  std::string_view reason;
  std::string_view action;
};

struct Experiment {
  enum class Kind {
    increase_batch_size,
    enable_cuda_graphs,
    try_kernel,
    reduce_sequence_length,
    enable_multi_kv_cache
  };

  Kind kind = Kind::increase_batch_size;
  std::int64_t from = 0;  // batch sizes
  std::int64_t to = 0;
  KernelChoice kernel = {};
  double factor = 1;       // of the sequence length
  std::int64_t count = 0;  // of KV caches
  // Speed with it over speed without. Empty with no prediction, or if the run would not fit in memory.
  std::optional<double> gain = {};

  [[nodiscard]] std::string text() const;
};

std::string_view to_string(Experiment::Kind kind);  // "IncreaseBatchSize"

struct Recommendation {
  std::optional<Prediction> throughput;  // empty without a bandwidth or a parameter count
  std::optional<double> measured_tokens_per_s;
  std::optional<double> roofline;
  double memory_gb = 0;      // that the weights and the KV caches take
  std::optional<bool> fits;  // empty if the hardware's memory is not known

  KernelChoice kernel;
  Basis kernel_basis = Basis::rule;
  std::vector<KernelChoice> alternatives;
  Diagnosis diagnosis;
  std::vector<Experiment> experiments;

  Confidence confidence;  // the mean of the throughput's, the kernel's and the diagnosis's
  std::string model_version;
  Features features = {};

  // The measured speed if there is one, else the predicted.
  [[nodiscard]] std::optional<double> tokens_per_s() const;
  // A sentence for each thing that limits its worth, such as a model that does not fit.
  [[nodiscard]] std::vector<std::string> caveats() const;
  [[nodiscard]] std::string panel() const;
  [[nodiscard]] std::string status_line() const;
};

// The rules alone: kernel types, bottleneck and experiments, with no prediction and no real kernels.
Recommendation apply_rules(const Run& run);

// "Predicted 95.0 tokens/s, measured 100.0: off by 5.0% (good)"
std::string comparison_text(double predicted, double measured);

}  // namespace kiln::advisor
