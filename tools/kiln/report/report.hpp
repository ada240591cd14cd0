// What `kiln report` shows, before it is drawn.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/advisor/recommendation.hpp"
#include "kiln/cache.hpp"
#include "kiln/model.hpp"

namespace kiln::cli::report {

// One problem on one device. Every time in its record was measured, and is finite and above 0.
struct Entry {
  CacheRecord record;
  std::optional<Task> task = {};  // empty for a program's own operation or type
  std::vector<std::string> tensors = {};
  std::string sizes = {};  // with the settings that tell it from the others

  [[nodiscard]] std::optional<double> gain() const {
    if (!record.time_us || !record.default_us) return {};
    return *record.default_us / *record.time_us;
  }
};

struct Verdict {
  std::string subject;
  bool of_model = false;  // else of one problem, whose rows count as tokens
  advisor::Recommendation advice;
};

// All that one device measured.
struct Chapter {
  std::string device;  // empty for a bundle's candidates
  std::string backend;
  std::string target;
  std::vector<Entry> entries = {};
  std::size_t left_out = 0;
  std::optional<advisor::Hardware> hardware = {};
  std::string hardware_source = {};
  std::optional<Verdict> verdict = {};
  std::optional<double> token_us = {};  // at the model's first batch size
  std::int64_t batch = 1;
};

struct Report {
  std::string title;
  std::vector<Chapter> chapters = {};
  std::vector<Skipped> skipped = {};
};

// One page of HTML that needs no other file, and holds no script.
std::string page_of(const Report& report);

}  // namespace kiln::cli::report
