#include <random>

#include "kernel_templates/common/matmul.hpp"
#include "kiln/request.hpp"
#include "tests/jit/worker/trap.hpp"

namespace trap {
namespace {

constexpr std::int64_t most_rows = 37;

class Deterministic : public Fixture {
 protected:
  Deterministic() {
    options.deterministic = true;
    options.budget_s = 0;
  }

  // y for all rows of one x, computed m rows at a time.
  std::vector<std::uint32_t> product(const std::string& quant, std::int64_t n, kiln::Range range,
                                     std::int64_t m) {
    constexpr std::int64_t k = 512;
    const kiln::Format& format = kiln::find_format(quant);
    std::mt19937 random(1);
    const auto floats = [&](std::int64_t count) {
      std::vector<float> values(static_cast<std::size_t>(count));
      for (float& value : values) value = std::normal_distribution<float>()(random);
      return values;
    };
    const std::vector<float> x = floats(most_rows * k);
    std::vector<float> weights = floats(n * k);  // for a block type, random bytes
    for (std::int64_t block = 0; format.set_scales != nullptr && block < n * k / format.block_weights;
         ++block)
      format.set_scales(reinterpret_cast<char*>(weights.data()) + block * format.block_bytes, 0.01F, 0.003F);

    kiln::Task task = kiln::make_task({"matmul", quant, {{"m", 1}, {"n", n}, {"k", k}}});
    task.extent = range;
    const kiln::AnyPrepared matmul = kiln::Tuner(options).prepare(task);
    EXPECT_TRUE(matmul.wait_for(0));
    std::vector<std::uint32_t> y(static_cast<std::size_t>(most_rows * n));
    for (std::int64_t row = 0; row < most_rows; row += m) {
      const std::int64_t first = std::min(row, most_rows - m);
      kiln::MatMulCall call{
          {}, {m, weights.data(), x.data() + first * k, y.data() + first * n}, {.n = n, .k = k}};
      matmul.launch(call.workspace, m, nullptr);
    }
    EXPECT_EQ(std::ranges::count(y, 0U), 0);
    return y;
  }
};

TEST_F(Deterministic, ARowHasTheSameBitsAtEveryBatchSizeAndThreadCountOnTheCpu) {
  options.device = "cpu";
  options.background = true;
  for (const char* quant : {"q4_k", "f32"}) {
    options.threads = 1;
    const auto alone = product(quant, 600, 1, 1);
    EXPECT_EQ(product(quant, 600, most_rows, most_rows), alone) << quant;
    options.threads = 3;
    for (const std::int64_t m : {3, 4}) EXPECT_EQ(product(quant, 600, {3, 4}, m), alone) << quant << m;
  }
}

constexpr std::byte unwritten{0xFF};

// The outputs for the first m rows of a workload. Every operation's arguments begin with m.
std::vector<kiln::Bytes> outputs_of(const kiln::AnyPrepared& prepared, const kiln::Workload& workload,
                                    std::int64_t m) {
  const kiln::Case& data = workload.cases.front();
  kiln::Bytes call = data.call;
  std::memcpy(call.data() + sizeof(kiln::Workspace), &m, sizeof m);
  const auto placed = [&](const kiln::Array& array) {
    kiln::Bytes bytes(array.bytes, unwritten);
    for (std::size_t i = 0; !array.pattern.empty() && i < bytes.size(); ++i)
      bytes[i] = array.pattern[i % array.pattern.size()];
    const void* address = bytes.data();
    std::memcpy(call.data() + array.pointer_offset, static_cast<const void*>(&address), sizeof address);
    return bytes;
  };
  std::vector<kiln::Bytes> inputs;
  std::vector<kiln::Bytes> outputs;
  std::ranges::transform(workload.weights, std::back_inserter(inputs), placed);
  std::ranges::transform(data.inputs, std::back_inserter(inputs), placed);
  std::ranges::transform(data.outputs, std::back_inserter(outputs), placed, &kiln::Output::array);
  prepared.launch(*reinterpret_cast<kiln::Workspace*>(call.data()), m, nullptr);
  return outputs;
}

TEST_F(Deterministic, TheOtherOperationsOfDecodingKeepTheirBitsToo) {
  options.device = "cpu";
  options.tune = false;
  constexpr std::int64_t rows = 11;
  for (const char* op : {"rmsnorm", "rmsnorm_matmul", "qkv", "swiglu", "matmul_id", "attention"}) {
    const kiln::OperationInfo& info = kiln::find_operation(op);
    kiln::Task task = kiln::make_task({op, info.typical_quant, info.small_shape});
    const kiln::Workload workload = task.workload(rows, 1);
    const auto outputs = [&](std::int64_t m, int threads) {
      task.extent = m;
      options.threads = threads;
      return outputs_of(kiln::Tuner(options).prepare(task), workload, m);
    };
    const std::vector<kiln::Bytes> all = outputs(rows, 1);
    for (const std::int64_t m : {1, 5}) {
      const std::vector<kiln::Bytes> some = outputs(m, 3);
      for (std::size_t i = 0; i < all.size(); ++i) {
        const std::int64_t bytes = std::ssize(all[i]) / rows * m;
        EXPECT_LT(std::count(some[i].begin(), some[i].begin() + bytes, unwritten), bytes / 4) << op;
        EXPECT_TRUE(std::equal(some[i].begin(), some[i].begin() + bytes, all[i].begin())) << op << " m=" << m;
      }
    }
  }
}

TEST_F(Deterministic, ARowHasTheSameBitsAtEveryBatchSizeOnTheEmulator) {
  options.device = "emulator";
  const auto alone = product("q4_k", 24, 1, 1);
  options.device = "emulator:reverse";
  for (const std::int64_t m : {9, 32}) EXPECT_EQ(product("q4_k", 24, {9, 32}, m), alone) << m;
}

TEST_F(Deterministic, TriesOnlyItsOwnVariantAndKeepsItsOwnRecord) {
  kiln::Task both = task({slow, none});
  both.families[0].row_invariant = true;
  options.budget_s = 600;
  const auto winner = [&](bool deterministic) {
    options.deterministic = deterministic;
    return kiln::Tuner(options).prepare(both).results().at(0);
  };
  EXPECT_EQ(flaw_of(winner(true).params), slow);
  EXPECT_THAT(runs_of(none), testing::IsEmpty());
  EXPECT_EQ(flaw_of(winner(false).params), none);
  const kiln::Result again = winner(true);
  EXPECT_EQ(flaw_of(again.params), slow);
  EXPECT_EQ(again.source, kiln::Origin::cache);
}

TEST_F(Deterministic, RefusesAnOperationWithNoRowInvariantKernel) {
  EXPECT_THAT([&] { tune({none}); }, kiln::test::Refuses(kiln::ErrorKind::invalid_input,
                                                         "not row-invariant, or not repeatable: trap"));
}

}  // namespace
}  // namespace trap
