#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "archive/content_hash.h"
#include "emitters/generated.h"
#include "emitters/portfolio.h"
#include "emitters/registry.h"
#include "emitters/schedule.h"
#include "task/files/task_file.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

// A stand-in generator of `count` numeric genes, from 0 to `values` - 1. The gene "s.extra" exists
// only where the first is 1, and the second may not be 2 then. The source lists the values.
ScheduleSpace FakeSpace(int count, int values) {
  ScheduleSpace space;
  space.generate = [=](const Genome& genome, std::vector<Gene>* read,
                       const ScheduleFilter& wanted) -> absl::StatusOr<Generated> {
    Generated out;
    const auto choose = [&](const std::string& name) {
      Gene gene{name, {}, genome.contains(name) ? std::stoi(genome.at(name)) : 0};
      for (int value = 0; value < values; ++value) gene.values.push_back(std::to_string(value));
      out.source += out.genome[name] = gene.values[gene.chosen];
      out.genes.push_back(gene);
      if (read != nullptr) *read = out.genes;
    };
    for (int i = 0; i < count; ++i) {
      choose("s.g" + std::to_string(i));
      if (out.source == "12") return absl::FailedPreconditionError("a rule");
    }
    if (out.source[0] == '1') choose("s.extra");
    if (!wanted(out.genes)) return absl::CancelledError("");
    return out;
  };
  space.seeds = {{{"s.g0", "2"}}, {{"s.g0", "1"}, {"s.g1", "2"}}, {}, {{"s.g0", "2"}}};
  return space;
}

// A bowl whose bottom, of 1 ms, is at 3 in every gene, with two genes that act together.
proto::Result FakeEvaluation(const std::string& source) {
  double log_ms = 0.05 * std::abs(source[1] - source[2]);
  for (const char digit : source) log_ms += 0.06 * std::abs(digit - '3');
  return MadeUpResult(std::exp(log_ms), (source[0] - '0') % 4);
}

class FakeSearch {
 public:
  explicit FakeSearch(const proto::ArchiveSettings& settings = {},
                      const proto::Event& binding = BindingEvent(), Task searched = {})
      : run(settings, binding), task(std::move(searched)) {}

  Portfolio Over(const ScheduleSpace& space) const {
    Portfolio portfolio(run.task());
    portfolio.Add("schedule", MakeScheduleEmitterOver(space, view));
    return portfolio;
  }

  // Until `total` proposals or the end of the space, with `depth` of them in flight.
  template <typename Evaluation>
  void Run(Portfolio& portfolio, size_t total, size_t depth, Rng& rng, Evaluation evaluate) {
    const std::set<int64_t>& waiting = run.task().unanswered();
    while (!waiting.empty() || (proposals.size() < total && !portfolio.UsedUp())) {
      std::optional<proto::Proposal> next;
      if (proposals.size() < total && waiting.size() < depth) next = portfolio.Next(rng).value();
      if (next) {
        proto::Event event;
        *event.mutable_proposal() = proposals.emplace_back(*next);
        run.Apply(event);
      } else if (!waiting.empty()) {
        const int64_t id = *waiting.begin();
        run.Apply(ResultEvent(id, evaluate(proposals[id - 1].kernel().source())));
      }
    }
  }

  size_t DistinctSources() const {
    std::set<std::string> sources;
    for (const proto::Proposal& proposal : proposals) sources.insert(proposal.kernel().source());
    return sources.size();
  }

  MadeUpRun run;
  Task task;
  std::vector<proto::Proposal> proposals;
  SearchView view{task, run.task(), [this](const proto::Candidate& candidate) {
                    return proposals[candidate.id() - 1];
                  }};
};

TEST(PlainProgram, SaysWhatHugeIntermediatesNeedAndWhatThereIs) {
  using testing::HasSubstr;
  const auto refusal = [](int64_t n) {
    const Task task =
        ParseTask(
            "dims: {n: 1}\ninputs: {x: 'f32[n]'}\noutputs: y\ncompute: d = x[:, None] - x; "
            "e = sin(d); f = cos(d); y = amax(where(d > e, e, f), -1)",
            "t", {{"n", n}})
            .value();
    return std::string(ProposePlainProgram(task, FakeDevice()).status().message());
  };
  EXPECT_EQ(refusal(10'000), "");
  EXPECT_THAT(refusal(20'000), HasSubstr("GB for its intermediates, and fake device has 4.29 GB"));
  EXPECT_THAT(refusal(100'000), HasSubstr("needs 40.00 GB for the intermediate 'd', f32[100000, "
                                          "100000], and fake device has 2.15 GB"));
  EXPECT_THAT(refusal(10'000'000), HasSubstr("needs 400000.00 GB for the intermediate 'd'"));
}

TEST(ScheduleEmitter, OpensWithTheLegalSeedsInOrder) {
  FakeSearch search;
  Portfolio portfolio = search.Over(FakeSpace(3, 3));
  Rng rng(1);
  search.Run(portfolio, 3, 3, rng, FakeEvaluation);
  EXPECT_EQ(search.proposals[0].kernel().source(), "200");
  EXPECT_EQ(search.proposals[1].kernel().source(), "000");
  EXPECT_TRUE(search.proposals[1].opening());
  EXPECT_FALSE(search.proposals[2].opening());
}

TEST(ScheduleEmitter, IsUsedUpOnlyAfterEveryLegalPointOnceEvenAcrossAResume) {
  constexpr int kLegalPoints = 2 * 9 + 2 * 3 * 3;
  FakeSearch search;
  Rng rng(1);
  Portfolio before = search.Over(FakeSpace(3, 3));
  search.Run(before, 15, 4, rng, FakeEvaluation);
  EXPECT_FALSE(before.UsedUp());
  Portfolio after = search.Over(FakeSpace(3, 3));
  search.Run(after, 1000, 4, rng, FakeEvaluation);
  EXPECT_TRUE(after.UsedUp());
  EXPECT_EQ(search.proposals.size(), kLegalPoints);
  EXPECT_EQ(search.DistinctSources(), kLegalPoints);
}

TEST(ScheduleEmitter, GoesOnWhenEveryCandidateFails) {
  FakeSearch search;
  Portfolio portfolio = search.Over(FakeSpace(3, 3));
  Rng rng(1);
  search.Run(portfolio, 1000, 4, rng,
             [](const std::string&) { return MadeUpFailure(proto::VERDICT_CRASH); });
  EXPECT_EQ(search.DistinctSources(), 36);
}

TEST(ScheduleEmitter, UsesEveryArmAndEveryIsland) {
  proto::ArchiveSettings settings;
  settings.set_selection(proto::SELECTION_ISLANDS);
  settings.set_islands(3);
  FakeSearch search(settings);
  Portfolio portfolio = search.Over(FakeSpace(6, 6));
  Rng rng(1);
  search.Run(portfolio, 300, 8, rng, FakeEvaluation);
  std::set<std::string> arms;
  for (const proto::Proposal& proposal : search.proposals) arms.insert(proposal.arm());
  EXPECT_THAT(arms, testing::IsSupersetOf({"seed", "sum", "neighbour", "factor", "step", "switch",
                                           "cross", "sample", "explore"}));
  for (const Grid& island : search.run.archive().islands()) EXPECT_NE(island.Best(), nullptr);
}

int ProposalsBy(const FakeSearch& search, const std::string& arm) {
  return static_cast<int>(std::ranges::count(search.proposals, arm, &proto::Proposal::arm));
}

TEST(ScheduleEmitter, ChangesAwaitedGuessesUntilThereAreResults) {
  FakeSearch search;
  Portfolio portfolio = search.Over(FakeSpace(6, 6));
  Rng rng(1);
  search.Run(portfolio, 12, 12, rng, FakeEvaluation);
  EXPECT_EQ(ProposalsBy(search, "seed"), 2);
  EXPECT_GE(ProposalsBy(search, "neighbour"), 8);
  for (const proto::Proposal& proposal : search.proposals) {
    if (proposal.arm() != "neighbour") continue;
    EXPECT_THAT(proposal.parent(), testing::AnyOf(1, 2));
  }
}

TEST(ScheduleEmitter, ExploresOnlyInALullAndOnlySoOften) {
  const auto explored = [](double gain_of_each) {
    FakeSearch search;
    Portfolio portfolio = search.Over(FakeSpace(6, 6));
    Rng rng(1);
    double ms = 5;
    search.Run(portfolio, 150, 1, rng,
               [&](const std::string&) { return MadeUpResult(ms /= gain_of_each); });
    return ProposalsBy(search, "explore");
  };
  EXPECT_EQ(explored(1.01), 0);
  EXPECT_EQ(explored(0.999), 16);
}

TEST(ScheduleEmitter, SumsNoGainsWithoutGradients) {
  proto::ArchiveSettings settings;
  settings.set_no_gradients(true);
  FakeSearch search(settings);
  Portfolio portfolio = search.Over(FakeSpace(6, 6));
  Rng rng(1);
  search.Run(portfolio, 100, 8, rng, FakeEvaluation);
  EXPECT_EQ(ProposalsBy(search, "sum"), 0);
}

TEST(ScheduleEmitter, BeatsTheBestOfAsManyRandomSamples) {
  constexpr int kRuns = 10;
  constexpr int kEvaluations = 100;
  double searched = 0;
  double sampled = 0;
  for (int seed = 0; seed < kRuns; ++seed) {
    FakeSearch search;
    Portfolio portfolio = search.Over(FakeSpace(7, 6));
    Rng rng(seed);
    search.Run(portfolio, kEvaluations, 4, rng, FakeEvaluation);
    searched += search.run.task().Leader()->search().timing().ms() / kRuns;
    double best = 1e9;
    for (int i = 0; i < kEvaluations; ++i) {
      std::string source(7, '0');
      for (char& digit : source) digit = static_cast<char>('0' + DrawBelow(6, rng));
      best = std::min(best, FakeEvaluation(source).timing().ms());
    }
    sampled += best / kRuns;
  }
  RecordProperty("searched_ms", std::to_string(searched));
  RecordProperty("sampled_ms", std::to_string(sampled));
  EXPECT_LT(searched, 1.1);
  EXPECT_LT(searched - 1, (sampled - 1) / 2);
}

// Two arms that always have something new.
class FakeEmitter : public Emitter {
 public:
  std::vector<Arm> Arms() const override { return {{"good"}, {"bad"}}; }
  Emission Propose(const std::string& arm, Rng& /*rng*/) override {
    proto::Proposal proposal;
    proposal.mutable_kernel()->set_source(arm + std::to_string(++count_));
    return proposal;
  }
  bool UsedUp() const override { return false; }

 private:
  int count_ = 0;
};

// Of 400, where the other arm always gains.
int DrawsOfABadArm(bool bandit) {
  proto::ArchiveSettings settings;
  settings.set_no_bandit(!bandit);
  FakeSearch search(settings);
  Portfolio portfolio(search.run.task());
  portfolio.Add("fake", std::make_unique<FakeEmitter>());
  Rng rng(1);
  double ms = 5;
  search.Run(portfolio, 400, 1, rng, [&](const std::string& source) {
    return MadeUpResult(source.starts_with("good") ? ms *= 0.99 : 9);
  });
  return ProposalsBy(search, "bad");
}

TEST(Portfolio, DrawsMostFromTheArmThatGainsOnlyWithTheBandit) {
  EXPECT_THAT(DrawsOfABadArm(true), testing::AllOf(testing::Gt(20), testing::Lt(130)));
  EXPECT_NEAR(DrawsOfABadArm(false), 200, 30);
}

class EmitterContract : public testing::TestWithParam<std::string> {};

TEST_P(EmitterContract, ProposesNewKernelsForTheTargetFromParentsThatHadNotFailed) {
  proto::Event binding = BindingEvent();
  *binding.mutable_binding()->mutable_device() = FakeDevice();
  FakeSearch search({}, binding,
                    ParseTask("name: t\ninputs: {x: \"f32[512, 2048]\"}\n"
                              "compute: y = x * rsqrt(mean(x * x, -1))\noutputs: [y]\n",
                              "t.yaml")
                        .value());
  Portfolio portfolio(search.run.task());
  portfolio.Add(GetParam(), MakeEmitter(GetParam(), search.view).value());
  Rng rng(1);
  search.Run(portfolio, 60, 4, rng, [](const std::string& source) {
    const uint64_t hash = ContentHash(source) >> 20;
    return hash % 5 == 0 ? MadeUpFailure(proto::VERDICT_WRONG)
                         : MadeUpResult(1 + static_cast<double>(hash % 97) / 97);
  });
  EXPECT_EQ(search.DistinctSources(), 60);
  for (const proto::Proposal& proposal : search.proposals) {
    EXPECT_EQ(proposal.kernel().target(), proto::TARGET_OPENCL);
    EXPECT_NE(proposal.schedule(), "");
    if (proposal.parent() == 0) continue;
    const proto::Candidate& parent = *search.run.task().Find(proposal.parent());
    if (parent.verdict_event() > search.run.task().Find(proposal.id())->proposal_event()) continue;
    EXPECT_EQ(parent.verdict(), proto::VERDICT_CORRECT);
  }
}

// The others need a knowledge base or a kernel with params, and have tests of their own.
INSTANTIATE_TEST_SUITE_P(OnAGraph, EmitterContract, testing::Values("schedule"),
                         [](const auto& test) { return test.param; });

class IdleEmitterContract : public testing::TestWithParam<std::string> {};

TEST_P(IdleEmitterContract, HasNothingAndIsUsedUpWithNoGraphNoParamsAndNoKnowledge) {
  Task task;
  task.references.emplace_back();
  FakeSearch search({}, BindingEvent(), task);
  Portfolio portfolio(search.run.task());
  portfolio.Add(GetParam(), MakeEmitter(GetParam(), search.view).value());
  Rng rng(1);
  EXPECT_FALSE(portfolio.Next(rng).value().has_value());
  EXPECT_TRUE(portfolio.UsedUp());
}

INSTANTIATE_TEST_SUITE_P(Every, IdleEmitterContract, testing::ValuesIn(EmitterNames()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace landrace
