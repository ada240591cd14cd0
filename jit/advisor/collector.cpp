#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <thread>

#include "jit/advisor/stored.hpp"
#include "jit/cache/folder.hpp"
#include "jit/cache/layout.hpp"
#include "jit/formats/text.hpp"
#include "jit/support/hash.hpp"
#include "kiln/advisor/learning.hpp"

namespace kiln::advisor {
namespace {

namespace fs = std::filesystem;
using Warn = std::function<void(const std::string&)>;

constexpr std::size_t error_window = 50;
constexpr std::size_t least_errors = 10;
constexpr std::size_t stale_samples = 100;
constexpr std::size_t most_stored = 20'000;  // for each fingerprint

// Keeps two processes from losing each other's samples. Where locks do not work it goes on without one.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder) : descriptor_(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {
    for (int tries = 0; tries < 1000 && ::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { ::close(descriptor_); }

 private:
  int descriptor_;
};

void merge_samples(std::vector<Run>& samples, const std::vector<Run>& more) {
  const auto key_of = [](const Run& run) { return std::pair(run.recorded_at_us, *run.tokens_per_s); };
  std::multimap<std::pair<std::int64_t, double>, std::size_t> positions;
  for (std::size_t i = 0; i < samples.size(); ++i) positions.emplace(key_of(samples[i]), i);
  for (const Run& other : more) {
    const auto [first, last] = positions.equal_range(key_of(other));
    const auto same = std::find_if(first, last, [&](const auto& entry) {
      return samples[entry.second].config == other.config && samples[entry.second].hardware == other.hardware;
    });
    if (same == last) {
      samples.push_back(other);
    } else if (samples[same->second].feedback == Feedback::none) {
      samples[same->second].feedback = other.feedback;
    }
  }
}

std::vector<Run> read_samples(const std::string& file) {
  return samples_from(opened(detail::read_bytes(file), detail::EntryKind::samples, file), file);
}

std::vector<Run> samples_to_keep(const std::string& file, const Warn& warn) {
  try {
    return samples_from(read_in_cache(file), file);
  } catch (const detail::BadEntry& bad) {
    if (bad.is_protected()) detail::refuse_file(file, bad.what());
    if (bad.fault() == detail::BadEntry::Fault::missing) return {};
    detail::Folder::set_aside_if_damaged(file);
    if (warn) warn(fmt::format("{}: {}; it is set aside", file, bad.what()));
    return {};
  }
}

}  // namespace

bool Collector::record(const Profile& profile, const RunConfig& config, const Hardware& hardware) {
  Run sample = extract(profile, config, hardware);
  if (!sample.tokens_per_s) return false;
  add(std::move(sample));
  return true;
}

void Collector::add(Run sample) {
  check_sample(sample);
  if (sample.recorded_at_us == 0) sample.recorded_at_us = now_us();
  samples_.push_back(std::move(sample));
  ++new_samples_;
}

void Collector::merge(const Collector& other) {
  if (&other == this) return;
  const std::size_t before = samples_.size();
  merge_samples(samples_, other.samples_);
  new_samples_ += samples_.size() - before;
}

void Collector::give_feedback(std::size_t sample, Feedback feedback) {
  if (sample >= samples_.size())
    refuse(fmt::format("there is no sample {} among {}", sample, samples_.size()));
  samples_[sample].feedback = feedback;
}

CollectorStatistics Collector::statistics() const {
  const auto count = [&](Feedback feedback) {
    return static_cast<std::size_t>(std::ranges::count(samples_, feedback, &Run::feedback));
  };
  const auto share = [](std::size_t part, std::size_t whole) {
    return std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0);
  };
  CollectorStatistics statistics{samples_.size(), new_samples_, count(Feedback::accepted),
                                 count(Feedback::rejected), count(Feedback::alternative)};
  statistics.progress = share(statistics.samples - statistics.rejected, least_samples);
  if (!watching_) return statistics;

  Drift& drift = statistics.drift;
  drift = {.status = Drift::Status::too_little_data, .staleness = share(new_samples_, stale_samples)};
  if (errors_.size() >= least_errors) {
    drift.mean_error =
        std::accumulate(errors_.begin(), errors_.end(), 0.0) / static_cast<double>(errors_.size());
    drift.status = *drift.mean_error > 0.15 ? Drift::Status::drifting : Drift::Status::steady;
  }
  drift.advises_retraining = drift.status == Drift::Status::drifting || drift.staleness > 0.8;
  return statistics;
}

void Collector::watch_drift(bool on) {
  watching_ = on;
  if (!on) errors_.clear();
}

void Collector::observe(double predicted, double measured) {
  const double error = relative_error(predicted, measured);
  if (!watching_) return;
  errors_.push_back(std::min(error, 1.0));
  if (errors_.size() > error_window) errors_.pop_front();
}

void Collector::train(Advisor& advisor) {
  advisor.train(std::span(samples_).last(std::min(samples_.size(), most_samples)));
  new_samples_ = 0;
  errors_.clear();
}

bool Collector::retrain_if_due(Advisor& advisor) {
  // Loaded samples may have been trained on before. The time of training is in whole seconds.
  if (const auto trained_at = advisor.trained_at()) {
    const auto later = std::ranges::count_if(samples_, [&](const Run& run) {
      return run.recorded_at_us == 0 || run.recorded_at_us / 1'000'000 >= *trained_at;
    });
    new_samples_ = std::min(new_samples_, static_cast<std::size_t>(later));
  }
  const CollectorStatistics now = statistics();
  const bool due = new_samples_ >= (now.drift.advises_retraining ? least_samples : stale_samples);
  if (!watching_ || !due || now.progress < 1) return false;
  train(advisor);
  return true;
}

std::string Collector::to_json() const { return samples_json(samples_); }

Collector Collector::from_json(std::string_view text) {
  Collector collector;
  collector.samples_ = samples_from(text, "the samples' JSON");
  collector.new_samples_ = collector.samples_.size();
  return collector;
}

void Collector::save(const std::string& cache, const Warn& warn) const {
  std::map<std::string, std::vector<Run>> by_hardware;
  for (const Run& sample : samples_) by_hardware[sample.hardware.fingerprint()].push_back(sample);
  const std::string folder = folder_in(cache);
  make_folder_in(cache);
  const FolderLock lock(folder);
  for (auto& [fingerprint, samples] : by_hardware) {
    const std::string file =
        fmt::format("{}/{}{}", folder, detail::hash_text(fingerprint), detail::samples_suffix);
    merge_samples(samples, samples_to_keep(file, warn));
    std::ranges::stable_sort(samples, {}, &Run::recorded_at_us);
    write_sealed(file, detail::EntryKind::samples,
                 samples_json(std::span(samples).last(std::min(samples.size(), most_stored))));
  }
}

Collector Collector::load(const std::string& path, const Warn& warn) {
  Collector collector;
  std::error_code error;
  std::set<std::string> files;
  if (fs::exists(path, error) && !fs::is_directory(path, error)) {
    collector.samples_ = read_samples(path);
  } else if (!path.empty()) {
    const bool is_cache = fs::is_directory(folder_in(path), error);
    for (const fs::directory_entry& entry :
         fs::directory_iterator(is_cache ? folder_in(path) : path, error)) {
      if (entry.path().extension() == detail::samples_suffix) files.insert(entry.path());
    }
  }
  for (const std::string& file : files) {
    try {
      merge_samples(collector.samples_, read_samples(file));
    } catch (const Error& fault) {
      if (warn) warn(std::string(fault.what()) + "; its samples are left out");
    }
  }
  collector.new_samples_ = collector.samples_.size();
  return collector;
}

}  // namespace kiln::advisor
