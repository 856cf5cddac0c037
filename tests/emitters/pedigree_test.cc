#include "emitters/pedigree.h"

#include <gmock/gmock.h>

#include <cmath>

#include "emitters/generated.h"
#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

// Each kernel has one gene, whose value is its id. The first is the first guess.
class PedigreeTest : public testing::Test {
 protected:
  void Propose(const std::string& arm, int64_t parent = 0) {
    const int64_t id = std::ssize(proposals_) + 1;
    proto::Event event = ProposalEvent(id, parent);
    proto::Proposal& proposal = *event.mutable_proposal();
    proposal.set_emitter(kScheduleEmitter);
    proposal.set_arm(arm);
    (*proposal.mutable_genome())["y.id"] = std::to_string(id);
    if (id == 1) pedigree_.SetFirstGuess(proposal.kernel());
    proposals_.push_back(proposal);
    run_.Apply(event);
  }
  void Answer(int64_t id, const proto::Result& result) { run_.Apply(ResultEvent(id, result)); }

  MadeUpRun run_;
  const Task task_;
  std::vector<proto::Proposal> proposals_;
  const SearchView view_{task_, run_.task(), [this](const proto::Candidate& candidate) {
                           return proposals_[candidate.id() - 1];
                         }};
  Pedigree pedigree_{view_, [](const Genome& genome) {
                       return Genes{{"y.id", {genome.at("y.id")}}};
                     }};
};

TEST_F(PedigreeTest, TakesASeedAsAChangeToTheFirstGuessOnceBothHaveAResult) {
  Propose("seed");
  Propose("seed");
  Propose("sample");
  Answer(2, MadeUpResult(1));
  Answer(3, MadeUpResult(1));
  EXPECT_TRUE(pedigree_.TakeChanges().value().empty());
  Answer(1, MadeUpResult(1.1));
  const std::vector<Pedigree::Change> changes = pedigree_.TakeChanges().value();
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(GenomeOf(*changes[0].before).at("y.id"), "1");
  EXPECT_EQ(changes[0].after.at("y.id"), "2");
  EXPECT_NEAR(changes[0].gain, std::log(1.1), 1e-9);
  EXPECT_TRUE(changes[0].of_one_gene);
  EXPECT_TRUE(pedigree_.TakeChanges().value().empty());
}

TEST_F(PedigreeTest, CountsAFailureAsTheLargestLossAndLearnsNothingFromItsChildren) {
  Propose("seed");
  Propose("cross", 1);
  Propose("neighbour", 2);
  Answer(1, MadeUpResult(1));
  Answer(2, MadeUpFailure(proto::VERDICT_CRASH));
  Answer(3, MadeUpResult(0.5));
  const std::vector<Pedigree::Change> changes = pedigree_.TakeChanges().value();
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].gain, -0.3);
  EXPECT_TRUE(changes[0].failed);
  EXPECT_FALSE(changes[0].of_one_gene);
}

}  // namespace
}  // namespace landrace
