#include <fmt/core.h>

#include <map>
#include <numeric>

#include "jit/support/json_string.hpp"
#include "kiln/profiler.hpp"

namespace kiln {

std::string_view to_string(Category category) {
  return std::to_array<std::string_view>({"norm", "attention", "ffn", "other"})
      .at(static_cast<std::size_t>(category));
}

double Profile::total_us() const { return std::accumulate(category_us.begin(), category_us.end(), 0.0); }

std::optional<double> Profile::tokens_per_s() const {
  if (tokens <= 0 || total_us() <= 0) return {};
  return 1e6 * static_cast<double>(tokens) / total_us();
}

std::string Profile::trace_json() const {
  std::string events = R"({"name":"process_name","ph":"M","pid":1,"tid":0,"ts":0,"args":{"name":"kiln"}})";
  std::map<int, bool> on_gpu;
  for (const TimedSpan& span : spans) on_gpu[span.track] = span.on_gpu;
  for (const auto& [track, is_stream] : on_gpu) {
    events += fmt::format(
        ",\n"
        R"({{"name":"thread_name","ph":"M","pid":1,"tid":{0},"ts":0,"args":{{"name":"{1} {0}"}}}})",
        track + 1, is_stream ? "GPU stream" : "Thread");
  }
  for (const TimedSpan& span : spans) {
    events += fmt::format(
        ",\n"
        R"({{"name":{},"cat":"{}","ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f}}})",
        detail::json_string(span.name), to_string(span.category), span.track + 1, span.start_us,
        span.time_us);
  }
  return R"({"displayTimeUnit":"ms","traceEvents":[)"
         "\n" +
         events + "\n]}\n";
}

}  // namespace kiln
