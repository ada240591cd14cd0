#include "kiln/policy/tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "jit/support/hash.hpp"
#include "jit/support/random.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

// An object as C++ source. Designated initializers must be in the order of declaration.
class Initializers {
 public:
  void add(const MemberTable& member, std::int64_t value) {
    by_address_[member.address] = member.enum_type.empty()
                                      ? fmt::format(".{} = {}", member.name, value)
                                      : fmt::format(".{} = {}({})", member.name, member.enum_type, value);
  }

  [[nodiscard]] std::string text(std::string_view type) const {
    std::string list;
    for (const auto& [address, initializer] : by_address_) list += (list.empty() ? "" : ", ") + initializer;
    return fmt::format("{}{{{}}}", type, list);
  }

 private:
  std::map<const void*, std::string> by_address_;
};

// Changes with anything that changes what a type's bytes mean, in either layout. It needs no source text.
std::string fingerprint(const Format& format) {
  Bytes block(static_cast<std::size_t>(format.block_bytes));
  std::vector<float> weights(static_cast<std::size_t>(format.block_weights));
  Random random(1);
  std::string text =
      fmt::format("{} {} {} {}", rows16::rows, format.cuts.head, format.cuts.words, format.cuts.tail);
  for (int sample = 0; sample < 4; ++sample) {
    for (std::byte& byte : block)
      byte = static_cast<std::byte>(random.bits() & (format.element ? 0x3F : 0xFF));
    // With powers of two for scales nothing is rounded, so the caller's compiler flags make no difference.
    if (format.set_scales != nullptr) format.set_scales(block.data(), 2, 0.5F);
    format.decode(block.data(), weights.data());
    for (float& weight : weights)
      weight = std::isnan(weight) || weight == 0 ? 0.0F : weight;  // one form of each
    text.append(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float));
  }
  return hash_text(text);
}

std::string problem_value(const OperationTable& operation, const void* problem) {
  Initializers initializers;
  for (const auto members : {operation.shape, operation.settings}) {
    for (const MemberTable& member : members) initializers.add(member, member.read(problem));
  }
  return initializers.text(operation.problem_type);
}

std::string tuning_value(const KernelTable& kernel, const Point& point) {
  Initializers tuning;
  for (std::size_t i = 0; i < kernel.axes.size(); ++i) tuning.add(kernel.axes[i], point.at(i));
  return tuning.text(kernel.tuning_type);
}

Family family_from(const OperationTable& operation, const KernelTable& kernel,
                   const std::shared_ptr<const Bytes>& problem) {
  Family family{std::string(kernel.name), kernel.runs_on, kernel.precision, kernel.row_invariant};
  family.headers = {operation.quant_header.empty()
                        ? fmt::format("kernel_templates/common/quant/{}.hpp", operation.format.name)
                        : std::string(operation.quant_header),
                    std::string(kernel.source.header)};
  for (const MemberTable& axis : kernel.axes)
    family.axes.push_back({std::string(axis.name), {axis.values.begin(), axis.values.end()}});

  family.code = [&operation, &kernel, problem](const Point& point) {
    return fmt::format("{}<{}, {}, kiln::Fixed<{}>>", kernel.source.code, operation.quant_type,
                       tuning_value(kernel, point), problem_value(operation, problem->data()));
  };
  family.variant = [&operation, &kernel](const Point& point) {
    return fmt::format("{}, {}, {}", kernel.policy_type, operation.quant_type, tuning_value(kernel, point));
  };
  family.start = [&kernel, problem](std::int64_t extent, const DeviceLimits& limits) {
    Point point(kernel.axes.size());
    kernel.start({problem->data(), extent, &limits}, point.data());
    return point;
  };
  family.fits = [&kernel, problem](const Point& point, std::int64_t extent, const DeviceLimits& limits) {
    return kernel.fits({problem->data(), extent, &limits}, point.data());
  };
  family.plan = [&kernel, problem](const Point& point, std::int64_t extent, const DeviceLimits& limits) {
    return kernel.plan({problem->data(), extent, &limits}, point.data());
  };
  family.workspace = [&kernel, problem](std::int64_t extent, const DeviceLimits& limits) {
    return kernel.workspace({problem->data(), extent, &limits});
  };
  family.preferred = [&kernel, problem](std::int64_t extent, const DeviceLimits& limits) {
    return kernel.preferred({problem->data(), extent, &limits});
  };
  family.repeatable = kernel.repeatable;
  family.compiler_options.assign(kernel.compiler_options.begin(), kernel.compiler_options.end());
  if (kernel.constants != nullptr) family.constants = kernel.constants(problem->data());
  return family;
}

}  // namespace

Fields fields_of(const void* object, std::span<const MemberTable> members) {
  Fields fields;
  for (const MemberTable& member : members) {
    const std::int64_t number = member.read(object);
    if (member.enum_names.empty()) {
      fields.push_back({std::string(member.name), number});
    } else if (number >= 0 && std::cmp_less(number, member.enum_names.size())) {
      fields.push_back(
          {std::string(member.name), std::string(member.enum_names[static_cast<std::size_t>(number)])});
    } else {
      throw Error(ErrorKind::invalid_input,
                  fmt::format("the problem's {} has no value {}", member.name, number));
    }
  }
  return fields;
}

Task task_from(const OperationTable& operation, const void* problem, Range extent) {
  const auto* bytes = static_cast<const std::byte*>(problem);
  const auto copy = std::make_shared<const Bytes>(bytes, bytes + operation.problem_bytes);
  Task task{.op = std::string(operation.name),
            .quant = std::string(operation.format.name),
            .extent_name = std::string(operation.extent_name),
            .extent = extent,
            .shape = fields_of(problem, operation.shape),
            .settings = fields_of(problem, operation.settings),
            .contract = fmt::format("call {}, {} bytes, weights {}", operation.call_version,
                                    operation.call_bytes, fingerprint(operation.format))};
  for (const KernelTable& kernel : operation.kernels) {
    const auto same_name = [&](const Family& other) {
      return other.name == kernel.name && other.runs_on == kernel.runs_on;
    };
    if (std::ranges::any_of(task.families, same_name)) {
      throw Error(
          ErrorKind::invalid_input,
          fmt::format("two kernels in the list are named '{}'; give each a name of its own", kernel.name));
    }
    task.families.push_back(family_from(operation, kernel, copy));
    if (!operation.own_kernels) task.scope += task.families.back().name + ";";
  }
  task.workload = [&operation, copy](std::int64_t at, std::uint64_t seed) {
    return operation.workload(copy->data(), at, seed);
  };
  task.cost = [&operation, copy](std::int64_t at) { return operation.cost(copy->data(), at); };
  task.problem = *copy;
  task.problem_value = problem_value(operation, problem);
  return task;
}

}  // namespace kiln::detail
