#include <map>
#include <mutex>
#include <set>

#include "kiln/embed.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

struct ProgramSources {
  std::mutex mutex;
  std::map<std::string, std::set<std::string>> texts;
};

// Never destroyed, since background tuning may go on while the program exits.
ProgramSources& program_sources() {
  static auto* const sources = new ProgramSources;
  return *sources;
}

}  // namespace

void add_program_source(std::string_view name, std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  ProgramSources& sources = program_sources();
  const std::scoped_lock lock(sources.mutex);
  sources.texts[std::string(name)].emplace(text);
}

std::optional<std::string> find_program_source(const std::string& name) {
  ProgramSources& sources = program_sources();
  const std::scoped_lock lock(sources.mutex);
  const auto found = sources.texts.find(name);
  if (found == sources.texts.end()) return std::nullopt;
  if (found->second.size() > 1) {
    throw Error(ErrorKind::invalid_input,
                "this program embeds different kernel headers named '" + name +
                    "'; give kiln_embed_kernels() a BASE_DIR that tells them apart");
  }
  return *found->second.begin();
}

}  // namespace kiln::detail
