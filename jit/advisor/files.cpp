// An advisor on disk.
#include <sys/stat.h>

#include <filesystem>

#include "jit/advisor/stored.hpp"
#include "jit/formats/text.hpp"
#include "kiln/files.hpp"

namespace kiln::advisor {

using detail::EntryKind;

namespace {

std::string file_in(const std::string& cache) { return folder_in(cache) + "/advisor.kiln"; }

}  // namespace

bool is_sealed(std::string_view bytes) { return bytes.starts_with("KILN\r"); }

std::string opened(std::string bytes, EntryKind kind, std::string_view name) {
  const std::size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != std::string::npos && bytes[start] == '{') return detail::decode_text(std::move(bytes), name);
  try {
    const Bytes json = detail::unseal(kind, detail::bundle_key, std::as_bytes(std::span(bytes)));
    return {reinterpret_cast<const char*>(json.data()), json.size()};
  } catch (const detail::BadEntry& error) {
    detail::refuse_file(name, error.what());
  }
}

void write_sealed(const std::string& file, EntryKind kind, std::string_view json) {
  write_file_atomically(file, detail::seal(kind, detail::bundle_key, std::as_bytes(std::span(json))));
}

std::string folder_in(const std::string& cache) {
  if (cache.empty()) refuse("there is no cache folder to keep the advisor's files in");
  return cache + "/advisor";
}

void make_folder(const std::string& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (folder.empty() || fs::is_directory(folder, error)) return;
  make_folder(fs::path(folder).parent_path());
  // Whatever the umask: a cache that others can write is not used.
  if (::mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST)
    throw Error(ErrorKind::failed, "cannot make " + folder + ": " + std::generic_category().message(errno));
}

std::string Advisor::to_json() const { return knowledge_json(*knowledge_); }

Advisor Advisor::from_json(std::string_view text) {
  return Advisor(knowledge_from(text, "the advisor's JSON"));
}

void Advisor::save(const std::string& file) const { write_sealed(file, EntryKind::advisor, to_json()); }

Advisor Advisor::load(const std::string& file) {
  return Advisor(knowledge_from(opened(detail::read_bytes(file), EntryKind::advisor, file), file));
}

std::string Advisor::save_in(const std::string& cache) const {
  make_folder(folder_in(cache));
  save(file_in(cache));
  return file_in(cache);
}

Advisor Advisor::load_or_default(const std::string& cache,
                                 const std::function<void(const std::string&)>& warn) {
  std::error_code ignored;
  if (cache.empty() || !std::filesystem::exists(file_in(cache), ignored)) return pretrained();
  try {
    return load(file_in(cache));
  } catch (const Error& error) {
    if (!warn) throw;
    warn(std::string(error.what()) + "; using the pretrained advisor");
    return pretrained();
  }
}

}  // namespace kiln::advisor
