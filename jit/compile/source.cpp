#include "jit/compile/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string_view>

#include "jit/compile/directives.hpp"
#include "jit/compile/embedded.hpp"
#include "jit/compile/embedded_hash.hpp"
#include "jit/compile/outside_headers.hpp"
#include "jit/compile/plain.hpp"
#include "jit/support/hash.hpp"
#include "kiln/embed.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_depth = 64;
constexpr std::size_t max_bytes = std::size_t{16} << 20;
constexpr const char* constants_header = "kernel_templates/source/constants.hpp";

struct File {
  std::string name;  // as it was asked for, so that moving the sources changes no key
  std::string text;
  fs::path path = {};  // empty for an embedded one
};

std::optional<File> read_header(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  std::ifstream stream(path, std::ios::binary);
  if (!stream || fs::file_size(path, error) > max_bytes) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("{}: cannot be read, or is over 16 MiB", path.string()));
  }
  std::ostringstream text;
  text << stream.rdbuf();
  File file{{}, text.str(), fs::weakly_canonical(path, error)};
  if (file.text.starts_with("\xEF\xBB\xBF")) file.text.erase(0, 3);
  return file;
}

class Flattener {
 public:
  explicit Flattener(const std::vector<std::string>& include_dirs) : include_dirs_(include_dirs) {}

  void add(const std::string& header) {
    const std::optional<File> file = find(header, {});
    if (!file) {
      throw Error(
          ErrorKind::invalid_input,
          fmt::format(
              "kernel header '{}' was not found; add its folder to Options::include_dirs, or embed it "
              "with kiln_embed_kernels()",
              header));
    }
    expand(*file);
  }

  // Its name has no folder, so that it is the same from wherever it is asked for.
  void add(const PlainKernel& kernel) {
    std::error_code ignored;
    const fs::path path = fs::absolute(kernel.file.empty() ? "source" : kernel.file, ignored);
    std::optional<File> file = kernel.text.empty() ? read_header(path) : File{{}, kernel.text, path};
    if (!file) throw Error(ErrorKind::invalid_input, kernel.file + ": there is no such file of a kernel");
    expand(named(std::move(*file), path.filename()));
  }

  // As -include does.
  void force(const std::string& header) {
    std::error_code ignored;
    if (const std::optional<File> file = find(header, {{}, {}, fs::absolute("options", ignored)})) {
      expand(*file);
    } else {
      const std::string line = "#include " + string_literal(header);
      copy(line, directive_of(line));
    }
  }

  std::string take() {
    if (const std::string hash = outside_.hash(); !hash.empty()) text_ += "// " + hash + "\n";
    return std::move(text_);
  }

 private:
  [[nodiscard]] std::optional<File> find(std::string_view name, const File& includer) {
    const auto files = embedded_files();
    if (const auto it = std::ranges::find(files, name, &EmbeddedFile::name); it != files.end()) {
      return File{std::string(name), std::string(it->text)};
    }
    if (const fs::path path = includer.path.parent_path() / name; path.is_absolute()) {
      if (auto file = read_header(path))
        return named(std::move(*file), fs::path(includer.name).parent_path() / name);
    }
    for (const std::string& folder : include_dirs_) {
      if (auto file = read_header(fs::path(folder) / name)) return named(std::move(*file), name);
    }
    for (const fs::path& path : {fs::path(includer.name).parent_path() / name, fs::path(name)}) {
      const std::string normal = path.lexically_normal();
      if (auto text = find_program_source(normal)) return File{normal, std::move(*text)};
    }
    return std::nullopt;
  }

  // A file keeps its first name, and shares it with no other.
  File named(File file, const fs::path& wanted) {
    std::string name = wanted.lexically_normal();
    const auto is_taken = [&] {
      return std::ranges::count(embedded_files(), name, &EmbeddedFile::name) != 0 ||
             std::ranges::any_of(names_, [&](const auto& other) { return other.second == name; });
    };
    while (is_taken()) name += '~';
    file.name = names_.try_emplace(file.path, name).first->second;
    return file;
  }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by max_depth
  void expand(const File& file) {
    if (settled_.contains(file.name) || std::ranges::count(open_, file.name) != 0) return;
    if (open_.size() >= max_depth || text_.size() > max_bytes) {
      throw Error(ErrorKind::invalid_input,
                  file.name + ": includes nest over 64 deep, or add up to over 16 MiB");
    }
    open_.push_back(file.name);
    const auto mark = [&](int line) {
      text_ += fmt::format("#line {} {}\n", line, string_literal(file.name));
    };
    mark(1);
    bool once = false;
    bool in_comment = false;
    int number = 0;
    for (std::string_view rest = file.text; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      ++number;
      const Directive directive = in_comment ? Directive{} : directive_of(line);
      in_comment = comment_open_after(line, in_comment);
      if (directive.word == "pragma" && directive.rest.starts_with("once") && !once) {
        once = true;
        open_guard(file.name);
        mark(number + 1);
      } else if (const std::optional<File> included = included_by(directive, file)) {
        expand(*included);
        mark(number + 1);
        if (in_comment) text_ += "/*";
      } else {
        copy(line, directive);
      }
    }
    if (once) text_ += "#endif\n";
    open_.pop_back();
  }

  void copy(std::string_view line, const Directive& directive) {
    if (directive.word.starts_with("if")) ++conditionals_;
    if (directive.word == "endif") --conditionals_;
    const std::optional<std::string_view> name = directive.included_name();
    if (name) outside_.add(*name);
    // Left as it is, it might be found in a place that the key knows nothing of.
    text_ += name && directive.is_quoted() ? fmt::format("#include <{}>", *name) : line;
    text_ += '\n';
  }

  [[nodiscard]] std::optional<File> included_by(const Directive& directive, const File& includer) {
    const std::optional<std::string_view> name = directive.included_name();
    if (!name) return std::nullopt;
    return directive.is_quoted() ? find(*name, includer) : find(*name, {});
  }

  // Inside a conditional the compiler may skip this copy, so a later include must bring another.
  void open_guard(const std::string& name) {
    text_ += fmt::format("#ifndef KILN_ONCE_{0}\n#define KILN_ONCE_{0}\n", hash_text(name));
    if (conditionals_ == 0) settled_.insert(name);
  }

  const std::vector<std::string>& include_dirs_;
  std::string text_;
  std::vector<std::string> open_;
  std::map<fs::path, std::string> names_;
  std::set<std::string> settled_;
  int conditionals_ = 0;
  OutsideHeaders outside_;
};

// Those for the preprocessor are followed here, so that they mean the same to every compiler.
struct SortedOptions {
  std::vector<std::string> folders;
  std::string macros;
  std::vector<std::string> forced;
  std::vector<std::string> others;

  explicit SortedOptions(const std::vector<std::string>& options) {
    for (std::size_t i = 0; i < options.size(); ++i) {
      const auto value_after =
          [&](std::initializer_list<std::string_view> flags) -> std::optional<std::string> {
        for (const std::string_view flag : flags) {
          const std::string& option = options[i];
          if (option == flag && i + 1 < options.size()) return options[++i];
          if (option.starts_with(flag))
            return option.substr(std::min(option.size(), option.find_first_not_of("= ", flag.size())));
        }
        return std::nullopt;
      };
      if (const auto folder = value_after({"-I", "-isystem", "--include-path"})) {
        folders.push_back(*folder);
      } else if (const auto header = value_after({"-include", "--pre-include"})) {
        forced.push_back(*header);
      } else if (const auto defined = value_after({"-D", "--define-macro"})) {
        const std::size_t sign = defined->find('=');
        macros += define_line(defined->substr(0, sign),
                              sign == std::string::npos ? "1" : defined->substr(sign + 1));
      } else if (const auto undefined = value_after({"-U", "--undefine-macro"});
                 undefined && is_made_of(*undefined)) {
        macros += "#undef " + *undefined + "\n";
      } else {
        others.push_back(options[i]);
      }
    }
  }
};

std::string constant_exports(const Family& family) {
  if (family.plain && family.plain->language == Language::opencl) return {};
  std::string text;
  for (std::size_t i = 0; i < family.constants.size(); ++i) {
    const std::string& name = family.constants[i].name;
    if (!is_made_of(name, ":"))
      throw Error(ErrorKind::invalid_input, string_literal(name) + " cannot be the name of a constant");
    text += fmt::format("#line 1 \"the constant {0}\"\nKILN_EXPORT_CONSTANT({1}, {0})\n", name, i);
  }
  return text;
}

}  // namespace

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    literal += plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + '"';
}

bool is_made_of(std::string_view name, std::string_view signs) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || signs.find(c) != std::string_view::npos;
  });
}

std::string define_line(std::string_view name, std::string_view value) {
  const bool spills = std::ranges::any_of(value, [](unsigned char c) { return c < ' ' && c != '\t'; }) ||
                      value.substr(0, value.find_last_not_of(" \t") + 1).ends_with('\\') ||
                      comment_open_after(value, false);
  if (spills || !is_made_of(name, name.ends_with(')') ? "(), " : "")) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("{} = {} cannot be a macro, which is an identifier and one line of text",
                            string_literal(name.substr(0, 80)), string_literal(value.substr(0, 80))));
  }
  return fmt::format("#define {} {}\n", name, value);
}

std::string flatten(const std::vector<std::string>& headers, const std::vector<std::string>& include_dirs) {
  Flattener flattener(include_dirs);
  for (const std::string& header : headers) flattener.add(header);
  return flattener.take();
}

std::string family_source(const Family& family, const std::vector<std::string>& include_dirs) {
  if (is_only_headers(family)) return flatten(headers_of(family), include_dirs);
  auto [folders, macros, forced, others] = SortedOptions(family.compiler_options);
  std::string text = "#line 1 \"the compiler's options\"\n" + macros;
  for (const std::string& option : others) text += "// " + string_literal(option) + "\n";
  folders.insert(folders.end(), include_dirs.begin(), include_dirs.end());
  Flattener flattener(folders);
  for (const std::string& header : forced) flattener.force(header);
  if (family.plain) {
    text += "// " +
            embedded_hash({"kernel_templates/source/arguments.hpp", "kernel_templates/source/cuda.cuh"})
                .value_or("") +
            "\n";
    flattener.add(*family.plain);
  } else {
    if (!family.constants.empty()) flattener.add(constants_header);
    for (const std::string& header : headers_of(family)) flattener.add(header);
  }
  return text + flattener.take() + constant_exports(family);
}

Directions directions_of(const Family& family) {
  Directions directions{SortedOptions(family.compiler_options).others};
  if (family.plain) {
    directions.language = family.plain->language;
    directions.kernel = family.plain->name;
  }
  return directions;
}

std::string variant_exports(const Family& family, const Point& point, int stages) {
  const std::string alias = fmt::format("using KilnCode = {};\n", family.code(point));
  std::string origin = SortedOptions(family.compiler_options).macros;
  if (!family.constants.empty()) origin += fmt::format("#include \"{}\"\n", constants_header);
  for (const std::string& header : family.headers) origin += fmt::format("#include \"{}\"\n", header);
  std::string text = "#line 1 \"variant\"\n" + alias;
  const char* macro = family.runs_on == DeviceKind::gpu ? "KILN_EXPORT" : "KILN_EXPORT_CPU";
  for (int stage = 0; stage < stages; ++stage) text += fmt::format("{}_STAGE(KilnCode, {})\n", macro, stage);
  return text +
         fmt::format("{}_ORIGIN({})\n", macro, string_literal(origin + constant_exports(family) + alias));
}

}  // namespace kiln::detail
