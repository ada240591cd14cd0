// Predicts tokens per second, picks a kernel, names the bottleneck and suggests experiments.
// The design follows the tuner of trueno (Pragmatic AI Labs).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/advisor/recommendation.hpp"
#include "kiln/advisor/run.hpp"

namespace kiln {

struct CacheRecord;
struct Options;

namespace advisor {

struct Knowledge;

inline constexpr std::size_t least_samples = 10;
inline constexpr std::size_t most_samples = 100'000;

// Copies are cheap and independent. Its const functions are safe from many threads, and one that throws
// leaves it as it was.
class Advisor {
 public:
  // Untrained: it predicts from physics alone, and says so.
  Advisor();
  // Fitted, at its first use, to the published GPU speeds that kiln holds.
  static Advisor pretrained();

  [[nodiscard]] Recommendation recommend(const Run& run) const;
  // Never reads the run's labels. Empty without a bandwidth or a parameter count.
  [[nodiscard]] std::optional<Prediction> predict(const Run& run) const;

  // Refits one model to all the GPUs among the samples, and one to each CPU. What the samples do not decide
  // keeps its proportions.
  void train(std::span<const Run> samples);
  // Times a dozen real kernels, and fits a model for this device alone.
  void calibrate(Tuner& tuner);
  // A later record replaces an earlier one of the same problem and device.
  void learn_kernels(std::span<const CacheRecord> records);
  // Makes every search of a tuner with these options try the recommended kernel first.
  void guide(Options& options) const;

  [[nodiscard]] const std::string& version() const;
  // Of the last training, from cross-validation; empty if there was none.
  [[nodiscard]] std::optional<double> mape() const;
  [[nodiscard]] std::int64_t sample_count() const;
  [[nodiscard]] std::optional<std::int64_t> trained_at() const;  // seconds since 1970

  [[nodiscard]] std::string to_json() const;
  static Advisor from_json(std::string_view text);
  // The file has a magic, a length and a checksum. `load` also reads JSON.
  void save(const std::string& file) const;
  static Advisor load(const std::string& file);
  // Makes it a cache folder's advisor, and returns the file's path.
  std::string save_in(const std::string& cache) const;
  // The folder's, else the pretrained one. If there is one that cannot be read, `warn` hears why, or with no
  // `warn` the error is thrown.
  static Advisor load_or_default(const std::string& cache,
                                 const std::function<void(const std::string&)>& warn = {});

 private:
  friend class OnlineLearner;
  explicit Advisor(Knowledge knowledge);

  std::shared_ptr<const Knowledge> knowledge_;
};

struct SampleFile {
  std::vector<Run> samples;
  std::vector<std::string> skipped;  // for each row that is no sample, why
};

// Reads a collector's samples (or a cache folder's), a CSV table, or llama-bench's JSON, JSONL or CSV.
// `unknown_gpu` gives the figures of a GPU that is not in the table. Throws invalid_input, naming the row.
SampleFile read_measurements(const std::string& path, const Hardware& unknown_gpu = {});
// What the pretrained advisor is fitted to.
std::vector<Run> published_measurements();

}  // namespace advisor
}  // namespace kiln
