#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "jit/cache/archive.hpp"
#include "kiln/cache.hpp"
#include "kiln/files.hpp"
#include "tests/jit/cache/fixture.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/full_disk.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using detail::BadEntry;
using detail::Record;
using detail::RecordKey;
using detail::Store;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(CacheStore, KeepsEntriesInAPrivateFolderThatOnlyAWriteMakes) {
  EXPECT_FALSE(open().find_record(record.key));
  EXPECT_FALSE(fs::exists(folder));
  fill_cache(folder, {record});
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  EXPECT_EQ(open().find_record(record.key), record);
  EXPECT_EQ(open().find_binary(record.binary), sample_binary(record.binary));
  EXPECT_FALSE(open().find_binary("../binaries/" + record.binary));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(CacheStore, KeepsBinariesOfAnySize) {
  for (const std::size_t size : {0, 1, 1 << 20, (1 << 20) + 1, 5 << 20}) {
    Bytes binary(size);
    for (std::size_t i = 0; i < size; i += 97) binary[i] = static_cast<std::byte>(i / 7);
    open().put_binary(record.binary, binary);
    EXPECT_TRUE(open().find_binary(record.binary) == binary) << size;
  }
}

TEST_F(CacheStore, EveryPartOfTheKeyCounts) {
  fill_cache(folder, {record});
  std::vector<RecordKey> others(12, record.key);
  others[0].op = "qkv";
  others[1].quant = "q6_k";
  others[2].shape[1].value = 512;
  others[3].shape[1].value = "256";
  others[4].settings[0].value = "rows16";
  others[5].scope = "mine";
  others[6].extent_name = "rows";
  others[7].backend = "cuda";
  others[8].objective = "energy";
  others[9].extent = 2;
  others[10].target = "avx512";
  others[11].device = "Another CPU";
  for (std::size_t i = 0; i < others.size(); ++i) {
    EXPECT_FALSE(open().find_record(others[i])) << i;
    EXPECT_EQ(open().find_related(others[i]).size(), i < 9 ? 0U : 1U) << i;
  }
}

TEST_F(CacheStore, FindsRelatedRecordsInOrderOnDiskAndInMemory) {
  std::vector<Record> related(3, record);
  related[1].key.target = "neon";
  related[2].key.extent = 16;
  for (const std::string& place : {folder, std::string()}) {
    Store store(place, {});
    for (const Record& one : {related[2], sample_record(64), related[0], related[1]}) store.put_record(one);
    EXPECT_EQ(store.find_related(record.key), related);
  }
}

TEST_F(CacheStore, CatchesEveryFlippedOrCutByte) {
  fill_cache(folder, {record});
  for (const std::string& file : files_under(folder)) {
    const std::string sound = read_file(file);
    std::vector<std::string> spoiled = {sound + '\0'};
    for (std::size_t i = 0; i < sound.size(); ++i) {
      spoiled.push_back(sound.substr(0, i));
      spoiled.emplace_back(sound)[i] ^= static_cast<char>(1U << (i % 8));
    }
    for (const std::string& bytes : spoiled) {
      write_file(file, bytes);
      ASSERT_FALSE(open().find_record(record.key) && open().find_binary(record.binary));
      ASSERT_EQ(verify_cache(folder).damaged.size(), 1U);
    }
    fill_cache(folder, {record});
    EXPECT_EQ(read_file(file), sound);
  }
}

TEST_F(CacheStore, AnEntryUnderAnotherNameIsAMiss) {
  const Record other = sample_record(64);
  fill_cache(folder, {record, other});
  for (const char* suffix : {".record", ".binary"}) {
    const auto files = files_under(folder, suffix);
    fs::copy_file(files[0], files[1], fs::copy_options::overwrite_existing);
  }
  EXPECT_NE(open().find_record(record.key).has_value(), open().find_record(other.key).has_value());
  EXPECT_NE(open().find_binary(record.binary).has_value(), open().find_binary(other.binary).has_value());
}

TEST_F(CacheStore, APipeInAnEntrysPlaceDoesNotBlock) {
  fill_cache(folder, {record});
  const std::string file = files_under(folder, ".record").at(0);
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  EXPECT_FALSE(open().find_record(record.key));
}

TEST_F(CacheStore, LeavesANewerFormatUntouchedAndNamesBothVersions) {
  fill_cache(folder, {record});
  const std::string file = files_under(folder, ".record").at(0);
  make_format_7(file);
  const std::string newer = read_file(file);

  Store store = open();
  EXPECT_FALSE(store.find_record(record.key));
  store.put_record(record);
  EXPECT_EQ(store.find_record(record.key), record);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(file), HasSubstr("version 7"), HasSubstr("version 1"))));
  EXPECT_EQ(prune_cache(folder).files, 0U);
  EXPECT_EQ(clear_cache(folder).skipped.size(), 1U);
  EXPECT_EQ(read_file(file), newer);
}

TEST_F(CacheStore, DoesNotUseAFolderThatOthersCanWrite) {
  fill_cache(folder, {record});
  fs::permissions(folder, fs::perms::all);
  Store store = open();
  EXPECT_FALSE(store.find_binary(record.binary));
  EXPECT_THAT(store.find_related(record.key), IsEmpty());
  store.put_record(sample_record(64));
  EXPECT_TRUE(store.find_record(sample_record(64).key));
  EXPECT_EQ(files_under(folder).size(), 2U);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr(folder), HasSubstr("chmod"))));
  EXPECT_THAT([&] { merge_into_bundle({folder}, temp / "b.kiln"); },
              Refuses(ErrorKind::invalid_input, "chmod"));
}

TEST_F(CacheStore, ReadsAReadOnlyFolderAndWarnsOnceOfWrites) {
  fill_cache(folder, {record});
  for (const auto& entry : fs::recursive_directory_iterator(temp.path())) chmod(entry.path().c_str(), 0555);
  chmod(temp.path().c_str(), 0755);
  EXPECT_TRUE(succeeded(start_child([&] {
    if (geteuid() == 0 && setuid(65534) != 0) return false;  // root ignores permissions
    Store store = open();
    const bool quiet_hit = store.find_record(record.key) == record && warnings.empty();
    const Record other = sample_record(64);
    store.put_record(other);
    store.put_binary(other.binary, sample_binary(other.binary));
    return quiet_hit && store.find_record(other.key) && store.find_binary(other.binary) &&
           warnings.size() == 1;
  })));
  for (const auto& entry : fs::recursive_directory_iterator(temp.path())) chmod(entry.path().c_str(), 0755);
}

TEST_F(CacheStore, AFullDiskCostsAWarningAndNoOldFile) {
  fill_cache(folder, {record});
  write_file(temp / "out", "old");
  Record better = record;
  better.time_us = 1;
  Store store = open();
  std::string failure;
  try {
    const FullDisk full(100);
    store.put_record(better);
    write_file_atomically(temp / "out", std::string(200, 'x'));
  } catch (const Error& error) {
    failure = error.what();
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot write to the cache")));
  EXPECT_THAT(failure, HasSubstr(temp / "out"));
  EXPECT_EQ(store.find_record(record.key), better);
  EXPECT_EQ(open().find_record(record.key), record);
  EXPECT_EQ(read_file(temp / "out"), "old");
  EXPECT_EQ(files_under(temp.path()).size(), 3U);
}

TEST_F(CacheStore, RacingProcessesLoseNothingAndSeeNoHalfEntry) {
  std::vector<pid_t> children;
  children.reserve(8);
  for (int child = 0; child < 8; ++child) {
    children.push_back(start_child([&] {
      Store store = open();
      bool sound = true;
      for (int round = 0; round < 10; ++round) {
        store.put_record(sample_record(child * 10 + round));
        store.put_record(record);
        sound = sound && store.find_record(record.key) == record;
      }
      return sound && warnings.empty();
    }));
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
  EXPECT_EQ(verify_cache(folder).records, 81U);
  EXPECT_EQ(files_under(folder).size(), 81U);
}

TEST_F(CacheStore, AKilledWriterLeavesNothingThatPruneDoesNotRemove) {
  fill_cache(folder, {record});
  EXPECT_FALSE(succeeded(start_child([&] {
    const FullDisk full(100);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    open().put_record(record);
    return true;
  })));
  EXPECT_EQ(open().find_record(record.key), record);
  EXPECT_EQ(verify_cache(folder).leftovers, 1U);
  EXPECT_EQ(prune_cache(folder).files, 1U);
  EXPECT_EQ(files_under(folder).size(), 2U);
}

TEST_F(CacheStore, ThreadsShareOneStore) {
  Store store("", {});
  {
    std::vector<std::jthread> threads(4);
    for (int t = 0; t < 4; ++t) {
      threads[t] = std::jthread([&, t] {
        for (int i = 0; i < 100; ++i) {
          Record own = sample_record();
          own.key.extent = t * 100 + i;
          store.put_record(own);
          EXPECT_EQ(store.find_record(own.key), own);
        }
      });
    }
  }
  EXPECT_EQ(store.find_related(record.key).size(), 400U);
}

TEST(CacheArchive, NoLengthIsTrustedEvenUnderAValidChecksum) {
  const Bytes sound = detail::encode(bundle_of({sample_record()}));
  int refused = 0;
  for (std::size_t i = 0; i < sound.size(); ++i) {
    Bytes spoiled = sound;
    spoiled[i] = std::byte{0x7f};
    try {
      detail::decode_bundle(spoiled);  // any other exception fails the test
    } catch (const BadEntry&) {
      ++refused;
    }
    EXPECT_THROW(detail::decode_bundle(std::span(sound).first(i == 1 ? 0 : i)), BadEntry) << i;
  }
  EXPECT_GT(refused, 200);
}

TEST(CacheArchive, ReadsRecordsWithMoreOrFewerMembers) {
  Record record = sample_record();
  record.trials.clear();
  const auto resized = [&](int change) {
    Bytes bytes = detail::encode(record);
    bytes.resize(bytes.size() + change, std::byte{0xff});
    const std::size_t length = bytes.size() - 9;  // after the byte order and the length itself
    for (std::size_t i = 0; i < 8; ++i) bytes[1 + i] = static_cast<std::byte>(length >> (8 * i));
    return detail::decode_record(bytes);
  };
  EXPECT_EQ(resized(24), record);
  const Bytes whole = detail::encode(record);
  const auto last_kept = std::ranges::search(whole, std::as_bytes(std::span(record.contract_hash)));
  const Record older = resized(static_cast<int>(last_kept.end() - whole.end()));
  record.seconds_spent = 0;
  record.exhausted = false;
  EXPECT_EQ(older, record);
}

TEST(CacheFolder, DefaultsFollowTheEnvironment) {
  const ScopedVariable home("HOME", "/home/a");
  const ScopedVariable no_own("KILN_CACHE", "");
  const ScopedVariable relative("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(default_cache_folder(), "/home/a/.cache/kiln");
  const ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(default_cache_folder(), "/xdg/kiln");
  const ScopedVariable own("KILN_CACHE", "own");
  EXPECT_EQ(default_cache_folder(), "own");
}

TEST(AtomicWrite, FollowsLinksKeepsPermissionsAndLeavesPipesInPlace) {
  const TempFolder temp;
  fs::create_symlink("target", temp / "link");
  write_file_atomically(temp / "link", "first");
  fs::permissions(temp / "target", fs::perms::owner_all);
  write_file_atomically(temp / "link", "second");
  EXPECT_EQ(read_file(temp / "target"), "second");
  EXPECT_EQ(fs::status(temp / "target").permissions(), fs::perms::owner_all);

  ASSERT_EQ(mkfifo((temp / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { write_file_atomically(temp / "pipe", "streamed"); });
  EXPECT_EQ(read_file(temp / "pipe"), "streamed");
  EXPECT_TRUE(fs::is_fifo(temp / "pipe"));
  EXPECT_THAT([&] { write_file_atomically(temp / "no/file", "x"); }, Refuses(ErrorKind::failed, "no/file"));
}

}  // namespace
}  // namespace kiln::test
