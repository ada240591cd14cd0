// Variants that crash or hang: in a worker, and with only the journal.
#include <sys/stat.h>

#include "jit/tuner/engine.hpp"
#include "jit/worker/journal.hpp"
#include "kiln/cache.hpp"
#include "tests/jit/worker/trap.hpp"
#include "tests/support/command.hpp"

extern "C" void trap_host_function() {}

namespace trap {
namespace {

using kiln::ErrorKind;
using kiln::test::Refuses;
using kiln::test::write_file;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Ne;
using testing::SizeIs;

using Worker = Fixture;

TEST_F(Worker, BlamesEachDeadlyVariantAloneAndNeverRunsItAgain) {
  const std::vector<std::int64_t> flaws = {bad_address, none, aborts, exits, writes_near, writes_far, slow};
  auto why = failures(flaws, {1, 2});
  EXPECT_EQ(why.size(), 5U);
  EXPECT_THAT(why[bad_address], HasSubstr("it crashed"));
  EXPECT_THAT(why[aborts], AllOf(HasSubstr("signal 6"), HasSubstr("my last words")));
  EXPECT_THAT(why[exits], HasSubstr("exit status 0"));
  EXPECT_THAT(why[writes_near], HasSubstr("wrote outside y"));
  EXPECT_THAT(why[writes_far], HasSubstr("it crashed"));

  EXPECT_EQ(flaw_of(tune({bad_address, aborts, none}).params), none);
  for (const Flaw flaw : {bad_address, aborts, exits, writes_far})
    EXPECT_THAT(runs_of(flaw), ElementsAre(Ne(getpid()))) << flaw;
  EXPECT_EQ(warnings(), "");
  EXPECT_TRUE(left_no_litter());
}

TEST_F(Worker, EndsAVariantThatHangsUntilTheLimitIsRaised) {
  options.trial_limit_s = 0.15;
  auto why = failures({spins, sleeps});
  EXPECT_THAT(why[spins], HasSubstr("it hung"));
  EXPECT_THAT(why[sleeps], HasSubstr("it hung"));
  EXPECT_TRUE(is_gone(runs_of(spins).at(0)));
  EXPECT_THAT(failures({spins})[spins], HasSubstr("not run again"));
  EXPECT_THAT(runs_of(spins), SizeIs(1));
  options.trial_limit_s = 0.2;
  EXPECT_THAT(failures({spins})[spins], HasSubstr("it hung"));
  EXPECT_THAT(runs_of(spins), SizeIs(2));
}

TEST_F(Worker, AVariantThatCrashesOnlyWhileTimedNeverWins) {
  EXPECT_EQ(flaw_of(tune({slow, crashes_late}).params), slow);
}

TEST_F(Worker, TheBestSoFarIsNotTimedAgainOnceItHasCrashed) {
  kiln::detail::Engine engine(options);
  const kiln::Task both = task({crashes_late, none});
  kiln::detail::Workshop workshop = engine.workshop(both);
  const kiln::detail::Space space = workshop.space(1);
  const kiln::Candidate leader = space.defaults().front();
  engine.build(workshop, {&leader, 1});
  const kiln::detail::Runnable runnable = engine.load_built(workshop, space, leader);
  const auto rig = engine.make_rig(workshop, 1, false);
  for (int run = 0; run < 2; ++run)
    EXPECT_THAT([&] { rig->time(runnable, 30); }, Refuses(ErrorKind::bad_variant, "it crashed"));
  EXPECT_THAT(runs_of(crashes_late), SizeIs(1));
}

TEST_F(Worker, WorkersThatAreAlwaysKilledMeanLackOfMemoryAndNoBadVariant) {
  EXPECT_EQ(tune({killed_always}).source, kiln::Origin::default_variant);
  EXPECT_THAT(warnings(), HasSubstr("no room"));
  EXPECT_THAT(kiln::list_cache(*options.cache), IsEmpty());
  // Where another variant has run with the same data, the search goes on.
  EXPECT_EQ(tune({none, killed_always}).trials, 2);
}

TEST_F(Worker, WithNoRoomToTestADefaultThatCrashedBeforeIsNotServed) {
  failures({bad_address});
  kiln::Task cramped = task({bad_address});
  cramped.workload = [](std::int64_t, std::uint64_t) -> kiln::Workload { throw std::bad_alloc(); };
  EXPECT_THAT([&] { kiln::Tuner(options).prepare(cramped); },
              Refuses(ErrorKind::bad_variant, "not run again"));
}

TEST_F(Worker, AKillFromOutsideIsNotTheVariantsFault) {
  write_file(folder / "kill", "");
  EXPECT_THAT(failures({killed_on_request}), IsEmpty());
  EXPECT_THAT(runs_of(killed_on_request), SizeIs(2));
}

TEST_F(Worker, ServesOneProblemAfterAnother) {
  EXPECT_THAT(failures({none}, {1, 4}), IsEmpty());
  EXPECT_THAT(runs_of(none), SizeIs(3));
  EXPECT_TRUE(is_gone(runs_of(none).back()));
}

TEST_F(Worker, WaitsForTestDataThatIsSlowToMake) {
  kiln::Task slow_to_make = task({none});
  slow_to_make.workload = [](std::int64_t m, std::uint64_t seed) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3300));  // longer than an idle worker stays
    return workload(m, seed);
  };
  EXPECT_EQ(flaw_of(kiln::Tuner(options).prepare(slow_to_make).results().back().params), none);
  EXPECT_THAT(runs_of(none), testing::Each(Ne(getpid())));
}

TEST_F(Worker, DiesWithItsParent) {
  options.trial_limit_s = 1000;
  const pid_t parent = start_child([&] { tune({sleeps}); });
  EXPECT_TRUE(has_started(sleeps));
  kill(parent, SIGKILL);
  EXPECT_EQ(status_of(parent), 128 + SIGKILL);
  EXPECT_TRUE(eventually([&] { return is_gone(runs_of(sleeps).at(0)); }));
}

TEST_F(Worker, WorksForAHostThatIgnoresItsChildren) {
  EXPECT_EQ(in_child([&] {
              signal(SIGCHLD, SIG_IGN);
              close(STDIN_FILENO);
              EXPECT_EQ(flaw_of(tune({bad_address, none}).params), none);
            }),
            0);
}

TEST_F(Worker, LeavesAVariantThatCallsTheHostToTheHost) {
  EXPECT_THAT(failures({calls_host}), IsEmpty());
  EXPECT_THAT(runs_of(calls_host), ElementsAre(getpid()));
  EXPECT_THAT(warnings(), HasSubstr("trap_host_function"));
}

TEST_F(Worker, MustExistAndBeOfThisVersion) {
  options.worker = folder / "my worker";
  EXPECT_THAT([&] { tune({none}); }, Refuses(ErrorKind::invalid_input, "my worker' is no program"));
  write_file(*options.worker, "#!/bin/sh\nexec '" KILN_BUILD_DIR "/kiln-worker' \"$1\" 0.0.1+older\n");
  chmod(options.worker->c_str(), 0700);
  EXPECT_THAT([&] { tune({none}); }, Refuses(ErrorKind::invalid_input, "the tuner of 0.0.1+older"));
}

class Journal : public Fixture {
 protected:
  Journal() { options.worker = ""; }

  int status_of_tuning(const std::vector<std::int64_t>& flaws) {
    return in_child([&] { tune(flaws); });
  }
};

TEST_F(Journal, TheVariantThatKilledAProcessIsNeverRunAgain) {
  EXPECT_NE(status_of_tuning({bad_address, none}), 0);
  EXPECT_NE(status_of_tuning({aborts, none}), 0);
  EXPECT_EQ(flaw_of(tune({bad_address, aborts, none}).params), none);
  EXPECT_THAT(failures({bad_address}, 4)[bad_address], HasSubstr("not run again"));
  EXPECT_THAT(runs_of(bad_address), SizeIs(1));
  EXPECT_THAT(runs_of(aborts), SizeIs(1));
}

TEST_F(Journal, TheBestSoFarIsNotServedIfItWasWhatEndedTheSearch) {
  EXPECT_NE(in_child([&] {
              options.progress = [&](const kiln::Progress& /*progress*/) { write_file(folder / "kill", ""); };
              tune({crashes_on_request});
            }),
            0);
  ASSERT_EQ(kiln::list_cache(*options.cache).at(0).kernel, "trap");
  options.compile = false;
  EXPECT_THAT([&] { tune({crashes_on_request}); }, Refuses(ErrorKind::unavailable, "no usable binary"));
  EXPECT_THAT(warnings(), HasSubstr("not run again"));
}

TEST_F(Journal, Format1StillOpens) {
  const std::string noted(32, 'a');
  const std::string running(32, 'b');
  write_file(folder / (noted + ".note"), "kiln journal 1\n0 10\nit hung, or needs over 10 s");
  write_file(folder / "x.running", "kiln running 1\nC" + running);
  kiln::detail::Journal journal(folder.path(), 10);
  journal.review_deaths();
  EXPECT_THAT(journal.objection(noted), testing::Optional(HasSubstr("it hung")));
  EXPECT_THAT(journal.objection(running), testing::Optional(HasSubstr("it crashed")));
  EXPECT_FALSE(kiln::detail::Journal(folder.path(), 11).objection(noted));
}

TEST_F(Journal, TheHostsHandlerStillGetsTheSignal) {
  EXPECT_EQ(in_child([&] {
              signal(SIGSEGV, [](int /*signal*/) { _exit(42); });
              tune({bad_address});
            }),
            42);
  EXPECT_THAT(failures({bad_address})[bad_address], HasSubstr("it crashed"));
}

TEST_F(Journal, AKillFromOutsideCondemnsNobody) {
  write_file(folder / "kill", "");
  EXPECT_EQ(status_of_tuning({killed_on_request}), 128 + SIGKILL);
  EXPECT_EQ(flaw_of(tune({killed_on_request}).params), killed_on_request);
  EXPECT_TRUE(std::filesystem::is_empty(folder / "cache/journal"));
}

TEST_F(Journal, TwoUnexplainedDeathsCostAVariantADay) {
  for (int death = 0; death < 2; ++death) status_of_tuning({exits});
  EXPECT_THAT(failures({exits})[exits], HasSubstr("for a day"));
  for (const auto& note : std::filesystem::directory_iterator(folder / "cache/journal"))
    std::filesystem::last_write_time(note, note.last_write_time() - std::chrono::hours(25));
  status_of_tuning({exits});
  EXPECT_THAT(runs_of(exits), SizeIs(3));
}

TEST_F(Journal, AVariantThatHungUntilItsProcessWasKilledIsNotRunAgain) {
  options.trial_limit_s = 0.1;
  const pid_t child = start_child([&] { tune({sleeps}); });
  EXPECT_TRUE(has_started(sleeps) && eventually([&] {
                const std::filesystem::directory_iterator marker(folder / "cache/journal");
                return kiln::test::read_file(marker->path()).find("\nH") != std::string::npos;
              }));
  kill(child, SIGKILL);
  status_of(child);
  EXPECT_THAT(failures({sleeps})[sleeps], HasSubstr("it hung"));
}

}  // namespace
}  // namespace trap
