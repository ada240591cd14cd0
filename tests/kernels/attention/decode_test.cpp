// rope_append and attention as a caller uses them, on memory that the test lays out itself.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>
#include <memory>
#include <vector>

#include "jit/support/random.hpp"
#include "kiln/kiln.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::Pointwise;

constexpr i64 heads = 3;
constexpr i64 head_size = 64;

std::vector<float> random_floats(i64 count, detail::Random& random) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = random.bell();
  return values;
}

// Address space that takes no memory until it is touched.
auto reserve(std::size_t bytes) {
  const auto release = [bytes](void* memory) { munmap(memory, bytes); };
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return std::unique_ptr<void, decltype(release)>(memory == MAP_FAILED ? nullptr : memory, release);
}

// With every token the same before it is turned, a query at the last position sees logits of
// |q|^2 cos(distance) / 8. The value of token t is t. The pages lie over 2^32 values apart.
template <class Append, class Attend>
void expect_decoding(const Append& append, const Attend& attend) {
  constexpr i64 page_stride = (i64{1} << 32) + 32;
  const auto memory = reserve(4 * page_stride + 4096);
  if (memory == nullptr) GTEST_SKIP() << "cannot reserve 16 GiB of address space";
  const std::vector<i32> pages = {2, 0, 1};
  const KvCache cache{.k = memory.get(),
                      .v = static_cast<u16*>(memory.get()) + 4 * head_size,
                      .k_strides = {.page = page_stride},
                      .v_strides = {.page = page_stride},
                      .pages = pages.data()};
  const std::vector<float> frequencies(head_size / 2, 1.0F);
  const std::vector<float> k(head_size, 0.5F);
  for (i32 length = 1; length <= 11; ++length) {
    const i32 position = length - 1;
    std::vector<float> q(heads * head_size, 0.5F);
    const std::vector<float> v(head_size, static_cast<float>(position));
    std::vector<float> out(q.size());
    append({.q = q.data(),
            .k = k.data(),
            .v = v.data(),
            .cache = cache,
            .frequencies = frequencies.data(),
            .positions = &position});
    attend({.q = q.data(), .cache = cache, .lengths = &length, .out = out.data()});
    double sum = 0;
    double total = 0;
    for (int token = 0; token < length; ++token) {
      const double weight = std::exp(2 * std::cos(position - token));
      sum += weight * token;
      total += weight;
    }
    EXPECT_THAT(out, Each(FloatNear(static_cast<float>(sum / total), 5e-3F))) << "length " << length;
  }
}

constexpr RopeAppendProblem appending{
    .heads = heads, .kv_heads = 1, .head_size = head_size, .context = 131072, .page_size = 4};
constexpr AttentionProblem attending{
    .heads = heads, .kv_heads = 1, .head_size = head_size, .context = 131072, .page_size = 4};

using PlainRope = Variant<cpu::Rope, F16, cpu::RopeTuning{}>;
using PlainAttention = Variant<cpu::Flash, F16, cpu::FlashTuning{.heads = 2}>;

TEST(Decode, PlainVariantsFollowAGrowingContext) {
  expect_decoding([](const RopeAppendArgs& args) { launch<PlainRope>(appending, args); },
                  [](const AttentionArgs& args) { launch<PlainAttention>(attending, args); });
}

TEST(Decode, GpuKernelsFollowAGrowingContext) {
  Tuner tuner({.device = "emulator", .cache = "", .trials = 1});
  AttentionProblem shorter = attending;
  shorter.context = 300;
  expect_decoding(tuner.prepare<RopeAppend<F16>>(appending),
                  tuner.prepare<Attention<F16>, Kernels<gpu::MultiWarp>>(shorter));
}

TEST(Decode, TheBatchedScheduleCoversMoreSequencesThanAWarpHasLanes) {
  constexpr AttentionProblem problem{.m = 70, .heads = 1, .kv_heads = 1, .head_size = 16, .context = 400};
  detail::Random random(5);
  std::vector<i32> lengths(70);
  for (i32& length : lengths) length = static_cast<i32>(random.below(3) * random.below(20));
  lengths[31] = lengths[64] = 400;
  lengths[32] = lengths[69] = 0;
  std::vector<u16> rows;
  for (const float value : random_floats(71 * 400 * 16, random)) rows.push_back(float_to_f16(value));
  const std::vector<float> q = random_floats(70 * 16, random);
  std::vector<float> wanted(q.size());
  std::vector<float> found(q.size(), NAN);

  AttentionArgs args{.m = 70,
                     .q = q.data(),
                     .cache = {rows.data(), &rows[400 * 16]},
                     .lengths = lengths.data(),
                     .out = wanted.data()};
  launch<PlainAttention>(problem, args);
  args.out = found.data();
  Tuner({.device = "emulator", .cache = "", .trials = 1})
      .prepare<Attention<F16>, Kernels<gpu::BatchedAttention>>(problem)(args);
  EXPECT_THAT(found, Pointwise(FloatNear(2e-6F), wanted));
}

TEST(Decode, ArgumentsThatWouldFaultAreRefused) {
  alignas(16) i32 memory[8] = {};
  const AttentionArgs right{
      .q = memory, .cache = {.k = memory, .v = memory, .pages = memory}, .lengths = memory, .out = memory};
  const auto refuses = [&](auto spoil, const char* words) {
    AttentionArgs args = right;
    spoil(args);
    EXPECT_THAT([&] { AttentionSignature::check(attending, args, DeviceKind::gpu); },
                Refuses(ErrorKind::invalid_input, words));
  };
  AttentionSignature::check(attending, right, DeviceKind::gpu);
  refuses([](AttentionArgs& args) { args.lengths = nullptr; }, "lengths is null");
  refuses([](AttentionArgs& args) { args.cache.pages = nullptr; }, "cache.pages is null");
  refuses([&](AttentionArgs& args) { args.cache.v = memory + 1; }, "cache.v must be aligned to 16");
  refuses([](AttentionArgs& args) { args.cache.k_strides.token = 72; }, "no multiple of 32");
  refuses([](AttentionArgs& args) { args.cache.v_strides.head = -64; }, "less than head_size");
  refuses([](AttentionArgs& args) { args.out_stride = 64; }, "out_stride is less than");
  refuses([](AttentionArgs& args) { args.soft_cap = NAN; }, "soft_cap");
  EXPECT_THAT(
      [&] { launch<PlainRope>(appending, {.q = memory, .k = memory, .v = memory, .cache = right.cache}); },
      Refuses(ErrorKind::invalid_input, "frequencies is null"));
}

TEST(Rope, AnAngleIsAsExactInIntegersAsInF64) {
  for (const int position : {0, 1, -7, 131'071, 16'777'217, INT32_MAX, INT32_MIN}) {
    for (const float frequency : {0.0F, 1e-42F, 1e-12F, 1.2e-6F, 0.0316F, 0.8659643F, 1.0F, -3.0F, 1000.1F}) {
      const auto [quarters, rest] = rope::angle_in_integers(position, frequency);
      const auto exact = static_cast<double>(static_cast<long double>(position) * frequency -
                                             std::round(position * (frequency / 2 / M_PIl)) * 2 * M_PIl);
      EXPECT_LE(std::abs(rest), M_PI / 4 + 1e-6);
      EXPECT_NEAR(std::remainder(quarters * M_PI / 2 + rest - exact, 2 * M_PI), 0, 3e-7)
          << position << " x " << frequency;
    }
  }
  for (const float frequency : {NAN, INFINITY})
    EXPECT_TRUE(std::isnan(rope::angle_in_integers(1, frequency).rest));
}

}  // namespace
}  // namespace kiln::test
