#include "bindings/ggml/report.hpp"

#include <ggml.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

namespace kiln::ggml {
namespace {

struct Offer {
  std::size_t bytes = 0;
  bool taken = false;
};

struct Offers {
  std::mutex mutex;
  std::map<std::string, Offer> by_name;  // a tied embedding is offered twice
  std::string reported;
};

Offers& offers() {
  static Offers all;
  return all;
}

void report_counts() {
  const Counts& all = counts();
  if (all.products + all.attentions == 0) return;
  say("ran " + std::to_string(all.products) + " products (" + std::to_string(all.untuned) +
      " on default variants) and " + std::to_string(all.attentions) + " attentions");
}

}  // namespace

void say(const std::string& message) {
  static const char* const setting = std::getenv("KILN_GGML_LOG");
  if (setting == nullptr || std::string_view(setting) != "0")
    std::fprintf(stderr, "kiln: %s\n", message.c_str());
}

void note_offer(const ggml_tensor& weight, bool taken) {
  const std::scoped_lock lock(offers().mutex);
  Offer& offer = offers().by_name[weight.name];
  offer = {ggml_nbytes(&weight), offer.taken || taken};
}

void report_share() {
  const std::scoped_lock lock(offers().mutex);
  double all = 0;
  double taken = 0;
  for (const auto& [name, offer] : offers().by_name) {
    all += static_cast<double>(offer.bytes);
    taken += offer.taken ? static_cast<double>(offer.bytes) : 0;
  }
  offers().by_name.clear();
  if (all == 0) return;
  char line[96];
  std::snprintf(line, sizeof line, "took %.1f%% of the weights (%.1f of %.1f MiB)", 100 * taken / all,
                taken / 0x1p20, all / 0x1p20);
  // Some programs first rehearse the load, to see what fits.
  if (offers().reported != line) say(offers().reported = line);
}

Counts& counts() {
  static Counts all;
  [[maybe_unused]] static const int at_exit = std::atexit(report_counts);
  return all;
}

}  // namespace kiln::ggml
