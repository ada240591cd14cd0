#include "jit/cache/manifest_text.hpp"
#include "tests/fuzz/fuzz.hpp"

void kiln::fuzz::manifest(std::string_view input) {
  std::vector<detail::ManifestEntry> entries;
  allowing_refusal([&] { entries = detail::parse_manifest(input); });
  for (const detail::ManifestEntry& entry : entries) {
    const std::string line = detail::manifest_line(entry.request);
    // Escapes can take a line past the limit.
    if (line.size() <= detail::longest_manifest_line)
      require(detail::parse_manifest(std::string(detail::manifest_header) + "\n" + line).at(0).request ==
              entry.request);
    allowing_refusal([&] { make_task(entry.request); });
  }
}
