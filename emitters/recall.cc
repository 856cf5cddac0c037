#include "emitters/recall.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "archive/content_hash.h"
#include "emitters/generated.h"
#include "emitters/scout.h"
#include "knowledge/advice.h"
#include "knowledge/designs.h"
#include "knowledge/lessons.h"
#include "knowledge/recipes.h"
#include "knowledge/workload.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

// Its turns in the opening: by the forecast, a recipe as it stands, or another design.
constexpr std::string_view kOpeningTurns = "frfdfddfdfd";
constexpr int kRecalledFirst = kOpeningTurns.size();
constexpr double kTurnsForOneSeed = 1;
constexpr size_t kDesignsScouted = 14;
constexpr int kRecipesScouted = 16;
// The forecast knows one stage, and the cost of fitting grows with the square of their number.
constexpr size_t kMostStagesScouted = 6;
constexpr double kSureWeight = 0.8;  // Such a recipe is from much the same task, and goes first.
constexpr double kScaledWeight = 0.8;
constexpr double kLiteralWeight = 0.6;
constexpr double kWrittenWeight = 2;  // No other emitter would find such a kernel again for free.
constexpr double kOtherFileWeight = 0.2;   // Of params that were tuned for another kernel file.
constexpr double kSameSearchWeight = 0.6;  // For each earlier recall from one search.

class RecallEmitter final : public Emitter {
 public:
  explicit RecallEmitter(const SearchView& view)
      : view_(view), device_(view.state.binding().device()), read_(view.advisor == nullptr) {
    constexpr int kLongestOpening = 200;
    for (const proto::Candidate& candidate : view.state.candidates()) {
      if (candidate.id() > kLongestOpening) break;
      recalled_ += candidate.emitter() == "recall" ? 1 : 0;
    }
  }

  std::vector<Arm> Arms() const override {
    return {{"opening", Arm::Turn::kAhead, kTurnsForOneSeed},
            {"forecast", Arm::Turn::kShared, 0.6},
            {"design", Arm::Turn::kShared, 0.4}};
  }

  Emission Propose(const std::string& arm, Rng& /*rng*/) override {
    if (!std::exchange(read_, true)) TakeAdvice();
    const bool opening = arm == "opening";
    if (opening && recalled_ >= kRecalledFirst) return std::nullopt;
    std::optional<proto::Proposal> proposal;
    const char turn =
        opening ? kOpeningTurns[sure_ && recalled_ < 2 ? 1 - recalled_ : recalled_] : arm[0];
    if (opening && (!scout_ || turn == 'r')) proposal = NextRecipe();
    if (turn == 'd' && scout_) {
      LR_ASSIGN_OR_RETURN(proposal, scout_->NextOfAnotherDesign());
    }
    if (!proposal && scout_ && arm != "design") {
      LR_ASSIGN_OR_RETURN(proposal, scout_->Next());
      if (!proposal) scout_.reset();
    }
    if (!proposal) return std::nullopt;
    proposal->set_island(recalled_++ % static_cast<int>(view_.state.archive().islands().size()));
    return proposal;
  }

  bool UsedUp() const override {
    return read_ && !scout_ && (options_.empty() || recalled_ >= kRecalledFirst);
  }

 private:
  struct Option {
    const RecalledRecipe* recalled = nullptr;
    double weight = 0;
    Fit fit = Fit::kScaled;
    const proto::Kernel* kernel = nullptr;  // For params.
  };

  void ListOptions(const Advice& advice) {
    kernels_ = StartsFor(view_.task, device_.target());
    if (auto reference = ReferenceFor(view_.task, device_.target())) kernels_.push_back(*reference);
    // A run that tunes one kernel has none of the task's others among its candidates.
    std::erase_if(kernels_,
                  [&](const proto::Kernel& kernel) { return !view_.state.HasProposed(kernel); });
    std::optional<uint64_t> signature;
    for (const RecalledRecipe& recalled : advice.recipes) {
      if (!recalled.recipe.file().empty()) {
        if (!signature) signature = SignatureOf(view_.task, device_.target());
        if (recalled.recipe.signature() != *signature) continue;
        options_.push_back({&recalled, recalled.weight * kWrittenWeight});
        continue;
      }
      if (recalled.recipe.params().empty()) {
        options_.push_back(
            {&recalled, recalled.weight, recalled.same_workload ? Fit::kWhole : Fit::kRelative});
        options_.push_back({&recalled, recalled.weight * kScaledWeight, Fit::kScaled});
        options_.push_back({&recalled, recalled.weight * kLiteralWeight, Fit::kLiteral});
        continue;
      }
      for (const proto::Kernel& kernel : kernels_) {
        const bool same = ContentHash(kernel.source()) == recalled.recipe.source();
        options_.push_back({.recalled = &recalled,
                            .weight = recalled.weight * (same ? 1 : kOtherFileWeight),
                            .kernel = &kernel});
      }
    }
  }

  void ScoutDesigns(const Advice& advice) {
    // Scalar loads that won on ragged rows say little of rows that vectors fit.
    constexpr double kOtherAlignmentWeight = 0.1;
    const bool aligned = DescribeWorkload(view_.task).alignment() == 16;
    std::vector<RecalledDesign> designs = DesignsIn(advice);
    designs.resize(std::min(designs.size(), kDesignsScouted));
    for (const RecalledDesign& design : designs) {
      const proto::Recipe& recipe = design.recalled->recipe;
      if (auto genome = FitSchedule(recipe, Fit::kScaled, view_.task, device_))
        scout_->Consider(*genome, design.weight);
      if (auto genome = FitSchedule(recipe, Fit::kLiteral, view_.task, device_))
        scout_->Consider(*genome, design.weight * (aligned ? kOtherAlignmentWeight : 1));
    }
  }

  void TakeAdvice() {
    const Advice& advice = view_.advisor->Advise(view_.task, device_);
    ListOptions(advice);
    sure_ = !advice.recipes.empty() &&
            (advice.recipes[0].same_workload || advice.recipes[0].weight >= kSureWeight);
    if (advice.past.empty() || !view_.task.has_graph()) return;
    if (view_.state.candidates().size() >= kScoutedCandidates ||
        OutlineOf(view_.task, {}).stages.size() > kMostStagesScouted)
      return;
    scout_.emplace(view_, advice.past);
    ScoutDesigns(advice);
    const std::vector<Option> all = options_;
    for (int k = 0; k < kRecipesScouted && !options_.empty(); ++k) {
      const Option option = TakeBestOption();
      ++recalls_of_search_[option.recalled->search];
      if (auto genome = FitSchedule(option.recalled->recipe, option.fit, view_.task, device_))
        scout_->Consider(*genome);
    }
    options_ = all;
    recalls_of_search_.clear();
  }

  std::optional<proto::Proposal> NextRecipe() {
    while (!options_.empty()) {
      const Option option = TakeBestOption();
      std::optional<proto::Proposal> proposal = Realise(option);
      if (!proposal || view_.state.HasProposed(proposal->kernel())) continue;
      ++recalls_of_search_[option.recalled->search];
      proposal->add_advice(RecipeAdvice(option.recalled->recipe));
      return proposal;
    }
    return std::nullopt;
  }

  Option TakeBestOption() {
    const auto promise = [&](const Option& option) {
      return option.weight *
             std::pow(kSameSearchWeight, recalls_of_search_[option.recalled->search]);
    };
    const auto best =
        std::max_element(options_.begin(), options_.end(),
                         [&](const Option& a, const Option& b) { return promise(a) < promise(b); });
    const Option option = *best;
    options_.erase(best);
    return option;
  }

  proto::Proposal WrittenProposal(const proto::Recipe& recipe) const {
    proto::Kernel kernel;
    kernel.set_target(device_.target());
    kernel.set_source(recipe.file());
    proto::Proposal proposal;
    *proposal.mutable_kernel() = FitParams(recipe, kernel, view_.task, device_).value_or(kernel);
    proposal.set_idea(recipe.idea().empty() ? "the winner of an earlier search" : recipe.idea());
    proposal.set_schedule("recalled kernel");
    return proposal;
  }

  std::optional<proto::Proposal> Realise(const Option& option) const {
    const proto::Recipe& recipe = option.recalled->recipe;
    if (!recipe.file().empty()) return WrittenProposal(recipe);
    if (option.kernel != nullptr) {
      const std::optional<proto::Kernel> kernel =
          FitParams(recipe, *option.kernel, view_.task, device_);
      if (!kernel) return std::nullopt;
      proto::Proposal proposal;
      *proposal.mutable_kernel() = *kernel;
      proposal.set_schedule("recalled params");
      return proposal;
    }
    const std::optional<Genome> genome = FitSchedule(recipe, option.fit, view_.task, device_);
    if (!genome) return std::nullopt;
    absl::StatusOr<Generated> generated = Generate(view_.task, device_, *genome);
    if (!generated.ok()) return std::nullopt;
    return ProposalFrom(*std::move(generated), device_.target());
  }

  const SearchView& view_;
  const proto::Device device_;
  bool read_;  // The advice is read late, while the worker is busy with the baseline.
  int recalled_ = 0;
  bool sure_ = false;
  std::optional<Scout> scout_;
  std::vector<proto::Kernel> kernels_;
  std::vector<Option> options_;
  std::map<uint64_t, int> recalls_of_search_;
};

}  // namespace

std::unique_ptr<Emitter> MakeRecallEmitter(const SearchView& view) {
  return std::make_unique<RecallEmitter>(view);
}

}  // namespace landrace
