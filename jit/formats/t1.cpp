#include "kiln/t1.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "jit/formats/t1.hpp"
#include "jit/formats/text.hpp"
#include "jit/source/restrictions.hpp"
#include "kiln/names.hpp"

namespace kiln {
namespace detail::t1 {
namespace {

constexpr std::size_t largest_file = std::size_t{16} << 20;
constexpr std::size_t most_constants = 256;
constexpr std::array<const char*, 3> sides = {"X", "Y", "Z"};

JsonValue read_json(const std::string& file) {
  JsonValue top = parse_json(decode_text(read_bytes(file), file, largest_file), file);
  if (!top["ConfigurationSpace"].is<JsonValue::Object>())
    refuse_file(
        file, "it is JSON, but no T1 description, as it has no ConfigurationSpace. A model is a .gguf file");
  return top;
}

Choice choice_of(Datum value, const std::string& type) {
  if (value.kind == Datum::Kind::list) refuse("a value is itself a list");
  if (type == "string") return text_of(value);
  if (type == "float") return value.as_real();
  if (value.kind == Datum::Kind::real && value.real == std::floor(value.real)) value = truncated(value.real);
  if (!value.is_whole() || (type != "int" && value.integer < 0) || (type == "bool" && value.integer > 1))
    refuse(fmt::format("the value {} is no {}", quoted_text(text_of(value)), type));
  return type == "bool" ? Choice(value.is_true()) : Choice(value.integer);
}

Tunable read_parameter(const JsonValue& json, const Scope& scope) {
  static const std::vector<std::string> types = {"int", "uint", "float", "double", "bool", "string"};
  std::string type = types[match_name(text_at(json, "Type"), types, "type")];
  if (type == "double") type = "float";
  Arena arena;
  std::optional<Expression> expression;
  Datum values;
  if (!has(json, "Values")) refuse("Values is missing");
  if (json["Values"].is<JsonValue::Array>()) {
    values = datum_of(json["Values"], arena);
  } else {
    try {
      values = expression.emplace(scope.expression(json["Values"]), std::span<const std::string>())
                   .value({}, arena);
    } catch (const Undefined& undefined) {
      expression->refuse(undefined);
    }
  }
  if (values.as_list().size() > Restrictions::most_values)
    refuse(fmt::format("it has over {} values", Restrictions::most_values));
  Tunable parameter{text_at(json, "Name"), {}};
  for (const Datum value : values.as_list()) {
    if (value.kind == Datum::Kind::text) arena.spend(value.text->size());
    parameter.values.push_back(choice_of(value, type));
  }
  const JsonValue& usual = json["Default"].items.size() == 1 ? json["Default"].items[0] : json["Default"];
  if (usual.is<std::string>()) parameter.default_value = std::string(usual.text());
  if (usual.is<std::int64_t>()) parameter.default_value = std::get<std::int64_t>(usual.content);
  if (usual.is<double>()) parameter.default_value = std::get<double>(usual.content);
  return parameter;
}

std::vector<std::string> problem_size(const JsonValue& specification, const Scope& scope) {
  const JsonValue& size = specification["ProblemSize"];
  if (!has(specification, "ProblemSize")) return {};
  if (!size.is<JsonValue::Array>()) return {scope.expression(size)};
  if (size.items.size() > 3) refuse("ProblemSize has over 3 entries");
  std::vector<std::string> sizes;
  sizes.reserve(size.items.size());
  for (const JsonValue& item : size.items) sizes.push_back(scope.expression(item));
  return sizes;
}

Scope scope_of(const JsonValue& top, const std::string& file) {
  Scope scope{std::filesystem::path(file).parent_path()};
  const std::vector<JsonValue>& parameters = list_at(top["ConfigurationSpace"], "TuningParameters");
  if (parameters.size() > Restrictions::most_parameters)
    refuse(fmt::format("there are over {} parameters", Restrictions::most_parameters));
  for (const JsonValue& setting : top["BenchmarkConfig"].items) {
    const auto is_named_so = [&](const JsonValue& parameter) {
      return parameter["Name"].text() == setting.key;
    };
    if (scope.constants.size() == most_constants) break;
    if ((setting.is<std::int64_t>() || setting.is<double>()) && std::ranges::none_of(parameters, is_named_so))
      scope.constants.emplace_back(setting.key, scope.expression(setting));
  }
  std::string list;
  for (const std::string& size : problem_size(top["KernelSpecification"], scope)) list += size + ",";
  if (!list.empty()) scope.constants.emplace_back("ProblemSize", list);
  return scope;
}

SourceKernel read_space(const JsonValue& top, const Scope& scope) {
  const JsonValue& space = top["ConfigurationSpace"];
  const std::string language = plain_name(top["KernelSpecification"]["Language"].text());
  SourceKernel kernel{std::string(top["KernelSpecification"]["KernelName"].text())};
  if (language == "opencl") kernel.language = Language::opencl;
  if (language == "c" || language == "cpp") kernel.language = Language::c;
  if (!has(space, "TuningParameters")) refuse("TuningParameters is missing");
  for (const JsonValue& json : list_at(space, "TuningParameters")) {
    kernel.parameters.push_back(
        within("parameter " + quoted_text(json["Name"].text()), [&] { return read_parameter(json, scope); }));
  }
  for (const JsonValue& json : list_at(space, "Conditions")) {
    if (!has(json, "Expression")) refuse("a condition has no Expression");
    kernel.restrictions.push_back(scope.expression(json["Expression"]));
  }
  static_cast<void>(Restrictions(kernel));
  return kernel;
}

// Kernel Tuner's files have a GlobalSize too, which it ignores, and which is often wrong.
void read_launch(const JsonValue& specification, const Scope& scope, SourceKernel& kernel) {
  const std::vector<std::string> sizes = problem_size(specification, scope);
  const bool has_divisors = std::ranges::any_of(sides, [&](const char* side) {
    return !list_at(specification, fmt::format("GridDiv{}", side)).empty();
  });
  const bool by_problem_size = !sizes.empty() && (has_divisors || !has(specification, "GlobalSize"));
  if (!by_problem_size && !has(specification["GlobalSize"], "X"))
    refuse("GlobalSize, with its X, is missing");
  if (has(specification, "LocalSize") && !has(specification["LocalSize"], "X")) refuse("LocalSize has no X");
  const std::string unit =
      text_at(specification, "GlobalSizeType", kernel.language == Language::cuda ? "CUDA" : "OpenCL");
  const bool counts_blocks = match_name(unit, {"OpenCL", "CUDA", "Vulkan"}, "GlobalSizeType") != 0;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto side_of = [&](const char* key) {
      return has(specification[key], sides.at(i)) ? scope.expression(specification[key][sides.at(i)]) : "1";
    };
    std::string& divisor = kernel.grid_divisors.at(i);
    if (has(specification, "LocalSize")) kernel.block.at(i) = side_of("LocalSize");
    kernel.problem_size.at(i) = !by_problem_size ? side_of("GlobalSize") : i < sizes.size() ? sizes[i] : "1";
    if (!by_problem_size) {
      divisor = counts_blocks ? "1" : "";
      continue;
    }
    for (const JsonValue& factor : list_at(specification, fmt::format("GridDiv{}", sides.at(i))))
      divisor += fmt::format("{}({})", divisor.empty() ? "" : " * ", scope.expression(factor));
  }
  if (has(specification, "SharedMemory"))
    kernel.shared_bytes = scope.expression(specification["SharedMemory"]);
}

// One entry may hold several words, as on a command line.
void read_options(const JsonValue& specification, const Scope& scope, std::vector<std::string>& options) {
  for (const JsonValue& json : list_at(specification, "CompilerOptions")) {
    if (!json.is<std::string>()) refuse("CompilerOptions must be strings");
    const std::string text(json.text());
    const bool is_one =
        (text.starts_with("-I") || text.starts_with("-D")) && text.find(" -") == std::string::npos;
    std::istringstream words(text);
    for (std::string word; is_one ? std::getline(words, word) : words >> word;) {
      const bool is_folder = !options.empty() && options.back() == "-I";
      const std::size_t folder = word.find_first_not_of(" =", 2);
      if (is_folder) word = scope.path(word);
      if (!is_folder && word.starts_with("-I") && folder != std::string::npos)
        word = "-I" + scope.path(word.substr(folder));
      options.push_back(word);
    }
  }
}

void read_budget(const JsonValue& top, T1Problem& problem) {
  for (const JsonValue& budget : list_at(top, "Budget")) {
    const std::size_t type = match_name(
        text_at(budget, "Type"), {"TuningDuration", "ConfigurationCount", "ConfigurationFraction"}, "budget");
    double value = number_at(budget, "BudgetValue", -1);
    if (value < 0) refuse("a budget needs a BudgetValue of 0 or more");
    if (type == 0) {
      problem.budget_s = std::min(value, problem.budget_s.value_or(value));
      continue;
    }
    if (type == 2) value *= static_cast<double>(count_valid(problem.kernel));
    const int trials = static_cast<int>(std::clamp(std::ceil(value), 1.0, 1e9));
    problem.trials = std::min(trials, problem.trials.value_or(trials));
  }
}

T1Problem read_problem(const JsonValue& top, const std::string& file, std::uint64_t seed) {
  const Scope scope = scope_of(top, file);
  const JsonValue& specification = top["KernelSpecification"];
  T1Problem problem{read_space(top, scope)};
  SourceKernel& kernel = problem.kernel;
  if (!specification.is<JsonValue::Object>()) refuse("KernelSpecification is missing");
  if (kernel.language == Language::cuda && !same_name(text_at(specification, "Language"), "CUDA"))
    refuse("its Language is " + quoted_text(text_at(specification, "Language")) +
           ", and kiln takes CUDA, OpenCL and C");
  kernel.name = text_at(specification, "KernelName");
  std::string types;
  for (const JsonValue& type : list_at(specification, "KernelTypeNames"))
    types += fmt::format("{}{}", types.empty() ? "<" : ", ", type.text());
  if (!types.empty()) kernel.name += types + ">";
  kernel.file = scope.path(text_at(specification, "KernelFile"));
  if (std::error_code ignored; !std::filesystem::is_regular_file(kernel.file, ignored))
    refuse("its KernelFile " + kernel.file + " was not found");
  kernel.kernel_tuner_macros = has(specification, "ProblemSize") ||
                               std::ranges::count(kernel.parameters, "block_size_x", &Tunable::name) != 0;
  if (kernel.language != Language::c) read_launch(specification, scope, kernel);
  read_options(specification, scope, kernel.compiler_options);
  read_budget(top, problem);
  read_arguments(specification, scope, seed, kernel);
  return problem;
}

}  // namespace
}  // namespace detail::t1

bool looks_like_t1(const std::string& file) {
  const std::string name = detail::plain_name(std::filesystem::path(file).extension().string());
  if (name == "json" || file.ends_with(".json.gz")) return true;
  std::error_code ignored;
  if (name == "gguf" || !std::filesystem::is_regular_file(file, ignored)) return false;
  char first = 0;
  std::ifstream(file) >> first;
  return first == '{';
}

T1Problem read_t1(const std::string& file, std::uint64_t seed) {
  const detail::JsonValue top = detail::t1::read_json(file);
  return detail::t1::within(file, [&] { return detail::t1::read_problem(top, file, seed); });
}

SourceKernel read_t1_space(const std::string& file) {
  const detail::JsonValue top = detail::t1::read_json(file);
  return detail::t1::within(file,
                            [&] { return detail::t1::read_space(top, detail::t1::scope_of(top, file)); });
}

}  // namespace kiln
