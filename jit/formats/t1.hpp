// What the parts of the T1 reader share. All of it throws invalid_input, without the file's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jit/formats/json.hpp"
#include "jit/source/expression.hpp"
#include "kiln/error.hpp"
#include "kiln/source_kernel.hpp"

namespace kiln::detail::t1 {

[[noreturn]] void refuse(const std::string& why);

// Puts `where` before the message of what `work` throws.
template <class Work>
auto within(const std::string& where, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), where + ": " + error.what());
  } catch (const Undefined& undefined) {
    refuse(where + ": " + undefined.why);
  }
}

inline bool has(const JsonValue& object, std::string_view key) { return !object[key].is<std::monostate>(); }
// These refuse a member of another type. A missing list is empty; a string is needed unless there is
// `otherwise`.
const std::vector<JsonValue>& list_at(const JsonValue& object, std::string_view key);
std::string text_at(const JsonValue& object, std::string_view key, const char* otherwise = nullptr);
double number_at(const JsonValue& object, std::string_view key, double otherwise);

// A number, a string or a list of these.
Datum datum_of(const JsonValue& json, Arena& arena);

// The names that the file's expressions may use besides the parameters: ProblemSize, and BenchmarkConfig's.
struct Scope {
  std::filesystem::path folder;
  std::vector<std::pair<std::string, std::string>> constants = {};  // each with its value as an expression

  // A number or a string, as an expression without those names.
  [[nodiscard]] std::string expression(const JsonValue& json) const;
  // Beside the description, else in the current folder, else in the description's parent.
  [[nodiscard]] std::string path(const std::string& name) const;
};

// Adds the arguments and constants, with their references, to a kernel that has its parameters.
void read_arguments(const JsonValue& specification, const Scope& scope, std::uint64_t seed,
                    SourceKernel& kernel);

}  // namespace kiln::detail::t1
