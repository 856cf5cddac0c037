#include <sys/resource.h>

#include <csignal>

#include "tests/coordinator/fleet_testing.h"

namespace landrace {
namespace {

proto::ReportRequest ReportOf(const proto::Result& result) {
  proto::ReportRequest report;
  *report.mutable_result() = result;
  return report;
}

proto::ReportRequest WrongReport(const proto::Lease& /*lease*/) {
  return ReportOf(MadeUpFailure(proto::VERDICT_WRONG));
}

proto::ReportRequest LoadFailure(const proto::Lease& /*lease*/) {
  proto::ReportRequest report;
  report.set_workload_error("out of memory");
  return report;
}

bool RefusedFor(const MadeUpWorker& worker, const std::string& words) {
  return absl::IsFailedPrecondition(worker.refusal) &&
         std::string(worker.refusal.message()).find(words) != std::string::npos;
}

TEST_F(FleetTest, OneWorkerTakesTasksInTurnAndLoadsEachOnce) {
  settings_.set_evaluations(8);
  const Campaign& campaign = Submit(3);
  const MadeUpWorker& worker = Hire();
  const int steps = StepUntil([&] {
    EXPECT_LE(campaign.sites().size(), 1);
    return campaign.over();
  });
  EXPECT_EQ(worker.loads.size(), 3);
  EXPECT_EQ(steps, worker.stored + 1) << "it had work in every step but the first";
}

TEST_F(FleetTest, WorkersSpreadOverTasksAndStayWhereTheirTensorsAre) {
  settings_.set_evaluations(1000);
  const Campaign& campaign = Submit(3);
  for (int k = 0; k < 6; ++k) Hire();
  Pass(3);
  for (const auto& [index, site] : campaign.sites()) EXPECT_EQ(site.crew.size(), 2);
  for (const MadeUpWorker& worker : workers_) EXPECT_EQ(worker.loads.size(), 1);
}

TEST_F(FleetTest, UnderACrowdOfWorkersEveryTaskEndsWithItsCountAndItsBestFile) {
  constexpr int kTasks = 10;
  settings_.set_evaluations(40);
  Submit(kTasks);
  for (int k = 0; k < 70; ++k) Hire();
  Finish();
  for (int index = 0; index < kTasks; ++index) {
    EXPECT_EQ(task(index).evaluations(), 40);
    EXPECT_EQ(FileContents(stores_[0]->BestFile(task(index))),
              stores_[0]->ProposalOf(*task(index).Best())->kernel().source());
  }
  EXPECT_EQ(stores_[0]->Replay()->Save().SerializeAsString(),
            stores_[0]->state().Save().SerializeAsString());
}

TEST_F(FleetTest, ABudgetCountsEachWorkersTimeAfterItsSetUp) {
  settings_.set_budget_seconds(6);
  Submit(1);
  Pass(5);
  for (int k = 0; k < 3; ++k) Hire();
  const int steps = StepUntil([&] { return task().stopped(); });
  EXPECT_NEAR(steps, 2 + 6 / (3 * kStepSeconds), 1);
  EXPECT_NEAR(task().search_seconds(), 6, 3 * kStepSeconds);
}

TEST_F(FleetTest, ANewCampaignGetsHalfOfTheWorkersAndGivesThemBackWhenCancelled) {
  settings_.set_evaluations(1000);
  const Campaign& first = Submit(8);
  for (int k = 0; k < 4; ++k) Hire();
  Pass(1);
  Campaign& second = Submit(1);
  Pass(2);
  EXPECT_EQ(first.crew, 2);
  EXPECT_EQ(second.crew, 2);
  second.Stop(absl::CancelledError(""));
  Pass(1);
  EXPECT_TRUE(second.over());
  EXPECT_EQ(first.crew, 4);
  EXPECT_EQ(first.sites().size(), 4) << "they return to the tasks that they left";
}

TEST_F(FleetTest, CampaignsTakeLongTurnsOnOneWorker) {
  settings_.set_evaluations(1000);
  Submit(1);
  Submit(1);
  const MadeUpWorker& worker = Hire();
  Pass(24);
  EXPECT_NEAR(task(0, 0).evaluations(), task(0, 1).evaluations(), 7 / kStepSeconds);
  EXPECT_LE(worker.loads.size(), 4);
}

TEST_F(FleetTest, ATaskStaysWithOneModelAndAWorkerThatNoTaskSuitsIsRefused) {
  settings_.set_evaluations(6);
  settings_.add_targets()->set_name("BIG");
  settings_.add_targets()->set_name("small");
  Submit(1);
  Hire(FakeDevice("a small card")).answer = [](const auto&) { return ReportOf(MadeUpResult(5)); };
  Hire(FakeDevice("a big card"));
  EXPECT_TRUE(RefusedFor(Hire(FakeDevice("a third")), "this run is for BIG"));
  EXPECT_TRUE(RefusedFor(Hire(FakeDevice("a big card"), 99), "protocol 99"));
  Step();
  EXPECT_TRUE(RefusedFor(Hire(FakeDevice("a bigger card")), "cannot be compared"));
  Finish();
  for (const int index : {0, 1}) {
    EXPECT_EQ(task(index).evaluations(), 6);
    for (const proto::Candidate& candidate : task(index).candidates()) {
      EXPECT_EQ(candidate.search().timing().ms() == 5, index == 1);
    }
  }
}

TEST_F(FleetTest, AReleasedWorkerServesPlainTasksAndIsRefusedForNewerOnes) {
  settings_.set_evaluations(4);
  Submit(1);
  Hire(FakeDevice(), proto::PROTOCOL_FIRST);
  Finish();
  Submit(1,
         "name: t\ndims: {n: {range: [1, 64]}}\ninputs: {x: \"f32[n, 8]\"}\n"
         "compute: y = -x\noutputs: [y]\n");
  EXPECT_TRUE(RefusedFor(Hire(FakeDevice(), proto::PROTOCOL_FIRST), "newer landrace"));
  Pass(2);
  EXPECT_EQ(task(0, 1).evaluations(), 0);
}

TEST_F(FleetTest, AFrozenWorkersLeasesGoToAnotherAndCountOnce) {
  settings_.set_evaluations(20);
  Submit(1);
  MadeUpWorker& frozen = Hire();
  const MadeUpWorker& other = Hire();
  Pass(1);
  frozen.silent = true;
  ASSERT_FALSE(frozen.held.empty());
  StepUntil([&] { return task().evaluations() == 19; });
  frozen.silent = false;
  StepUntil([&] { return task().stopped(); });
  EXPECT_EQ(frozen.stored + other.stored, 20);
  EXPECT_EQ(task().candidates().size(), 20);
}

TEST_F(FleetTest, ALeaseThatNeverReachedItsWorkerIsOfferedAgain) {
  settings_.set_evaluations(5);
  Submit(1);
  MadeUpWorker& worker = Hire();
  Step();
  worker.held.pop_back();
  Finish();
  EXPECT_EQ(task().evaluations(), 5);
}

TEST_F(FleetTest, ACandidateThatKillsWorkersIsQuarantinedAndThosePrefetchedWithItAreNot) {
  settings_.set_evaluations(12);
  const Campaign& campaign = Submit(1);
  const auto is_fatal = [&](const proto::Lease& lease) {
    return task().Find(4) != nullptr &&
           stores_[0]->ProposalOf(*task().Find(4))->kernel().source() ==
               lease.request().kernel().source();
  };
  StepUntil([&] {
    if (!workers_.empty() && !workers_.back().silent) return campaign.over();
    MadeUpWorker& worker = Hire();
    worker.answer = [&](const proto::Lease& lease) {
      worker.silent = is_fatal(lease);
      return ReportOf(FakeResult(lease.request()));
    };
    return false;
  });
  EXPECT_EQ(workers_.size(), 5);
  EXPECT_EQ(task().evaluations(), 12);
  EXPECT_EQ(Failures(), 1);
  EXPECT_THAT(stores_[0]->ResultAt(task().Find(4)->verdict_event())->reason(),
              testing::HasSubstr("quarantined"));
}

TEST_F(FleetTest, ACandidateIsNotBlamedForWorkersThatLeaveOrThatFallWithOthers) {
  settings_.set_evaluations(4);
  Submit(1);
  const auto holds_a_candidate = [](const MadeUpWorker& worker) {
    return !worker.held.empty() && worker.held.front().request().leader_fitness() < 1e9;
  };
  MadeUpWorker& first = Hire();
  StepUntil([&] { return first.stored == 1; });
  first.silent = true;
  for (int round = 0; round < 16; ++round) {
    Pass(8);
    MadeUpWorker& worker = Hire();
    StepUntil([&] { return holds_a_candidate(worker); });
    worker.silent = true;
    if (round < 6) {
      Hire().silent = true;
    } else {
      proto::LeaveRequest request;
      request.set_worker_id(worker.id);
      dispatcher_.Leave(request);
    }
  }
  Hire();
  Finish();
  EXPECT_EQ(task().evaluations(), 4);
  EXPECT_EQ(Failures(), 0);
}

TEST_F(FleetTest, AWorkerThatFailsAKnownGoodKernelIsQuarantinedAndNoVerdictOfItsCounts) {
  settings_.set_evaluations(20);
  Submit(1);
  MadeUpWorker& wrong = Hire();
  wrong.answer = WrongReport;
  MadeUpWorker& unloading = Hire();
  unloading.answer = LoadFailure;
  StepUntil([&] { return !wrong.refusal.ok() && !unloading.refusal.ok(); });
  EXPECT_EQ(dispatcher_.reports(), 0) << "or a run would restart such workers for ever";
  MadeUpWorker& ailing = Hire();
  StepUntil([&] { return ailing.stored == 3; });
  ailing.answer = WrongReport;
  StepUntil([&] { return !ailing.refusal.ok(); });
  for (const MadeUpWorker& worker : workers_) EXPECT_TRUE(RefusedFor(worker, "quarantined"));
  EXPECT_EQ(task().evaluations(), 3);
  Hire();
  Finish();
  EXPECT_EQ(task().evaluations(), 20);
  EXPECT_EQ(Failures(), 0);
}

TEST_F(FleetTest, ASoundWorkersFailuresCountAlsoInARowAndAtTheEnd) {
  settings_.set_evaluations(12);
  Submit(1);
  std::set<std::string> good;
  Hire().answer = [&](const proto::Lease& lease) {
    const std::string& source = lease.request().kernel().source();
    if (good.size() < 2) good.insert(source);
    return good.contains(source) ? ReportOf(FakeResult(lease.request())) : WrongReport(lease);
  };
  Finish();
  EXPECT_EQ(Failures(), 10);
  EXPECT_NE(task().finish().winner(), 0);
}

TEST_F(FleetTest, AFailureThatIsHeldBackIsNotReplacedByALaterPass) {
  settings_.set_evaluations(6);
  Submit(1);
  MadeUpWorker& first = Hire();
  StepUntil([&] { return first.stored == 1; });
  const proto::Lease lease = first.held.front();
  const auto sound = std::exchange(first.answer, WrongReport);
  Step();
  first.answer = sound;
  MadeUpWorker& second = Hire();
  for (MadeUpWorker* worker : {&second, &first}) {
    worker->held.push_front(lease);
    Work(*worker);
  }
  Finish();
  EXPECT_EQ(Failures(), 1);
  EXPECT_EQ(task().Find(2)->verdict(), proto::VERDICT_WRONG);
}

TEST_F(FleetTest, ATaskThatOneSoundCardCannotLoadGoesToAnotherAndFailsOnlyIfThatCannot) {
  settings_.set_evaluations(6);
  for (const bool both : {false, true}) {
    Submit(1);
    const auto short_of_memory = [&](const proto::Lease& lease) {
      proto::GetWorkloadRequest request;
      request.set_workload(lease.workload());
      const bool small = shelf_.Whole(request).value_or(proto::Workload()).task().name() == "probe";
      return small ? ReportOf(FakeResult(lease.request())) : LoadFailure(lease);
    };
    if (!both) Hire().answer = short_of_memory;
    if (!both) Hire();
    if (both) workers_.back().answer = short_of_memory;
    Finish();
    EXPECT_EQ(task(0, both).finish().failure(), both ? "out of memory" : "");
    EXPECT_EQ(task(0, both).evaluations(), both ? 0 : 6);
    for (const MadeUpWorker& worker : workers_) EXPECT_EQ(worker.refusal, absl::OkStatus());
  }
}

TEST_F(FleetTest, NeverAcknowledgesAResultThatWasNotMadeDurable) {
  settings_.set_evaluations(5);
  const Campaign& campaign = Submit(1);
  const MadeUpWorker& worker = Hire();
  Step();
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full = {0, before.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  Step();
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_EQ(worker.stored, 0);
  EXPECT_TRUE(campaign.over());
  EXPECT_FALSE(campaign.status().ok());
}

}  // namespace
}  // namespace landrace
