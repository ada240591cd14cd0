#include "jit/device/linkage.hpp"

#include "jit/compile/compiler.hpp"
#include "jit/compile/directions.hpp"
#include "jit/device/device.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {

void check_room(const Constant& constant, std::size_t room) {
  if (constant.bytes.size() <= room) return;
  throw Error(ErrorKind::bad_variant, "the constant " + constant.name + " is given " +
                                          std::to_string(constant.bytes.size()) +
                                          " bytes, and has room for " + std::to_string(room));
}

// The answers of a back end that lacks these two.
std::unique_ptr<Module> Device::load_linked(std::span<const std::byte> /*binary*/, const Plan& /*plan*/,
                                            const Linkage& linkage) {
  throw Error(ErrorKind::invalid_input,
              info().id + (linkage.kernel.empty() ? " cannot fill __constant__ variables"
                                                  : " cannot run #define-style kernels"));
}

Bytes Compiler::compile_as(const std::string& /*source*/, const Directions& directions) {
  throw Error(ErrorKind::invalid_input, directions.language
                                            ? "this device takes no #define-style kernel in this language"
                                            : "this device's compiler takes no options from a kernel");
}

}  // namespace kiln::detail
