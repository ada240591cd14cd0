#include "jit/compile/plain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <string_view>

#include "jit/compile/source.hpp"

namespace kiln::detail {
namespace {

constexpr const char* blanks = " \t\r\n";

// What follows the user's text uses no name that could be one of its macros.
constexpr const char* cpu_entry = R"(extern "C" __attribute__((__visibility__("default")))
void kiln_stage0(const void* kiln_call, int, int) { kiln_call_with<KilnArguments>(&KILN_KERNEL, kiln_call); }
)";

constexpr const char* emulator_head =
    R"(template <class Function, Function Kernel, class Arguments, int Bytes, long Shared>
struct KilnPlain {
  struct Call { alignas(8) char bytes[Bytes]; };
  template <int> static constexpr int threads = 1024;
  template <int> static void run(const Call& call) {
    kiln::gpu::run_as_cuda([&] { Arguments::call(Kernel, &call); }, Shared);
  }
};
template <class Code> constexpr kiln::gpu::EmulatedStage kiln_emulated = kiln::gpu::emulated_stage<Code, 0>();
using KilnStage = kiln::gpu::EmulatedStage;
inline void* const kiln_shared = kiln::gpu::plain::shared;
)";

std::string call_of(const PlainKernel& kernel, const Stage& stage) {
  std::string given;
  int number = 0;
  for (const Passed& passed : kernel.arguments) {
    given += fmt::format("{}KilnArgument<{}, {}, {}, {}>", given.empty() ? "" : ", ", ++number,
                         static_cast<int>(passed.kind), passed.offset, passed.bytes);
  }
  return fmt::format(
      "#define KILN_KERNEL {0}\n#define KILN_CALL_BYTES {1}\n#define KILN_SHARED_BYTES {2}\n"
      "#line 1 \"the call of {0}\"\n"
      "typedef KilnChecked<{3}, decltype(kiln_parameters_of(&{0})), KilnList<{4}>> KilnArguments;\n"
      "static_assert(sizeof(KilnArguments) != 0, \"\");\n",
      kernel.name, kernel.call_bytes, stage.shared_bytes, kernel.least_arguments, given);
}

bool is_word_letter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Turns `extern __shared__ T name[];` into a reference to the emulator's memory. Returns whether it found
// one.
bool bind_dynamic_shared(std::string& text) {
  constexpr std::string_view keyword = "extern";
  constexpr std::string_view shared = "__shared__";
  bool found = false;
  for (std::size_t at = text.find(shared); at != std::string::npos; at = text.find(shared, at + 1)) {
    const std::size_t start = text.find_last_of(";{}\n", at) + 1;
    const std::size_t bracket = text.find_first_of("[;{", at);
    if (bracket == std::string::npos || text[bracket] != '[') continue;
    const std::size_t end = text.find(';', bracket);
    const std::string_view head = std::string_view(text).substr(start, bracket - start);
    const std::size_t storage = head.find(keyword);
    if (end == std::string::npos || storage == std::string::npos ||
        is_word_letter(head[storage + keyword.size()]) ||
        head.substr(0, at - start).find("//") != std::string::npos)
      continue;
    const std::size_t name_end = text.find_last_not_of(blanks, bracket - 1) + 1;
    std::size_t name_start = name_end;
    while (name_start > at && is_word_letter(text[name_start - 1])) --name_start;
    const std::string name = text.substr(name_start, name_end - name_start);
    text.insert(end, fmt::format(" = *static_cast<decltype(&{})>(kiln_shared)", name));
    text.replace(name_start, name.size(), "(&" + name + ")");
    text.replace(at, shared.size(), shared.size(), ' ');
    text.replace(start + storage, keyword.size(), keyword.size(), ' ');
    found = true;
  }
  return found;
}

// What these declare for device code is there already.
void drop_runtime_headers(std::string& text) {
  for (const char* name : {"cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "device_launch_parameters.h",
                           "vector_types.h", "vector_functions.h", "device_functions.h"}) {
    const std::string bracketed = fmt::format("<{}>", name);
    for (std::size_t at = text.find(bracketed); at != std::string::npos; at = text.find(bracketed, at))
      text.replace(at, bracketed.size(), "<stddef.h>");
  }
}

}  // namespace

std::string plain_source(const Family& family, const Point& point, const Stage& stage,
                         const std::string& users) {
  const PlainKernel& kernel = *family.plain;
  std::string own = "#line 1 \"the parameters\"\n" + family.code(point);
  own.insert(std::min(own.size(), own.find(generated_mark)), users);
  if (kernel.language == Language::opencl) return own;
  const std::string head =
      flatten({"kernel_templates/source/arguments.hpp", "kernel_templates/source/constants.hpp"}, {});
  if (kernel.language == Language::c)
    return head + "#define restrict __restrict\n" + own + call_of(kernel, stage) + cpu_entry;
  const std::string text = head + own + call_of(kernel, stage);
  return text +
         fmt::format("extern \"C\" __device__ const char kiln_plain_origin[] = {};\n", string_literal(text));
}

std::string emulated_source(const std::string& text) {
  std::string adapted = text.substr(0, text.find("\nextern \"C\" __device__ const char kiln_plain_origin[]"));
  drop_runtime_headers(adapted);
  const bool dynamic = bind_dynamic_shared(adapted);
  return fmt::format(
      "{}{}{}\nextern \"C\" __attribute__((__visibility__(\"default\"))) const KilnStage kiln_stage0 = "
      "kiln_emulated<KilnPlain<decltype(&KILN_KERNEL), &KILN_KERNEL, KilnArguments, KILN_CALL_BYTES, {}>>;\n",
      flatten({"kernel_templates/source/cuda.cuh"}, {}), emulator_head, adapted,
      dynamic ? "KILN_SHARED_BYTES" : "-1");
}

}  // namespace kiln::detail
