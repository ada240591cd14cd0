#include "bindings/common/operation.hpp"

#include <cmath>
#include <limits>

namespace kiln::bindings {

Operation::Operation(const TunedOperation& tuned) : name_(tuned.op), prepared_(describe(tuned, interface_)) {}

void Operation::refuse(const std::string& why) const {
  throw Error(ErrorKind::invalid_input, name_ + ": " + why);
}

const Argument& Operation::argument(std::string_view name) const {
  for (const Argument& argument : interface_.arguments) {
    if (argument.name == name) return argument;
  }
  std::string known;
  for (const Argument& argument : interface_.arguments) known += (known.empty() ? "" : ", ") + argument.name;
  refuse("there is no argument '" + std::string(name) + "'; it has " + known);
}

void Operation::set_number(AnyCall& call, const Argument& argument, double number) const {
  if (argument.kind == Argument::Kind::real) {
    if (std::abs(number) > std::numeric_limits<float>::max()) refuse(argument.name + " is too large");
    call.set(argument.offset, static_cast<float>(number));
  } else if (number >= 0 && number <= 0x1p53 && number == std::floor(number)) {
    call.set(argument.offset, static_cast<std::int64_t>(number));
  } else {
    refuse(argument.name + " must be a whole number from 0 to 2^53");
  }
}

}  // namespace kiln::bindings
