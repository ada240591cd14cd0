// Builds an exported header as a program would, and lets a rig check and time its launches.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "jit/compile/host_compiler.hpp"
#include "jit/device/cpu/isa.hpp"
#include "jit/device/host.hpp"
#include "jit/measure/rig.hpp"

namespace kiln::bench {

inline detail::Runnable as_runnable(std::function<void(const void* call)> launch) {
  struct Calling final : detail::Module {
    void launch(const Plan& /*plan*/, const void* call, Stream /*stream*/) const override { function(call); }
    std::function<void(const void*)> function;
  };
  const auto module = std::make_shared<Calling>();
  module->function = std::move(launch);
  return {module, [](std::int64_t /*extent*/) { return Plan{}; }, Precision::int8};
}

// One for each operation, which is C++ source such as "kiln::MatMul<kiln::Q4K>".
inline std::vector<detail::Runnable> build_exported(const std::string& header, const std::string& target,
                                                    const std::vector<std::string>& operations, int threads) {
  std::string source = header;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    source += fmt::format(R"(
extern "C" __attribute__((visibility("default"))) void launch{0}(const void* bytes) {{
  const auto& call = *static_cast<const kiln::Call<{1}::Args, {1}::Problem>*>(bytes);
  kiln::OpenMpExecutor executor;
  tuned::Cpu::launch<{1}>(call.problem, call.args, executor, {2});
}})",
                          i, operations[i], threads);
  }
  std::vector<std::string> flags =
      std::ranges::find(detail::instruction_sets(), target, &detail::Isa::name)->flags;
  flags.insert(flags.end(),
               {"-ffp-contract=fast", "-fopenmp", "-I" KILN_SOURCE_DIR, "-I" KILN_SOURCE_DIR "/include"});
  const auto object =
      std::make_shared<detail::SharedObject>(detail::make_host_compiler(flags)->compile(source));
  std::vector<detail::Runnable> runnables;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    auto* entry = reinterpret_cast<void (*)(const void*)>(object->symbol(fmt::format("launch{}", i)));
    runnables.push_back(as_runnable([object, entry](const void* call) { entry(call); }));
  }
  return runnables;
}

}  // namespace kiln::bench
