#include "jit/source/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/formats/text.hpp"
#include "kiln/error.hpp"

namespace kiln {

std::size_t detail::checked_bytes(const Argument& argument) {
  const auto require = [&](bool condition, const std::string& why) {
    if (!condition)
      throw Error(ErrorKind::invalid_input, fmt::format("argument {}: {}", quoted_text(argument.name), why));
  };
  const std::size_t element = bytes_of(argument.type);
  require(argument.count < std::size_t{1} << 40, "it has over 2^40 elements");
  const std::size_t given = argument.data.size();
  const std::size_t expected = argument.expected.size();
  const std::size_t bytes = argument.count != 0 ? argument.count * element : std::max(given, expected);
  const bool is_output = argument.use == Use::out || argument.use == Use::in_out;
  require(bytes % element == 0, fmt::format("{} bytes are no whole number of its elements", bytes));
  require(given == 0 || given == element || given == bytes,
          fmt::format("it has {} elements, and data for {}", bytes / element, given / element));
  require(given != 0 || argument.use == Use::out || argument.use == Use::scratch ||
              argument.use == Use::local || (bytes == 0 && argument.use != Use::scalar),
          "it has no data");
  require(expected == 0 || is_output, "it has expected values, but is no output");
  require(expected == 0 || expected == bytes,
          fmt::format("it has {} elements, and {} expected values", bytes / element, expected / element));
  const Tolerance tolerance = argument.tolerance.value_or(Tolerance{});
  require(tolerance.absolute >= 0 && tolerance.relative >= 0 && tolerance.total >= 0,
          "its tolerance must be 0 or more");
  return bytes;
}

void add_array(Case& to, std::size_t pointer_offset, const Argument& argument, bool has_reference) {
  if (argument.use == Use::scalar || argument.use == Use::local)
    throw Error(ErrorKind::invalid_input, "argument " + detail::quoted_text(argument.name) + " is no array");
  Array array{argument.name, pointer_offset, detail::checked_bytes(argument), argument.data};
  if (argument.use == Use::in) {
    to.inputs.push_back(std::move(array));
    return;
  }
  const bool compared = argument.use != Use::scratch && (!has_reference || !argument.expected.empty());
  to.outputs.push_back({.array = std::move(array),
                        .answer = Answer{argument.type, argument.expected, argument.tolerance, compared,
                                         argument.use != Use::out}});
}

}  // namespace kiln
