#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <future>

#include "kernel_templates/common/matmul.hpp"
#include "kiln/request.hpp"
#include "tests/jit/worker/trap.hpp"

namespace {

thread_local int allocations = 0;
thread_local int locks = 0;

}  // namespace

// The sanitizers define these themselves.
#if !defined(KILN_SANITIZED)
#define COUNTS_CALLS
extern "C" void* __libc_malloc(std::size_t size);

extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  using Lock = int (*)(pthread_mutex_t*);
  static std::atomic<Lock> real = nullptr;
  if (real == nullptr) real = reinterpret_cast<Lock>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return real.load()(mutex);
}
#endif

namespace trap {
namespace {

using kiln::Origin;
using testing::HasSubstr;

class Background : public Fixture {
 protected:
  Background() {
    options.background = true;
    options.trial_limit_s = 1000;
  }
};

TEST_F(Background, SwapsEachWinnerInWhileOtherThreadsLaunch) {
  std::promise<void> go;
  options.progress = [ready = go.get_future().share()](const kiln::Progress& /*progress*/) { ready.wait(); };
  kiln::Tuner tuner(options);
  const kiln::AnyPrepared prepared = tuner.prepare(task({slow, bad_address, none}, {1, 2}));
  const std::vector<kiln::Result>& first = prepared.results();
  const std::size_t workspace_bytes = prepared.workspace_bytes();
  EXPECT_FALSE(prepared.wait_for(0));

  const auto serve = [&](std::int64_t m) {
    bool right = true;
    for (bool ended = false; !ended; ended = prepared.wait_for(0.002))
      right = right && doubles(prepared, m) && prepared.results().size() == 2;
    return right && doubles(prepared, m);
  };
  auto one = std::async(std::launch::async, serve, 1);
  auto two = std::async(std::launch::async, serve, 2);
  go.set_value();
  EXPECT_TRUE(one.get());
  EXPECT_TRUE(two.get());
  for (std::size_t bucket = 0; bucket < 2; ++bucket) {
    EXPECT_EQ(first.at(bucket).source, Origin::default_variant);
    EXPECT_EQ(flaw_of(first.at(bucket).params), slow);
    EXPECT_EQ(prepared.results().at(bucket).source, Origin::tuned);
    EXPECT_EQ(flaw_of(prepared.results().at(bucket).params), none);
  }
  EXPECT_THAT(runs_of(none), testing::Contains(getpid()));
  EXPECT_EQ(prepared.workspace_bytes(), workspace_bytes);
  EXPECT_EQ(warnings(), "");

  const kiln::AnyPrepared again = kiln::Tuner(options).prepare(task({slow, bad_address, none}, {1, 2}));
  EXPECT_EQ(again.results().back().source, Origin::cache);
}

TEST_F(Background, PrepareWaitsForNoSearchAndDestroyingTheTunerEndsIt) {
  auto tuner = std::make_unique<kiln::Tuner>(options);
  const kiln::AnyPrepared stuck = tuner->prepare(task({none, sleeps}));
  ASSERT_TRUE(has_started(sleeps));

  const int compiled = tuner->compiled();
  const kiln::AnyPrepared matmul =
      tuner->prepare(kiln::make_task({"matmul", "f32", {{"m", 1}, {"n", 1}, {"k", 32}}}));
  EXPECT_EQ(tuner->compiled(), compiled);
  EXPECT_EQ(matmul.results().at(0).source, Origin::default_variant);

  tuner.reset();
  EXPECT_TRUE(stuck.wait_for(0) && matmul.wait_for(0));
  EXPECT_TRUE(is_gone(runs_of(sleeps).at(0)));
  EXPECT_TRUE(left_no_litter());
  EXPECT_EQ(warnings(), "");
  EXPECT_TRUE(doubles(stuck));
  const std::vector<float> ones(32, 1);
  float y = 0;
  kiln::MatMulCall call{{}, {.weights = ones.data(), .x = ones.data(), .y = &y}, {.n = 1, .k = 32}};
  matmul.launch(call.workspace, 1, nullptr);
  EXPECT_EQ(y, 32);
}

TEST_F(Background, ExitEndsTheSearchOfATunerThatIsNeverDestroyed) {
  EXPECT_EQ(in_child([&] {
              kiln::Tuner tuner(options);
              tuner.prepare(task({none, sleeps}));
              std::exit(has_started(sleeps) ? 7 : 1);
            }),
            7);
  EXPECT_TRUE(is_gone(runs_of(sleeps).at(0)));
  EXPECT_TRUE(left_no_litter());
}

TEST_F(Background, AFailureIsLoggedAndTheDefaultStays) {
  options.progress = [](const kiln::Progress& /*progress*/) { throw std::runtime_error("as asked"); };
  kiln::Tuner tuner(options);
  const kiln::AnyPrepared prepared = tuner.prepare(task({none}));
  prepared.wait();
  EXPECT_THAT(warnings(), HasSubstr("the default variant stays: as asked"));
  EXPECT_TRUE(doubles(prepared));
}

TEST_F(Background, ADefaultThatIsWrongNeverServes) {
  kiln::Tuner tuner(options);
  EXPECT_EQ(flaw_of(tuner.prepare(task({writes_near, none})).results().at(0).params), none);
}

TEST_F(Background, ALaunchTakesNoLockAndAllocatesNothing) {
#if !defined(COUNTS_CALLS)
  GTEST_SKIP() << "calls cannot be counted under a sanitizer";
#endif
  kiln::Tuner tuner(options);
  const kiln::AnyPrepared prepared = tuner.prepare(task({slow, none}, {1, 2}));
  ASSERT_GT(allocations, 0);
  ASSERT_GT(locks, 0);
  for (int phase = 0; phase < 2; ++phase) {
    EXPECT_TRUE(doubles(prepared, 1) && doubles(prepared, 2));  // the variants write their log
    allocations = locks = 0;
    const bool right = doubles(prepared, 1) && doubles(prepared, 2);
    const int counted = allocations + locks;
    EXPECT_TRUE(right);
    if (phase == 1 || prepared.results().front().source == Origin::default_variant) {
      EXPECT_EQ(counted, 0);
    }
    prepared.wait();
  }
}

}  // namespace
}  // namespace trap
