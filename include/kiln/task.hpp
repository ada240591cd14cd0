// Where templates end: an operation bound to one problem, with its kernels, as run-time values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernel_templates/common/call.hpp"
#include "kiln/fields.hpp"
#include "kiln/plan.hpp"
#include "kiln/workload.hpp"

namespace kiln {

namespace detail {
struct PlainKernel;
}

struct Axis {
  std::string name;
  std::vector<std::int64_t> values;
  // Where it is not empty, the values are places in this list, and results show its words.
  std::vector<std::string> labels = {};
};

// One value for each axis, in the axes' order.
using Point = std::vector<std::int64_t>;

// What a __constant__ variable holds. It is filled whenever a variant is loaded, and is no part of any key.
struct Constant {
  std::string name;  // with its namespaces
  Bytes bytes;       // no more than it has room for
};

// One kernel policy, bound to a quant type and a problem.
struct Family {
  std::string name;
  DeviceKind runs_on = DeviceKind::cpu;
  Precision precision = Precision::exact;
  bool row_invariant = false;
  std::vector<std::string> headers;  // what its code needs included
  std::vector<Axis> axes;
  std::function<std::string(const Point&)> code;  // the C++ type of one variant's device code
  std::function<Point(std::int64_t extent, const DeviceLimits&)> start;
  std::function<bool(const Point&, std::int64_t extent, const DeviceLimits&)> fits;
  std::function<Plan(const Point&, std::int64_t extent, const DeviceLimits&)> plan;
  std::function<std::size_t(std::int64_t extent, const DeviceLimits&)> workspace;
  // Where it gives false, the other families come first. Empty means true.
  std::function<bool(std::int64_t extent, const DeviceLimits&)> preferred;

  std::vector<std::string> compiler_options = {};  // one word each, after kiln's own
  std::vector<Constant> constants = {};
  // Set for a SourceKernel. `code` then gives a variant's #define lines.
  std::shared_ptr<const detail::PlainKernel> plain = {};
  // Of a kernel policy: the first three arguments of a point's kiln::Variant, as source.
  std::function<std::string(const Point&)> variant = {};
  bool repeatable = true;  // one variant gives the same bits on every run
};

// The least that one launch must move and compute.
struct Cost {
  double bytes = 0;
  double flops = 0;
  // The memory that its workload takes. 0: the weights, which are the bytes at extent 0, and thrice the rest.
  double held = 0;
};

struct Task {
  std::string op;
  std::string quant;
  std::string extent_name;  // "m"
  Range extent;
  Fields shape;     // the problem's sizes, apart from the extent
  Fields settings;  // its other fields: layout, precision and so on
  // The size and version of the Call. A binary built for another is never launched.
  std::string contract;
  // Empty with the operation's own kernels, else the names of the caller's, whose winners are kept apart.
  std::string scope;
  std::vector<Family> families;  // in order of preference: the first that fits gives the default variant
  std::function<Workload(std::int64_t extent, std::uint64_t seed)> workload;
  std::function<Cost(std::int64_t extent)> cost;
  Bytes problem = {};              // the operation's Problem itself
  bool has_reference = true;       // else the outputs' answers are empty, and the default variant gives them
  std::string problem_value = {};  // the Problem as source, without its extent
};

}  // namespace kiln
