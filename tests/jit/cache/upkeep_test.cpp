// Bundles, and the functions of kiln/cache.hpp.
#include "kiln/cache.hpp"
#include "tests/jit/cache/samples.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using detail::read_bundle;
using detail::write_bundle;

struct CacheUpkeep : testing::Test {
  static detail::Record candidate(const std::string& kernel) {
    detail::Record made = sample_record();
    made.key.device.clear();
    made.kernel = kernel;
    return made;
  }

  TempFolder temp;
  std::string cache = temp / "cache";
  std::string bundle = temp / "model.kiln";
  detail::Record record = sample_record();
};

TEST_F(CacheUpkeep, ABundleKeepsItsOrderAndItsBytes) {
  const detail::Bundle written = bundle_of({candidate("z"), candidate("a"), sample_record(64)});
  const auto size = write_bundle(written, bundle);
  EXPECT_EQ(size, read_file(bundle).size());
  const detail::Bundle read = read_bundle(bundle);
  EXPECT_EQ(read.records, written.records);
  EXPECT_EQ(read.binaries, written.binaries);
  write_bundle(read, temp / "again");
  EXPECT_EQ(read_file(temp / "again"), read_file(bundle));
}

TEST_F(CacheUpkeep, EveryFlippedOrCutByteOfABundleIsCaught) {
  write_bundle(bundle_of({record}), bundle);
  const std::string sound = read_file(bundle);
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string flipped = sound;
    flipped[i] ^= static_cast<char>(1U << (i % 8));
    for (const std::string& bytes : {flipped, sound.substr(0, i)}) {
      write_file(bundle, bytes);
      ASSERT_THAT([&] { read_bundle(bundle); }, Refuses(ErrorKind::invalid_input, bundle));
      ASSERT_EQ(verify_cache(bundle).damaged.size(), 1U);
    }
    // Under a valid checksum it may well be read, but nothing else may go wrong.
    write_file(bundle, resealed(flipped));
    try {
      read_bundle(bundle);
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::invalid_input);
    }
  }
}

TEST_F(CacheUpkeep, SaysWhyAFileIsNoBundle) {
  const auto refuses = [&](const std::string& words) {
    EXPECT_THAT([&] { list_cache(bundle); }, Refuses(ErrorKind::invalid_input, words));
  };
  refuses("No such file");
  write_file(bundle, "GGUF and so on");
  std::filesystem::resize_file(bundle, std::uint64_t{1} << 36U);
  refuses("not one of kiln's files");
  write_bundle({{}, {{"../../escape", {}}}}, bundle);
  refuses("key is no hash");
  write_bundle({}, bundle);
  make_format_7(bundle);
  refuses("format version 7, and this kiln reads up to version 1");
  EXPECT_THAT([&] { verify_cache(bundle); }, Refuses(ErrorKind::invalid_input, "version 7"));
  EXPECT_THAT([&] { merge_into_bundle({}, bundle); }, Refuses(ErrorKind::invalid_input, "version 7"));
  EXPECT_THAT([&] { clear_cache(bundle); }, Refuses(ErrorKind::invalid_input, "not a cache folder"));
}

TEST_F(CacheUpkeep, Format1StillOpens) {
  const std::string fixtures = KILN_SOURCE_DIR "/tests/jit/cache/format1";
  const detail::Bundle read = read_bundle(fixtures + "/sample.kiln");
  EXPECT_EQ(read.records, std::vector{record});
  EXPECT_EQ(read.binaries, bundle_of({record}).binaries);
  EXPECT_EQ(read_bundle(fixtures + "/full.kiln").records, (std::vector{full_record(), candidate("a")}));

  std::filesystem::copy(fixtures + "/cache", cache, std::filesystem::copy_options::recursive);
  std::filesystem::permissions(cache, std::filesystem::perms::owner_all);
  detail::Store store(cache, {});
  EXPECT_EQ(store.find_record(record.key), record);
  EXPECT_EQ(store.find_binary(record.binary), sample_binary(record.binary));
}

TEST_F(CacheUpkeep, ListsRecordsByShape) {
  EXPECT_TRUE(list_cache(cache).empty());
  fill_cache(cache, {record, sample_record(512), sample_record(10000)});
  std::filesystem::remove(files_under(cache, record.binary + ".binary").at(0));
  const std::vector<CacheRecord> listed = list_cache(cache);
  ASSERT_EQ(listed.size(), 3U);
  EXPECT_EQ(to_string(listed[0].shape), "m=1 n=512 k=256");
  EXPECT_EQ(to_string(listed[2].shape), "m=1 n=10000 k=256");
  EXPECT_TRUE(listed[0].has_binary);
  EXPECT_FALSE(listed[1].has_binary);
  EXPECT_EQ(listed[1].contract_hash, "contract");
  EXPECT_EQ(listed[1].trials.at(1).failure, "wrong\nresult");
  EXPECT_EQ(files_under(cache, listed[1].id + ".record").size(), 1U);
}

TEST_F(CacheUpkeep, PruneAndClearRemoveOnlyWhatIsTheirs) {
  fill_cache(cache, {sample_record(64)});
  write_file(files_under(cache, ".record").at(0), "damaged");
  fill_cache(cache, {record});
  const std::vector<std::string> foreign = {cache + "/binaries/notes.binary", cache + "/notes.txt"};
  for (const std::string& file : foreign) write_file(file, "mine");

  const CacheReport before = verify_cache(cache);
  EXPECT_EQ(before.entries, 4U);
  EXPECT_EQ(before.damaged.size(), 1U);
  EXPECT_EQ(before.unused_binaries, 1U);
  const CacheRemoval pruned = prune_cache(cache);
  EXPECT_EQ(pruned.files, 2U);
  EXPECT_EQ(verify_cache(cache).bytes, before.bytes - pruned.bytes);
  EXPECT_TRUE(list_cache(cache).at(0).has_binary);

  EXPECT_EQ(clear_cache(cache).files, 2U);
  EXPECT_EQ(files_under(cache), foreign);
  EXPECT_FALSE(std::filesystem::exists(cache + "/records"));
}

TEST_F(CacheUpkeep, MergeKeepsTheFasterOfLikeRecordsAndElseTheLater) {
  detail::Record slower = record;
  slower.time_us = 99;
  detail::Record rebuilt = slower;
  rebuilt.source_hash = "new source";
  fill_cache(cache, {record});
  write_bundle(bundle_of({slower, sample_record(64), candidate("a")}), bundle);
  fill_cache(temp / "rebuilt", {rebuilt});

  const CacheMerge merged = merge_into_cache({bundle}, cache);
  EXPECT_EQ(merged.records, 2U);
  EXPECT_EQ(merged.binaries, 2U);
  EXPECT_EQ(merged.skipped.size(), 1U);
  EXPECT_EQ(detail::Store(cache, {}).find_record(record.key), record);
  EXPECT_THAT([&] { merge_into_cache({temp / "rebuilt", temp / "none"}, cache); },
              Refuses(ErrorKind::invalid_input, temp / "none"));
  EXPECT_EQ(detail::Store(cache, {}).find_record(record.key), record);
  merge_into_cache({temp / "rebuilt"}, cache);
  EXPECT_EQ(detail::Store(cache, {}).find_record(record.key), rebuilt);
}

TEST_F(CacheUpkeep, ARecordWithNoBinaryDisplacesNoWinnerInAMerge) {
  detail::Record evicted = record;
  evicted.time_us = 1;
  evicted.binary = detail::hash_text("gone");
  const detail::Record only_begun{.key = record.key, .compiler = "another", .unfinished = true};
  fill_cache(cache, {record});
  for (const detail::Record& rival : {evicted, only_begun}) {
    const TempFolder place;
    const std::string other = place / "other";
    detail::Store(other, {}).put_record(rival);
    for (const auto& sources : {std::vector{cache, other}, std::vector{other, cache}}) {
      const TempFolder out;
      merge_into_bundle(sources, out / "all.kiln");
      EXPECT_EQ(read_bundle(out / "all.kiln").records, std::vector{record});
      merge_into_cache(sources, out / "all");
      EXPECT_EQ(detail::Store(out / "all", {}).find_record(record.key), record);
    }
    merge_into_cache({other}, cache);
    EXPECT_EQ(detail::Store(cache, {}).find_record(record.key), record);
    EXPECT_EQ(merge_into_cache({other}, place / "alone").records, 1U);
  }
}

TEST_F(CacheUpkeep, MergedBundlesHoldEachCandidateAndBinaryOnce) {
  fill_cache(cache, {record, sample_record(64)});
  write_bundle(bundle_of({candidate("z"), candidate("a")}), bundle);
  merge_into_bundle({cache, bundle, bundle}, temp / "one");
  const CacheMerge merged = merge_into_bundle({cache}, bundle);
  EXPECT_EQ(merged.records, 4U);
  EXPECT_EQ(merged.binaries, 2U);
  EXPECT_EQ(read_file(bundle), read_file(temp / "one"));
  EXPECT_EQ(read_bundle(bundle).binaries.at(record.binary), sample_binary(record.binary));
}

TEST_F(CacheUpkeep, ExtractNamesFilesByBackEndAndStaysInItsFolder) {
  detail::Record gpu = sample_record(64);
  gpu.key.backend = "cuda";
  gpu.key.target = "sm_90";
  gpu.key.op = "../up";
  write_bundle(bundle_of({record, candidate("same binary"), gpu}), bundle);
  const std::vector<std::string> files = extract_binaries(bundle, temp / "out");
  EXPECT_THAT(files, testing::ElementsAre(temp / ("out/matmul-q4_k-rows-avx2-" + record.binary + ".so"),
                                          temp / ("out/___up-q4_k-rows-sm_90-" + gpu.binary + ".cubin")));
  EXPECT_EQ(read_file(files.at(0)), "machine code " + record.binary);
}

}  // namespace
}  // namespace kiln::test
