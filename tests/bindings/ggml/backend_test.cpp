// The back end's results and its memory, beside ggml's own.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>

#include "kiln/request.hpp"
#include "tests/bindings/ggml/rig.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

using std::int64_t;
using testing::FieldsAre;
using testing::Lt;

// Both sides round x to 8 bits, and not alike.
constexpr double product_nmse = 2e-4;

class GgmlBackend : public testing::Test {
  TempFolder folder_;
  ScopedVariable cache_{"KILN_CACHE", folder_.path()};
};

TEST_F(GgmlBackend, MultipliesEveryQuantizedType) {
  for (const Format& format : formats()) {
    if (format.element) continue;
    const auto graph = [&](Rig& rig) {
      return ggml_mul_mat(rig.context(),
                          rig.weight(static_cast<ggml_type>(format.gguf_type), {256, 37, 1, 1}),
                          rig.input(GGML_TYPE_F32, {256, 5, 1, 1}));
    };
    EXPECT_THAT(compare(graph), FieldsAre(Lt(product_nmse), 1, 0)) << format.name;
  }
}

TEST_F(GgmlBackend, TakesAnyNumberOfRowsAndThreads) {
  for (const auto& [m, threads] : {std::pair(1, 1), {1, 4}, {3, 2}, {33, 3}, {1030, 2}}) {
    const auto graph = [rows = m](Rig& rig) {
      return ggml_mul_mat(rig.context(), rig.weight(GGML_TYPE_Q8_0, {64, 20, 1, 1}),
                          rig.input(GGML_TYPE_F32, {64, rows, 1, 1}));
    };
    EXPECT_THAT(compare(graph, threads), FieldsAre(Lt(product_nmse), 1, 0)) << m << " rows";
  }
}

TEST_F(GgmlBackend, BroadcastsStacksOfWeightsOverStridedRows) {
  for (const int64_t stack : {1, 2}) {
    const auto graph = [&](Rig& rig) {
      ggml_tensor* x = ggml_permute(rig.context(), rig.input(GGML_TYPE_F32, {64, 4, 3, 2}), 0, 2, 1, 3);
      return ggml_mul_mat(rig.context(), rig.weight(GGML_TYPE_Q4_0, {64, 20, stack, stack}), x);
    };
    EXPECT_THAT(compare(graph), FieldsAre(Lt(product_nmse), 1, 0));
  }
}

// ggml's own nodes lie between kiln's, in one split.
TEST_F(GgmlBackend, RunsALayerOfExperts) {
  for (const int64_t tokens : {1, 9, 520}) {
    const auto graph = [&](Rig& rig) {
      ggml_context* context = rig.context();
      ggml_tensor* x = ggml_rms_norm(context, rig.input(GGML_TYPE_F32, {64, 1, tokens, 1}), 1e-5F);
      ggml_tensor* ranked = rig.input<std::int32_t>(
          GGML_TYPE_I32, {5, tokens, 1, 1}, [](int64_t i) { return static_cast<int>((i + i / 5 * 3) % 5); });
      ggml_tensor* ids = ggml_view_2d(context, ranked, 2, tokens, ranked->nb[1], 0);
      ggml_tensor* inner = ggml_mul_mat_id(context, rig.weight(GGML_TYPE_Q5_0, {64, 32, 5, 1}), x, ids);
      return ggml_mul_mat_id(context, rig.weight(GGML_TYPE_Q8_0, {32, 21, 5, 1}), ggml_silu(context, inner),
                             ids);
    };
    EXPECT_THAT(compare(graph), FieldsAre(Lt(product_nmse), 2, 0)) << tokens << " tokens";
  }
}

TEST_F(GgmlBackend, OtherUsesOfPackedWeightsStayRight) {
  const auto from_row = [](int64_t first) {
    return [=](Rig& rig) {
      ggml_tensor* all = rig.weight(GGML_TYPE_Q4_0, {64, 48, 1, 1});
      ggml_tensor* some = ggml_view_2d(rig.context(), all, 64, 20, all->nb[1], first * all->nb[1]);
      return ggml_mul_mat(rig.context(), some, rig.input(GGML_TYPE_F32, {64, 3, 1, 1}));
    };
  };
  EXPECT_THAT(compare(from_row(16)), FieldsAre(Lt(product_nmse), 1, 0));
  EXPECT_THAT(compare(from_row(7)), FieldsAre(0, 0, 0));
}

TEST_F(GgmlBackend, LooksUpPackedRowsWithNoSecondCopy) {
  const auto look_up = [](Rig& rig) {
    ggml_tensor* ids = rig.input<std::int32_t>(GGML_TYPE_I32, {4, 2, 1, 1},
                                               [](int64_t i) { return static_cast<int>(6 * i % 19); });
    return ggml_get_rows(rig.context(), rig.weight(GGML_TYPE_Q6_K, {256, 19, 2, 1}), ids);
  };
  testing::internal::CaptureStderr();
  const Comparison found = compare(look_up);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::Not(testing::HasSubstr("second copy")));
  EXPECT_THAT(found, FieldsAre(0, 0, 0));
}

TEST_F(GgmlBackend, PackedWeightsAreReadAndWrittenAsGgmlLaysThemOut) {
  Rig rig(true, 1);
  ggml_tensor* weight = rig.weight(GGML_TYPE_Q3_K, {256, 19, 2, 1});
  std::vector<char> expected = random_bytes(*weight, 9);
  ggml_backend_tensor_set(weight, expected.data(), 0, expected.size());
  EXPECT_NE(std::memcmp(weight->data, expected.data(), expected.size()), 0);
  std::fill_n(expected.begin() + 1700, 900, 'k');
  ggml_backend_tensor_set(weight, expected.data() + 1700, 1700, 900);
  std::vector<char> got(expected.size());
  ggml_backend_tensor_get(weight, got.data(), 0, 1001);
  ggml_backend_tensor_get(weight, got.data() + 1001, 1001, got.size() - 1001);
  EXPECT_EQ(got, expected);
}

std::size_t resident_kib(const void* mapping) {
  const std::string maps = read_file("/proc/self/smaps");
  std::ostringstream start;
  start << '\n' << std::hex << reinterpret_cast<std::uintptr_t>(mapping) << '-';
  return std::stoul(maps.substr(maps.find("Rss:", maps.find(start.str())) + 4, 32));
}

TEST_F(GgmlBackend, LetsGoOfAMappedFileButNotOfAProgramsOwnData) {
  Rig rig(true, 1);
  ggml_tensor* weight = rig.weight(GGML_TYPE_Q8_0, {1024, 256, 1, 1});
  const std::size_t bytes = ggml_nbytes(weight);
  const TempFolder folder;
  write_file(folder / "weights", std::string(bytes, 'w'));
  const int file = open((folder / "weights").c_str(), O_RDONLY);
  void* shared = mmap(nullptr, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
  auto* edited = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0));
  close(file);
  edited[bytes / 2] = 'e';
  EXPECT_GE(resident_kib(shared), bytes / 1024);
  ggml_backend_tensor_set(weight, shared, 0, bytes);
  EXPECT_EQ(resident_kib(shared), 0U);
  ggml_backend_tensor_set(weight, edited, 0, bytes);
  EXPECT_EQ(edited[bytes / 2], 'e');
  munmap(shared, bytes);
  munmap(edited, bytes);
}

struct AttentionCase {
  int64_t tokens;
  int64_t columns;
  int64_t group = 3;
  int64_t key_size = 32;
  int64_t value_size = 32;
  int64_t slices = 1;
  bool masked = true;
  bool sinks = false;
  float cap = 0;
};

// The mask is causal within a window, with a few holes and finite biases; the cache's last cells are unused.
ggml_tensor* attention_graph(Rig& rig, const AttentionCase& c) {
  ggml_context* context = rig.context();
  const auto by_head = [&](ggml_type type, int64_t size, int64_t heads, int64_t rows) {
    return ggml_permute(context, rig.input(type, {size, heads, rows, c.slices}), 0, 2, 1, 3);
  };
  ggml_tensor* q = by_head(GGML_TYPE_F32, c.key_size, 2 * c.group, c.tokens);
  ggml_tensor* k = by_head(GGML_TYPE_F16, c.key_size, 2, c.columns);
  ggml_tensor* v = by_head(GGML_TYPE_F16, c.value_size, 2, c.columns);
  ggml_tensor* mask =
      rig.input<ggml_fp16_t>(GGML_TYPE_F16, {c.columns, c.tokens, 1, c.slices}, [&](int64_t i) {
        const int64_t age = c.columns - 3 - c.tokens + i / c.columns % c.tokens - i % c.columns;
        return ggml_fp32_to_fp16(age < 0 || age > 2 * c.columns / 3 || i % 11 == 0 ? -INFINITY
                                 : i % 7 == 0                                      ? -1.5F
                                                                                   : 0);
      });
  ggml_tensor* result = ggml_flash_attn_ext(context, q, k, v, c.masked ? mask : nullptr, 0.9F, 0, c.cap);
  if (c.sinks) ggml_flash_attn_ext_add_sinks(result, rig.input(GGML_TYPE_F32, {2 * c.group, 1, 1, 1}));
  return result;
}

TEST_F(GgmlBackend, AttendsUnderAnyMask) {
  for (const AttentionCase& c : std::initializer_list<AttentionCase>{
           {.tokens = 1, .columns = 9},
           {.tokens = 1, .columns = 700, .group = 7, .sinks = true},
           {.tokens = 3, .columns = 100, .key_size = 80, .value_size = 208, .slices = 2},
           {.tokens = 2, .columns = 300, .group = 1, .masked = false},
           {.tokens = 37, .columns = 203, .key_size = 16, .slices = 2, .sinks = true},
           {.tokens = 70, .columns = 70, .group = 1, .value_size = 16},
           {.tokens = 16, .columns = 67, .group = 5, .masked = false}}) {
    EXPECT_THAT(compare([&](Rig& rig) { return attention_graph(rig, c); }), FieldsAre(Lt(1e-5), 0, 1))
        << c.tokens << " tokens, " << c.columns << " columns";
  }
}

TEST_F(GgmlBackend, LeavesOtherAttentionToGgml) {
  for (const AttentionCase& c :
       {AttentionCase{.tokens = 2, .columns = 20, .cap = 2}, {.tokens = 2, .columns = 20, .key_size = 40}})
    EXPECT_THAT(compare([&](Rig& rig) { return attention_graph(rig, c); }), FieldsAre(Lt(1e-9), 0, 0));
}

// As llama.cpp's loader asks.
bool is_taken(const char* name, ggml_type type, Rig::Sizes sizes, bool as_embedding = false) {
  const ggml_context_ptr context = make_context();
  const ggml_backend_buffer_ptr empty(
      ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(kiln_device()), 0));
  ggml_tensor* weight = ggml_set_name(ggml_new_tensor(context.get(), type, 4, sizes.data()), name);
  weight->buffer = empty.get();
  return ggml_backend_dev_supports_op(
      kiln_device(),
      as_embedding
          ? ggml_get_rows(context.get(), weight, ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, 512))
          : ggml_mul_mat(context.get(), weight,
                         ggml_new_tensor_3d(context.get(), GGML_TYPE_F32, sizes[0], 512, sizes[2])));
}

TEST_F(GgmlBackend, TakesQuantizedMatricesAndSaysWhatShareThatIs) {
  EXPECT_FALSE(is_taken("tied", GGML_TYPE_Q4_K, {4096, 4096, 1, 1}, true));
  EXPECT_TRUE(is_taken("tied", GGML_TYPE_Q4_K, {4096, 4096, 1, 1}));
  EXPECT_TRUE(is_taken("token_embd.weight", GGML_TYPE_Q8_0, {32, 2, 1, 1}, true));
  EXPECT_TRUE(is_taken("norm", GGML_TYPE_F32, {64, 1, 1, 1}));
  EXPECT_FALSE(is_taken("dense", GGML_TYPE_F16, {1024, 1024, 1, 1}));
  EXPECT_FALSE(is_taken("unknown", GGML_TYPE_IQ2_XXS, {256, 1, 1, 1}));
  EXPECT_FALSE(is_taken("for each head", GGML_TYPE_Q8_0, {32, 2, 2, 1}));
  testing::internal::CaptureStderr();
  const Rig rig(true, 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "kiln: took 81.8% of the weights (9.0 of 11.0 MiB)\n");
}

}  // namespace
}  // namespace kiln::test
