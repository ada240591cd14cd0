#include "jit/compile/nvrtc_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "jit/compile/directions.hpp"
#include "jit/compile/nvrtc_library.hpp"
#include "jit/compile/sm.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

std::vector<std::string> options_for(const Nvrtc& nvrtc, const std::string& target) {
  std::vector<std::string> options = {"--gpu-architecture=" + target, "--std=c++20", "--no-source-include",
                                      "--modify-stack-limit=false", "--device-as-default-execution-space"};
  if (nvrtc.version >= 12090) options.insert(options.end(), {"--no-cache", "--frandom-seed=1"});
  return options;
}

bool starts_with_any(const std::string& option, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return option.starts_with(start); });
}

// Of a command line that was written for nvcc, what chooses the target or concerns host code is left out.
void add_users_options(std::vector<std::string>& options, const std::vector<std::string>& users) {
  for (std::size_t i = 0; i < users.size(); ++i) {
    std::string option = users[i];
    if (i + 1 < users.size() && option.find('=') == std::string::npos &&
        (!users[i + 1].starts_with('-') || starts_with_any(option, {"-Xcompiler", "-Xptxas"})))
      option += "=" + users[++i];
    if (starts_with_any(option, {"-arch", "--gpu-architecture", "-gencode", "-code", "-O", "-Xcompiler"}))
      continue;
    if (starts_with_any(option, {"-std", "--std"})) std::erase(options, "--std=c++20");
    options.push_back(std::move(option));
  }
}

std::string objection_to(const Nvrtc& nvrtc, Sm target, int driver_version) {
  if (std::ranges::count(nvrtc.archs, target.number) == 0) {
    // CUDA 13 calls sm_101 sm_110.
    const bool too_old =
        target.number < std::ranges::min(nvrtc.archs) || (target.number == 101 && nvrtc.version >= 13000);
    return fmt::format("builds only for sm_{}, so this needs {} one", fmt::join(nvrtc.archs, ", sm_"),
                       too_old ? "an older" : "a newer");
  }
  if (target.suffix == 'f' && nvrtc.version < 12090)
    return "has no family targets, which came with CUDA 12.9";
  if (driver_version != 0 && driver_version / 1000 < nvrtc.version / 1000) {
    return fmt::format("makes binaries that this driver cannot load, so update the driver or use NVRTC {}",
                       driver_version / 1000);
  }
  return {};
}

class NvrtcCompiler final : public Compiler {
 public:
  NvrtcCompiler(Nvrtc nvrtc, const NvrtcSettings& settings)
      : nvrtc_(std::move(nvrtc)),
        options_(options_for(nvrtc_, settings.target)),
        limit_(settings.time_limit) {}

  [[nodiscard]] std::string identity() const override {
    return fmt::format("nvrtc {} {} {}", cuda_version_text(nvrtc_.version), nvrtc_.build,
                       fmt::join(options_, " "));
  }

  [[nodiscard]] int best_batch() const override { return 4; }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (directions.language && (directions.language != Language::cuda || nvrtc_.add_name == nullptr ||
                                nvrtc_.lowered_name == nullptr))
      return Compiler::compile_as(source, directions);
    std::vector<std::string> options = options_;
    add_users_options(options, directions.options);
    // Where the toolkit lies is no part of the identity: its headers come with this NVRTC.
    for (const std::string& folder : toolkit_) options.push_back("--include-path=" + folder);
    return compile_with(nvrtc_, source, options, limit_, directions);
  }

 private:
  Nvrtc nvrtc_;
  std::vector<std::string> options_;
  std::chrono::milliseconds limit_;
  std::vector<std::string> toolkit_ = toolkit_includes(nvrtc_.path);
};

}  // namespace

std::unique_ptr<Compiler> make_nvrtc_compiler(const NvrtcSettings& settings) {
  const std::optional<Sm> target = Sm::parse(settings.target);
  if (!target)
    throw Error(ErrorKind::invalid_input, "'" + settings.target + "' is no GPU architecture like sm_90");
  const std::string purpose = settings.gpu.empty()
                                  ? "for " + settings.target
                                  : fmt::format("for {} ({}, driver for CUDA {})", settings.gpu,
                                                settings.target, cuda_version_text(settings.driver_version));
  const auto objection = [&](const Nvrtc& nvrtc) {
    return objection_to(nvrtc, *target, settings.driver_version);
  };
  return std::make_unique<NvrtcCompiler>(find_nvrtc(objection, purpose), settings);
}

}  // namespace kiln::detail
