// What the evaluator leaves out beside a slow baseline, and when it only ranks finalists.
#include "workers/evaluator.h"

#include "tests/workers/trial_testing.h"

namespace landrace {
namespace {

using testing::HasSubstr;

class EvaluatorTest : public InProcessTrial {
 protected:
  static constexpr int kRight = 0;
  static constexpr int kWrongAtAnOffset = 1;
  static constexpr double kMadeUpSlowMs = 1e6;

  proto::Executable Executable(int way) {
    proto::Executable executable;
    *executable.mutable_plan() = Plan(way);
    *executable.mutable_binary() = binary_;
    return executable;
  }

  void Anchor(int way, double ms, bool generated) {
    Begin(TaskOf("x: 'f32[64]'", "y = relu(x)"), 64, R"(
KERNEL k(GLOBAL const float* x, GLOBAL float* y, int way) {
  y[THREAD] = way == 1 && x[THREAD] > 500 ? 0 : fmax(x[THREAD], 0.f);
})");
    evaluator_.reset();
    ASSERT_EQ(Load(), absl::OkStatus());
    evaluator_.emplace(device(), std::move(trial_));
    proto::RunnerRequest::Anchor anchor;
    *anchor.mutable_executable() = Executable(way);
    anchor.mutable_timing()->set_ms(ms);
    anchor.set_deadline_seconds(600);
    anchor.set_generated(generated);
    ASSERT_EQ(Must(evaluator_->SetAnchor(anchor)).verdict(), proto::VERDICT_CORRECT);
  }

  proto::Result Run(int way, proto::Purpose purpose, bool resident_only = false) {
    proto::RunnerRequest::Screen screen;
    *screen.mutable_executable() = Executable(way);
    screen.set_deadline_seconds(600);
    EXPECT_EQ(Must(evaluator_->Screen(screen)).reason(), "");
    proto::RunnerRequest::Measure measure;
    measure.set_purpose(purpose);
    measure.set_resident_only(resident_only);
    return Must(evaluator_->Measure(measure));
  }

  std::optional<Evaluator> evaluator_;
};
INSTANTIATE_ON_EACH_TARGET(EvaluatorTest);

TEST_P(EvaluatorTest, OnlyASlowPlainProgramMeetsEveryFamilyNoSoonerThanItWins) {
  Anchor(kWrongAtAnOffset, kMadeUpSlowMs, /*generated=*/true);
  const proto::Result searched = Run(kWrongAtAnOffset, proto::PURPOSE_SEARCH);
  EXPECT_EQ(searched.verdict(), proto::VERDICT_CORRECT);
  EXPECT_FALSE(searched.all_families());
  EXPECT_EQ(searched.timing().ms(), kMadeUpSlowMs);
  EXPECT_THAT(Run(kWrongAtAnOffset, proto::PURPOSE_CONFIRM).reason(), HasSubstr("\"offset\""));

  for (const auto& [ms, generated] : {std::pair(kMadeUpSlowMs, false), std::pair(1.0, true)}) {
    Anchor(kWrongAtAnOffset, ms, generated);
    EXPECT_THAT(Run(kWrongAtAnOffset, proto::PURPOSE_SEARCH).reason(), HasSubstr("\"offset\""));
  }
}

TEST_P(EvaluatorTest, RankingClaimsNoFamiliesAndAConfirmationCannotBeToldToSkipThem) {
  Anchor(kRight, 1, /*generated=*/true);
  const proto::Result ranked = Run(kWrongAtAnOffset, proto::PURPOSE_COMPARE, true);
  EXPECT_EQ(ranked.verdict(), proto::VERDICT_CORRECT);
  EXPECT_FALSE(ranked.all_families());
  EXPECT_GE(ranked.comparison().pairs(), 7);
  EXPECT_THAT(Run(kWrongAtAnOffset, proto::PURPOSE_CONFIRM, true).reason(),
              HasSubstr("\"offset\""));
}

TEST_P(EvaluatorTest, AnOutclassedBaselineRunsThreeTimesInAConfirmationAndNeverInARanking) {
  Anchor(kRight, kMadeUpSlowMs, /*generated=*/true);
  const proto::Result ranked = Run(kRight, proto::PURPOSE_COMPARE, true);
  EXPECT_EQ(ranked.anchor().ms(), kMadeUpSlowMs);
  EXPECT_FALSE(ranked.has_comparison());
  const proto::Result confirmed = Run(kRight, proto::PURPOSE_CONFIRM);
  EXPECT_EQ(confirmed.comparison().pairs(), 3);
  EXPECT_GE(confirmed.timing().samples(), 6);
  EXPECT_LT(confirmed.anchor().ms(), kMadeUpSlowMs);
}

}  // namespace
}  // namespace landrace
