// Several variants in one run of NVRTC.
#include "jit/compile/batch.hpp"

#include <gmock/gmock.h>

#include "jit/tuner/workshop.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/support/files.hpp"

namespace kiln::detail {
namespace {

// Adds half of N, so 2 and 3 have the same code. 4 does not compile.
constexpr const char* adder = R"(
  #include "kernel_templates/common/call.hpp"
  template <int N> struct Add {
    using Call = kiln::Call<int*, kiln::i64>;
    static constexpr int stages = 1;
    template <int> static constexpr int threads = 1;
    template <int> static KILN_DEVICE void run(const Call& call) { static_assert(N != 4); *call.args += N / 2; }
  };)";

class Batches : public test::WithNvrtc {
 protected:
  Batches() { test::write_file(folder / "adder.cuh", adder); }

  // So many of each that every job gets a batch.
  int build(std::initializer_list<std::int64_t> values) {
    std::vector<Candidate> order;
    for (std::int64_t copy = 0; copy < static_cast<std::int64_t>(Workshop::jobs()); ++copy) {
      for (const std::int64_t value : values) order.push_back({0, {value, copy}});
    }
    return workshop.build(*compiler(), order, Workshop::Purpose::trial);
  }
  static std::unique_ptr<Compiler> compiler() { return cuda_backend().make_compiler("sm_80", nullptr); }
  static Candidate adding(std::int64_t value) { return {0, {value, 0}}; }
  std::string code(std::int64_t value) { return workshop.code_hash(workshop.space(1), adding(value)); }

  test::TempFolder folder;
  std::vector<std::string> folders = {folder.path()};
  Task task{
      .families = {{.runs_on = DeviceKind::gpu,
                    .headers = {"adder.cuh"},
                    .code = [](const Point& point) { return "Add<" + std::to_string(point[0]) + ">"; },
                    .plan = [](const Point&, std::int64_t, const DeviceLimits&) { return Plan{}.then(); }}}};
  Workshop workshop{task, cuda_backend(), find_target("sm_80").target, folders};
};

TEST_F(Batches, GiveEachVariantTheCodeThatItHasAlone) {
  build({2, 3, 6});
  EXPECT_TRUE(workshop.binary(adding(6)).key.empty());
  EXPECT_EQ(code(2), code(3));
  EXPECT_NE(code(2), code(6));

  const std::string in_batch = code(6);
  EXPECT_EQ(workshop.build(*compiler(), std::vector{adding(6)}), 0);
  EXPECT_EQ(entries_of(workshop.binary(adding(6)).bytes).stage(0), "kiln_stage0");
  EXPECT_EQ(code(6), in_batch);

  const auto device = cuda_backend().open("0", {});
  const Plan plan = Plan{}.then();
  EXPECT_NE(device->load(workshop.binary(adding(3)).bytes, plan), nullptr);
}

TEST_F(Batches, LoseOnlyTheVariantThatDoesNotCompile) {
  EXPECT_EQ(build({2, 4}), Workshop::jobs());
  EXPECT_THAT(workshop.binary(adding(4)).failure, testing::HasSubstr("static assertion"));
  EXPECT_EQ(workshop.binary(adding(2)).failure, "");
}

}  // namespace
}  // namespace kiln::detail
