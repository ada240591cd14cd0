// Tunes an existing kernel whose parameters are macros, as Kernel Tuner and KTT do.
//
// An "expression" is text in a subset of Python over the parameters' names. It is parsed, never run.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kiln/argument.hpp"
#include "kiln/language.hpp"
#include "kiln/result.hpp"
#include "kiln/task.hpp"

namespace kiln {

class Tuner;

// As a macro, a bool is 0 or 1, and a string is its text with no quotes.
using Choice = std::variant<std::int64_t, double, bool, std::string>;

struct Tunable {
  std::string name;
  std::vector<Choice> values;
  // Unset: the first value. If the defaults together are not valid, a valid point near them is taken.
  std::optional<Choice> default_value = {};
};

// One value for each parameter, in their order.
using Configuration = std::vector<Choice>;

struct SourceKernel {
  std::string name;  // of the function; it may have template arguments, also parameters: "scale<float, TILE>"
  Language language = Language::cuda;
  std::string file = {};
  std::string text = {};  // in place of the file's contents; `file` then only names it in errors
  // A point's own code, which follows the above or replaces it. It is called as `allows` is, and cannot
  // include a header of yours.
  std::function<std::string(const Configuration&)> generate = {};
  // One word each. -I adds a folder of your own headers; the CUDA toolkit's are found without it.
  std::vector<std::string> compiler_options = {};

  std::vector<Tunable> parameters = {};
  std::vector<std::string> restrictions = {};  // expressions that must all be true
  // One more. Like `launch`, it is called once for each point left, by the thread that passes the kernel on.
  std::function<bool(const Configuration&)> allows = {};

  // Expressions for x, y and z; a C function has no use for them. The grid is the problem's size (empty: 1)
  // over the divisor (empty: the block's size), rounded up. An empty block size is the parameter
  // block_size_x, _y or _z, and with no such parameter 256, 1 or 1.
  std::array<std::string, 3> problem_size = {};
  std::array<std::string, 3> grid_divisors = {};
  std::array<std::string, 3> block = {};
  std::string shared_bytes = {};                           // dynamic; empty for none
  std::function<Stage(const Configuration&)> launch = {};  // in place of the four above
  // Also defines kernel_tuner, block_size_x and grid_size_x (and _y, _z), unless they are parameters.
  bool kernel_tuner_macros = true;

  // In the kernel's order. If none has expected values, variants are compared with the default one.
  std::vector<Argument> arguments = {};
  std::vector<Constant> constants = {};
};

struct SourceTrial {
  Configuration configuration;
  std::optional<double> time_us;  // empty if it failed, and on the emulator
  std::string outcome;            // as in T4: "correct", "compile", "runtime", "correctness" or "timeout"
  std::string failure;            // why, if it is not correct
  Measurements measurements = {};
};

struct SourceResult : Result {
  Configuration best;
  std::vector<SourceTrial> all_trials;  // in order, with those that earlier runs left in the cache
  bool has_reference = true;
};

// Searches within the tuner's limits, or takes the result from its cache. The emulator checks as many
// variants and times none. Throws invalid_input for a wrong description, and `failed` if no variant works.
SourceResult tune(Tuner& tuner, const SourceKernel& kernel);

// Launches one variant once, and gives each argument's bytes afterwards. Nothing is compared, and the values
// need not be among the parameters'. Throws bad_variant if it does not compile, crashes or writes outside an
// array.
std::vector<Bytes> run(Tuner& tuner, const SourceKernel& kernel, const Configuration& configuration);

// For Tuner::verify, Tuner::explain and prebuild.
Task make_task(const SourceKernel& kernel);

// Exactly how many points meet the restrictions. It looks only at them and the parameters.
std::uint64_t count_valid(const SourceKernel& kernel);

// As its macro has it.
std::string to_string(const Choice& choice);

}  // namespace kiln
