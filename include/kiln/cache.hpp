// Looking after caches and bundles. `path` is a cache folder or a bundle file; a folder that does not exist
// yet is an empty cache. All of this is safe while other processes use the cache.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/measurement.hpp"

namespace kiln {

// $KILN_CACHE, else $XDG_CACHE_HOME/kiln, else ~/.cache/kiln; empty if there is no home.
std::string default_cache_folder();

struct CacheTrial {
  std::string kernel;
  Fields params;
  std::optional<double> time_us;
  std::string failure;  // empty if it matched the reference
  Measurements measurements = {};
  bool crashed = false;  // or hung; it is never tried again
  // What the search was told: the objective's value or, for time, that with the device's drift taken out.
  std::optional<double> score = {};
};

struct CacheRecord {
  std::string id;  // the hash of its key, which names its file

  // Its key.
  std::string op;
  std::string quant;
  Fields shape;  // with the extent: m, n, k
  Fields settings;
  std::string scope;  // the caller's own kernel list, if any
  std::string backend;
  std::string target;
  std::string device;  // empty in a bundle's candidate, which no device has measured
  std::string objective;

  // Its winner.
  std::string kernel;
  Fields params;
  std::optional<double> time_us;
  std::optional<double> default_us;
  std::optional<double> spread;
  std::optional<double> nmse;
  std::string binary;
  bool has_binary = false;

  // What it was built from.
  std::string compiler;
  std::string source_hash;
  std::string space_hash;
  std::string contract_hash;

  // The search behind it.
  std::string why;  // it was started
  double seconds_spent = 0;
  bool exhausted = false;
  std::vector<CacheTrial> trials;
  bool unfinished = false;  // it was cut short: the winner is the best so far, and there may be none

  Measurements measurements = {};       // of the winner
  std::vector<std::string> notes = {};  // on a busy or throttled device
  bool disturbed = false;               // which spoiled its times
};

// The sound records, by operation, type and shape. Throws invalid_input for a bundle that cannot be read.
std::vector<CacheRecord> list_cache(const std::string& path);

struct CacheFault {
  std::string file;
  std::string why;
};

struct CacheReport {
  bool is_bundle = false;
  std::uint64_t entries = 0;  // sound or not; a bundle that cannot be read counts as one
  std::uint64_t records = 0;
  std::uint64_t binaries = 0;
  std::uint64_t unused_binaries = 0;  // that no record names
  std::uint64_t leftovers = 0;        // of killed processes, and damaged entries that were set aside
  std::uint64_t bytes = 0;            // on disk
  std::vector<CacheFault> damaged;
  std::vector<CacheFault> skipped;  // of a newer format, or not readable by this user
  std::string refusal;              // why tuners do not use this folder; empty if they do
};

// Reads and checks every byte.
CacheReport verify_cache(const std::string& path);

struct CacheRemoval {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::vector<CacheFault> skipped;  // left untouched
};

// Removes leftovers, damaged entries and binaries that no record names; then, past a limit that is not 0,
// the least recently used binaries and records. Like clear_cache, it refuses a bundle.
CacheRemoval prune_cache(const std::string& folder, std::uint64_t limit_bytes = 0);
// Removes kiln's own files, and nothing else that the folder holds.
CacheRemoval clear_cache(const std::string& folder);

struct CacheMerge {
  std::uint64_t records = 0;  // in the destination afterwards
  std::uint64_t binaries = 0;
  std::vector<CacheFault> skipped;
};

// Both add `sources` (folders or bundles) to what the destination holds, and create it if need be. Of two
// records with one key the faster stays if they were built from the same things, and else the later one.
// Like extract_binaries, they refuse a folder that other users can write, unless that is allowed.
CacheMerge merge_into_cache(const std::vector<std::string>& sources, const std::string& folder,
                            bool allow_shared = false);
CacheMerge merge_into_bundle(const std::vector<std::string>& sources, const std::string& file,
                             bool allow_shared = false);

// Writes the records' binaries into `folder`, as .cubin, .hsaco, .spv or .so files, and returns their paths.
std::vector<std::string> extract_binaries(const std::string& path, const std::string& folder,
                                          bool allow_shared = false);

// One part of a record's key, or of what it was built from, that is not what it was.
struct KeyChange {
  std::string
      part;  // such as "n", "layout", "device", "target", "compiler", "source FILE" or "axis KERNEL.NAME"
  std::string before;
  std::string now;
};

// What Tuner::explain says of one bucket.
struct Explanation {
  std::string problem;
  bool served = false;  // whether what is stored would serve it, with no search
  std::string why;      // in a sentence, with the changes
  std::vector<KeyChange> changes;
  std::optional<CacheRecord> record;  // the one that serves it, or else that the changes are counted from
};

}  // namespace kiln
