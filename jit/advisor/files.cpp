// An advisor on disk.
#include <filesystem>

#include "jit/advisor/stored.hpp"
#include "jit/cache/folder.hpp"
#include "jit/cache/layout.hpp"
#include "jit/formats/text.hpp"
#include "kiln/files.hpp"

namespace kiln::advisor {

using detail::EntryKind;

namespace {

std::string file_in(const std::string& cache) {
  return folder_in(cache) + "/" + std::string(detail::advisor_name);
}

std::string as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// What cannot be read, and yet is not damaged, may be a newer kiln's advisor.
void check_replaceable(const std::string& file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return;
  try {
    knowledge_from(as_text(detail::read_sealed(EntryKind::advisor, detail::bundle_key, file)), file);
  } catch (const detail::BadEntry& bad) {
    if (bad.is_protected()) detail::refuse_file(file, std::string(bad.what()) + ". It is left as it is");
  } catch (const Error& error) {
    refuse(std::string(error.what()) + ". It is left as it is");
  }
}

}  // namespace

bool is_sealed(std::string_view bytes) { return bytes.starts_with("KILN\r"); }

std::string opened(std::string bytes, EntryKind kind, std::string_view name) {
  const std::size_t start = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (start != std::string::npos && bytes[start] == '{') return detail::decode_text(std::move(bytes), name);
  try {
    return as_text(detail::unseal(kind, detail::bundle_key, std::as_bytes(std::span(bytes))));
  } catch (const detail::BadEntry& error) {
    detail::refuse_file(name, error.what());
  }
}

void write_sealed(const std::string& file, EntryKind kind, std::string_view json) {
  write_file_atomically(file, detail::seal(kind, detail::bundle_key, std::as_bytes(std::span(json))));
}

std::string folder_in(const std::string& cache) {
  if (cache.empty()) refuse("there is no cache folder to keep the advisor's files in");
  return cache + "/" + std::string(detail::advisor_folder);
}

void make_folder_in(const std::string& cache) {
  const std::string folder = folder_in(cache);
  try {
    detail::Folder(cache).make_folder(folder);
  } catch (const std::system_error& error) {
    throw Error(ErrorKind::failed, "cannot make " + folder + ": " + error.code().message());
  }
}

std::string read_in_cache(const std::string& file) { return as_text(detail::Folder::read_learned(file)); }

std::string Advisor::to_json() const { return knowledge_json(*knowledge_); }

Advisor Advisor::from_json(std::string_view text) {
  return Advisor(knowledge_from(text, "the advisor's JSON"));
}

void Advisor::save(const std::string& file) const {
  check_replaceable(file);
  write_sealed(file, EntryKind::advisor, to_json());
}

Advisor Advisor::load(const std::string& file) {
  return Advisor(knowledge_from(opened(detail::read_bytes(file), EntryKind::advisor, file), file));
}

std::string Advisor::save_in(const std::string& cache) const {
  make_folder_in(cache);
  detail::Folder::set_aside_if_damaged(file_in(cache));
  save(file_in(cache));
  return file_in(cache);
}

Advisor Advisor::load_or_default(const std::string& cache,
                                 const std::function<void(const std::string&)>& warn) {
  std::error_code ignored;
  if (cache.empty() || !std::filesystem::exists(file_in(cache), ignored)) return pretrained();
  std::string fault;
  try {
    return Advisor(knowledge_from(read_in_cache(file_in(cache)), file_in(cache)));
  } catch (const detail::BadEntry& bad) {
    fault = file_in(cache) + ": " + bad.what();
  } catch (const Error& error) {
    fault = error.what();
  }
  if (!warn) refuse(fault);
  warn(fault + "; using the pretrained advisor");
  return pretrained();
}

}  // namespace kiln::advisor
