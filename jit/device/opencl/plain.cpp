#include "jit/device/opencl/plain.hpp"

#include <fmt/format.h>

#include <cstring>
#include <mutex>

namespace kiln::detail::opencl {
namespace {

// The options follow, on the same line.
constexpr std::string_view heading = "// kiln's OpenCL C, version 1: ";

constexpr unsigned in_local_memory = 0x119C;
constexpr unsigned by_value = 0x119E;

const char* name_of(Passed::Kind kind) {
  if (kind == Passed::Kind::pointer) return "an array";
  if (kind == Passed::Kind::local) return "local memory";
  if (kind == Passed::Kind::real) return "a real number";
  return kind == Passed::Kind::integer ? "an integer" : "a value";
}

// A driver takes any bytes of the right size. It need not know the types of a program that was a binary.
void check_kind(const Api& api, _cl_kernel* kernel, unsigned index, Passed::Kind given) {
  using enum Passed::Kind;
  const auto space = value_of<unsigned>(api.argument_info, kernel, index, argument_space);
  if (space == 0) return;
  const std::string type = text_of(api.argument_info, kernel, index, argument_type);
  Passed::Kind wanted = space == in_local_memory ? local : pointer;
  if (space == by_value) {
    const bool is_whole = type.ends_with("int") || type.ends_with("long");
    wanted = type == "float" || type == "double" ? real : is_whole ? integer : other_value;
  }
  const bool given_by_value = given != pointer && given != local;
  if (given == wanted ||
      (given_by_value && space == by_value && (wanted == other_value || given == other_value)))
    return;
  throw Error(ErrorKind::bad_variant, fmt::format("argument {} is {}, and the kernel takes {} ({})",
                                                  index + 1, name_of(given), name_of(wanted), type));
}

class PlainModule final : public Module {
 public:
  PlainModule(std::shared_ptr<Context> context, const ProgramText& text, const Plan& plan,
              const Linkage& linkage, const ProgramCache& cache)
      : context_(std::move(context)),
        program_(build_program(*context_, text, cache)),
        kernel_(make_kernel(*context_, program_.get(), linkage.kernel, plan.stages.front())),
        arguments_(linkage.arguments) {
    const Api& api = context_->api();
    const auto taken = value_of<unsigned>(api.kernel_info, kernel_.get(), kernel_argument_count);
    if (taken > arguments_.size() || taken + linkage.constants.size() < arguments_.size()) {
      throw Error(ErrorKind::bad_variant, fmt::format("{} takes {} arguments, and is given {}",
                                                      linkage.kernel, taken, arguments_.size()));
    }
    arguments_.resize(taken);
    for (unsigned index = 0; index < taken; ++index) {
      check_kind(api, kernel_.get(), index, arguments_[index].kind);
      if (arguments_[index].kind == Passed::Kind::local) pass(index, nullptr);
    }
    check_local_memory(*context_, kernel_.get(), linkage.kernel);
  }

  void launch(const Plan& plan, const void* call, Stream stream) const override {
    const std::scoped_lock lock(mutex_);
    for (unsigned index = 0; index < arguments_.size(); ++index) {
      if (arguments_[index].kind != Passed::Kind::local)
        pass(index, static_cast<const std::byte*>(call) + arguments_[index].offset);
    }
    enqueue(context_->api(), context_->queue_of(stream), kernel_.get(), plan.stages.front());
  }

 private:
  void pass(unsigned index, const void* value) const {
    const Api& api = context_->api();
    const Passed& argument = arguments_[index];
    const void* address = nullptr;
    if (argument.kind == Passed::Kind::pointer)
      std::memcpy(static_cast<void*>(&address), value, sizeof address);
    const int status = argument.kind == Passed::Kind::pointer
                           ? api.set_pointer(kernel_.get(), index, address)
                           : api.set_argument(kernel_.get(), index, argument.bytes, value);
    if (status != 0)
      check(status, fmt::format("pass argument {}, of {} bytes", index + 1, argument.bytes),
            ErrorKind::bad_variant);
  }

  std::shared_ptr<Context> context_;
  Owned<_cl_program> program_;
  Owned<_cl_kernel> kernel_;
  std::vector<Passed> arguments_;
  mutable std::mutex mutex_;  // a kernel holds its arguments
};

}  // namespace

Bytes plain_binary(const std::string& source, const Directions& directions) {
  std::string text(heading);
  text += "-cl-kernel-arg-info";
  for (const std::string& option : directions.options) {
    if (option.find_first_of("\n\r") != std::string::npos)
      throw Error(ErrorKind::invalid_input, "an option of OpenCL's compiler cannot hold a line break");
    text += " " + option;
  }
  text += "\n" + source;
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

ProgramText text_of_plain(std::span<const std::byte> binary) {
  const std::string_view text(reinterpret_cast<const char*>(binary.data()), binary.size());
  const std::size_t end = text.find('\n');
  if (!text.starts_with(heading) || end == std::string_view::npos)
    throw Error(ErrorKind::bad_variant, "the binary is not OpenCL C");
  return {binary.subspan(end), std::string(text.substr(heading.size(), end - heading.size()))};
}

std::unique_ptr<Module> load_plain(const std::shared_ptr<Context>& context, std::span<const std::byte> binary,
                                   const Plan& plan, const Linkage& linkage, const ProgramCache& cache) {
  return std::make_unique<PlainModule>(context, text_of_plain(binary), plan, linkage, cache);
}

}  // namespace kiln::detail::opencl
