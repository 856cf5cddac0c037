#include "coordinator/finals.h"

#include <set>

#include "archive/comparisons.h"
#include "tests/coordinator/campaign_testing.h"

namespace landrace {
namespace {

std::vector<proto::Request> WithPurpose(std::vector<proto::Request> requests,
                                        proto::Purpose purpose) {
  std::erase_if(requests, [&](const proto::Request& one) { return one.purpose() != purpose; });
  return requests;
}

proto::Result WithCounters(const proto::Request& request) {
  if (request.purpose() != proto::PURPOSE_PROFILE) return FakeResult(request);
  proto::Result result;
  result.set_verdict(proto::VERDICT_CORRECT);
  result.mutable_profile()->mutable_counters()->set_coalesced_share(0.125);
  return result;
}

TEST_F(CampaignTest, ReportsTheConfirmationsTimeWhichNoChoiceHasBiased) {
  settings_.set_evaluations(30);
  Create();
  int compared = 0;
  const auto requests = RunToEnd([&](const proto::Request& request) {
    if (request.purpose() == proto::PURPOSE_CONFIRM) return MadeUpResult(7);
    if (request.purpose() == proto::PURPOSE_COMPARE) return MadeUpResult(++compared == 2 ? 2 : 3);
    proto::Result result = FakeResult(request);
    *result.mutable_timing() = MadeUpTiming(1);
    return result;
  });
  const auto finalists = WithPurpose(requests, proto::PURPOSE_COMPARE);
  const auto confirmed = WithPurpose(requests, proto::PURPOSE_CONFIRM);
  ASSERT_EQ(finalists.size(), 3);
  ASSERT_EQ(confirmed.size(), 1);
  EXPECT_TRUE(finalists[0].ranking() && finalists[0].proven());
  EXPECT_FALSE(confirmed[0].ranking() || confirmed[0].proven());
  EXPECT_EQ(SourceOf(task().finish().winner()), finalists[1].kernel().source());
  EXPECT_EQ(task().Best()->confirmation().timing().ms(), 7);
  EXPECT_EQ((std::set{requests[0].seed(), finalists[0].seed(), confirmed[0].seed()}.size()), 3);
}

TEST_F(CampaignTest, DoesNotCallAFinalistProvenThatNeverLed) {
  settings_.set_evaluations(30);
  Create();
  int searched = 0;
  const auto requests = RunToEnd([&](const proto::Request& request) {
    proto::Result result = FakeResult(request);
    *result.mutable_timing() = MadeUpTiming(1);
    if (request.purpose() == proto::PURPOSE_SEARCH) result.set_all_families(++searched == 1);
    return result;
  });
  const auto finalists = WithPurpose(requests, proto::PURPOSE_COMPARE);
  ASSERT_EQ(finalists.size(), 3);
  EXPECT_LE(std::ranges::count_if(finalists, &proto::Request::proven), 1);
}

TEST_F(CampaignTest, DoesNotSkipAProvenKernelWhenManyThatNeverLedFail) {
  settings_.set_evaluations(16);
  Create();
  int searched = 0;
  std::set<std::string> sound;
  const auto requests = RunToEnd([&](const proto::Request& request) {
    const std::string& source = request.kernel().source();
    proto::Result result = FakeResult(request);
    if (request.purpose() != proto::PURPOSE_SEARCH)
      return sound.contains(source) ? result : MadeUpFailure(proto::VERDICT_WRONG);
    // The plain program, one sound kernel, and then faster ones with a fault.
    if (++searched <= 2) sound.insert(source);
    *result.mutable_timing() = MadeUpTiming(searched == 1 ? 300 : searched == 2 ? 2 : 1);
    result.set_all_families(searched <= 2);
    return result;
  });
  EXPECT_GE(WithPurpose(requests, proto::PURPOSE_COMPARE).size(), 4);
  EXPECT_EQ(task().finish().winner(), 2);
}

TEST_F(CampaignTest, TriesTheNextEliteWhenAConfirmationFails) {
  settings_.set_evaluations(30);
  Create();
  std::set<std::string> failed;
  RunToEnd([&](const proto::Request& request) {
    if (request.purpose() != proto::PURPOSE_CONFIRM || failed.size() == 3) {
      return FakeResult(request);
    }
    failed.insert(request.kernel().source());
    return MadeUpFailure(proto::VERDICT_WRONG);
  });
  EXPECT_EQ(task().evaluations(), 30);
  EXPECT_EQ(failed.size(), 3);
  EXPECT_TRUE(task().Best()->confirmation().confirmed());
  EXPECT_FALSE(failed.contains(FileContents(store_->BestFile(task())).value()));
  for (const proto::Elite& elite : task().archive().Elites()) {
    EXPECT_FALSE(failed.contains(SourceOf(elite.id())));
  }
}

TEST_F(CampaignTest, TimesAModulesWinnerBesidePyTorchOnceAndFinishesWhateverComesOfIt) {
  settings_.set_evaluations(4);
  Task traced = ParseTask(kNormTask, "t").value();
  traced.module = std::make_shared<proto::Module>();
  CreateFrom(traced);
  const auto requests = RunToEnd([](const proto::Request& request) {
    proto::Result no_verdict;
    no_verdict.set_reason("no Python");
    return request.purpose() == proto::PURPOSE_PEERS ? no_verdict : FakeResult(request);
  });
  ASSERT_EQ(WithPurpose(requests, proto::PURPOSE_PEERS).size(), 1);
  EXPECT_EQ(requests.back().kernel().source(), SourceOf(task().finish().winner()));
  EXPECT_EQ(store_->ResultAt(task().peers_event())->reason(), "no Python");
}

TEST_F(CampaignTest, ADisagreementWithPyTorchOutlastsResumesAndLaterComparisons) {
  Task traced = ParseTask(kNormTask, "t").value();
  traced.module = std::make_shared<proto::Module>();
  CreateFrom(traced);
  const auto standing = [&] {
    return StandingDisagreement(*store_, task()).value().value_or(proto::Outcome()).id();
  };
  // Adds one candidate, of this time, and compares the winner.
  const auto go_on = [&](double ms, proto::Verdict comparison) {
    settings_.set_evaluations(settings_.evaluations() + 1);
    const int64_t before = standing();
    Resume();
    EXPECT_EQ(standing(), before);
    RunToEnd([&](const proto::Request& request) {
      if (request.purpose() == proto::PURPOSE_PEERS) return MadeUpFailure(comparison);
      return MadeUpResult(ms);
    });
    return standing();
  };
  EXPECT_EQ(go_on(8, proto::VERDICT_WRONG), 1);
  EXPECT_EQ(go_on(20, proto::VERDICT_UNSPECIFIED), 1);
  EXPECT_EQ(go_on(20, proto::VERDICT_CORRECT), 1) << "one pass does not clear the same kernel";
  EXPECT_EQ(go_on(4, proto::VERDICT_WRONG), 4);
  EXPECT_EQ(go_on(2, proto::VERDICT_UNSPECIFIED), 4) << "the new winner has not been compared";
  EXPECT_EQ(go_on(1, proto::VERDICT_CORRECT), 0);
}

TEST_F(CampaignTest, ADisagreementPassesToNewRunsUntilOneHasAVerdict) {
  Task traced = ParseTask(kNormTask, "t").value();
  traced.module = std::make_shared<proto::Module>();
  settings_.set_evaluations(1);
  const auto disagrees_after = [&](proto::Verdict comparison) {
    RunToEnd([&](const proto::Request& request) {
      return request.purpose() == proto::PURPOSE_PEERS ? MadeUpFailure(comparison)
                                                       : MadeUpResult(8);
    });
    return StandingDisagreement(*store_, task()).value().has_value();
  };
  CreateFrom(traced);
  ASSERT_TRUE(disagrees_after(proto::VERDICT_WRONG));
  for (const proto::Verdict comparison : {proto::VERDICT_UNSPECIFIED, proto::VERDICT_CORRECT}) {
    const proto::Event bequest = BequeathedDisagreement(*store_, task(), 0).value().value();
    store_ = Store::Create(folder_->path() / proto::Verdict_Name(comparison), settings_,
                           {ToProto(traced)}, {}, {bequest})
                 .value();
    EXPECT_EQ(disagrees_after(comparison), comparison != proto::VERDICT_CORRECT);
  }
  EXPECT_FALSE(BequeathedDisagreement(*store_, task(), 0).value());
}

TEST(Finals, ReachASoundKernelSoonWhenHundredsShareAFault) {
  MadeUpRun run;
  for (int k = 0; k < 500; ++k) run.Evaluate(MadeUpResult(1 + 1e-3 * k));
  const int64_t sound = run.Evaluate(MadeUpResult(9));
  int failures = 0;
  for (auto next = NextFinals(run.task(), {}); !next.empty();
       next = NextFinals(run.task(), {failures, failures})) {
    proto::Result result = MadeUpResult(2);
    result.set_confirmed(next[0].purpose == proto::PURPOSE_CONFIRM);
    if (result.confirmed() && next[0].candidate != sound) {
      result = MadeUpFailure(proto::VERDICT_WRONG);
      ++failures;
    }
    run.Apply(ResultEvent(next[0].candidate, result, /*again=*/true));
  }
  EXPECT_EQ(Winner(run.task()), run.task().Find(sound));
  EXPECT_LT(failures, 15);
}

TEST_F(CampaignTest, GivesEveryCorrectCandidateABottleneckAndTheWinnerCounters) {
  device_ = FakeHopper();
  settings_.set_evaluations(10);
  Create();
  RunToEnd(WithCounters);
  EXPECT_EQ(task().Best()->profile().bottleneck(), proto::BOTTLENECK_UNCOALESCED);
  for (const proto::Candidate& candidate : task().candidates()) {
    if (candidate.profile().has_counters()) continue;
    EXPECT_EQ(candidate.profile().bottleneck(), proto::BOTTLENECK_LATENCY);
  }
}

TEST(Counters, GoToMoreElitesTheLongerTheSearchAndToNoneAfterARefusal) {
  proto::Event binding;
  *binding.mutable_binding()->mutable_device() = FakeHopper();
  MadeUpRun run({}, binding);
  for (int work = 0; work < 4; ++work) run.Evaluate(MadeUpResult(4 - work, work));
  EXPECT_EQ(NextForCounters({}, run.task(), 59), nullptr);
  EXPECT_EQ(NextForCounters({}, run.task(), 61), run.task().Find(4));
  proto::Settings without;
  without.set_no_counters(true);
  EXPECT_EQ(NextForCounters(without, run.task(), 61), nullptr);

  proto::Event answer;
  answer.mutable_counters()->set_id(4);
  answer.mutable_counters()->mutable_result()->mutable_profile()->mutable_counters();
  run.Apply(answer);
  EXPECT_EQ(NextForCounters({}, run.task(), 61), nullptr);
  EXPECT_EQ(NextForCounters({}, run.task(), 121), run.task().Find(3));
  answer.mutable_counters()->set_id(3);
  answer.mutable_counters()->clear_result();
  run.Apply(answer);
  EXPECT_EQ(NextForCounters({}, run.task(), 1e6), nullptr);
}

}  // namespace
}  // namespace landrace
