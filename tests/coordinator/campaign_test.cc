#include "coordinator/campaign.h"

#include <set>
#include <thread>

#include "coordinator/policy.h"
#include "tests/coordinator/campaign_testing.h"

namespace landrace {
namespace {

constexpr const char* kTinyTask =
    "name: tiny\ninputs: {x: \"f32[2]\"}\ncompute: y = -x\noutputs: [y]\n";

proto::Result AtTheLimit(const proto::Request& request) {
  proto::Result result = FakeResult(request);
  *result.mutable_timing() = MadeUpTiming(0.0085);
  return result;
}

TEST_F(CampaignTest, MakesExactlyTheEvaluationsAskedForWithSeveralWorkers) {
  settings_.set_evaluations(50);
  Create({kNormTask, kNormTask});
  const auto first = Start();
  const auto second = NewWorker();
  std::thread beside([&] { second->Serve(); });
  first->Serve();
  beside.join();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  for (const int index : {0, 1}) {
    EXPECT_EQ(task(index).evaluations(), 50);
    EXPECT_EQ(task(index).candidates().size(), 50);
    EXPECT_EQ(task(index).stop_reason(), proto::STOP_REASON_EVALS);
    EXPECT_EQ(store_->Replay()->tasks()[index].archive().Save().DebugString(),
              task(index).archive().Save().DebugString());
  }
  EXPECT_EQ(FileContents(folder_->path() / "norm/best.cl"), SourceOf(task().finish().winner()));
  EXPECT_TRUE(FileContents(folder_->path() / "norm-2/best.cl"));
}

TEST_F(CampaignTest, BeginsWithTheAnchorAndHasEachResultStoredBeforeItsReportReturns) {
  Create();
  const auto worker = Start();
  for (int count = 1; count <= 3; ++count) {
    const proto::Lease lease = worker->TakeOne();
    const proto::Workload workload = worker->GetWorkload(lease.workload()).value();
    EXPECT_EQ(workload.anchor().source() == lease.request().kernel().source(), count == 1);
    EXPECT_EQ(lease.request().leader_fitness() > 0, count > 1);
    for (int repeat = 0; repeat < 2; ++repeat) {
      ASSERT_TRUE(worker->Report(lease.id(), FakeResult(lease.request())).ok());
      EXPECT_EQ(Store::OpenToRead(folder_->path()).value()->state().tasks()[0].evaluations(),
                count);
    }
  }
}

TEST_F(CampaignTest, ReassignsTheLeaseOfASilentWorkerAndIgnoresItsLateResult) {
  Create();
  const auto silent = Start(Seconds(1));
  proto::Lease lost;
  const auto take = [](FakeWorker& worker) {
    // A busy machine can make any worker seem silent.
    if (!worker.Take(0).ok()) worker.Join().IgnoreError();
    return worker.Take(1).value_or(proto::TakeLeasesReply()).leases();
  };
  while (lost.id() == 0) {
    for (const proto::Lease& lease : take(*silent)) lost = lease;
  }
  const auto other = NewWorker();
  for (bool reassigned = false; !reassigned;) {
    for (const proto::Lease& lease : take(*other)) reassigned = lease.id() == lost.id();
  }
  while (!other->Report(lost.id(), MadeUpResult(3)).ok()) take(*other);
  ASSERT_TRUE(silent->Report(lost.id(), MadeUpResult(1)).ok());
  Interrupt();
  EXPECT_EQ(task().evaluations(), 1);
  EXPECT_EQ(task().Leader()->search().timing().ms(), 3);
}

TEST_F(CampaignTest, ResumesWithUnansweredProposalsAndNeverRepeatsASource) {
  settings_.set_evaluations(20);
  Create();
  auto worker = Start();
  const proto::Lease unanswered = worker->TakeOne();
  const proto::Lease answered = worker->TakeOne();
  ASSERT_TRUE(worker->Report(answered.id(), FakeResult(answered.request())).ok());
  Interrupt();
  Resume();
  EXPECT_EQ(RunToEnd()[0].kernel().source(), unanswered.request().kernel().source());
  EXPECT_EQ(task().evaluations(), 20);

  Resume();
  EXPECT_TRUE(task().finished());
  settings_.set_evaluations(35);
  Resume();
  RunToEnd();
  EXPECT_EQ(task().evaluations(), 35);
  std::set<std::string> sources;
  for (int64_t id = 1; id <= 35; ++id) sources.insert(SourceOf(id));
  EXPECT_EQ(sources.size(), 35);
}

TEST_F(CampaignTest, GoesOnWithARunFromAnEarlierRelease) {
  std::filesystem::copy("tests/cli/stored_runs/format-1/run", folder_->path(),
                        std::filesystem::copy_options::recursive);
  store_ = Store::OpenToRead(folder_->path()).value();
  device_ = task().binding().device();
  settings_ = store_->state().settings();
  settings_.set_evaluations(9);
  Resume();
  RunToEnd();
  EXPECT_EQ(task().evaluations(), 9);
  EXPECT_TRUE(task().Best()->confirmation().confirmed());
}

TEST_F(CampaignTest, StartsTheBudgetAtTheFirstResultAndCancelsWhatIsLeftAtItsEnd) {
  settings_.set_budget_seconds(1e-6);
  Create();
  const auto worker = Start();
  const proto::Lease first = worker->TakeOne();
  const proto::Lease second = worker->TakeOne();
  EXPECT_EQ(second.request().purpose(), proto::PURPOSE_SEARCH);
  ASSERT_TRUE(worker->Report(first.id(), FakeResult(first.request())).ok());
  while (worker->Take(0, {second.id()}).value().cancelled().empty()) {
  }
  worker->Serve();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_BUDGET);
  EXPECT_EQ(task().evaluations(), 1);
  Resume();
  EXPECT_TRUE(task().finished());
  EXPECT_GE(task().search_seconds(), 1e-6);
}

TEST_F(CampaignTest, OutlastsItsBudgetForTheFirstGuessIfThePlainProgramIsSlow) {
  settings_.set_budget_seconds(1e-6);
  Create();
  bool first = true;
  RunToEnd([&](const proto::Request& request) {
    proto::Result result = FakeResult(request);
    const bool plain = std::exchange(first, false);
    *result.mutable_timing() = MadeUpTiming(plain ? 1000 : 1);
    result.set_all_families(!plain);
    return result;
  });
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_BUDGET);
  EXPECT_GT(task().finish().winner(), kAnchorId);
}

TEST_F(CampaignTest, AwaitsTheFirstGuessAlsoWhenALaterOneLeadsBeforeIt) {
  settings_.set_budget_seconds(1e-6);
  Create();
  const auto worker = Start();
  const std::array leases = {worker->TakeOne(), worker->TakeOne(), worker->TakeOne()};
  for (const auto& [place, ms] : {std::pair(0, 1000), std::pair(2, 2), std::pair(1, 1)}) {
    proto::Result result = FakeResult(leases[place].request());
    *result.mutable_timing() = MadeUpTiming(ms);
    result.set_all_families(place > 0);
    ASSERT_TRUE(worker->Report(leases[place].id(), result).ok());
    ASSERT_TRUE(worker->Take(0, {leases[1].id(), leases[2].id()}).ok());
  }
  worker->Serve();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_BUDGET);
  EXPECT_EQ(task().finish().winner(), kAnchorId + 1);
}

TEST_F(CampaignTest, StopsAtTheRooflineOnlyAfterTheSeedsAndReopensWhenToldNotTo) {
  settings_.set_evaluations(80);
  Create();
  RunToEnd(AtTheLimit);
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_ROOFLINE);
  settings_.set_no_early_stop(true);
  const int before_resume = task().candidates().size();
  for (const int64_t id : task().unanswered()) EXPECT_FALSE(task().Find(id)->opening());
  Resume();
  RunToEnd(AtTheLimit);
  EXPECT_EQ(task().evaluations(), 80);
  for (int id = before_resume + 1; id <= 80; ++id) EXPECT_FALSE(task().Find(id)->opening());
}

TEST_F(CampaignTest, NeverStopsAtTheRooflineForATaskTimedInTheCache) {
  settings_.set_evaluations(60);
  Create({std::string(kNormTask) + "cache: warm\n"});
  RunToEnd(AtTheLimit);
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_EVALS);
}

TEST_F(CampaignTest, StopsWhenTheSpaceIsUsedUp) {
  settings_.set_evaluations(100000);
  Create({kTinyTask});
  RunToEnd();
  EXPECT_EQ(task().stop_reason(), proto::STOP_REASON_SPACE_USED_UP);
  EXPECT_NE(task().finish().winner(), 0);
}

TEST_F(CampaignTest, NamesNoWinnerWhenNothingIsCorrect) {
  settings_.set_evaluations(5);
  Create();
  RunToEnd([](const proto::Request&) {
    proto::Result result = MadeUpFailure(proto::VERDICT_COMPILE_ERROR);
    result.set_reason("a broken compiler");
    return result;
  });
  EXPECT_THAT(task().finish().failure(), testing::HasSubstr("a broken compiler"));
  EXPECT_FALSE(FileContents(store_->BestFile(task())));
}

TEST_F(CampaignTest, GoesOnPastATaskThatCannotRunAndTriesItAgainOnResume) {
  settings_.set_evaluations(5);
  Create({kNormTask, kNormTask});
  const auto worker = Start();
  ASSERT_TRUE(worker->ReportWorkloadError(worker->TakeOne().id(), "out of memory").ok());
  worker->Serve();
  ASSERT_EQ(campaign_.get(), absl::OkStatus());
  EXPECT_EQ(task(0).finish().failure(), "out of memory");
  EXPECT_EQ(task(1).evaluations(), 5);
  Resume();
  RunToEnd();
  EXPECT_EQ(task(0).evaluations(), 5);
}

TEST_F(CampaignTest, MeasuresAnErrandsKernelBeyondTheLimitsAndThenResumesTheSearch) {
  class OneKernel final : public Emitter {
   public:
    std::vector<Arm> Arms() const override { return {{"one"}}; }
    Emission Propose(const std::string& /*arm*/, Rng& /*rng*/) override {
      proposed_ = true;
      return ProposalEvent(0).proposal();
    }
    bool UsedUp() const override { return proposed_; }

   private:
    bool proposed_ = false;
  };
  settings_.set_evaluations(3);
  Create({kNormTask, kNormTask});
  RunToEnd();
  const Errand errand{1,
                      {{"agent", [](const SearchView&) { return std::make_unique<OneKernel>(); }}}};
  errand_ = &errand;
  RunToEnd([](const proto::Request& request) {
    return request.kernel().source() == "kernel 0" ? MadeUpResult(0.5) : FakeResult(request);
  });
  errand_ = nullptr;
  EXPECT_EQ(task(0).evaluations(), 3);
  EXPECT_EQ(task(1).finish().winner(), 4);
  settings_.set_evaluations(6);
  Resume();
  RunToEnd();
  EXPECT_EQ(task(1).evaluations(), 6);
}

TEST(Policy, DoesNotStopAtTheRooflineBehindTheBaseline) {
  MadeUpRun run;
  run.Evaluate(MadeUpFailure(proto::VERDICT_TIMEOUT));
  run.Evaluate(MadeUpResult(10.1));
  EXPECT_FALSE(LeaderIsAtLimit({}, run.task(), 10));
  run.Evaluate(MadeUpResult(9.9));
  EXPECT_TRUE(LeaderIsAtLimit({}, run.task(), 9.9 * 0.981));
  EXPECT_FALSE(LeaderIsAtLimit({}, run.task(), 9.9 * 0.979));
}

TEST(Policy, ProposesFurtherAheadWhereCompilingTakesLongerThanMeasuring) {
  const auto depth = [](double device_seconds) {
    MadeUpRun run;
    proto::Result result = MadeUpResult(1);
    result.set_compile_seconds(0.3);
    result.set_device_seconds(device_seconds);
    run.Evaluate(result);
    return UsefulDepth(run.task());
  };
  EXPECT_GE(depth(0.02), 16);
  EXPECT_LE(depth(0.3), 4);
}

TEST(Limit, OfAProductIsThatOfItsTrafficWhereThereAreTensorCores) {
  const Task task =
      ParseTask("inputs: {a: 'f32[1000, 1000]'}\ncompute: y = a @ a\noutputs: [y]", "t.yaml")
          .value();
  proto::Device device = FakeDevice();
  EXPECT_DOUBLE_EQ(LimitMs(task, device), 0.2);
  EXPECT_DOUBLE_EQ(TrafficLimitMs(task, device), 0.008);
  device.set_compute_capability(90);
  EXPECT_DOUBLE_EQ(LimitMs(task, device), 0.008);
}

}  // namespace
}  // namespace landrace
