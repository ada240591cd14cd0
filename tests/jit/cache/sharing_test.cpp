// Turns, the size limit, damage, shared folders and manifests.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "jit/cache/folder.hpp"
#include "jit/cache/manifest_text.hpp"
#include "jit/support/random.hpp"
#include "jit/tuner/manifest.hpp"
#include "kiln/manifest.hpp"
#include "tests/jit/cache/fixture.hpp"
#include "tests/support/errors.hpp"

namespace {

// How many more calls fail.
std::atomic<int> failing_locks = 0;
std::atomic<int> failing_flushes = 0;
std::atomic<int> failing_reads = 0;

bool fails(std::atomic<int>& calls, int code) {
  if (calls <= 0) return false;
  --calls;
  errno = code;
  return true;
}

}  // namespace

extern "C" {
int __real_fcntl(int descriptor, int command, void* argument);
int __real_fsync(int descriptor);
ssize_t __real_pread(int descriptor, void* to, size_t count, off_t offset);

int __wrap_fcntl(int descriptor, int command, void* argument) {
  return command == F_SETLK && fails(failing_locks, ENOLCK) ? -1
                                                            : __real_fcntl(descriptor, command, argument);
}
int __wrap_fsync(int descriptor) { return fails(failing_flushes, EBUSY) ? -1 : __real_fsync(descriptor); }
ssize_t __wrap_pread(int descriptor, void* to, size_t count, off_t offset) {
  return fails(failing_reads, ESTALE) ? -1 : __real_pread(descriptor, to, count, offset);
}
}

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using detail::Record;
using detail::Store;
using detail::Turn;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A number that forked children share with their parent.
class SharedCount {
 public:
  SharedCount() = default;
  SharedCount(const SharedCount&) = delete;
  ~SharedCount() { munmap(count_, sizeof *count_); }

  std::atomic<int>& operator*() const { return *count_; }
  void wait_for(int value) const {
    while (*count_ < value) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

 private:
  std::atomic<int>* count_ = static_cast<std::atomic<int>*>(
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

Bytes noise(std::size_t size, std::uint64_t seed) {
  detail::Random random(seed);
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.bits());
  return bytes;
}

// Eight processes of two threads each.
void run_crowd(const std::function<void(int)>& work) {
  std::vector<pid_t> children(8);
  for (int child = 0; child < 8; ++child) {
    children[child] = start_child([&] {
      const std::jthread other(work, 2 * child);
      work(2 * child + 1);
      return true;
    });
  }
  for (const pid_t child : children) EXPECT_TRUE(succeeded(child));
}

TEST_F(CacheStore, OneOfACrowdTunesAndTheOthersFindItsRecord) {
  const SharedCount tuned;
  run_crowd([&](int /*member*/) {
    Store store(folder, {});
    const Turn turn = store.take_turn(record.key, 500);
    if (store.find_record(record.key)) return;
    ++*tuned;
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    store.put_record(record);
  });
  EXPECT_EQ(*tuned, 1);
  EXPECT_EQ(files_under(folder).size(), 1U);
}

TEST_F(CacheStore, EveryWaitHasALimit) {
  const Turn held = open().take_turn(record.key, 0);
  ASSERT_TRUE(held.is_mine());
  EXPECT_FALSE(open().take_turn(record.key, 0.02).is_mine());
  EXPECT_FALSE(open().take_turn(record.key, 1e9, [] { return true; }).is_mine());
  EXPECT_TRUE(succeeded(start_child([&] { return !open().take_turn(record.key, 0.02).is_mine(); })));
  EXPECT_FALSE(open().take_turn(sample_record(64).key, 0).waited());
  EXPECT_EQ(prune_cache(folder).files, 0U);
}

TEST_F(CacheStore, ADeadOwnerBlocksNobodyEvenIfItsChildLivesOn) {
  const SharedCount orphan;
  EXPECT_FALSE(succeeded(start_child([&] {
    const Turn first = open().take_turn(record.key, 0);
    const Turn second = open().take_turn(sample_record(64).key, 0);
    *orphan = start_child([] { return sleep(60) == 0; });
    return std::raise(SIGKILL) == 0;
  })));
  EXPECT_TRUE(open().take_turn(record.key, 0).is_mine());
  kill(*orphan, SIGKILL);
  EXPECT_EQ(verify_cache(folder).leftovers, 1U);
  EXPECT_EQ(prune_cache(folder).files, 1U);
  EXPECT_THAT(files_under(folder), IsEmpty());
}

TEST_F(CacheStore, WorksOnAFileSystemWithPassingFaultsAndNoLocks) {
  const Turn held = open().take_turn(record.key, 0);
  EXPECT_TRUE(succeeded(start_child([&] {
    failing_locks = 1;
    return open().take_turn(record.key, 0).is_mine();
  })));
  failing_flushes = 3;
  open().put_record(record);
  EXPECT_EQ(failing_flushes, 0);
  failing_reads = 1;
  EXPECT_FALSE(open().find_record(record.key));
  EXPECT_EQ(open().find_record(record.key), record);
  EXPECT_THAT(warnings, IsEmpty());
}

// Threads share a process id, as processes on two hosts may.
TEST_F(CacheStore, WritersWithOneProcessIdAndAPruneAtWorkDamageNothing) {
  fill_cache(folder, {record});
  std::atomic<int> writing = 2;
  const auto write = [&] {
    Store store(folder, {});
    for (int round = 0; round < 40; ++round) {
      store.put_record(record);
      EXPECT_EQ(Store(folder, {}).find_record(record.key), record);
    }
    --writing;
  };
  const std::jthread first(write);
  const std::jthread second(write);
  while (writing != 0) {
    prune_cache(folder);
    EXPECT_THAT(verify_cache(folder).damaged, IsEmpty());
  }
}

TEST_F(CacheStore, TwoHundredKilledWritersLoseNoFinishedRecord) {
  const SharedCount finished;
  detail::Random random(1);
  for (int run = 0; run < 200; ++run) {
    const SharedCount started;
    const pid_t child = start_child([&] {
      Store store = open();
      for (++*started;; ++*finished) {
        const Record next = sample_record(*finished % 20);
        const Turn turn = store.take_turn(next.key, 500);
        store.put_binary(next.binary, sample_binary(next.binary));
        store.put_record(next);
      }
      return false;
    });
    started.wait_for(1);
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(4000)));
    kill(child, SIGKILL);
    ASSERT_FALSE(succeeded(child));
    for (int n = 0; n < std::min(20, (*finished).load()); ++n) {
      const Record expected = sample_record(n);
      ASSERT_EQ(open().find_record(expected.key), expected);
      ASSERT_EQ(open().find_binary(expected.binary), sample_binary(expected.binary));
    }
  }
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(verify_cache(folder).damaged, IsEmpty());
  prune_cache(folder);
  EXPECT_EQ(verify_cache(folder).leftovers, 0U);
}

TEST_F(CacheStore, TheLimitTakesOldBinariesBeforeAnyRecord) {
  constexpr std::uint64_t limit = 60'000;
  const detail::Folder files(folder);
  for (int n = 0; n < 20; ++n) {
    const Record next = sample_record(n);
    open({limit}).put_binary(next.binary, noise(10'000, n));
    open({limit}).put_record(next);
    ASSERT_LE(verify_cache(folder).bytes, limit);
    // Dates from long ago, in order, but for the first binary, which is read all the time.
    for (int older = 0; older <= n; ++older) {
      const std::array<timespec, 2> dates = {{{older == 0 ? 2000 : 1000 + older, 0}, {1000 + older, 0}}};
      utimensat(AT_FDCWD, files.binary_file(sample_record(older).binary).c_str(), dates.data(), 0);
    }
  }
  EXPECT_EQ(verify_cache(folder).records, 20U);
  for (const int n : {0, 19}) EXPECT_EQ(open().find_binary(sample_record(n).binary), noise(10'000, n));
  EXPECT_FALSE(open().find_binary(sample_record(1).binary));

  const std::string newer = files.record_file(sample_record(0).key);
  make_format_7(newer);
  prune_cache(folder, 3000);
  const CacheReport report = verify_cache(folder);
  EXPECT_LE(report.bytes, 3000U);
  EXPECT_EQ(report.binaries, 0U);
  EXPECT_GT(report.records, 0U);
  EXPECT_TRUE(fs::exists(newer));
}

TEST_F(CacheStore, OneStoreKeepsToItsLimitAndAHitEvictsNothing) {
  Store store = open({5000});
  for (int n = 0; n < 40; ++n) {
    store.put_record(sample_record(n));
    ASSERT_LE(verify_cache(folder).bytes, 5000U);
  }
  const std::vector<std::string> files = files_under(folder);
  EXPECT_TRUE(open({1}).find_record(store.keys().at(0)));
  EXPECT_EQ(files_under(folder), files);
}

TEST_F(CacheStore, DamageIsSetAsideAtTheNextWrite) {
  fill_cache(folder, {record, sample_record(64)});
  for (const std::string& file : files_under(folder)) write_file(file, "spoiled");
  Store store = open();
  EXPECT_FALSE(store.find_record(record.key));
  EXPECT_EQ(verify_cache(folder).damaged.size(), 4U);
  store.put_record(record);
  EXPECT_THAT(verify_cache(folder).damaged, IsEmpty());
  EXPECT_EQ(read_file(files_under(folder, ".kiln-damaged").at(3)), "spoiled");
  EXPECT_EQ(prune_cache(folder).files, 4U);
  EXPECT_EQ(open().find_record(record.key), record);
}

TEST_F(CacheStore, AFolderThatOthersCanWriteIsUsedOnlyIfAllowed) {
  fill_cache(folder, {record});
  chmod(folder.c_str(), 0755);
  chmod((folder + "/binaries").c_str(), 0777);
  EXPECT_FALSE(open().find_binary(record.binary));
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("binaries"), HasSubstr("--allow-shared-cache"))));

  chmod(folder.c_str(), 0777);
  const mode_t mask = umask(077);
  open({.allow_shared = true}).put_record(sample_record(64));
  umask(mask);
  const fs::path file = detail::Folder(folder).record_file(sample_record(64).key);
  EXPECT_EQ(fs::status(file.parent_path()).permissions(), fs::perms::all);
  EXPECT_EQ(fs::status(file).permissions(), static_cast<fs::perms>(0644));
  EXPECT_TRUE(open({.allow_shared = true}).find_binary(record.binary));
  const Turn turn = open({.allow_shared = true}).take_turn(record.key, 0);
  EXPECT_EQ(fs::status(detail::Folder(folder).turn_file(record.key)).permissions(),
            static_cast<fs::perms>(0666));
  EXPECT_EQ(merge_into_cache({folder}, temp / "copy", true).records, 2U);
}

TEST_F(CacheStore, FindsTheNearestShapesOnDiskAndInMemory) {
  Record other_type = record;
  other_type.key.quant = "q8_0";
  Record other_operation = record;
  other_operation.key.op = "matmul_id";
  for (const std::string& place : {folder, std::string()}) {
    Store store(place, {});
    for (const Record& one :
         {sample_record(64), other_type, other_operation, sample_record(7000), sample_record(2048), record})
      store.put_record(one);
    EXPECT_THAT(store.find_nearby(record.key, 3),
                ElementsAre(record, sample_record(7000), sample_record(2048)));
    EXPECT_EQ(store.find_nearby(record.key, 9).size(), 5U);
    EXPECT_EQ(store.find_nearby(record.key, 9).back(), other_type);
  }
}

struct Manifest : CacheStore {
  void note(const Task& task) {
    detail::note_in_manifest(
        {.log = [&](LogLevel, const std::string& text) { warnings.push_back(text); }, .manifest = file},
        task);
  }
  static Task matmul(std::int64_t n) { return make_task({"matmul", "f32", {{"m", 1}, {"n", n}, {"k", 8}}}); }

  std::string file = temp / "problems.txt";
};

TEST_F(Manifest, GivesBackEveryOperationsProblem) {
  for (const OperationInfo& info : operations()) {
    const Task task = make_task({info.name, info.typical_quant, info.small_shape});
    note(task);
    const Task read = make_task(read_manifest(file).problems.back().request);
    EXPECT_EQ(std::tie(read.op, read.quant, read.extent.max, read.shape, read.settings, read.scope),
              std::tie(task.op, task.quant, task.extent.max, task.shape, task.settings, task.scope));
  }
}

TEST_F(Manifest, HoldsEachBucketOnceAndSkipsAProgramsOwnKernels) {
  Task task = matmul(8);
  for (const Range range : {Range{1, 4}, Range{2, 6}}) {
    task.extent = range;
    note(task);
  }
  task.extent = 1;
  task.scope = "my 100% #1;";
  note(task);
  const Model model = read_manifest(file);
  ASSERT_EQ(model.problems.size(), 4U);
  EXPECT_EQ(model.problems.back().batch, 6);
  EXPECT_THAT(model.skipped.at(0).why, HasSubstr("'my 100% #1'"));
}

TEST_F(Manifest, ACrowdLosesAndRepeatsNothing) {
  const std::vector<Task> tasks = {matmul(100), matmul(101)};
  run_crowd([&](int member) {
    for (const Task& task : {tasks[0], matmul(member + 1), tasks[1]})
      detail::note_in_manifest({.manifest = file}, task);
  });
  EXPECT_EQ(read_manifest(file).problems.size(), 18U);
  EXPECT_EQ(std::ranges::count(read_file(file), '\n'), 19);
  EXPECT_THAT(files_under(temp.path()), ElementsAre(file));
}

TEST_F(Manifest, NeverReplacesAForeignOrNewerFile) {
  for (const std::string text : {"my notes\n", "kiln manifest 2\n"}) {
    write_file(file, text);
    note(matmul(8));
    EXPECT_EQ(read_file(file), text);
  }
  file = temp / "no/folder";
  note(matmul(8));
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("no manifest"), AllOf(HasSubstr("version 2"), HasSubstr("version 1")),
                          HasSubstr("no/folder")));
}

TEST_F(Manifest, ReadsWhatEditorsSaveAndNamesABadLine) {
  const std::string text =
      "\xEF\xBB\xBF# ours\r\nkiln manifest 1\r\n\r\n MatMul\tQ4_K  m=1 n=8 k=256 # why\r\nkiln manifest 1\n";
  write_file(file, text);
  EXPECT_THAT(read_manifest(file).problems.at(0).request,
              testing::Eq(Request{"matmul", "q4_k", {{"m", 1}, {"n", 8}, {"k", 256}}}));
  for (const std::string& bad :
       {std::string("matmul"), std::string("matmul f32 n"), std::string("matmul f32 n=%4"),
        std::string("matmul q4_k n=8 k=100"), "a b c=" + std::string(20'000, 'x')}) {
    write_file(file, text + bad);
    EXPECT_THAT([&] { read_manifest(file); }, Refuses(ErrorKind::invalid_input, file + ": line 6")) << bad;
  }
}

TEST_F(Manifest, Format1StillOpens) {
  const Model model = read_manifest(KILN_SOURCE_DIR "/tests/jit/cache/format1/sample.manifest");
  ASSERT_EQ(model.problems.size(), 2U);
  EXPECT_EQ(to_string(make_task(model.problems[0].request).shape), "n=4096 k=256");
  EXPECT_EQ(make_task(model.problems[1].request).scope, "dp4a;");
  EXPECT_EQ(model.skipped.size(), 1U);
}

}  // namespace
}  // namespace kiln::test
