#include "jit/compile/host_compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <iterator>
#include <mutex>
#include <optional>
#include <sstream>

#include "jit/compile/directions.hpp"
#include "jit/compile/gcc_build.hpp"
#include "jit/compile/outside_headers.hpp"
#include "jit/compile/process.hpp"
#include "jit/compile/scratch.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::chrono::seconds time_limit{120};
// Precompiling costs about what it saves on two compiles.
constexpr int compiles_before_precompiling = 2;

Words words_of(const char* text) {
  std::istringstream stream(text != nullptr ? text : "");
  return {std::istream_iterator<std::string>(stream), {}};
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A variable holds a path, which may have spaces in it, or a command such as "ccache g++".
Words find_command() {
  for (const char* variable : {"KILN_CXX", "CXX"}) {
    const char* value = std::getenv(variable);
    Words words = words_of(value);
    if (words.empty()) continue;
    if (const auto whole = find_program(value)) return {*whole};
    const auto first = find_program(words.front());
    if (!first) {
      throw Error(ErrorKind::unavailable,
                  fmt::format("the C++ compiler '{}' that ${} names was not found", value, variable));
    }
    words.front() = *first;
    return words;
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (const auto found = find_program(name)) return {*found};
  }
  throw Error(ErrorKind::unavailable,
              "no C++ compiler (c++, g++ or clang++) is on the PATH; install one, or set CXX");
}

// The version, vendor, target and configuration, without the lines that say where it is installed.
std::string exact_build(const Words& command) {
  if (auto known = command.size() == 1 ? gcc_build(command.front()) : std::nullopt) return *known;
  const Outcome outcome = run_process(command + Words{"-v"}, {}, std::chrono::seconds(20));
  if (!outcome.succeeded || outcome.output.find("version") == std::string::npos) {
    throw Error(
        ErrorKind::unavailable,
        fmt::format("{} does not work as a C++ compiler; set CXX to g++ or clang++", command.front()));
  }
  std::string build;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("version") != std::string::npos || line.starts_with("Target:")) build += line + "\n";
  }
  return build;
}

Words users_flags() {
  Words flags = words_of(std::getenv("KILN_CXXFLAGS"));
  for (const std::string& flag : flags) {
    if (!flag.starts_with("-m") || flag.starts_with("-mtune=") || flag.starts_with("-mno-") ||
        flag == "-mllvm")
      continue;
    throw Error(ErrorKind::invalid_input,
                fmt::format("$KILN_CXXFLAGS has {}, which would make binaries need more than their "
                            "target says; choose the instruction set with the device, as in cpu:avx2",
                            flag));
  }
  return flags;
}

bool is_machines_fault(const Outcome& outcome) {
  constexpr std::array signs = {"No space left",
                                "Disk quota exceeded",
                                "Killed signal",
                                "command: Killed",
                                "out of memory",
                                "Cannot allocate memory",
                                "Resource temporarily unavailable"};
  return outcome.killed || (!outcome.succeeded && std::ranges::any_of(signs, [&](const char* sign) {
           return outcome.output.find(sign) != std::string::npos;
         }));
}

bool uses_openmp(const std::string& source) {
  return source.find("pragma omp") != std::string::npos || source.find("<omp.h>") != std::string::npos;
}

void write_text(const fs::path& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  if (!file)
    throw Error(ErrorKind::out_of_memory, fmt::format("cannot write {}; is the disk full?", path.string()));
}

Bytes read_bytes(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  Bytes bytes(error ? 0 : size);
  std::ifstream file(path, std::ios::binary);
  return file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()))
             ? bytes
             : Bytes{};
}

class HostCompiler final : public Compiler {
 public:
  HostCompiler(const Words& flags, std::string heavy_header) : heavy_header_(std::move(heavy_header)) {
    const Words command = find_command();
    const Words all_flags =
        Words{"-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing"} + flags +
        users_flags();
    command_ = command + all_flags;
    identity_ =
        fmt::format("{}{}", exact_build(command), fmt::join(command_.begin() + 1, command_.end(), " "));
    OutsideHeaders forced;
    forced.add_forced();
    if (const std::string hash = forced.hash(); !hash.empty()) identity_ += " headers=" + hash;
  }

  [[nodiscard]] std::string identity() const override { return identity_; }

  Bytes compile(const std::string& source) override { return compile_as(source, {}); }

  Bytes compile_as(const std::string& source, const Directions& directions) override {
    if (directions.language.value_or(Language::c) != Language::c)
      return Compiler::compile_as(source, directions);
    try {
      return compile_text(source, directions);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::bad_variant) check_that_it_works();
      throw;
    }
  }

  void warm_up() override { precompile(); }

 private:
  // A driver can answer -v and still lack its compiler proper, its linker or C++20. That is no variant's
  // fault.
  void check_that_it_works() {
    std::call_once(probed_, [&] {
      try {
        compile_text("template <auto V> concept Any = true;\nint probe() { return Any<1>; }\n");
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::bad_variant) why_broken_ = error.what();
      }
    });
    if (why_broken_.empty()) return;
    throw Error(ErrorKind::unavailable,
                fmt::format("{} cannot build even a trivial C++20 file: {}", command_.front(), why_broken_));
  }

  Bytes compile_text(const std::string& source, const Directions& directions = {}) {
    std::call_once(made_scratch_, [&] { scratch_.emplace(); });
    const int number = started_++;
    const bool precompiled =
        directions.is_usual() && (precompiled_ || (number >= compiles_before_precompiling && precompile()));

    // Each compile has a folder, so that the names which end up in the binary are always the same.
    const fs::path folder = scratch_->path() / std::to_string(number);
    std::error_code ignored;
    fs::create_directory(folder, ignored);
    write_text(folder / "variant.cpp", source);
    Words command =
        command_ + Words{"-pipe", "-shared", "-Wl,--as-needed", "variant.cpp", "-o", "variant.so"};
    if (directions.language && uses_openmp(source)) command.emplace_back("-fopenmp");
    command = command + directions.options;
    Outcome outcome =
        run_process(precompiled ? command + Words{"-include", "../heavy.h"} : command, folder, time_limit);
    // The source did not ask for that header, and may use one of its names.
    if (precompiled && !outcome.succeeded && !outcome.timed_out)
      outcome = run_process(command, folder, time_limit);
    Bytes binary = read_bytes(folder / "variant.so");
    fs::remove_all(folder, ignored);

    if (outcome.timed_out) throw Error(ErrorKind::bad_variant, "compiling took over 120 seconds");
    if (is_machines_fault(outcome)) {
      throw Error(ErrorKind::out_of_memory, "the compiler was killed or ran out of room: " + outcome.output);
    }
    if (!outcome.succeeded) throw Error(ErrorKind::bad_variant, "it does not compile:\n" + outcome.output);
    if (binary.empty()) throw Error(ErrorKind::bad_variant, "the compiler left no binary\n" + outcome.output);
    return binary;
  }

  bool precompile() {
    if (heavy_header_.empty()) return false;
    std::call_once(made_scratch_, [&] { scratch_.emplace(); });
    std::call_once(tried_precompiling_, [&] {
      // Without stdarg.h in it, clang 19 finds __builtin_va_list twice in a source that includes stdio.h.
      write_text(scratch_->path() / "heavy.h",
                 fmt::format("#include <stdarg.h>\n#include <{}>\n", heavy_header_));
      const Words command = command_ + Words{"-x", "c++-header", "heavy.h", "-o", "heavy.h.gch"};
      precompiled_ = run_process(command, scratch_->path(), time_limit).succeeded;
    });
    return precompiled_;
  }

  std::string heavy_header_;
  Words command_;
  std::string identity_;
  std::once_flag made_scratch_;
  std::optional<ScratchFolder> scratch_;
  std::once_flag tried_precompiling_;
  std::atomic<bool> precompiled_ = false;
  std::once_flag probed_;
  std::string why_broken_;
  std::atomic<int> started_ = 0;
};

}  // namespace

std::unique_ptr<Compiler> make_host_compiler(const std::vector<std::string>& flags,
                                             std::string heavy_header) {
  return std::make_unique<HostCompiler>(flags, std::move(heavy_header));
}

}  // namespace kiln::detail
