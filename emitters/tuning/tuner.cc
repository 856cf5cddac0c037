#include "emitters/tuning/tuner.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace landrace::tuning {
namespace {

// These bound the work of one call.
constexpr int kMostModelled = 224;
constexpr size_t kCandidatesKept = 768;
constexpr size_t kMostCandidates = 4096;
constexpr int kMostNeighbours = 96;
constexpr int kLegalityTests = 1024;

constexpr int kNewPerCall = 24;  // From the scan, and again from mutation.
constexpr int kLongestOpening = 16;
constexpr float kOpeningWhim = 0.15;
constexpr float kOddPenalty = 0.5;    // In deviations of the scores.
constexpr double kFittedPower = 0.3;  // Between the two that choices use.
constexpr int kFirstLocalTurn = 45;
constexpr int kLocalPeriod = 4;

struct Outlook {
  double power;  // Of speed, in the scores.
  float margin;  // A lesser improvement counts for nothing, in deviations of the scores.
};

// Choices take these in turn. The first seeks a much higher peak, and so leaves a plateau. The
// second sees the shape of the whole space, and polishes.
constexpr std::array<Outlook, 2> kOutlooks = {{{1, 0.4}, {0, 0.05}}};

int SharedValues(const Point& a, const Point& b) {
  int count = 0;
  for (size_t i = 0; i < a.size(); ++i) count += a[i] == b[i] ? 1 : 0;
  return count;
}

}  // namespace

Tuner::Tuner(Space space, uint64_t seed)
    : space_(std::move(space)),
      rng_(seed),
      scan_(space_, rng_),
      embedding_(space_.parameters),
      covariance_(embedding_.usual_weights()),
      model_(covariance_) {
  for (size_t i = 0; i < space_.parameters.size(); ++i) {
    if (space_.parameters[i].values.size() > 1) varying_.push_back(static_cast<int>(i));
  }
}

std::optional<Point> Tuner::Ask(const std::vector<double>& lean) {
  if (UsedUp()) return std::nullopt;
  UpdateModel();
  OfferScanned();
  OfferMutants();
  if (candidate_at_.empty()) return std::nullopt;
  const int opening = std::min<int>(3 * static_cast<int>(varying_.size()) + 1, kLongestOpening);
  const bool informed = history_.results() >= opening && !history_.Fastest(1).empty();
  const int choice = informed ? MostPromising(lean) : MostNovel();
  Take(candidates_[choice].point);
  return candidates_[choice].point;
}

void Tuner::Take(const Point& point) {
  const uint64_t key = scan_.Key(point);
  history_.Add(key, point);
  if (const auto held = candidate_at_.extract(key)) candidates_[held.mapped()].taken = true;
}

void Tuner::Tell(const Point& point, double speed) {
  Take(point);
  history_.SetSpeed(scan_.Key(point), speed);
}

// Between refits, which start it anew, the model only grows.
void Tuner::UpdateModel() {
  const auto observe = [&](int trial) {
    model_.AddObservation(embedding_.Of(history_.trials()[trial].point));
  };
  if (history_.size() < refit_at_ && candidates_.size() < kMostCandidates) {
    for (; trials_seen_ < history_.size(); ++trials_seen_) {
      observe(modelled_.emplace_back(trials_seen_));
    }
    return;
  }
  trials_seen_ = history_.size();
  refit_at_ = trials_seen_ + std::clamp(trials_seen_ / 6, 4, 32);
  modelled_ = history_.Digest(kMostModelled, rng_);
  FitCovariance();
  model_ = GaussianProcess(covariance_);
  for (const int trial : modelled_) observe(trial);
  KeepPromisingCandidates();
  for (const Candidate& each : candidates_) model_.AddCandidate(embedding_.Of(each.point));
}

void Tuner::FitCovariance() {
  constexpr int kFewestResults = 10;
  if (history_.results() < kFewestResults || history_.results() == fitted_results_) return;
  fitted_results_ = history_.results();
  const Scores scores = ScoresLessPriors(kFittedPower);
  if (scores.best < 0) return;
  std::vector<Coordinates> points;
  std::vector<float> known;
  for (size_t i = 0; i < modelled_.size(); ++i) {
    const std::optional<float> score = scores.values[i];
    if (!score) continue;
    points.push_back(embedding_.Of(history_.trials()[modelled_[i]].point));
    known.push_back(*score);
  }
  covariance_.Fit(points, known, points.size() < 100 ? 6 : 4);
}

void Tuner::KeepPromisingCandidates() {
  std::erase_if(candidates_, [](const Candidate& each) { return each.taken; });
  if (candidates_.size() > kCandidatesKept) {
    std::stable_sort(candidates_.begin(), candidates_.end(),
                     [](const Candidate& a, const Candidate& b) { return a.promise > b.promise; });
    candidates_.resize(kCandidatesKept);
    // Those dropped must be met again before the space counts as used up.
    scan_.RestartLap();
    expanded_.clear();
  }
  candidate_at_.clear();
  for (size_t i = 0; i < candidates_.size(); ++i) {
    candidate_at_.emplace(scan_.Key(candidates_[i].point), i);
  }
}

// Hardware favours powers of two. Results soon outweigh this where it does not.
float Tuner::Prior(const Point& point) const { return -kOddPenalty * embedding_.Oddness(point); }

Scores Tuner::ScoresLessPriors(double power) const {
  Scores scores = history_.Score(modelled_, power);
  for (size_t i = 0; i < modelled_.size(); ++i) {
    std::optional<float>& score = scores.values[i];
    if (score) *score -= Prior(history_.trials()[modelled_[i]].point);
  }
  return scores;
}

bool Tuner::Offer(const Point& point) {
  const uint64_t key = scan_.Key(point);
  if (history_.Has(key) || !candidate_at_.try_emplace(key, candidates_.size()).second) return false;
  candidates_.push_back({point, Prior(point)});
  model_.AddCandidate(embedding_.Of(point));
  return true;
}

bool Tuner::OfferIfLegal(const Point& point) {
  const uint64_t key = scan_.Key(point);
  return !history_.Has(key) && !candidate_at_.contains(key) && space_.allows(point) && Offer(point);
}

void Tuner::OfferScanned() {
  constexpr size_t kFewestCandidates = 256;
  const size_t wanted = std::max(candidate_at_.size() + kNewPerCall, kFewestCandidates);
  for (int i = 0; i < kLegalityTests && candidate_at_.size() < wanted && !scan_.lap_over(); ++i) {
    if (const Point* legal = scan_.Step()) Offer(*legal);
  }
}

// Where constraints tie parameters together, only a change of several at once is legal.
void Tuner::OfferMutants() {
  if (history_.size() == 0 || varying_.empty() || scan_.met_all()) return;
  for (const int trial : history_.Fastest(4)) OfferNeighbours(history_.trials()[trial].point);
  const std::vector<int> fastest = history_.Fastest(8);
  Point mutant;
  for (int i = 0, offered = 0; i < kLegalityTests && offered < kNewPerCall; ++i) {
    const int parent = fastest.empty() || i >= kLegalityTests / 2
                           ? DrawBelow(history_.trials().size(), rng_)
                           : fastest[DrawBelow(1 + DrawBelow(fastest.size(), rng_), rng_)];
    mutant = history_.trials()[parent].point;
    for (int changes = 2 + i % 2; changes > 0; --changes) Mutate(mutant);
    offered += OfferIfLegal(mutant) ? 1 : 0;
  }
}

// Those that differ in one parameter, or a sample of them. False if that has been done.
bool Tuner::OfferNeighbours(Point centre) {
  if (!expanded_.insert(scan_.Key(centre)).second) return false;
  size_t neighbours = 0;
  for (const int i : varying_) neighbours += space_.parameters[i].values.size() - 1;
  if (neighbours > kMostNeighbours) {
    for (int i = 0; i < kMostNeighbours; ++i) {
      Point neighbour = centre;
      Mutate(neighbour);
      OfferIfLegal(neighbour);
    }
    return true;
  }
  for (const int i : varying_) {
    const int own = centre[i];
    const int count = static_cast<int>(space_.parameters[i].values.size());
    for (centre[i] = 0; centre[i] < count; ++centre[i]) OfferIfLegal(centre);
    centre[i] = own;
  }
  return true;
}

void Tuner::Mutate(Point& point) {
  const int parameter = varying_[DrawBelow(varying_.size(), rng_)];
  const int count = static_cast<int>(space_.parameters[parameter].values.size());
  int step = 1 + DrawBelow(count - 1, rng_);
  if (count > 8 && DrawChance(0.5, rng_))
    step = step % 2 == 0 ? 1 + step % 3 : count - 1 - step % 3;
  point[parameter] = (point[parameter] + step) % count;
}

// The opening takes values that few trials share, as a Latin square does, and the best guesses
// first. The model's own uncertainty would send it to the corners.
int Tuner::MostNovel() {
  const auto pairs = static_cast<float>(std::max<size_t>(modelled_.size() * varying_.size(), 1));
  const int fixed = static_cast<int>(space_.parameters.size() - varying_.size());
  int choice = -1;
  for (int i = 0; i < static_cast<int>(candidates_.size()); ++i) {
    Candidate& candidate = candidates_[i];
    if (candidate.taken) continue;
    float crowding = 0;
    for (const int trial : modelled_) {
      const int shared = SharedValues(candidate.point, history_.trials()[trial].point) - fixed;
      crowding += static_cast<float>(shared * shared) / pairs;
    }
    const float whim = std::uniform_real_distribution<float>(0, kOpeningWhim)(rng_);
    candidate.promise = candidate.prior - std::sqrt(crowding) + whim;
    if (choice < 0 || candidate.promise > candidates_[choice].promise) choice = i;
  }
  return choice;
}

// By expected improvement, climbing from the best candidate to its neighbours.
int Tuner::MostPromising(const std::vector<double>& lean) {
  const int turn = history_.size();
  const Outlook& outlook = kOutlooks[turn % kOutlooks.size()];
  const Scores scores = ScoresLessPriors(outlook.power);
  model_.SetScores(scores.values);
  const int leader = std::max(scores.best, 0);
  const Point& best = history_.trials()[modelled_[leader]].point;
  const float record = scores.values[leader].value_or(0) + Prior(best) + outlook.margin;

  constexpr int kLongestClimb = 3;
  std::vector<Forecast> forecasts;
  int choice = -1;
  int climbed = 0;
  do {
    const int first = static_cast<int>(forecasts.size());
    model_.Extend(forecasts);
    for (int i = first; i < static_cast<int>(candidates_.size()); ++i) {
      Candidate& candidate = candidates_[i];
      if (candidate.taken) continue;
      candidate.promise =
          ExpectedImprovement(forecasts[i].mean + candidate.prior - record, forecasts[i].deviation);
      if (!lean.empty()) candidate.promise *= embedding_.Pull(lean, best, candidate.point);
      if (choice < 0 || candidate.promise > candidates_[choice].promise) choice = i;
    }
  } while (climbed++ < kLongestClimb && OfferNeighbours(candidates_[choice].point));

  // Real kernels have lone peaks that no model foresees, so some turns stay beside the best point.
  const bool local = turn > kFirstLocalTurn && turn % kLocalPeriod == 0;
  return local ? BestNeighbour(best).value_or(choice) : choice;
}

std::optional<int> Tuner::BestNeighbour(const Point& centre) const {
  std::optional<int> choice;
  for (int i = 0; i < static_cast<int>(candidates_.size()); ++i) {
    const Candidate& candidate = candidates_[i];
    if (candidate.taken || (choice && candidate.promise <= candidates_[*choice].promise)) continue;
    if (SharedValues(candidate.point, centre) + 1 == std::ssize(centre)) choice = i;
  }
  return choice;
}

}  // namespace landrace::tuning
