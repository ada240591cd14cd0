#include "tests/standin/twin.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdlib>
#include <regex>
#include <stdexcept>

#include "jit/cache/store.hpp"
#include "jit/compile/embedded.hpp"
#include "jit/compile/host_compiler.hpp"
#include "jit/compile/nvrtc_library.hpp"
#include "jit/compile/plain.hpp"
#include "jit/support/hash.hpp"

namespace standin {
namespace {

using namespace kiln::detail;  // NOLINT(google-build-using-namespace)

struct Identity {
  std::string origin;
  int stage = 0;
  int stages = 0;
};

// nvcc's entry is run_stage<type, stage>, so its name says what it is.
Identity identify_instantiated(const GpuBinary& binary, const std::string& entry) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(entry.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::regex pattern(R"(run_stage<(.*), (\d)>\()");
  std::cmatch match;
  if (!name || !std::regex_search(name.get(), match, pattern))
    throw std::runtime_error(entry + " has no twin");
  const std::string variant = entry.substr(0, entry.rfind("ELi"));
  int stages = 0;
  for (const auto& [other, kernel] : binary.kernels) stages += other.starts_with(variant + "ELi") ? 1 : 0;
  return {fmt::format("#include \"kiln/kernels/matmul/gpu_kernels.hpp\"\n#include \"kiln/variant.hpp\"\n"
                      "#include \"kiln/quants.hpp\"\nusing KilnCode = {}::Code;\n",
                      match.str(1)),
          std::stoi(match.str(2)), stages};
}

Identity identify(const GpuBinary& binary, const std::string& entry) {
  const std::string prefix = entry.substr(0, entry.rfind("stage"));  // each part of a batch has its own
  const auto origin = binary.variables.find(prefix + "origin");
  if (origin == binary.variables.end()) return identify_instantiated(binary, entry);
  int stages = 0;
  while (binary.kernels.contains(prefix + "stage" + std::to_string(stages))) ++stages;
  return {origin->second.substr(0, origin->second.find('\0')), entry.back() - '0', stages};
}

std::string source_of(const Identity& identity) {
  std::string source = "#include \"kernel_templates/gpu/entry.cuh\"\n" + identity.origin;
  for (int stage = 0; stage < identity.stages; ++stage)
    source += fmt::format("KILN_EXPORT_STAGE(KilnCode, {})\n", stage);
  source +=
      "extern \"C\" __attribute__((visibility(\"default\"))) const unsigned long kiln_argument_bytes =\n"
      "    sizeof(KilnCode::Call::workspace) + sizeof(KilnCode::Call::args);\n";
  return source;
}

// Twins are kept between runs, since each takes a second to compile.
kiln::Bytes build(const std::string& source, const std::string& image_hash, int warp_size) {
  std::string text = image_hash + source;
  for (const EmbeddedFile& file : embedded_files()) text += file.text;
  const std::string key = hash_text(text);

  static Store store(KILN_TWINS_DIR, [](const std::string& /*warning*/) {});
  if (auto binary = store.find_binary(key)) return *binary;
  std::vector<std::string> flags = emulator_flags(warp_size);
  flags.insert(flags.end(), {"-O1", "-I" KILN_SOURCE_DIR, "-I" KILN_SOURCE_DIR "/include"});
  for (const std::string& folder : toolkit_includes()) flags.push_back("-idirafter" + folder);
  kiln::Bytes binary = make_host_compiler(flags)->compile(source);
  store.put_binary(key, binary);
  return binary;
}

}  // namespace

Twin make_twin(const GpuBinary& binary, const std::string& entry, const std::string& image_hash) {
  const auto warp_size = static_cast<int>(binary.kernels.at(entry).warp_size);
  if (const auto plain = binary.variables.find("kiln_plain_origin"); plain != binary.variables.end()) {
    const std::string text = plain->second.substr(0, plain->second.find('\0'));
    const auto object = std::make_shared<SharedObject>(build(emulated_source(text), image_hash, warp_size));
    const EmulatedKernel kernel(*object, "kiln_stage0");
    return {text, object, kernel, true, kernel.call_bytes(), true};
  }
  const Identity identity = identify(binary, entry);
  const auto object = std::make_shared<SharedObject>(build(source_of(identity), image_hash, warp_size));
  return {identity.origin, object, EmulatedKernel(*object, fmt::format("kiln_stage{}", identity.stage)),
          identity.stage + 1 == identity.stages,
          *static_cast<const std::size_t*>(object->symbol("kiln_argument_bytes"))};
}

}  // namespace standin
