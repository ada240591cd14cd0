// same_logits MODEL SPARE_FILE: quantizes a model, and runs it in libllama without the back end and then with
// it. It prints "stock ran" between the two, so that a model which llama.cpp itself fails on can be told
// apart.
#include <llama-cpp.h>

#include <cstdio>
#include <string>

#include "tests/bindings/ggml/rig.hpp"

namespace kiln::test {
namespace {

// Rounding differs between the sides and grows from layer to layer. A wrong product gives about 1.
constexpr double most_nmse = 1e-2;

struct Setting {
  const char* name;
  int threads;
  llama_load_mode load = LLAMA_LOAD_MODE_MMAP;
  llama_flash_attn_type flash = LLAMA_FLASH_ATTN_TYPE_AUTO;
  ggml_type cache = GGML_TYPE_F16;
};

constexpr std::array settings{
    Setting{"mapped", 1}, Setting{"read", 3, LLAMA_LOAD_MODE_NONE, LLAMA_FLASH_ATTN_TYPE_DISABLED},
    Setting{"q8_0 cache", 2, LLAMA_LOAD_MODE_MMAP, LLAMA_FLASH_ATTN_TYPE_AUTO, GGML_TYPE_Q8_0}};

// Of a prompt and then of single tokens. Empty if llama.cpp refuses the model with this setting.
std::vector<float> logits_of(const char* file, const Setting& setting) {
  llama_model_params loading = llama_model_default_params();
  loading.load_mode = setting.load;
  loading.use_extra_bufts = false;
  const llama_model_ptr model(llama_model_load_from_file(file, loading));
  if (!model) return {};
  llama_context_params running = llama_context_default_params();
  running.n_ctx = 256;
  running.n_batch = running.n_ubatch = 64;
  running.n_threads = running.n_threads_batch = setting.threads;
  running.flash_attn_type = setting.flash;
  running.type_k = running.type_v = setting.cache;
  const llama_context_ptr context(llama_init_from_model(model.get(), running));
  if (!context || llama_model_has_encoder(model.get())) return {};
  const int vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model.get()));
  std::minstd_rand engine;
  std::vector<float> all;
  llama_pos next = 0;
  for (const int count : {21, 1, 3, 1}) {
    const llama_batch_ext_ptr batch(llama_batch_ext_init(context.get()));
    for (int i = 0; i < count; ++i, ++next) {
      llama_batch_ext_add_token(batch.get(), 0, static_cast<llama_token>(engine() % vocabulary));
      llama_batch_ext_set_pos(batch.get(), i, &next);
    }
    llama_batch_ext_set_output_logits(batch.get(), count - 1, true);
    if (llama_process(context.get(), LLAMA_PROCESS_TYPE_DECODE, batch.get()) != 0) return {};
    const float* logits = llama_get_logits_ith(context.get(), -1);
    if (logits == nullptr) return {};
    all.insert(all.end(), logits, logits + vocabulary);
  }
  return all;
}

int run(const char* original, const char* file) {
  llama_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*user*/) {}, nullptr);
  llama_backend_init();
  llama_model_quantize_params quantizing = llama_model_quantize_default_params();
  quantizing.ftype = LLAMA_FTYPE_MOSTLY_Q4_K_M;
  quantizing.nthread = 1;
  if (llama_model_quantize(original, file, &quantizing) != 0) return 1;
  std::array<std::vector<float>, settings.size()> expected;
  for (std::size_t i = 0; i < settings.size(); ++i) expected[i] = logits_of(file, settings[i]);
  if (!(nmse(expected[0], expected[0]) == 0)) return 1;
  std::puts("stock ran");
  std::fflush(stdout);

  bool agree = true;
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (expected[i].empty()) continue;
    const std::uint64_t before = counts().products;
    const double error = nmse(logits_of(file, settings[i]), expected[i]);
    std::printf("%s: NMSE %.1e\n", settings[i].name, error);
    agree = agree && error < most_nmse && counts().products > before;
  }
  return agree ? 0 : 1;
}

}  // namespace
}  // namespace kiln::test

int main(int argc, char** argv) {
  try {
    return argc == 3 ? kiln::test::run(argv[1], argv[2]) : 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
