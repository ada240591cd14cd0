#include <algorithm>
#include <map>
#include <vector>

#include "jit/compile/embedded.hpp"
#include "jit/compile/embedded_hash.hpp"
#include "jit/support/hash.hpp"

namespace kiln::detail {
namespace {

struct Digest {
  std::string hash;
  std::vector<std::string_view> includes;
};

// Every quoted name of a template counts as included, whatever comment or condition surrounds it.
Digest digest_of(std::string_view text) {
  constexpr std::string_view start = "\"kernel_templates/";
  Digest digest{hash_text(text)};
  for (std::size_t at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1))
    digest.includes.push_back(text.substr(at + 1, text.find('"', at + 1) - at - 1));
  return digest;
}

const Digest* find_digest(std::string_view name) {
  static thread_local std::map<std::string_view, Digest> known;
  if (const auto found = known.find(name); found != known.end()) return &found->second;
  const auto files = embedded_files();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  return file == files.end() ? nullptr : &known.emplace(file->name, digest_of(file->text)).first->second;
}

}  // namespace

std::optional<std::string> embedded_hash(const std::vector<std::string>& headers) {
  std::vector<std::string_view> names(headers.begin(), headers.end());
  std::string hashes;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Digest* digest = find_digest(names[i]);
    if (digest == nullptr) return std::nullopt;
    hashes += digest->hash;
    for (const std::string_view included : digest->includes) {
      if (std::ranges::count(names, included) == 0) names.push_back(included);
    }
  }
  return hash_text(hashes);
}

}  // namespace kiln::detail
