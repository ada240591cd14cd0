#include "jit/compile/outside_headers.hpp"

#include <fstream>
#include <sstream>

#include "jit/compile/directives.hpp"
#include "jit/compile/library.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

}  // namespace

OutsideHeaders::OutsideHeaders() {
  std::istringstream flags(variable("KILN_CXXFLAGS"));
  for (std::string word; flags >> word;) {
    for (const std::string_view flag : {"-I", "-isystem", "-idirafter", "-include"}) {
      if (!word.starts_with(flag)) continue;
      std::string value = word.substr(flag.size());
      if (value.empty()) flags >> value;
      if (flag == "-include") {
        forced_.push_back(value);
      } else {
        folders_.emplace_back(value);
      }
    }
  }
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    std::istringstream list(variable(name));
    for (std::string folder; std::getline(list, folder, ':');) folders_.emplace_back(folder);
  }
  // The compiler runs in an empty folder.
  std::erase_if(folders_, [](const fs::path& folder) { return !folder.is_absolute(); });
}

// Every file of that name counts, so that the order of the folders need not be known.
void OutsideHeaders::add(std::string_view name) {
  std::vector<fs::path> files;
  const auto look_for = [&](const fs::path& wanted, const fs::path& beside) {
    if (wanted.is_absolute() || !beside.empty()) files.push_back(beside / wanted);
    for (const fs::path& folder : folders_) files.push_back(folder / wanted);
  };
  look_for(name, {});
  while (!files.empty()) {
    const fs::path file = std::move(files.back());
    files.pop_back();
    std::error_code error;
    if (!fs::is_regular_file(file, error) || !seen_.insert(fs::canonical(file, error)).second) continue;
    std::ifstream stream(file);
    std::string text;
    for (std::string line; std::getline(stream, line); text += line + '\n') {
      if (const auto included = directive_of(line).included_name()) look_for(*included, file.parent_path());
    }
    hashes_ += hash_text(text);
  }
}

void OutsideHeaders::add_forced() {
  for (const std::string& name : forced_) add(name);
}

std::string OutsideHeaders::hash() const { return hashes_.empty() ? "" : hash_text(hashes_); }

}  // namespace kiln::detail
