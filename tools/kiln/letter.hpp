// What ranks say to one another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/error.hpp"
#include "kiln/request.hpp"
#include "kiln/result.hpp"

namespace kiln::cli {

// A rank, as it introduces itself.
struct RankInfo {
  std::string command;
  std::string host = {};
  std::string device = {};  // "cuda:1"; empty for prebuild
  std::string seat = {};    // equal for ranks that have the very same device
  std::string model = {};   // equal for ranks whose times can be compared
  DeviceKind kind = DeviceKind::cpu;
};

// One problem. It carries all that is needed, since ranks share no files.
struct Order {
  Request request;
  std::string arch = {};
  std::vector<Bytes> known = {};  // bundles of what rank 0 holds for it
};

struct Outcome {
  Bytes bundle = {};
  std::vector<Result> results = {};
  int compiled = 0;
};

struct Letter {
  RankInfo member = {};
  std::optional<Order> order = {};  // from rank 0, a letter without one ends the run
  Outcome outcome = {};
  std::vector<std::string> notes = {};
  std::optional<ErrorKind> error_kind = {};
  std::string error = {};
};

std::string write_letter(const Letter& letter);
// Throws failed if it comes from another version of kiln.
Letter read_letter(const std::string& text);

}  // namespace kiln::cli
