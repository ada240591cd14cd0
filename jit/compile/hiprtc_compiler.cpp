#include "jit/compile/hiprtc_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>
#include <vector>

#include "jit/compile/gfx.hpp"
#include "jit/compile/nvcc_options.hpp"
#include "jit/compile/rtc.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::chrono::minutes hiprtc_time_limit{2};  // for one source
constexpr const char* no_header = "--hiprtc-no-builtin-header";

Rtc bind_hiprtc(void* library) {
  Rtc rtc{.title = "hipRTC", .product = "code object", .path = file_of(library)};
#define KILN_BIND(member, nvrtc, symbol, ...) bind_symbol(library, #symbol, rtc.member);
  KILN_RTC_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  bind_symbol(library, "hiprtcAddNameExpression", rtc.add_name);
  bind_symbol(library, "hiprtcGetLoweredName", rtc.lowered_name);
  return rtc;
}

// hipRTC 6.3 crashes on a target that its compiler, comgr, does not list. True if there is no list to ask.
bool knows_target(const fs::path& hiprtc, const std::string& target) {
  for (const char* name : {"libamd_comgr.so.3", "libamd_comgr.so.2"}) {
    void* comgr = open_library(hiprtc.parent_path() / name);
    if (comgr == nullptr) continue;
    int (*count_targets)(std::size_t*) = nullptr;
    int (*name_target)(std::size_t, const char**) = nullptr;
    bind_symbol(comgr, "amd_comgr_get_isa_count", count_targets);
    bind_symbol(comgr, "amd_comgr_get_isa_name", name_target);
    std::size_t count = 0;
    if (count_targets(&count) != 0) break;
    for (std::size_t index = 0; index < count; ++index) {
      const char* known = nullptr;
      if (name_target(index, &known) == 0 && std::string_view(known).ends_with("-" + target)) return true;
    }
    return false;
  }
  return true;
}

Words with(Words words, const std::string& more) {
  words.push_back(more);
  return words;
}

// Those for NVIDIA's assembler mean nothing here, and the rest are clang's to judge.
Words with_users(Words options, const Words& users) {
  for (const std::string& option : device_options(users)) {
    if (starts_with_any(option, {"-use_fast_math", "--use_fast_math"})) {
      options.emplace_back("-ffast-math");
    } else if (!starts_with_any(
                   option, {"-Xptxas", "--ptxas-options", "-maxrregcount", "--maxrregcount", "-lineinfo"})) {
      options.push_back(option);
    }
  }
  return options;
}

// As under NVRTC, a function with no attributes is one for the device. What a runtime's header declares for
// device code is in hipRTC's own.
std::string adapted(std::string source) {
  for (const std::string_view header : {"<hip/hip_runtime.h>", "<cuda_runtime.h>"}) {
    for (std::size_t at = source.find(header); at != std::string::npos; at = source.find(header, at))
      source.replace(at, header.size(), "<stddef.h>");
  }
  return "#pragma clang force_cuda_host_device begin\n#line 1\n" + source +
         "\n#pragma clang force_cuda_host_device end\n";
}

class HiprtcCompiler final : public Compiler {
 public:
  // hipRTC is a thin layer over a clang in another library. Each binary names that clang's exact build, so a
  // small one tells it, and shows that it works.
  HiprtcCompiler(Rtc rtc, const std::string& target)
      : rtc_(std::move(rtc)),
        options_{"--offload-arch=" + target,
                 "-std=c++20",
                 "-O3",
                 "-fno-strict-aliasing",
                 "-fuse-cuid=none",  // else a temporary folder's name would get into the binary
                 fmt::format("-DKILN_WARP_SIZE={}", wave_size_of(target))} {
    require_own_llvm(fs::path(rtc_.path).parent_path());
    if (!knows_target(rtc_.path, target)) throw Error(ErrorKind::unavailable, "it is older than that GPU");
    const Bytes probe = compile("extern \"C\" __attribute__((global)) void probe() {}\n");
    std::error_code error;
    identity_ = fmt::format("hiprtc {} {} {}", fs::canonical(rtc_.path, error).filename().string(),
                            hash_text({reinterpret_cast<const char*>(probe.data()), probe.size()}),
                            fmt::join(options_, " "));
  }

  [[nodiscard]] std::string identity() const override { return identity_; }
  [[nodiscard]] int best_batch() const override { return 4; }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (directions.language.value_or(Language::cuda) != Language::cuda)
      return Compiler::compile_as(source, directions);
    const std::string text = adapted(source);
    const Words options = with_users(options_, directions.options);
    // Reading hipRTC's header takes longer than compiling most kernels, and kiln's own need none of it. A
    // user's may, and AMD has marked the option for removal.
    try {
      if (!directions.language)
        return compile_with(rtc_, text, with(options, no_header), hiprtc_time_limit, directions);
    } catch (const Error& error) {
      const std::string_view why = error.what();
      if (why.find("error: ") == std::string_view::npos && why.find(no_header) == std::string_view::npos)
        throw;
    }
    Rtc with_headers = rtc_;
    with_headers.lacks_c_headers = true;
    return compile_with(with_headers, text, options, hiprtc_time_limit, directions);
  }

 private:
  Rtc rtc_;
  Words options_;
  std::string identity_;
};

}  // namespace

LibraryHints rocm_hints(const std::string& stem, const char* chooser) {
  return {.names = {stem + ".so.7", stem + ".so.6"},
          .chooser = chooser,
          .roots = {variable("ROCM_PATH"), variable("HIP_PATH"), "/opt/rocm"},
          .installed = "rocm/lib"};
}

std::unique_ptr<Compiler> make_hiprtc_compiler(const std::string& target) {
  if (!is_gfx_name(target))
    throw Error(ErrorKind::invalid_input, "'" + target + "' is no GPU architecture like gfx942");
  const LibraryHints hints = rocm_hints("libhiprtc", "KILN_HIPRTC");
  const LibrarySearch search = plan_search(hints);
  std::set<void*> seen;
  Words objections;
  for (const fs::path& file : search.files) {
    void* library = open_library(file);
    std::error_code ignored;
    if (library == nullptr && file.has_parent_path() && fs::exists(file, ignored))
      objections.emplace_back(dlerror());
    if (library == nullptr || !seen.insert(library).second) continue;
    try {
      return std::make_unique<HiprtcCompiler>(bind_hiprtc(library), target);
    } catch (const Error& error) {
      objections.push_back(fmt::format("{} does not build for it: {}", file_of(library), error.what()));
    }
  }
  if (objections.empty()) {
    throw Error(
        ErrorKind::unavailable,
        fmt::format("cannot compile for {}: hipRTC ({}) was not found in {}. Run tools/setup rocm, set "
                    "$KILN_HIPRTC to its folder, or use a prebuilt bundle",
                    target, fmt::join(hints.names, " or "), search.places));
  }
  throw Error(ErrorKind::unavailable,
              fmt::format("cannot compile for {}. Set $KILN_HIPRTC to the folder of a hipRTC that suits; {}",
                          target, fmt::join(objections, "; ")));
}

}  // namespace kiln::detail
