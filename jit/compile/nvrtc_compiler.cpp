#include "jit/compile/nvrtc_compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <clocale>
#include <future>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "jit/compile/batch.hpp"
#include "jit/compile/c_headers.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/directions.hpp"
#include "jit/compile/nvrtc_library.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_log_bytes = 4000;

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

// One compilation. It owns all that it uses, because it may outlive the compiler that started it.
class Job {
 public:
  Job(Nvrtc nvrtc, std::vector<std::string> options, Clock::time_point deadline)
      : nvrtc_(std::move(nvrtc)), options_(std::move(options)), deadline_(deadline) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    if (program_ != nullptr) nvrtc_.destroy(&program_);
  }

  Bytes run(const std::string& source, const Directions& directions) {
    has_users_options_ = !directions.options.empty();
    add_users_options(options_, directions.options);
    const char* kernel = directions.language ? directions.kernel.c_str() : nullptr;
    check(nvrtc_.create(&program_, source.c_str(), "variant.cu", static_cast<int>(c_header_names.size()),
                        c_header_texts.data(), c_header_names.data()));
    if (kernel != nullptr) check(nvrtc_.add_name(program_, kernel));
    if (nvrtc_.set_flow_callback != nullptr) check(nvrtc_.set_flow_callback(program_, is_late, &deadline_));
    std::vector<const char*> options(options_.size());
    std::ranges::transform(options_, options.begin(), [](const std::string& text) { return text.c_str(); });
    check(nvrtc_.compile(program_, static_cast<int>(options.size()), options.data()));

    std::size_t size = 0;
    check(nvrtc_.cubin_size(program_, &size));
    if (size == 0) throw Error(ErrorKind::bad_variant, "NVRTC succeeded but left no CUBIN" + log());
    Bytes cubin(size);
    check(nvrtc_.get_cubin(program_, reinterpret_cast<char*>(cubin.data())));
    read_cubin(cubin);
    if (kernel == nullptr) return cubin;
    const char* symbol = nullptr;
    check(nvrtc_.lowered_name(program_, kernel, &symbol));
    return with_entry(std::move(cubin), symbol);
  }

 private:
  static int is_late(void* deadline, void* /*reserved*/) {
    return Clock::now() > *static_cast<const Clock::time_point*>(deadline) ? 1 : 0;
  }

  [[nodiscard]] ErrorKind kind_of(int status) const {
    if (status == Nvrtc::invalid_option && has_users_options_) return ErrorKind::invalid_input;
    if (status == Nvrtc::out_of_memory) return ErrorKind::out_of_memory;
    if (status == Nvrtc::invalid_option || status == Nvrtc::builtins_failed) return ErrorKind::unavailable;
    const bool source_at_fault = status == Nvrtc::compilation_failed || status == Nvrtc::internal_error;
    return source_at_fault ? ErrorKind::bad_variant : ErrorKind::failed;
  }

  void check(int status) const {
    if (status == 0) return;
    throw Error(kind_of(status), fmt::format("NVRTC {} failed with {}{}", cuda_version_text(nvrtc_.version),
                                             nvrtc_.error_string(status), log()));
  }

  [[nodiscard]] std::string log() const {
    std::size_t size = 0;
    if (program_ == nullptr || nvrtc_.log_size(program_, &size) != 0 || size <= 1) return {};
    std::string text(size, '\0');
    if (nvrtc_.get_log(program_, text.data()) != 0) return {};
    text.resize(std::min(size - 1, max_log_bytes));
    return ":\n" + text;
  }

  Nvrtc nvrtc_;
  std::vector<std::string> options_;
  Clock::time_point deadline_;
  bool has_users_options_ = false;
  _nvrtcProgram* program_ = nullptr;
};

// NVRTC stops only when it next calls back. Until then its code must stay whole, so the process's exit waits.
void abandon(std::future<Bytes> job) {
  static std::mutex mutex;
  static std::vector<std::future<Bytes>> jobs;
  const std::scoped_lock lock(mutex);
  jobs.push_back(std::move(job));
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
    const auto deadline = Clock::now() + limit_;
    std::future<Bytes> job = start(source, directions, deadline);
    if (job.wait_until(deadline) == std::future_status::ready && Clock::now() <= deadline) return job.get();
    abandon(std::move(job));
    throw Error(ErrorKind::bad_variant, fmt::format("NVRTC took longer than the limit of {} s",
                                                    std::chrono::duration<double>(limit_).count()));
  }

 private:
  // A thread of its own bounds the wait, and keeps the C locale, and any that NVRTC sets, from the caller.
  [[nodiscard]] std::future<Bytes> start(const std::string& source, const Directions& directions,
                                         Clock::time_point deadline) const {
    // Where the toolkit lies is no part of the identity: its headers come with this NVRTC.
    std::vector<std::string> options = options_;
    for (const std::string& folder : toolkit_) options.push_back("--include-path=" + folder);
    static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    try {
      return std::async(std::launch::async, [nvrtc = nvrtc_, options, source, directions, deadline] {
        uselocale(c_locale);
        return Job(nvrtc, options, deadline).run(source, directions);
      });
    } catch (const std::system_error& error) {
      throw Error(ErrorKind::failed, fmt::format("cannot start a thread for NVRTC: {}", error.what()));
    }
  }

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
