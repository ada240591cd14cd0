#include "jit/compile/spirv_compiler.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <optional>
#include <sstream>

#include "jit/compile/directions.hpp"
#include "jit/compile/process.hpp"
#include "jit/compile/scratch.hpp"
#include "jit/compile/spirv.hpp"
#include "jit/support/location.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Words = std::vector<std::string>;

constexpr std::chrono::seconds time_limit{120};

// As NVRTC does for CUDA, this makes a device function of each that does not say.
constexpr const char* preamble = "#pragma clang force_cuda_host_device begin\n";

Words clang_options() {
  return {"-x", "hip", "--offload=spirv64", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-nostdinc",
          "-std=c++20", "-O2", "-fno-strict-aliasing", "-fno-math-errno", "-fno-jump-tables",
          // Without these, each module has a variable that names it, and differs from run to run.
          "-fuse-cuid=none", "-Xclang", "--offload-new-driver",
          // clang knows no costs for this target, and would leave lambdas as calls.
          "-mllvm", "-inline-threshold=1000000", "-emit-llvm", "-c"};
}

// The first version with shuffles, and the last that all of Intel's drivers take.
Words translator_options() { return {"--spirv-max-version=1.3"}; }

struct Programs {
  std::string clang;
  std::string translator;
};

std::optional<Programs> find_programs() {
  Words folders = {""};
  if (const std::string fetched = fetched_opencl(); !fetched.empty()) folders = {fetched + "/bin/", ""};
  if (const char* named = std::getenv("KILN_LLVM"); named != nullptr && *named != '\0')
    folders = {std::string(named) + "/"};
  for (const std::string& folder : folders) {
    for (const char* release : {"-19", "-20", "-21", "-22", ""}) {
      const auto clang = find_program(folder + "clang" + release);
      const auto translator = find_program(folder + "llvm-spirv" + release);
      if (clang && translator) return Programs{*clang, *translator};
    }
  }
  return std::nullopt;
}

// Without the lines that say where it is installed, and on what processor.
std::string exact_build(const std::string& program) {
  const Outcome outcome = run_process({program, "--version"}, {}, time_limit);
  std::string build;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("version") != std::string::npos) build += line + "\n";
  }
  if (outcome.succeeded && !build.empty()) return build;
  throw Error(ErrorKind::unavailable, fmt::format("{} does not work: {}", program, outcome.output));
}

void run(const std::string& program, Words options, const std::string& from, const std::string& to,
         const std::string& folder) {
  options.insert(options.begin(), program);
  options.insert(options.end(), {from, "-o", to});
  const Outcome outcome = run_process(options, folder, time_limit);
  if (outcome.timed_out) throw Error(ErrorKind::bad_variant, "compiling took over 120 seconds");
  if (outcome.succeeded) return;
  // llvm-spirv aborts, with a message, on what it cannot translate.
  if ((outcome.killed && outcome.output.empty()) || outcome.output.find("No space left") != std::string::npos)
    throw Error(ErrorKind::out_of_memory, "the compiler was killed or ran out of room: " + outcome.output);
  throw Error(ErrorKind::bad_variant, "it does not compile:\n" + outcome.output);
}

class SpirvCompiler final : public Compiler {
 public:
  explicit SpirvCompiler(Programs programs)
      : programs_(std::move(programs)),
        identity_(fmt::format("{}{}{} {}", exact_build(programs_.clang), exact_build(programs_.translator),
                              fmt::join(clang_options(), " "), fmt::join(translator_options(), " "))) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (directions.language) return Compiler::compile_as(source, directions);
    Words options = clang_options();
    options.insert(options.end(), directions.options.begin(), directions.options.end());
    const ScratchFolder folder;
    if (!(std::ofstream(folder.path() / "variant.hip", std::ios::binary) << preamble << source << std::flush))
      throw Error(ErrorKind::out_of_memory,
                  "cannot write to " + folder.path().string() + "; is the disk full?");
    run(programs_.clang, options, "variant.hip", "variant.bc", folder.path());
    run(programs_.translator, translator_options(), "variant.bc", "variant.spv", folder.path());
    std::ifstream file(folder.path() / "variant.spv", std::ios::binary);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    const auto binary = std::as_bytes(std::span(text));
    if (!is_spirv(binary)) throw Error(ErrorKind::bad_variant, "llvm-spirv left no SPIR-V");
    return {binary.begin(), binary.end()};
  }

 private:
  Programs programs_;
  std::string identity_;
};

}  // namespace

std::string fetched_opencl() {
  for (const std::filesystem::path& deps :
       {std::filesystem::path(KILN_DEPS_DIR), program_folder() / "deps"}) {
    if (deps.is_absolute() && is_trusted(deps / "opencl")) return deps / "opencl";
  }
  return {};
}

bool has_spirv_compiler() { return find_programs().has_value(); }

std::unique_ptr<Compiler> make_spirv_compiler() {
  if (auto programs = find_programs()) return std::make_unique<SpirvCompiler>(std::move(*programs));
  throw Error(
      ErrorKind::unavailable,
      "OpenCL needs clang and llvm-spirv, of LLVM 19 or later. Run tools/setup opencl, or put both on "
      "the PATH or in the folder $KILN_LLVM");
}

}  // namespace kiln::detail
