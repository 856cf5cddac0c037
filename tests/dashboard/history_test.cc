#include "dashboard/history.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

using testing::ElementsAre;

std::vector<int64_t> NotableOf(MadeUpRun& run, int64_t count) {
  return NotableCandidates(run.task(), HistoryOf(run.task()), count);
}

TEST(History, RecordsFollowTheOrderOfResultsAndTheirGainsAddUpToTheWholeFall) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(10));
  for (const int id : {2, 3, 4, 5}) run.Apply(ProposalEvent(id, 1));
  run.Apply(ResultEvent(3, MadeUpResult(5)));
  run.Apply(ResultEvent(2, MadeUpResult(8, /*work=*/1)));
  run.Apply(ResultEvent(4, MadeUpResult(1)));

  const TaskHistory history = HistoryOf(run.task());
  EXPECT_THAT(history.order, ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(history.records, ElementsAre(1, 3, 4));
  const ArmAccount& odd = history.accounts.at("test/odd");
  const ArmAccount& even = history.accounts.at("test/even");
  EXPECT_DOUBLE_EQ(std::exp(odd.gain), 2);
  EXPECT_DOUBLE_EQ(std::exp(even.gain), 5);
  EXPECT_THAT((std::vector{odd.tried, odd.records, odd.elites}), ElementsAre(2, 1, 0));
  EXPECT_THAT((std::vector{even.tried, even.records, even.elites}), ElementsAre(2, 1, 2));
  EXPECT_DOUBLE_EQ(even.device_seconds, 0.2);
}

TEST(History, TheBaselineGainsNothingByComingAfterASlowerKernel) {
  MadeUpRun run;
  for (const int id : {1, 2}) run.Apply(ProposalEvent(id));
  run.Apply(ResultEvent(2, MadeUpResult(40)));
  run.Apply(ResultEvent(1, MadeUpResult(10)));

  const TaskHistory history = HistoryOf(run.task());
  EXPECT_THAT(history.records, ElementsAre(1));
  EXPECT_EQ(history.accounts.at("test/odd").gain, 0);
}

TEST(History, AKernelThatIsUncheckedOrLaterFoundWrongSetsNoRecord) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(10));
  const int64_t condemned = run.Evaluate(MadeUpResult(1));
  proto::Result unchecked = MadeUpResult(2);
  unchecked.set_all_families(false);
  run.Evaluate(unchecked);
  const int64_t sound = run.Evaluate(MadeUpResult(5));
  run.Apply(ResultEvent(condemned, MadeUpFailure(proto::VERDICT_WRONG), /*again=*/true));

  const TaskHistory history = HistoryOf(run.task());
  EXPECT_THAT(history.records, ElementsAre(1, sound));
  EXPECT_EQ(history.accounts.at("test/even").correct, 1);
}

TEST(NotableCandidates, TheBestComesBeforeFailuresAndThoseBeforeTheCrowd) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(10));
  for (int i = 0; i < 20; ++i) run.Evaluate(MadeUpResult(20 + i), /*parent=*/1);
  const int64_t failure = run.Evaluate(MadeUpFailure(proto::VERDICT_CRASH), /*parent=*/15);
  const int64_t best = run.Evaluate(MadeUpResult(1), /*parent=*/17);

  EXPECT_THAT(NotableOf(run, 1), ElementsAre(best));
  EXPECT_THAT(NotableOf(run, 3), ElementsAre(1, 17, best));
  EXPECT_THAT(NotableOf(run, 6), ElementsAre(1, 2, 15, 17, failure, best));
  EXPECT_EQ(NotableOf(run, 1000).size(), 23);
}

TEST(NotableCandidates, AParentThatIsItsOwnChildEndsTheLine) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(10), /*parent=*/2);
  run.Evaluate(MadeUpResult(5), /*parent=*/1);
  EXPECT_THAT(NotableOf(run, 10), ElementsAre(1, 2));
}

}  // namespace
}  // namespace landrace
