// What the back end tells the user. It writes to standard error, since most of llama.cpp's programs hide
// ggml's log, and these few lines are the only sign that kiln is at work.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

struct ggml_tensor;

namespace kiln::ggml {

void say(const std::string& message);

// llama.cpp offers each weight of a model before it loads any.
void note_offer(const ggml_tensor& weight, bool taken);
// Says what share of the weights offered since the last call was taken.
void report_share();

// Of the nodes that kiln has computed. They are reported when the process ends.
struct Counts {
  std::atomic<std::uint64_t> products = 0;
  std::atomic<std::uint64_t> untuned = 0;  // among the products
  std::atomic<std::uint64_t> attentions = 0;
};

Counts& counts();

}  // namespace kiln::ggml
