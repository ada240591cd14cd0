#include "jit/cache/bundle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <system_error>

#include "jit/cache/archive.hpp"
#include "jit/cache/envelope.hpp"
#include "kiln/error.hpp"
#include "kiln/files.hpp"

namespace kiln::detail {
namespace {

Bundle decode_named(const std::string& name, const auto& payload) {
  try {
    return decode_bundle(payload());
  } catch (const BadEntry& bad) {
    const bool damaged = bad.fault() == BadEntry::Fault::damaged;
    throw Error(ErrorKind::invalid_input,
                fmt::format("cannot read the bundle {}: {}{}", name, bad.what(),
                            damaged ? "; copy it again, or make a new one with `kiln prebuild`" : ""));
  }
}

}  // namespace

Bundle read_bundle(const std::string& file) {
  return decode_named(file, [&] { return read_sealed(EntryKind::bundle, bundle_key, file); });
}

Bundle read_bundle_image(std::span<const std::byte> image, const std::string& name) {
  return decode_named(name, [&] { return unseal(EntryKind::bundle, bundle_key, image); });
}

Bundle read_bundles(const Options& options) {
  Bundle all;
  const auto add = [&](Bundle bundle) {
    std::ranges::move(bundle.records, std::back_inserter(all.records));
    all.binaries.merge(bundle.binaries);
  };
  for (const std::string& file : options.bundles) add(read_bundle(file));
  for (std::size_t i = 0; i < options.bundle_images.size(); ++i)
    add(read_bundle_image(options.bundle_images[i], fmt::format("in bundle_images[{}]", i)));
  return all;
}

Bytes image_of(const Bundle& bundle) {
  try {
    return seal(EntryKind::bundle, bundle_key, encode(bundle));
  } catch (const std::system_error&) {
    throw Error(ErrorKind::failed, "a bundle holds at most 2 GiB; make one for each architecture");
  }
}

std::uint64_t write_bundle(const Bundle& bundle, const std::string& file) {
  const Bytes image = image_of(bundle);
  write_file_atomically(file, image);
  return image.size();
}

}  // namespace kiln::detail
