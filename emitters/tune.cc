#include "emitters/tune.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "emitters/generated.h"
#include "emitters/tuning/axis_slopes.h"
#include "emitters/tuning/param_space.h"
#include "emitters/tuning/tuner.h"

namespace landrace {
namespace tuning {
namespace {

// One source with params, and all the candidates that have it.
class TunedSource {
 public:
  TunedSource(const TaskState& state, const proto::Proposal& first, KernelParams declared,
              uint64_t seed)
      : state_(state),
        kernel_(first.kernel()),
        island_(first.island()),
        on_trial_(first.call() != 0),
        idea_(first.idea()),
        declared_(std::move(declared)),
        tuner_(SpaceOf(declared_), seed) {}

  void Admit(int64_t id, const proto::Kernel& kernel);
  void LearnFromResults();
  // From 0 to 1: the share of the emitter's turns that it deserves.
  double Promise(double top_fitness) const;
  std::optional<proto::Proposal> Propose();
  bool UsedUp() const { return tuner_.UsedUp() || (Unproven() && awaited_.empty()); }
  // A model's kernel that fails is repaired, and not tuned.
  bool Unproven() const { return on_trial_ && best_ == 0; }

 private:
  void Learn(const proto::Candidate& candidate);

  const TaskState& state_;
  proto::Kernel kernel_;
  int island_;
  bool on_trial_;
  std::string idea_;
  KernelParams declared_;
  Tuner tuner_;
  AxisSlopes slopes_;
  std::map<int64_t, Point> points_;  // By candidate.
  std::vector<int64_t> awaited_;
  int64_t best_ = 0;  // 0 while none has a fitness.
  double best_fitness_ = 0;
  int results_ = 0;
  int results_since_best_ = 0;
};

void TunedSource::Admit(int64_t id, const proto::Kernel& kernel) {
  const std::optional<Point> point = PointOf(declared_, kernel);
  if (!point) return;
  tuner_.Take(*point);
  points_[id] = *point;
  awaited_.push_back(id);
}

void TunedSource::LearnFromResults() {
  // A result can be overturned. That matters when it is the best, and then all are read again.
  if (best_ != 0 && !state_.Find(best_)->has_search()) {
    best_ = results_ = results_since_best_ = 0;
    best_fitness_ = 0;
    slopes_ = {};
    awaited_.clear();
    for (const auto& [id, point] : points_) awaited_.push_back(id);
  }
  for (const int64_t id : std::exchange(awaited_, {})) {
    if (state_.unanswered().contains(id)) {
      awaited_.push_back(id);
    } else {
      Learn(*state_.Find(id));
    }
  }
}

void TunedSource::Learn(const proto::Candidate& candidate) {
  const Point& point = points_.at(candidate.id());
  const double fitness = Fitness(candidate.search());
  tuner_.Tell(point, fitness);
  ++results_;
  ++results_since_best_;
  if (fitness > best_fitness_) {
    best_ = candidate.id();
    best_fitness_ = fitness;
    results_since_best_ = 0;
  }
  if (const std::optional<Cell> cell = state_.archive().CellOf(candidate)) {
    slopes_.Add(tuner_.embedding().Heights(point), state_.archive().descriptors().Levels(*cell));
  }
}

double TunedSource::Promise(double top_fitness) const {
  // A source that has only failed is likelier broken than badly tuned.
  if (best_ == 0) return 0.5 / std::pow(1 + results_, 2);
  // Tuning often doubles a kernel's speed at first, and gains less and less later.
  const double hoped = best_fitness_ * (1 + 2 / std::sqrt(results_));
  return std::pow(std::min(hoped / top_fitness, 1.0), 3) / (1 + results_since_best_ / 64.0);
}

std::optional<proto::Proposal> TunedSource::Propose() {
  const Archive& archive = state_.archive();
  const proto::Candidate* parent = state_.Find(best_);
  const int island = parent != nullptr ? archive.IslandOf(*parent) : island_;
  std::vector<double> lean;
  if (parent != nullptr) {
    lean = slopes_.Lean(archive.GradientAt(island, archive.CellOf(*parent).value_or(0)));
  }
  const std::optional<Point> point = tuner_.Ask(lean);
  if (!point) return std::nullopt;
  proto::Proposal proposal;
  proposal.set_idea(idea_);
  *proposal.mutable_kernel() = kernel_;
  SetParams(declared_, *point, *proposal.mutable_kernel());
  proposal.set_parent(best_);
  proposal.set_island(island);
  proposal.set_schedule(ParamsText(declared_, *point));
  return proposal;
}

class TuneEmitter final : public Emitter {
 public:
  explicit TuneEmitter(const SearchView& view) : view_(view) {}

  // The first takes its turn only as often as the sources deserve.
  std::vector<Arm> Arms() const override {
    return {{"promising"}, {"remaining", Arm::Turn::kLastResort}};
  }
  Emission Propose(const std::string& arm, Rng& rng) override;
  bool UsedUp() const override;

 private:
  absl::Status AdmitNewCandidates(Rng& rng);
  TunedSource* SourceOf(const proto::Proposal& proposal, Rng& rng);

  const SearchView& view_;
  int64_t seen_ = 0;  // Candidates up to this id.
  std::vector<std::unique_ptr<TunedSource>> sources_;
  std::unordered_map<uint64_t, TunedSource*> by_hash_;  // Null for one with nothing to tune.
};

Emission TuneEmitter::Propose(const std::string& arm, Rng& rng) {
  LR_RETURN_IF_ERROR(AdmitNewCandidates(rng));
  const std::vector<const proto::Candidate*> top = view_.state.Fittest(1);
  std::vector<TunedSource*> open;
  std::vector<double> weights;
  for (const auto& source : sources_) {
    if (source->UsedUp()) continue;
    source->LearnFromResults();
    if (source->Unproven()) continue;
    open.push_back(source.get());
    weights.push_back(std::max(source->Promise(top.empty() ? 1 : Fitness(top[0]->search())), 1e-9));
  }
  if (open.empty()) return std::nullopt;
  const double deserved = std::min(std::accumulate(weights.begin(), weights.end(), 0.0), 1.0);
  if (arm == "promising" && !DrawChance(deserved, rng)) return std::nullopt;
  return open[DrawWeighted(weights, rng)]->Propose();
}

bool TuneEmitter::UsedUp() const {
  return seen_ == view_.state.candidates().size() &&
         std::all_of(sources_.begin(), sources_.end(),
                     [](const auto& source) { return source->UsedUp(); });
}

absl::Status TuneEmitter::AdmitNewCandidates(Rng& rng) {
  // Of a long search that is resumed, the start, the end and the elites are read.
  constexpr int64_t kFirst = 300;
  constexpr int64_t kLast = 4000;
  const int64_t count = view_.state.candidates().size();
  std::set<int64_t> elites;
  if (count - seen_ > kLast) {
    for (const proto::Elite& elite : view_.state.archive().Elites()) elites.insert(elite.id());
  }
  for (; seen_ < count; ++seen_) {
    if (seen_ >= kFirst && seen_ < count - kLast && !elites.contains(seen_ + 1)) continue;
    proto::Candidate scratch;
    const proto::Candidate& candidate = view_.state.candidates().Peek(seen_ + 1, scratch);
    if (candidate.emitter() == kScheduleEmitter) continue;  // Saves reading most of the log.
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(candidate));
    if (!proposal.genome().empty()) continue;  // The generator declares no params.
    if (TunedSource* source = SourceOf(proposal, rng)) {
      source->Admit(candidate.id(), proposal.kernel());
    }
  }
  return absl::OkStatus();
}

// A header with a mistake gives null too: its own candidate's verdict reports that.
TunedSource* TuneEmitter::SourceOf(const proto::Proposal& proposal, Rng& rng) {
  const std::string& text = proposal.kernel().source();
  if (text.find("params") == std::string::npos) return nullptr;  // Saves parsing most headers.
  const auto [entry, is_new] = by_hash_.try_emplace(ContentHash(text), nullptr);
  if (!is_new) return entry->second;
  absl::StatusOr<KernelParams> declared =
      ReadKernelParams(proposal.kernel(), view_.task, view_.state.binding().device());
  if (!declared.ok() || declared->params.empty()) return nullptr;
  sources_.push_back(
      std::make_unique<TunedSource>(view_.state, proposal, *std::move(declared), rng()));
  return entry->second = sources_.back().get();
}

}  // namespace
}  // namespace tuning

std::unique_ptr<Emitter> MakeTuneEmitter(const SearchView& view) {
  return std::make_unique<tuning::TuneEmitter>(view);
}

}  // namespace landrace
