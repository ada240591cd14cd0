// What a tuner and its worker say to each other. Both are one build on one machine, so none of it is
// portable.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "jit/device/linkage.hpp"
#include "jit/worker/finding.hpp"
#include "kiln/error.hpp"
#include "kiln/plan.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail::wire {

// A worker is started as `PROGRAM --kiln-worker VERSION`, with a socket on this descriptor.
inline constexpr const char* worker_flag = "--kiln-worker";
inline constexpr int worker_socket = 3;

// Differs between builds whose messages or kernels' interfaces differ.
std::string version();

struct Open {
  std::string device;
  int threads = 0;
  std::string driver_file;
  std::string name;  // with the target: what the worker must find the device to be
  std::string target;
};

// The workload comes first and alone, so that the tuner can free its copy before the buffers are made.
struct Allocate {
  std::uint64_t workspace_bytes = 0;
  bool cold = false;
};

struct Trial {
  std::string key;
  Bytes binary;  // left out at first, since the worker may have it
  Plan loaded_for;
  std::map<std::int64_t, Plan> plans;  // for each case's extent
  Precision precision = Precision::exact;
  int launches = 0;                     // to time; 0 checks it
  std::optional<Linkage> linkage = {};  // it comes with the binary
};

struct Release {};

using Request = std::variant<Open, Workload, Allocate, Trial, Release>;

// Of a fixed size, since a variant may have damaged the process that sends it.
struct Reply {
  enum class Status : std::int32_t { done, error, needs_binary, not_loaded, device_lost };

  Status status = Status::done;
  ErrorKind kind = ErrorKind::failed;
  Finding finding = {};
  std::array<char, 2048> text = {};

  [[nodiscard]] std::string message() const;
};

// `write` takes all that it is given, and `read` gives at least one byte; else they throw.
void send(const Request& request, const std::function<void(std::span<const char>)>& write);
Request receive(const std::function<std::size_t(std::span<char>)>& read);

}  // namespace kiln::detail::wire
