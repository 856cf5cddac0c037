// What the evaluator leaves out beside a slow baseline, and when it only ranks finalists.
#include "workers/evaluator.h"

#include "tests/workers/forwarding_device.h"
#include "tests/workers/trial_testing.h"

namespace landrace {
namespace {

using testing::HasSubstr;

// Gives made-up times: `next_ms` for the next kernel that is loaded, and 1 ms for any other.
class FakeClock : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;
  absl::StatusOr<std::unique_ptr<Module>> Load(const proto::Binary& binary) override {
    LR_ASSIGN_OR_RETURN(auto module, ForwardingDevice::Load(binary));
    return std::make_unique<Watched>(std::move(module), std::exchange(next_ms, 1), last_ms_);
  }
  absl::StatusOr<double> Time(const std::function<absl::Status()>& queue) override {
    LR_RETURN_IF_ERROR(ForwardingDevice::Time(queue).status());
    return last_ms_;
  }

  double next_ms = 1;

 private:
  struct Watched : ForwardingModule {
    Watched(std::unique_ptr<Module> real, double ms, double& last_ms)
        : ForwardingModule(std::move(real)), ms(ms), last_ms(last_ms) {}
    absl::Status Launch(const proto::Launch& launch,
                        const std::vector<LaunchArgument>& arguments) override {
      last_ms = ms;
      return ForwardingModule::Launch(launch, arguments);
    }

    double ms;
    double& last_ms;
  };

  double last_ms_ = 0;
};

class EvaluatorTest : public InProcessTrial {
 protected:
  static constexpr int kRight = 0;
  static constexpr int kWrongAtAnOffset = 1;
  static constexpr double kMadeUpSlowMs = 1e6;

  void TearDown() override {
    evaluator_.reset();
    kernels_.reset();
  }

  Device& device() override {
    if (!clock_) clock_.emplace(InProcessTrial::device());
    return *clock_;
  }

  proto::Executable Executable(int way) {
    proto::Executable executable;
    *executable.mutable_plan() = Plan(way);
    *executable.mutable_binary() = binary_;
    return executable;
  }

  void Anchor(int way, double ms, bool generated, double true_ms = 0) {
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
    clock_->next_ms = true_ms > 0 ? true_ms : ms;
    ASSERT_EQ(Must(evaluator_->SetAnchor(anchor)).verdict(), proto::VERDICT_CORRECT);
  }

  proto::Result Run(int way, proto::Purpose purpose, bool proven = false) {
    proto::RunnerRequest::Screen screen;
    *screen.mutable_executable() = Executable(way);
    screen.set_deadline_seconds(600);
    EXPECT_EQ(Must(evaluator_->Screen(screen)).reason(), "");
    proto::RunnerRequest::Measure measure;
    measure.set_purpose(purpose);
    measure.set_ranking(true);
    measure.set_proven(proven);
    return Must(evaluator_->Measure(measure));
  }

  std::optional<FakeClock> clock_;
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

TEST_P(EvaluatorTest, OnlyTheRankingOfAProvenKernelSkipsTheFamilies) {
  Anchor(kRight, 1, /*generated=*/true);
  const proto::Result ranked = Run(kWrongAtAnOffset, proto::PURPOSE_COMPARE, /*proven=*/true);
  EXPECT_EQ(ranked.verdict(), proto::VERDICT_CORRECT);
  EXPECT_GE(ranked.comparison().pairs(), 7);
  EXPECT_THAT(Run(kWrongAtAnOffset, proto::PURPOSE_COMPARE).reason(), HasSubstr("\"offset\""));
  EXPECT_THAT(Run(kWrongAtAnOffset, proto::PURPOSE_CONFIRM, /*proven=*/true).reason(),
              HasSubstr("\"offset\""));
}

TEST_P(EvaluatorTest, AnOutclassedBaselineRunsThreeTimesInAConfirmationAndNeverInARanking) {
  Anchor(kRight, kMadeUpSlowMs, /*generated=*/true, 5000);
  const proto::Result ranked = Run(kRight, proto::PURPOSE_COMPARE);
  EXPECT_EQ(ranked.anchor().ms(), kMadeUpSlowMs);
  EXPECT_FALSE(ranked.has_comparison());
  const proto::Result confirmed = Run(kRight, proto::PURPOSE_CONFIRM);
  EXPECT_EQ(confirmed.comparison().pairs(), 3);
  EXPECT_EQ(confirmed.comparison().speedup(), 5000);
  EXPECT_TRUE(confirmed.comparison().faster());
  EXPECT_GE(confirmed.timing().samples(), 6);
}

TEST_P(EvaluatorTest, ABaselineThatOnlySeemedSlowGetsAllItsRounds) {
  Anchor(kRight, kMadeUpSlowMs, /*generated=*/true, 2);
  const proto::Comparison comparison = Run(kRight, proto::PURPOSE_CONFIRM).comparison();
  EXPECT_GE(comparison.pairs(), 31);
  EXPECT_TRUE(comparison.faster());
}

}  // namespace
}  // namespace landrace
