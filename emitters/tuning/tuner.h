// The tuner: Bayesian optimisation over a discrete space, with local search for its candidates.
// Pure: the same seed and the same calls give the same points. docs/tuning.md gives the method.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "emitters/tuning/gaussian_process.h"
#include "emitters/tuning/history.h"
#include "emitters/tuning/space.h"

namespace landrace::tuning {

class Tuner {
 public:
  Tuner(Space space, uint64_t seed);
  Tuner(const Tuner&) = delete;
  Tuner& operator=(const Tuner&) = delete;

  // A legal point that has not been taken, which it takes. The work of a call is bounded, so where
  // legal points are rare it may give nothing before the space is used up. `lean` is empty, or has
  // a hint for each parameter, from -1 (try less than the best point has) to 1 (try more).
  std::optional<Point> Ask(const std::vector<double>& lean = {});
  // Notes that a result will come for a point, which need not be one that was asked for.
  void Take(const Point& point);
  // More speed is better, in proportion; 0 is a failure. It replaces any earlier result.
  void Tell(const Point& point, double speed);

  // True once Ask will never give a point again.
  bool UsedUp() const { return candidate_at_.empty() && scan_.lap_over(); }

  const Embedding& embedding() const { return embedding_; }

 private:
  struct Candidate {
    Point point;
    float prior = 0;    // Its score, before any result.
    float promise = 0;  // At the last choice.
    bool taken = false;
  };

  void UpdateModel();
  void FitCovariance();
  void KeepPromisingCandidates();
  Scores ScoresLessPriors(double power) const;
  float Prior(const Point& point) const;

  bool Offer(const Point& point);
  bool OfferIfLegal(const Point& point);
  void OfferScanned();
  void OfferMutants();
  bool OfferNeighbours(Point centre);
  void Mutate(Point& point);

  int MostNovel();
  int MostPromising(const std::vector<double>& lean);
  std::optional<int> BestNeighbour(const Point& centre) const;

  Space space_;
  std::vector<int> varying_;  // The parameters with several values.
  Rng rng_;
  SpaceScan scan_;
  Embedding embedding_;
  History history_;

  Covariance covariance_;
  GaussianProcess model_;
  std::vector<int> modelled_;  // The trials that are the model's observations.
  int trials_seen_ = 0;
  int refit_at_ = 0;  // A number of trials.
  int fitted_results_ = 0;

  std::vector<Candidate> candidates_;               // In the model's order.
  std::unordered_map<uint64_t, int> candidate_at_;  // Of those not taken.
  std::unordered_set<uint64_t> expanded_;           // Points whose neighbours have been offered.
};

}  // namespace landrace::tuning
