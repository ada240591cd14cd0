#include "jit/formats/header_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr int format_version = 1;  // kiln::dispatch_version

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_letter(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
bool is_unsafe(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\\'; }

// "matmul q4_k n=64" gives matmul_q4_k_n64.
std::string identifier(std::string_view text) {
  std::string name =
      text.empty() || !is_word_letter(text[0]) || is_digit(text[0]) || text[0] == '_' ? "op_" : "";
  for (const char c : text) {
    if (is_word_letter(c) && c != '_') {
      name += c;
    } else if (c != '=' && !name.ends_with('_')) {
      name += '_';
    }
  }
  while (name.ends_with('_')) name.pop_back();
  return name;
}

// Devices' names come from files, and must not end the comment or continue it.
std::string comment(std::string text) {
  std::ranges::replace_if(text, is_unsafe, ' ');
  return "// " + text + "\n";
}

void check_namespace(std::string_view whole) {
  for (std::string_view rest = whole;;) {
    const std::string_view part = rest.substr(0, rest.find("::"));
    if (part.empty() || is_digit(part[0]) || !std::ranges::all_of(part, is_word_letter)) {
      throw Error(ErrorKind::invalid_input,
                  fmt::format("'{}' is no name for a namespace; try one like tuned or my::kernels", whole));
    }
    if (part.size() == rest.size()) return;
    rest.remove_prefix(part.size() + 2);
  }
}

std::string include_line(const std::string& header) {
  if (header.empty() || std::ranges::any_of(header, is_unsafe) || header.find('"') != std::string::npos)
    throw Error(ErrorKind::invalid_input, fmt::format("'{}' cannot be named in an #include", header));
  return fmt::format("#include \"{}\"\n", header);
}

// True in a file that is compiled for this instruction set or a better one.
std::string_view condition_of(const std::string& target) {
  if (target == "avx512vnni") return "defined(KILN_SIMD_AVX512) && defined(KILN_SIMD_DOT)";
  if (target == "avx512") return "defined(KILN_SIMD_AVX512)";
  if (target == "avxvnni") return "defined(KILN_SIMD_DOT) && !defined(KILN_SIMD_NEON)";
  if (target == "avx2") return "defined(KILN_SIMD_AVX2) || defined(KILN_SIMD_AVX512)";
  if (target == "neon-dotprod") return "defined(KILN_SIMD_NEON) && defined(KILN_SIMD_DOT)";
  return {};
}

class Writer {
 public:
  explicit Writer(const Exported& exported) : exported_(exported) {}

  std::string variants() {
    std::string text;
    for (const ExportedProblem& problem : exported_.problems) {
      const std::string name = unique(identifier(problem.label));
      text += fmt::format("\n{}inline constexpr auto {} =\n    {};\n", comment(problem.label), name,
                          problem.value);
      for (const ExportedTarget& target : exported_.targets) text += variants_of(problem, name, target);
    }
    return text;
  }

  // These two come after variants().
  std::string cpu_dispatch() {
    std::string chain;
    const ExportedTarget* least = nullptr;
    for (const ExportedTarget& target : exported_.targets) {
      if (target.arch != 0) continue;
      least = &target;
      if (condition_of(target.name).empty()) break;
      chain += fmt::format("#{} {}\n{}", chain.empty() ? "if" : "elif", condition_of(target.name),
                           dispatch("Cpu", picks_[target.name]));
    }
    if (least == nullptr) return {};
    const std::string last = dispatch("Cpu", picks_[least->name]);
    if (chain.empty()) return "\n" + last;
    std::string hint;
    if (!condition_of(least->name).empty()) {
      hint = fmt::format(
          "#if !defined(__CUDACC__)\n#pragma message(\"kiln: these CPU variants were tuned for {}, and are "
          "slower "
          "without {}\")\n#endif\n",
          least->name, fmt::join(least->flags, " "));
    }
    return fmt::format("\n{}#else\n{}{}#endif\n", chain, hint, last);
  }

  std::string gpu_dispatch() {
    std::vector<std::string> all;
    for (const ExportedTarget& target : exported_.targets) {
      if (target.arch != 0) std::ranges::copy(picks_[target.name], std::back_inserter(all));
    }
    return all.empty() ? "" : "\n" + dispatch("Gpu", all);
  }

 private:
  std::string unique(const std::string& wanted) {
    std::string name = wanted;
    for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
    return name;
  }

  std::string variants_of(const ExportedProblem& problem, const std::string& name,
                          const ExportedTarget& target) {
    const auto found = problem.variants.find(target.name);
    if (found == problem.variants.end()) return {};
    std::string text;
    for (const auto& [extent, variant] : found->second) {
      const std::string alias =
          unique(identifier(fmt::format("{} {} {}={}", name, target.name, problem.extent_name, extent)));
      text += fmt::format("{}using {} = kiln::Variant<\n    {},\n    kiln::Fixed<{}>>;\n",
                          comment(variant.remark), alias, variant.arguments, name);
      const bool is_last = extent == found->second.rbegin()->first;
      picks_[target.name].push_back(fmt::format("kiln::Pick<{}, {}{}>", alias,
                                                is_last ? "kiln::any_extent" : std::to_string(extent),
                                                target.arch != 0 ? fmt::format(", {}", target.arch) : ""));
    }
    return text;
  }

  static std::string dispatch(std::string_view name, const std::vector<std::string>& picks) {
    return fmt::format("using {} = kiln::Dispatch<\n    {}>;\n", name, fmt::join(picks, ",\n    "));
  }

  const Exported& exported_;
  std::set<std::string> names_;
  std::map<std::string, std::vector<std::string>> picks_;
};

}  // namespace

std::string header_text(const Exported& exported, const std::string& name_space,
                        const std::vector<std::string>& includes) {
  check_namespace(name_space);
  std::string text =
      "// Variants that kiln chose. A program built from them needs kiln's headers, and none of its "
      "libraries.\n//\n";
  for (const ExportedTarget& target : exported.targets) {
    text += target.arch != 0
                ? fmt::format("//   {0}::Gpu::launch<Op>(problem, args, stream)  nvcc -std=c++20 -arch={1}\n",
                              name_space, target.name)
                : fmt::format(
                      "//   {}::Cpu::launch<Op>(problem, args)  c++ -std=c++20 -O2 -fno-strict-aliasing "
                      "-ffp-contract=fast -fopenmp {}\n",
                      name_space, fmt::join(target.flags, " "));
  }
  text += "#pragma once\n\n" + include_line("kiln/dispatch.hpp");
  for (const std::string& header : exported.headers) text += include_line(header);
  for (const std::string& header : includes) text += include_line(header);
  text += fmt::format(
      "\nstatic_assert(kiln::dispatch_version >= {0}, \"this header has format version {0}; upgrade "
      "kiln\");\n"
      "\nnamespace {1} {{\n",
      format_version, name_space);
  Writer writer(exported);
  text += writer.variants();
  text += writer.cpu_dispatch();
  text += writer.gpu_dispatch();
  return text + fmt::format("\n}}  // namespace {}\n", name_space);
}

}  // namespace kiln::detail
