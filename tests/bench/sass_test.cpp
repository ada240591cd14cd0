// The counting behind `bench/run sass`, on kernels and listings whose counts are known.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "bench/sass/listing.hpp"
#include "bench/sass/subjects.hpp"
#include "bench/sass/traffic.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/emulator/emulator.hpp"

namespace kiln::bench {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::Pair;

// Each body is a stage of two blocks of two warps, with `data` watched up to its 8 KiB.
std::vector<Traffic> trace_bodies(const std::vector<std::string>& bodies) {
  std::string source = detail::flatten({"kernel_templates/gpu/entry.cuh"}, {}) + R"(
    using namespace kiln;
    using namespace kiln::gpu;
    struct Toy {
      using Call = const u8*;
      template <int Stage> static constexpr int threads = 64;
      template <int Stage> static KILN_DEVICE void run(const Call& data) {
        const u32 thread = thread_index().x;
        const u32 lane = thread % 32;
        u8* shared = dynamic_shared();
  )";
  std::string exports;
  Plan plan;
  for (const std::string& body : bodies) {
    source += fmt::format("if constexpr (Stage == {}) {{ {} }}\n", plan.count, body);
    exports += fmt::format("KILN_EXPORT_STAGE(Toy, {})\n", plan.count);
    plan = plan.then({.grid = {2}, .block = {64}, .shared_bytes = 8192});
  }
  alignas(256) static const std::array<std::byte, 16384> data = {};
  const std::byte* call = data.data();
  return trace(tracing_compiler()->compile(source + "} };\n" + exports), plan,
               static_cast<const void*>(&call), {std::span(data).first(8192)}, detail::emulator_limits());
}

constexpr int warps = 4;

auto sectors(int per_warp) { return Field(&Traffic::sectors, warps * per_warp); }

auto passes(int needed, int conflicts) {
  return AllOf(Field(&Traffic::shared_passes, warps * needed),
               Field(&Traffic::bank_conflicts, warps * conflicts));
}

TEST(Traffic, CountsTheSectorsOfEachWarp) {
  const std::vector<Traffic> stages = trace_bodies({
      "load<Words<4>>(data + 16 * thread); load<u8>(data + 16 * thread); load<u32>(data + 8192);",
      "load<Words<4>>(data + 16 * thread + 16);",
      "load<u32>(data + 128 * thread);",
      "for (int i = 0; i < 2; ++i) load<Words<4>>(data + 32 * thread + 16 * i);",
      "for (int i = 0; i < 2; ++i) load<Words<4>, Access::streaming>(data + 32 * thread + 16 * i);",
      "for (u32 i = 0; i < 2; ++i) copy_async(shared + 16 * thread, data + 1024*i + 16*lane, lane%2 >= 1-i);",
      "for (int i = 0; i < 3; ++i) { load<u32, Access::streaming>(data); barrier(); }",
      "dot4(1, 1, 0); dot4_unsigned(1, 1, 0); multiply_add(1, 1, 1); barrier();",
  });
  EXPECT_THAT(stages, ElementsAre(sectors(16), sectors(17), sectors(32), sectors(32), sectors(64),
                                  sectors(32), sectors(3), sectors(0)));
  EXPECT_THAT(stages.front().bytes_by_load_bits, ElementsAre(Pair(8, 128), Pair(128, 2048)));
  EXPECT_EQ(stages.at(4).distinct_sectors, 64);
  EXPECT_EQ(stages.back().dots, 256);
  EXPECT_EQ(stages.back().multiply_adds, 128);
  EXPECT_EQ(stages.back().barriers, 128);
}

TEST(Traffic, CountsBankConflicts) {
  EXPECT_THAT(trace_bodies({
                  "load_shared<u32>(shared + 4 * lane); load_shared<u8>(shared + lane % 2);",
                  "store_shared(shared + 8 * lane, 0U);",
                  "load_shared<u32>(shared + 128 * lane);",
                  "load_shared<u32>(shared + 132 * lane);",
                  "load_shared<Words<4>>(shared + 16 * lane);",
                  "load_shared<Words<4>>(shared + 64 * lane);",
                  "if (lane % 2 == 0) load_shared<u32>(shared + 128 * lane); else load_shared<u32>(shared);",
                  "copy_async(shared + 32 * lane, data, lane < 8);",
              }),
              ElementsAre(passes(2, 0), passes(1, 1), passes(1, 31), passes(1, 0), passes(4, 0),
                          passes(4, 12), passes(2, 15), passes(1, 1)));
}

TEST(Subjects, CoverEveryGpuFamily) {
  const std::vector<Subject> subjects = all_subjects();
  for (const OperationInfo& operation : operations()) {
    const std::string type = find_format(operation.typical_quant).element && operation.name != "rmsnorm"
                                 ? "f16"
                                 : operation.typical_quant;
    for (const Family& family : make_task({operation.name, type, operation.typical_shape}).families) {
      const auto is_its = [&](const Subject& subject) {
        return subject.request.op == operation.name && subject.request.quant == type &&
               subject.request.kernels[0] == family.name;
      };
      EXPECT_TRUE(family.runs_on != DeviceKind::gpu || std::ranges::count_if(subjects, is_its) == 2)
          << operation.name << " " << family.name;
    }
  }
}

Function function_of(const std::vector<std::string>& lines) {
  std::string text = "\t\tFunction : f\n\t.headerflags\t@\"EF_CUDA_SM90\"\n";
  for (std::size_t i = 0; i < lines.size(); ++i)
    text += fmt::format("    /*{:04x}*/  {} ;  /* 0x00 */\n    /* 0x000fe20000000800 */\n", 16 * i, lines[i]);
  return parse_listing(text).at("f");
}

TEST(Listing, FindsTheLeanestLoopThatLoadsAndMultiplies) {
  const Function function = function_of({
      "LDG.E R0, [R2.64]",
      "IDP.4A.U8.S8 R1, R0, R0, R1",
      "NOP",
      "@P0 BRA 0x0",  // a remainder
      "@!P1 LDGSTS.E.BYPASS.128 [R0], [R2.64]",
      "IDP.4A.S8.S8 R1, R0, R0, R1",  // the main loop
      "IDP.4A.S8.S8 R1, R0, R0, R1",
      "HFMA2.MMA R5, -RZ, RZ, 0, 0",
      "FFMA R1, R1, R1, R1",
      "@!P0 BRA P1, 0x40",
      "IDP.4A.S8.S8 R1, R0, R0, R1",
      "@P0 BRA 0xa0",  // it loads nothing
      "LDG.E R0, [R2.64]",
      "IDP.4A R1, R0, R0, R1",
      "IDP.4A R1, R0, R0, R1",
      "EXIT",
      "BRA 0xc0",  // no loop
      "BRA 0x110",
  });
  EXPECT_THAT(main_loop(function, {&Tally::dots, 20}).value(), FieldsAre(10, 60));
  EXPECT_FALSE(main_loop(function, {&Tally::paired_multiply_adds}));
}

TEST(Listing, TellsTheTripsOfNestedLoopsByBarriers) {
  const Function function =
      function_of({"LDG.E R0, [R2.64]", "BAR.SYNC.DEFER_BLOCKING 0x0", "FFMA R1, R1, R1, R1",
                   "HMMA.16816.F32 R4, R8, R2, R4", "@P0 BRA 0x30", "@P1 BRA 0x0", "EXIT"});
  // Three trips, each with five of the inner loop.
  EXPECT_THAT(main_loop(function, {&Tally::multiply_adds, 3 * (1 + 5 * 64), 3}).value(),
              FieldsAre(3, 3 * (4 + 5 * 2)));
  EXPECT_FALSE(main_loop(function, {&Tally::multiply_adds, 100, 0}));
  EXPECT_EQ(tally(function_of({"IMMA.16832.S8.S8 R4, R8, R2, R4", "IMMA.16816.S8.S8 R4, R8, R2, R4"})).dots,
            48);
}

}  // namespace
}  // namespace kiln::bench
