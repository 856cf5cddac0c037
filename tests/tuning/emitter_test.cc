#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>

#include "emitters/portfolio.h"
#include "emitters/tune.h"
#include "emitters/tuning/axis_slopes.h"
#include "emitters/tuning/param_space.h"
#include "task/files/task_file.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

// 9 legal points: BLOCK=2048 is beyond the device, and `require` takes three more.
constexpr const char* kSmallSpace =
    "params: {BLOCK: [64, 32, 128, 256, 2048], UNROLL: [1, 2, 4]}\n"
    "require: [BLOCK * UNROLL <= 256]\n";
constexpr const char* kLargeSpace =
    "params:\n  BLOCK: [64, 16, 32, 128, 256, 512]\n  UNROLL: [1, 2, 3, 4, 5, 6, 7, 8]\n"
    "  SPLIT: [1, 2, 3, 4, 5, 6, 7, 8]\n";

proto::Event BindingToFakeDevice() {
  proto::Event event;
  *event.mutable_binding()->mutable_device() = FakeDevice();
  return event;
}

// Fastest at BLOCK=128 UNROLL=2. A source named "slow" takes 20 times as long; "broken" fails.
proto::Result FakeResult(const proto::Kernel& kernel) {
  if (kernel.file_name() == "broken") return MadeUpFailure(proto::VERDICT_COMPILE_ERROR);
  const auto param = [&](const std::string& name, int64_t otherwise) {
    return static_cast<double>(kernel.params().contains(name) ? kernel.params().at(name)
                                                              : otherwise);
  };
  const double ms =
      1 + std::abs(std::log2(param("BLOCK", 64) / 128)) / 4 + std::abs(param("UNROLL", 1) - 2) / 8;
  return MadeUpResult(kernel.file_name() == "slow" ? 20 * ms : ms);
}

class TuneEmitterTest : public testing::Test {
 protected:
  TuneEmitterTest() { Resume(); }

  void Resume() {
    portfolio_.emplace(run_.task());
    portfolio_->Add("tune", MakeTuneEmitter(view_));
  }

  void Log(proto::Proposal proposal) {
    proposal.set_id(static_cast<int64_t>(proposals_.size()) + 1);
    proto::Event event;
    *event.mutable_proposal() = proposals_.emplace_back(std::move(proposal));
    run_.Apply(event);
  }

  void Give(const std::string& name, const std::string& header) {
    proto::Proposal proposal;
    proposal.mutable_kernel()->set_target(proto::TARGET_OPENCL);
    proposal.mutable_kernel()->set_file_name(name);
    proposal.mutable_kernel()->set_source(fmt::format(
        "/* landrace\n{}launch:\n  - {{kernel: {}, grid: [1], block: [{}], args: [x, y]}}\n*/\n"
        "__kernel void {}(__global const float* x, __global float* y) {{}}\n",
        header, name, header.empty() ? "1" : "BLOCK", name));
    Log(proposal);
  }

  void AnswerAllBut(size_t left) {
    while (run_.task().unanswered().size() > left) {
      const int64_t id = *run_.task().unanswered().begin();
      run_.Apply(ResultEvent(id, FakeResult(proposals_[id - 1].kernel())));
    }
  }

  // Until there are `total` candidates or nothing is left, with three in flight.
  void SearchUntil(size_t total) {
    while (proposals_.size() < total && !portfolio_->UsedUp()) {
      if (const auto next = portfolio_->Next(rng_).value()) Log(*next);
      AnswerAllBut(3);
    }
  }

  int64_t CountOf(const std::string& name) const {
    return std::count_if(proposals_.begin(), proposals_.end(),
                         [&](const auto& each) { return each.kernel().file_name() == name; });
  }

  std::vector<std::string> Schedules() const {
    std::vector<std::string> schedules;
    for (const proto::Proposal& proposal : proposals_) {
      if (proposal.emitter() == "tune") schedules.push_back(proposal.schedule());
    }
    return schedules;
  }

  MadeUpRun run_{{}, BindingToFakeDevice()};
  Task task_ =
      ParseTask("name: t\ninputs: {x: \"f32[64]\"}\ncompute: y = x * 2\noutputs: [y]\n", "t.yaml")
          .value();
  std::vector<proto::Proposal> proposals_;
  SearchView view_{task_, run_.task(),
                   [this](const proto::Candidate& each) { return proposals_[each.id() - 1]; }};
  std::optional<Portfolio> portfolio_;
  Rng rng_{1};
};

TEST_F(TuneEmitterTest, ProposesEveryLegalPointButTheDefaultOnceEvenAcrossAResume) {
  Give("mine", kSmallSpace);
  SearchUntil(5);
  EXPECT_FALSE(portfolio_->UsedUp());
  Resume();
  SearchUntil(100);
  EXPECT_THAT(Schedules(), testing::UnorderedElementsAre(
                               "BLOCK=32 UNROLL=1", "BLOCK=32 UNROLL=2", "BLOCK=32 UNROLL=4",
                               "BLOCK=64 UNROLL=2", "BLOCK=64 UNROLL=4", "BLOCK=128 UNROLL=1",
                               "BLOCK=128 UNROLL=2", "BLOCK=256 UNROLL=1"));
  for (size_t i = 1; i < proposals_.size(); ++i) {
    const proto::Kernel& kernel = proposals_[i].kernel();
    EXPECT_EQ(kernel.source(), proposals_[0].kernel().source());
    EXPECT_EQ(proposals_[i].schedule(),
              fmt::format("BLOCK={} UNROLL={}", kernel.params().at("BLOCK"),
                          kernel.params().at("UNROLL")));
  }
}

TEST_F(TuneEmitterTest, IsUsedUpWithoutParamsUntilASourceWithSomeArrives) {
  Give("fixed", "");
  Give("mistaken", "params: {BLOCK: [nonsense]}\n");
  SearchUntil(100);
  EXPECT_EQ(proposals_.size(), 2);
  Give("mine", kSmallSpace);
  SearchUntil(100);
  EXPECT_EQ(CountOf("mine"), 9);
}

TEST_F(TuneEmitterTest, PassesOverACandidateWithAGenomeWhoeverProposedIt) {
  Give("generated", kSmallSpace);
  (*proposals_[0].mutable_genome())["lanes"] = "8";
  SearchUntil(100);
  EXPECT_EQ(proposals_.size(), 1);
}

TEST(SpaceScan, GivesUpByEffortWhereEachIllegalPointIsCostly) {
  constexpr int64_t kCost = tuning::SpaceScan::kMostWastedEffort / 100;
  int64_t looked = 0;
  const KernelParams declared{std::vector<KernelParam>(12, {"P", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}),
                              [&](const std::vector<int64_t>&) { return ++looked == 90; },
                              [&] { return looked * kCost; }};
  const tuning::Space space = tuning::SpaceOf(declared);
  Rng rng(1);
  tuning::SpaceScan scan(space, rng);
  while (!scan.lap_over()) scan.Step();
  EXPECT_EQ(looked, 190);
  EXPECT_FALSE(scan.met_all());
}

TEST_F(TuneEmitterTest, BreedsFromTheSourcesBestAndForgetsOneThatProvesWrong) {
  Give("mine", kLargeSpace);
  SearchUntil(40);
  AnswerAllBut(0);
  const int64_t best = run_.task().Leader()->id();
  EXPECT_THAT(proposals_[best - 1].schedule(), testing::StartsWith("BLOCK=128 UNROLL=2 "));
  SearchUntil(41);
  EXPECT_EQ(proposals_.back().parent(), best);
  run_.Apply(ResultEvent(best, MadeUpFailure(proto::VERDICT_WRONG), /*again=*/true));
  SearchUntil(42);
  EXPECT_EQ(proposals_.back().parent(), run_.task().Leader()->id());
}

TEST_F(TuneEmitterTest, FavoursTheFitSourceAndStillFinishesTheOthers) {
  Give("broken", kSmallSpace);
  Give("slow", kSmallSpace);
  Give("fast", kLargeSpace);
  AnswerAllBut(0);
  SearchUntil(30);
  EXPECT_GE(CountOf("fast"), 23);
  SearchUntil(1000);
  EXPECT_EQ(CountOf("fast"), 6 * 8 * 8);
  EXPECT_EQ(CountOf("slow"), 9);
  EXPECT_EQ(CountOf("broken"), 9);
}

TEST_F(TuneEmitterTest, LeavesMostTurnsToOtherEmittersWhileItsSourceIsFarBehind) {
  Give("fast", "");
  Give("slow", kLargeSpace);
  AnswerAllBut(0);
  const std::unique_ptr<Emitter> emitter = MakeTuneEmitter(view_);
  int taken = 0;
  for (int turn = 0; turn < 100; ++turn) {
    taken += emitter->Propose("promising", rng_).value() ? 1 : 0;
  }
  EXPECT_LT(taken, 5);
  EXPECT_TRUE(emitter->Propose("remaining", rng_).value());
}

TEST(AxisSlopes, LeanEachParamTheWayThatMovesAlongTheGradient) {
  tuning::AxisSlopes slopes;
  for (int i = 0; i < 40; ++i) {
    const int first = i % 2;
    const int second = i / 2 % 2;
    const int third = i / 4 % 2;
    slopes.Add({1.0 * first, 1.0 * second, 1.0 * third}, {2 * first, 3 - 3 * second});
  }
  using testing::DoubleNear;
  EXPECT_THAT(
      slopes.Lean({0.2, 0.1}),
      testing::ElementsAre(DoubleNear(0.4, 0.05), DoubleNear(-0.3, 0.05), DoubleNear(0, 1e-9)));
}

}  // namespace
}  // namespace landrace
