#include "jit/device/opencl/program.hpp"

#include <fmt/format.h>

#include <array>

#include "jit/compile/spirv.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail::opencl {
namespace {

constexpr Size max_log_bytes = 4000;
constexpr int no_compiler = -3;

int build(const Context& context, _cl_program* program, const ProgramText& text) {
  return context.api().build(program, 1, &context.device().handle, text.options.c_str(), nullptr, nullptr);
}

// Null if the driver refuses it.
Owned<_cl_program> restore(const Context& context, const Bytes& binary, const ProgramText& text) {
  const Size size = binary.size();
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  Owned<_cl_program> program(context.api().program_of_binary(context.handle(), 1, &context.device().handle,
                                                             &size, &data, nullptr, nullptr),
                             context.api().release_program);
  if (program && build(context, program.get(), text) != 0) program.reset();
  return program;
}

Owned<_cl_program> compile(const Context& context, const ProgramText& text) {
  const Api& api = context.api();
  const auto* data = reinterpret_cast<const char*>(text.bytes.data());
  const Size size = text.bytes.size();
  int status = 0;
  Owned<_cl_program> program(is_spirv(text.bytes)
                                 ? api.program_of_il(context.handle(), data, size, &status)
                                 : api.program_of_source(context.handle(), 1, &data, &size, &status),
                             api.release_program);
  check(status, "read the program", ErrorKind::bad_variant);
  status = build(context, program.get(), text);
  try {
    check(status, "compile the program",
          status == no_compiler ? ErrorKind::unavailable : ErrorKind::bad_variant);
  } catch (const Error& error) {
    const std::string log =
        text_of(api.build_info, program.get(), context.device().handle, program_build_log);
    throw Error(error.kind(), fmt::format("{}\n{}", error.what(), log.substr(0, max_log_bytes)));
  }
  return program;
}

// Empty if the driver has none to give.
Bytes binary_of(const Api& api, _cl_program* program) {
  Bytes binary(value_of<Size>(api.program_info, program, program_binary_sizes));
  std::byte* data = binary.data();
  if (!binary.empty() &&
      api.program_info(program, program_binaries, sizeof data, static_cast<void*>(&data), nullptr) != 0)
    binary.clear();
  return binary;
}

}  // namespace

Owned<_cl_program> build_program(const Context& context, const ProgramText& text, const ProgramCache& cache) {
  if (!cache.find) return compile(context, text);
  const std::string key = hash_text(
      fmt::format("OpenCL program 1\n{}\n{}\n{}", context.device().driver_build, text.options,
                  std::string_view(reinterpret_cast<const char*>(text.bytes.data()), text.bytes.size())));
  if (const std::optional<Bytes> binary = cache.find(key)) {
    if (Owned<_cl_program> program = restore(context, *binary, text)) return program;
  }
  Owned<_cl_program> program = compile(context, text);
  if (const Bytes binary = binary_of(context.api(), program.get()); !binary.empty()) cache.put(key, binary);
  return program;
}

Owned<_cl_kernel> make_kernel(const Context& context, _cl_program* program, const std::string& name,
                              const Stage& stage) {
  const Api& api = context.api();
  const Detected& device = context.device();
  int status = 0;
  Owned<_cl_kernel> kernel(api.create_kernel(program, name.c_str(), &status), api.release_kernel);
  check(status, "find the kernel " + name, ErrorKind::bad_variant);
  const auto figure = [&](Query query) {
    return value_of<Size>(api.work_group_info, kernel.get(), device.handle, query);
  };
  const Size threads = Size{stage.block.x} * stage.block.y * stage.block.z;
  if (const Size most = figure(kernel_work_group_size); threads == 0 || threads > most) {
    throw Error(ErrorKind::bad_variant,
                fmt::format("{} has work-groups of {} items, and may have 1 to {}", name, threads, most));
  }
  check_local_memory(context, kernel.get(), name);
  return kernel;
}

void check_local_memory(const Context& context, _cl_kernel* kernel, const std::string& name) {
  const Detected& device = context.device();
  const auto bytes =
      value_of<Size>(context.api().work_group_info, kernel, device.handle, kernel_local_memory_size);
  if (bytes <= static_cast<Size>(device.limits.max_shared_bytes)) return;
  throw Error(ErrorKind::bad_variant, fmt::format("{} needs {} bytes of local memory, and {} gives {}", name,
                                                  bytes, device.info.name, device.limits.max_shared_bytes));
}

void enqueue(const Api& api, Queue& queue, _cl_kernel* kernel, const Stage& stage) {
  const auto& [grid, block, shared_bytes] = stage;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  const std::array<Size, 3> local = {block.x, block.y, block.z};
  const std::array<Size, 3> global = {local[0] * grid.x, local[1] * grid.y, local[2] * grid.z};
  _cl_event* event = nullptr;
  const int status = api.launch(queue.handle.get(), kernel, 3, nullptr, global.data(), local.data(), 0,
                                nullptr, queue.launches != nullptr ? &event : nullptr);
  if (status != 0) {
    check(status,
          fmt::format("launch {} items in work-groups of {}", fmt::join(global, " x "),
                      fmt::join(local, " x ")),
          ErrorKind::bad_variant);
  }
  if (event != nullptr) queue.launches->emplace_back(event, api.release_event);
  check(api.flush(queue.handle.get()), "start a launch");
}

}  // namespace kiln::detail::opencl
