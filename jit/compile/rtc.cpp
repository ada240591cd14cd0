#include "jit/compile/rtc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <clocale>
#include <future>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "jit/compile/batch.hpp"
#include "jit/compile/c_headers.hpp"
#include "jit/compile/gpu_binary.hpp"
#include "jit/support/stop.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_log_bytes = 4000;
constexpr std::chrono::milliseconds stop_latency{50};

// When a compilation is to give up.
struct Patience {
  Clock::time_point deadline;
  std::atomic<bool> stopped = false;
};

// One compilation. It owns all that it uses, because it may outlive the compiler that started it.
class Job {
 public:
  Job(Rtc rtc, std::vector<std::string> options, std::shared_ptr<Patience> patience)
      : rtc_(std::move(rtc)), options_(std::move(options)), patience_(std::move(patience)) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    if (program_ != nullptr) rtc_.destroy(&program_);
  }

  Bytes run(const std::string& source, const Directions& directions) {
    has_users_options_ = !directions.options.empty();
    const int headers = rtc_.lacks_c_headers ? static_cast<int>(c_header_names.size()) : 0;
    check(rtc_.create(&program_, source.c_str(), "variant.cu", headers, c_header_texts.data(),
                      c_header_names.data()));
    if (directions.language) check(rtc_.add_name(program_, directions.kernel.c_str()));
    if (rtc_.set_flow_callback != nullptr) check(rtc_.set_flow_callback(program_, gives_up, patience_.get()));
    std::vector<const char*> options(options_.size());
    std::ranges::transform(options_, options.begin(), [](const std::string& text) { return text.c_str(); });
    check(rtc_.compile(program_, static_cast<int>(options.size()), options.data()));

    std::size_t size = 0;
    check(rtc_.binary_size(program_, &size));
    if (size == 0)
      throw Error(ErrorKind::bad_variant, rtc_.title + " succeeded but left no " + rtc_.product + log());
    Bytes binary(size);
    check(rtc_.get_binary(program_, reinterpret_cast<char*>(binary.data())));
    read_gpu_binary(binary);
    if (!directions.language) return binary;
    const char* symbol = nullptr;
    check(rtc_.lowered_name(program_, directions.kernel.c_str(), &symbol));
    return with_entry(std::move(binary), symbol);
  }

 private:
  static int gives_up(void* given, void* /*reserved*/) {
    const Patience& patience = *static_cast<const Patience*>(given);
    return patience.stopped || Clock::now() > patience.deadline ? 1 : 0;
  }

  [[nodiscard]] ErrorKind kind_of(int status) const {
    if (status == Rtc::invalid_option && has_users_options_) return ErrorKind::invalid_input;
    if (status == Rtc::out_of_memory) return ErrorKind::out_of_memory;
    if (status == Rtc::invalid_option || status == Rtc::builtins_failed) return ErrorKind::unavailable;
    const bool source_at_fault = status == Rtc::compilation_failed || status == Rtc::internal_error;
    return source_at_fault ? ErrorKind::bad_variant : ErrorKind::failed;
  }

  void check(int status) const {
    if (status == 0) return;
    throw Error(kind_of(status), fmt::format("{} failed to compile it, with {}{}", rtc_.title,
                                             rtc_.error_string(status), log()));
  }

  [[nodiscard]] std::string log() const {
    std::size_t size = 0;
    if (program_ == nullptr || rtc_.log_size(program_, &size) != 0 || size <= 1) return {};
    std::string text(size, '\0');
    if (rtc_.get_log(program_, text.data()) != 0) return {};
    text.resize(std::min(size - 1, max_log_bytes));
    return ":\n" + text;
  }

  Rtc rtc_;
  std::vector<std::string> options_;
  std::shared_ptr<Patience> patience_;
  bool has_users_options_ = false;
  _nvrtcProgram* program_ = nullptr;
};

// NVRTC stops only when it next calls back, and hipRTC when it is done. Until then its code must stay whole,
// so the process's exit waits.
void abandon(std::future<Bytes> job) {
  static std::mutex mutex;
  static std::vector<std::future<Bytes>> jobs;
  const std::scoped_lock lock(mutex);
  jobs.push_back(std::move(job));
}

// A thread of its own bounds the wait, and keeps the C locale, and any that NVRTC sets, from the caller.
std::future<Bytes> start(const Rtc& rtc, const std::string& source, const std::vector<std::string>& options,
                         const Directions& directions, const std::shared_ptr<Patience>& patience) {
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  try {
    return std::async(std::launch::async, [rtc, options, source, directions, patience] {
      uselocale(c_locale);
      return Job(rtc, options, patience).run(source, directions);
    });
  } catch (const std::system_error& error) {
    throw Error(ErrorKind::failed, fmt::format("cannot start a thread for {}: {}", rtc.title, error.what()));
  }
}

}  // namespace

Bytes compile_with(const Rtc& rtc, const std::string& source, const std::vector<std::string>& options,
                   std::chrono::milliseconds limit, const Directions& directions) {
  const auto patience = std::make_shared<Patience>();
  const auto deadline = patience->deadline = Clock::now() + limit;
  std::future<Bytes> job = start(rtc, source, options, directions, patience);
  // A stopped one is waited for too, since the process may be about to destroy the compiler's static objects.
  while (job.wait_until(std::min(deadline, Clock::now() + stop_latency)) != std::future_status::ready &&
         Clock::now() <= deadline) {
    patience->stopped = stop_requested();
  }
  if (Clock::now() <= deadline) {
    throw_if_stopped();
    return job.get();
  }
  abandon(std::move(job));
  throw Error(ErrorKind::bad_variant, fmt::format("{} took longer than the limit of {} s to compile it",
                                                  rtc.title, std::chrono::duration<double>(limit).count()));
}

}  // namespace kiln::detail
