#include "jit/worker/journal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <fstream>

#include "jit/cache/file_io.hpp"
#include "jit/measure/rig.hpp"
#include "jit/worker/marker.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// A later format must take another suffix, since this one replaces a note that it cannot read.
constexpr std::string_view note_heading = "kiln journal 1";
constexpr int most_strikes = 2;
constexpr std::chrono::hours strikes_last{24};

}  // namespace

Journal::Journal(fs::path folder, double limit_s)
    : folder_(std::move(folder)), limit_s_(std::min(limit_s, 1e9)) {}

fs::path Journal::file_of(const std::string& key) const { return folder_ / (key + ".note"); }

std::optional<Journal::Note> Journal::read(const std::string& key) const {
  if (const auto found = notes_.find(key); found != notes_.end()) return found->second;
  if (folder_.empty()) return std::nullopt;
  std::ifstream file(file_of(key));
  file.imbue(std::locale::classic());
  std::array<char, 4096> text{};
  Note note;
  if (!file.getline(text.data(), text.size()) || text.data() != note_heading ||
      !(file >> note.strikes >> note.limit_s >> std::ws)) {
    return std::nullopt;
  }
  note.why.assign(text.data(), static_cast<std::size_t>(file.read(text.data(), text.size()).gcount()));
  std::error_code error;
  const auto written = fs::last_write_time(file_of(key), error);
  if (note.strikes != 0 && (error || fs::file_time_type::clock::now() - written > strikes_last))
    return std::nullopt;
  note.strikes = std::clamp(note.strikes, 0, most_strikes);
  return note;
}

void Journal::write(const std::string& key, const Note& note) {
  const std::string text = fmt::format("{}\n{} {}\n{}", note_heading, note.strikes, note.limit_s, note.why);
  try {
    if (!folder_.empty()) {
      std::error_code ignored;
      fs::create_directory(folder_, folder_.parent_path(), ignored);
      replace_file(file_of(key), std::as_bytes(std::span(text)), Permissions::owner_writes);
      return;
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the store warns of such a folder
  }
  notes_[key] = note;
}

std::optional<std::string> Journal::objection(const std::string& key) {
  const std::optional<Note> note = read(key);
  if (!note || (note->strikes != 0 && note->strikes < most_strikes)) return std::nullopt;
  if (note->strikes != 0) return note->why;
  if (!is_fatal(note->why) || (note->why.starts_with(hung) && limit_s_ > note->limit_s)) return std::nullopt;
  return note->why + ". It is not run again, until the kernel changes or the cache is cleared";
}

void Journal::condemn(const std::string& key, const std::string& why) { write(key, {0, limit_s_, why}); }

void Journal::acquit(const std::string& key) {
  if (!read(key)) return;
  std::error_code ignored;
  if (notes_.erase(key) == 0) fs::remove(file_of(key), ignored);
}

void Journal::review_deaths() {
  for (const auto& [key, state] : Marker::collect(folder_)) {
    if (state == Marker::State::crashed || state == Marker::State::hung) {
      condemn(key, fmt::format("{} in a process that had no worker",
                               state == Marker::State::hung ? hung : crashed));
      continue;
    }
    const std::optional<Note> old = read(key);
    if (old && old->strikes == 0) continue;
    const int strikes = state == Marker::State::slow ? most_strikes : 1 + (old ? old->strikes : 0);
    write(key, {strikes, limit_s_, "processes ended while they ran it, so it is left out for a day"});
  }
}

}  // namespace kiln::detail
