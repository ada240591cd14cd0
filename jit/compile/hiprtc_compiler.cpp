#include "jit/compile/hiprtc_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>
#include <vector>

#include "jit/compile/gfx.hpp"
#include "jit/compile/rtc.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::chrono::minutes time_limit{2};  // for one source
constexpr const char* no_header = "--hiprtc-no-builtin-header";

Rtc bind_hiprtc(void* library) {
  Rtc rtc{.title = "hipRTC", .product = "code object", .path = file_of(library)};
#define KILN_BIND(member, nvrtc, symbol, ...) bind_symbol(library, #symbol, rtc.member);
  KILN_RTC_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  return rtc;
}

Words with(Words words, const std::string& more) {
  words.push_back(more);
  return words;
}

class HiprtcCompiler final : public Compiler {
 public:
  // hipRTC is a thin layer over a clang in another library. Each binary names that clang's exact build, so a
  // small one tells it, and shows that it works and knows the target.
  HiprtcCompiler(Rtc rtc, const std::string& target)
      : rtc_(std::move(rtc)),
        options_{"--offload-arch=" + target,
                 "-std=c++20",
                 "-O3",
                 "-fno-strict-aliasing",
                 "-fuse-cuid=none",  // else a temporary folder's name would get into the binary
                 fmt::format("-DKILN_WARP_SIZE={}", wave_size_of(target))} {
    const Bytes probe = compile_with(rtc_, "extern \"C\" __attribute__((global)) void probe() {}\n",
                                     with(options_, no_header), time_limit);
    std::error_code error;
    identity_ = fmt::format("hiprtc {} {} {}", fs::canonical(rtc_.path, error).filename().string(),
                            hash_text({reinterpret_cast<const char*>(probe.data()), probe.size()}),
                            fmt::join(options_, " "));
  }

  [[nodiscard]] std::string identity() const override { return identity_; }
  [[nodiscard]] int best_batch() const override { return 4; }

  // Reading hipRTC's header takes longer than compiling most kernels, and kiln's own need none of it.
  Bytes compile(const std::string& source) override {
    // As under NVRTC, a function with no attributes is one for the device.
    const std::string text = "#pragma clang force_cuda_host_device begin\n#line 1\n" + source +
                             "\n#pragma clang force_cuda_host_device end\n";
    try {
      return compile_with(rtc_, text, with(options_, no_header), time_limit);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("error: ") == std::string_view::npos) throw;
    }
    return compile_with(rtc_, text, options_, time_limit);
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
