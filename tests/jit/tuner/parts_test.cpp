// The pipeline's parts, one at a time.
#include <filesystem>

#include "jit/compile/elf.hpp"
#include "jit/compile/gcc_build.hpp"
#include "jit/compile/host_compiler.hpp"
#include "jit/compile/process.hpp"
#include "jit/compile/source.hpp"
#include "jit/support/machine.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)
using testing::HasSubstr;
using testing::Not;

TEST(Flatten, ExpandsEachHeaderOnceAndKeepsItsLines) {
  const TempFolder folder;
  std::filesystem::create_directory(folder / "odd \" name");
  write_file(folder / "odd \" name/a.hpp",
             "#include \"b.hpp\"\r\n#include \"b.hpp\"\n#include <vector>\n/*\n#include \"c.hpp\"\n*/");
  write_file(folder / "odd \" name/b.hpp", "\xEF\xBB\xBF#pragma once\n#include \"a.hpp\"\nint b;");
  write_file(folder / "odd \" name/c.hpp", "int c;");
  const std::string text = flatten({"odd \" name/a.hpp"}, {folder.path()});
  EXPECT_NE(text.find("int b;"), std::string::npos);
  EXPECT_EQ(text.find("int b;"), text.rfind("int b;"));
  EXPECT_THAT(text, HasSubstr("odd \\042 name/a.hpp\"\n#include <vector>"));
  EXPECT_THAT(text, Not(HasSubstr("int c;")));
  EXPECT_THAT([] { flatten({"absent.hpp"}, {}); }, Refuses(ErrorKind::invalid_input, "absent.hpp"));
}

TEST(Flatten, RepeatsAHeaderThatAConditionalMayHaveSkipped) {
  const TempFolder folder;
  write_file(folder / "a.hpp", "#if 0\n#include \"b.hpp\"\n#endif\n#include \"b.hpp\"\n");
  write_file(folder / "b.hpp", "#pragma once\nint b;\n");
  const std::string text = flatten({folder / "a.hpp"}, {});
  EXPECT_NE(text.find("int b;"), text.rfind("int b;"));
}

TEST(Flatten, RefusesEndlessNesting) {
  const TempFolder folder;
  for (int i = 0; i < 70; ++i)
    write_file(folder / std::to_string(i), "#include \"" + std::to_string(i + 1) + "\"\n");
  EXPECT_THAT([&] { flatten({folder / "0"}, {}); }, Refuses(ErrorKind::invalid_input, "64 deep"));
}

// An ELF file that holds nothing but a build id of four bytes.
std::string program_with_id(const std::string& id) {
  struct Start {
    Elf64_Ehdr header{.e_ident = ELFMAG, .e_phoff = offsetof(Start, segment), .e_phnum = 1};
    Elf64_Phdr segment{
        .p_type = PT_NOTE, .p_offset = offsetof(Start, note), .p_filesz = sizeof(Elf64_Nhdr) + 8};
    Elf64_Nhdr note{4, 4, NT_GNU_BUILD_ID};
    std::array<char, 4> owner{"GNU"};
  };
  const Start start;
  return std::string(reinterpret_cast<const char*>(&start), sizeof start) + id;
}

TEST(GccBuild, TellsTwoBuildsOfOneVersionApart) {
  const TempFolder folder;
  for (const char* path : {"bin", "lib/gcc"}) std::filesystem::create_directories(folder / path);
  const std::string program = folder / "bin/g++-12";
  std::filesystem::create_symlink(program, folder / "c++");
  write_file(program, program_with_id("abcd"));
  EXPECT_EQ(gcc_build(folder / "c++"), "g++-12 build 61626364\n");
  write_file(program, program_with_id("abce"));
  EXPECT_EQ(gcc_build(folder / "c++"), "g++-12 build 61626365\n");

  // These must be asked.
  write_file(program, "#!/bin/sh\nexec ccache g++ \"$@\"\n");
  EXPECT_EQ(gcc_build(program), std::nullopt);
  write_file(folder / "bin/clang++", program_with_id("abcd"));
  EXPECT_EQ(gcc_build(folder / "bin/clang++"), std::nullopt);
}

TEST(HostCompiler, ThePrecompiledHeaderFailsNoSourceThatIsRightWithoutIt) {
  for (const char* name : {"c++", "clang++-19"}) {
    if (!find_program(name)) continue;
    const ScopedVariable chosen("KILN_CXX", name);
    const auto compiler = make_host_compiler({}, "stdlib.h");
    compiler->warm_up();
    EXPECT_THAT(compiler->compile("#include <stdio.h>\nint one() { return 1; }"), Not(testing::IsEmpty()));
    EXPECT_THAT(compiler->compile("int div = 1;"), Not(testing::IsEmpty()));
    EXPECT_THAT([&] { compiler->compile("int a = b;"); }, Refuses(ErrorKind::bad_variant, "not compile"));
  }
}

TEST(Process, RunsInTheCLocaleAndIsEndedWithItsChildren) {
  const ScopedVariable locale("LC_ALL", "de_DE.UTF-8");
  EXPECT_EQ(run_process({"/bin/sh", "-c", "echo $LC_ALL"}, {}, std::chrono::seconds(60)).output, "C\n");
  const TempFolder folder;
  const Outcome slow = run_process({"/bin/sh", "-c", "(sleep 1; touch survived) & sleep 600"}, folder.path(),
                                   std::chrono::milliseconds(50));
  EXPECT_TRUE(slow.timed_out);
  EXPECT_FALSE(slow.succeeded);
  run_process({"/bin/sleep", "1.3"}, {}, std::chrono::seconds(60));
  EXPECT_FALSE(std::filesystem::exists(folder / "survived"));
}

TEST(Machine, ReadsTheTightestQuotaOfEitherKindOfControlGroup) {
  const TempFolder root;
  for (const char* path : {"proc/self", "sys/fs/cgroup/a/b", "sys/fs/cgroup/cpu,cpuacct"})
    std::filesystem::create_directories(root / path);
  EXPECT_EQ(cpu_quota(root.path()), std::nullopt);
  write_file(root / "proc/self/cgroup", "0::/a/b\n");
  write_file(root / "sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  write_file(root / "sys/fs/cgroup/a/cpu.max", "750000 100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 7.5);
  EXPECT_THAT(
      (std::vector{cpus_within(96, 7.5), cpus_within(4, 7.5), cpus_within(4, 0.5), cpus_within(4, {})}),
      testing::ElementsAre(7, 4, 1, 4));
  write_file(root / "proc/self/cgroup", "4:cpu,cpuacct:/docker/1f\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root.path()), 2);
}

}  // namespace
}  // namespace kiln::test
