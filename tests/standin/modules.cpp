// Loading and launching.
#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <sstream>

#include "jit/compile/code_object.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/device/linkage.hpp"
#include "jit/support/hash.hpp"
#include "tests/standin/state.hpp"
#include "tests/standin/twin.hpp"

namespace standin {
namespace {

using kiln::detail::KernelFigures;

struct Module : Object {
  kiln::detail::GpuBinary binary;
  std::string hash;
  std::vector<Object*> functions;
  std::vector<kiln::Constant> globals;  // in the order in which they were asked for, as in a twin
};

struct Function : Object {
  const Module* module = nullptr;
  std::string name;
  KernelFigures figures;
  std::optional<std::uint64_t> dynamic_shared_limit;
  std::shared_ptr<const Twin> twin;  // made at the first launch
};

// Like the driver, this has only the image's own word for its length.
std::string_view whole_image(const void* image) {
  require(std::memcmp(image, ELFMAG, SELFMAG) == 0, invalid_image);
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  return {static_cast<const char*>(image), std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                                    header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr))};
}

kiln::detail::GpuBinary accepted(std::span<const std::byte> image) {
  try {
    if (!state().gfx.empty()) {
      kiln::detail::CodeObject object = kiln::detail::read_code_object(image);
      require(object.target == state().gfx, no_binary);
      return object;
    }
    kiln::detail::Cubin cubin = kiln::detail::read_cubin(image);
    require(cubin.target.runs_on(attribute(attribute_major) * 10 + attribute(attribute_minor)), no_binary);
    require(cubin.toolkit / 1000 <= setting("DRIVER", 13000) / 1000, invalid_image);
    return cubin;
  } catch (const kiln::Error&) {
    throw Refusal{invalid_image};
  }
}

bool is_named_by(const char* variable, const Twin& twin) {
  const std::string words = setting(variable);
  return !words.empty() && twin.origin.find(words) != std::string::npos;
}

// KILN_STANDIN_TIMES is "MICROSECONDS:WORDS;...", and the first whose words are in the origin counts.
double scripted_us(const Twin& twin) {
  std::istringstream script(setting("TIMES"));
  for (std::string rule; std::getline(script, rule, ';');) {
    if (twin.origin.find(rule.substr(rule.find(':') + 1)) != std::string::npos) return std::stod(rule);
  }
  return 100;
}

// Any word that is an address in this process, but not of the context's memory, would fault on a GPU.
bool has_stray_pointer(const Context& context, const Twin& twin, const std::vector<Address>& call) {
  return std::ranges::any_of(std::span(call).first(twin.argument_bytes / sizeof(Address)), [&](Address word) {
    return word >> 32 != 0 && !is_allocated(context, word, 0) && holds_data(word);
  });
}

void execute(const Function& function, const kiln::Stage& stage, const std::vector<Address>& call,
             bool timed) {
  const Twin& twin = *function.twin;
  if (!function.alive || is_named_by("FAULT", twin) || has_stray_pointer(*function.owner, twin, call)) {
    if (!state().gfx.empty()) std::abort();  // as AMD's runtime does
    state().sticky = illegal_address;
    return;
  }
  while (is_named_by("HANG", twin)) std::this_thread::yield();
  if (twin.is_last) state().clock_us += scripted_us(twin);
  if (timed || (twin.is_last && is_named_by("WRONG", twin))) return;
  kiln::DeviceLimits limits = kiln::detail::emulator_limits(attribute(attribute_warp_size));
  limits.max_shared_bytes = attribute(attribute_shared_bytes);
  try {
    twin.object->fill_constants({{}, {}, function.module->globals});
    twin.kernel.run(stage, call.data(), limits);
  } catch (const kiln::Error& error) {
    std::cerr << "a kernel trapped in the stand-in driver: " << error.what() << '\n';
    state().sticky = launch_failed;
  }
}

void check_launch(const Function& function, const kiln::Stage& stage) {
  const auto& [grid, block, shared_bytes] = stage;
  const KernelFigures& figures = function.figures;
  const std::uint64_t threads = std::uint64_t{block.x} * block.y * block.z;
  require(std::min({grid.x, grid.y, grid.z}) > 0 && grid.x >> 31 == 0 && std::max(grid.y, grid.z) <= 65535,
          invalid_value);
  require(threads > 0 && threads <= (figures.max_threads != 0 ? figures.max_threads : 1024) && block.z <= 64,
          invalid_value);
  if (!state().gfx.empty()) {
    // AMD's grids count threads, in 32 bits.
    require(std::uint64_t{grid.x} * block.x >> 32 == 0, invalid_value);
    require(
        shared_bytes + figures.shared_bytes <= static_cast<std::uint64_t>(attribute(attribute_shared_bytes)),
        invalid_value);
    return;
  }
  require(shared_bytes <= function.dynamic_shared_limit.value_or((48 << 10) - figures.shared_bytes),
          invalid_value);
  require(threads * figures.registers <= static_cast<std::uint64_t>(attribute(attribute_registers)),
          out_of_resources);
}

// A plain kernel's twin takes its arguments after the workspace, each at a multiple of 8 bytes.
std::vector<Address> call_of(const Function& function, void* const* parameters) {
  const Twin& twin = *function.twin;
  const auto bytes = static_cast<std::uint32_t>(twin.kernel.call_bytes());
  // The host's compiler and the GPU's must agree on the size of the call.
  require(twin.is_plain || function.figures.parameter_bytes == std::vector{bytes}, invalid_value);
  std::vector<Address> call(bytes / sizeof(Address) + 1);
  std::size_t word = twin.is_plain ? sizeof(kiln::Workspace) / sizeof(Address) : 0;
  for (const std::uint32_t size : function.figures.parameter_bytes) {
    require(word * sizeof(Address) + size <= bytes, invalid_value);
    std::memcpy(&call[word], *parameters++, size);
    word += (size + sizeof(Address) - 1) / sizeof(Address);
  }
  return call;
}

}  // namespace

STANDIN_API cuModuleLoadData(CUmod_st** out, const void* image) {
  return serve(__func__, [&] {
    Context& context = current();
    unsafe_call();
    const std::string_view bytes = whole_image(image);
    kiln::detail::GpuBinary binary = accepted(std::as_bytes(std::span(bytes)));
    auto& module = create<Module>(&context);
    module.binary = std::move(binary);
    module.hash = kiln::detail::hash_text(bytes);
    give(out, module);
  });
}

STANDIN_API cuModuleUnload(CUmod_st* handle) {
  return serve(__func__, [&] {
    auto& module = find_own<Module>(handle);
    unsafe_call();
    wait_for(current());
    for (Object* function : module.functions) function->alive = false;
    for (const kiln::Constant& global : module.globals)
      state().allocations.erase(reinterpret_cast<Address>(global.bytes.data()));
    module.alive = false;
  });
}

STANDIN_API cuModuleGetGlobal_v2(Address* address, std::size_t* bytes, CUmod_st* handle, const char* name) {
  return serve(__func__, [&] {
    auto& module = find_own<Module>(handle);
    require(module.binary.variables.contains(name), not_found);
    const auto initial = std::as_bytes(std::span(module.binary.variables.at(name)));
    module.globals.push_back({name, {initial.begin(), initial.end()}});
    *address = reinterpret_cast<Address>(module.globals.back().bytes.data());
    *bytes = initial.size();
    state().allocations[*address] = {module.owner, *bytes};
  });
}

STANDIN_API cuModuleGetFunction(CUfunc_st** out, CUmod_st* handle, const char* name) {
  return serve(__func__, [&] {
    auto& module = find_own<Module>(handle);
    require(module.binary.kernels.contains(name), not_found);
    auto& function = create<Function>(module.owner);
    function.module = &module;
    function.name = name;
    function.figures = module.binary.kernels.at(name);
    module.functions.push_back(&function);
    give(out, function);
  });
}

STANDIN_API cuFuncLoad(CUfunc_st* function) {
  return serve(__func__, [&] { find_own<Function>(function); });
}

STANDIN_API cuFuncSetAttribute(CUfunc_st* handle, int which, int value) {
  return serve(__func__, [&] {
    auto& function = find_own<Function>(handle);
    const int room = attribute(attribute_shared_bytes) - static_cast<int>(function.figures.shared_bytes);
    require(which == function_dynamic_shared && value >= 0 && value <= room, invalid_value);
    function.dynamic_shared_limit = value;
  });
}

STANDIN_API cuLaunchKernel(CUfunc_st* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                           CUstream_st* stream, void** parameters, void** extra) {
  return serve(__func__, [&] {
    auto& function = find_own<Function>(handle);
    const kiln::Stage stage{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    check_launch(function, stage);
    if (!function.twin)
      function.twin =
          std::make_shared<Twin>(make_twin(function.module->binary, function.name, function.module->hash));
    require(parameters != nullptr && extra == nullptr, invalid_value);
    const std::vector<Address> call = call_of(function, parameters);
    enqueue(find_stream(stream),
            [&function, stage, call](bool timed) { execute(function, stage, call, timed); });
  });
}

}  // namespace standin
