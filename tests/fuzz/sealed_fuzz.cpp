// Cache entries and bundles. Hardly any changed input passes a checksum, so each is also tried with its
// length and checksum made right, and as the contents of a sound envelope.
#include <string>

#include "jit/cache/archive.hpp"
#include "jit/cache/envelope.hpp"
#include "jit/cache/layout.hpp"
#include "jit/cache/record_set.hpp"
#include "jit/cache/survey.hpp"
#include "jit/tuner/changes.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/resealed.hpp"

namespace kiln::fuzz {
namespace {

using detail::EntryKind;

std::span<const std::byte> bytes_in(std::string_view text) { return std::as_bytes(std::span(text)); }

void allowing_damage(const auto& read) {
  try {
    read();
  } catch (const detail::BadEntry&) {
    return;
  }
}

void at_every_depth(EntryKind kind, std::string_view input, const auto& parse) {
  const std::string key(input.size() >= 56 ? input.substr(24, 32) : detail::bundle_key);
  allowing_damage([&] { parse(detail::unseal(kind, key, bytes_in(input))); });
  if (input.size() >= 72)
    allowing_damage([&] { parse(detail::unseal(kind, key, bytes_in(test::resealed(std::string(input))))); });
  allowing_damage([&] { parse(bytes_in(input)); });
}

// All that is done with a record before any code is loaded.
void use(const detail::Record& record) {
  const Bytes again = detail::encode(record);
  require(detail::encode(detail::decode_record(again)) == again);
  const std::filesystem::path folder = detail::problem_folder(record.key);
  require(detail::is_problem_folder(folder) && std::distance(folder.begin(), folder.end()) == 3);
  require(folder.filename().native().size() < 255);
  detail::describe_record(record, true);
  detail::changes_text(detail::key_changes(record.key, {.device = "CPU x 2"}));
  detail::compiler_change(record.compiler, "c++ 12");
}

}  // namespace

void entry(std::string_view input) {
  at_every_depth(EntryKind::binary, input, [](std::span<const std::byte> /*code*/) {});
  at_every_depth(EntryKind::record, input,
                 [](std::span<const std::byte> payload) { use(detail::decode_record(payload)); });
}

void bundle(std::string_view input) {
  at_every_depth(EntryKind::bundle, input, [](std::span<const std::byte> payload) {
    const detail::Bundle read = detail::decode_bundle(payload);
    detail::RecordSet merged;
    for (const detail::Record& record : read.records) {
      use(record);
      merged.add(record);
    }
    require(merged.all().size() <= read.records.size());
    for (const auto& [key, binary] : read.binaries) require(detail::is_digest(key));
  });
}

}  // namespace kiln::fuzz
