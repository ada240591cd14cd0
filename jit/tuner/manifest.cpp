#include "jit/tuner/manifest.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <system_error>

#include "jit/cache/file_io.hpp"
#include "jit/cache/manifest_text.hpp"
#include "jit/cache/turn.hpp"
#include "jit/tuner/buckets.hpp"
#include "kiln/error.hpp"
#include "kiln/files.hpp"
#include "kiln/manifest.hpp"

namespace kiln {
namespace {

constexpr double manifest_wait_s = 10;
constexpr int manifest_attempts = 8;
constexpr std::size_t header_within = 65536;

// Throws std::system_error.
std::string start_of_file(const std::string& file, std::size_t most) {
  const detail::OpenFile input(file, O_RDONLY | O_NONBLOCK);
  const Bytes bytes = input.read_start(std::min<std::uint64_t>(input.size(), most));
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string manifest_so_far(const std::string& file) {
  std::error_code ignored;
  if (std::filesystem::is_other(file, ignored))
    throw Error(ErrorKind::invalid_input, "it is a pipe or a device");
  try {
    return start_of_file(file, detail::largest_manifest + 1);
  } catch (const std::system_error& error) {
    if (error.code().value() == ENOENT || error.code().value() == ESTALE) return {};
    throw;
  }
}

// The lines that `text` lacks.
std::string lines_to_add(const std::string& text, std::vector<Request> requests) {
  std::erase_if(requests, [&](const Request& request) {
    return text.find("\n" + detail::manifest_line(request) + "\n") != std::string::npos;
  });
  // Parsing finds those that an editor has changed, and refuses a file that is none of kiln's.
  if (!requests.empty() && !text.empty()) {
    for (const detail::ManifestEntry& entry : detail::parse_manifest(text))
      std::erase(requests, entry.request);
  }
  std::string lines;
  for (const Request& request : requests) lines += detail::manifest_line(request) + "\n";
  return lines;
}

// Where locks do not work, another writer may undo this one's change, so it looks again afterwards.
void add_to_manifest(const std::string& file, const std::vector<Request>& requests) {
  for (int attempt = 0; !lines_to_add(manifest_so_far(file), requests).empty(); ++attempt) {
    if (attempt == manifest_attempts) throw Error(ErrorKind::failed, "other processes keep replacing it");
    const detail::Turn turn(
        std::filesystem::weakly_canonical(std::filesystem::absolute(file)) += detail::turn_suffix,
        manifest_wait_s);
    std::string text = manifest_so_far(file);
    const std::string lines = lines_to_add(text, requests);
    if (lines.empty()) return;
    if (text.empty()) text = detail::manifest_header;
    if (!text.ends_with('\n')) text += '\n';
    if (text.size() + lines.size() > detail::largest_manifest)
      throw Error(ErrorKind::failed, "it has reached 16 MiB");
    write_file_atomically(file, text + lines);
  }
}

// Empty if the library can make its task. Throws if one of its fields is wrong.
std::string why_not_built_in(const Request& request) {
  const auto complaint = [](const auto& look_up) -> std::string {
    try {
      look_up();
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  std::string why =
      complaint([&] { return std::pair(&find_operation(request.op), &find_format(request.quant)); });
  if (!why.empty()) return why;
  make_task({request.op, request.quant, request.fields});
  return complaint([&] { return make_task(request); });
}

void add_entry(Model& model, const detail::ManifestEntry& entry) {
  try {
    if (const std::string why = why_not_built_in(entry.request); !why.empty()) {
      model.skipped.push_back({detail::manifest_line(entry.request),
                               why + " (a program's own kernels are tuned and prebuilt by that program)"});
      return;
    }
    Request request = entry.request;
    request.op = find_operation(request.op).name;
    request.quant = find_format(request.quant).name;
    const std::int64_t extent = make_task(request).extent.max;
    model.problems.push_back({std::move(request), std::max<std::int64_t>(extent, 1)});
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("line {}: {}", entry.line, error.what()));
  }
}

}  // namespace

void detail::note_in_manifest(const Options& options, const Task& task) {
  if (options.manifest.empty()) return;
  try {
    add_to_manifest(options.manifest, requests_of(task));
  } catch (const std::runtime_error& error) {
    if (options.log)
      options.log(LogLevel::warning,
                  fmt::format("cannot add to the manifest {}: {}", options.manifest, error.what()));
  }
}

std::vector<Request> requests_of(const Task& task) {
  std::vector<std::string> kernels;
  std::istringstream scope(task.scope);
  for (std::string name; std::getline(scope, name, ';');) {
    if (std::ranges::count(kernels, name) == 0) kernels.push_back(name);
  }
  std::vector<Request> requests;
  for (const std::int64_t extent : detail::bucket_extents(task.extent)) {
    Fields fields = {{task.extent_name, extent}};
    fields.insert(fields.end(), task.shape.begin(), task.shape.end());
    fields.insert(fields.end(), task.settings.begin(), task.settings.end());
    requests.push_back({task.op, task.quant, std::move(fields), kernels});
  }
  return requests;
}

bool is_manifest(const std::string& file) {
  std::error_code ignored;
  try {
    return std::filesystem::is_regular_file(file, ignored) &&
           detail::starts_like_manifest(start_of_file(file, header_within));
  } catch (const std::system_error&) {
    return false;
  }
}

Model read_manifest(const std::string& file) {
  try {
    Model model{.name = std::filesystem::path(file).filename()};
    for (const detail::ManifestEntry& entry :
         detail::parse_manifest(start_of_file(file, detail::largest_manifest + 1)))
      add_entry(model, entry);
    return model;
  } catch (const std::runtime_error& error) {
    throw Error(ErrorKind::invalid_input, fmt::format("{}: {}", file, error.what()));
  }
}

}  // namespace kiln
