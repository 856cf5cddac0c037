#include "archive/selection.h"

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

double SelectionWeight(proto::Selection selection, const proto::Elite& elite, double best) {
  if (selection == proto::SELECTION_UNIFORM) return 1;
  if (selection == proto::SELECTION_CURIOSITY) {
    return std::exp2(std::clamp(elite.curiosity(), -4.0, 4.0));
  }
  // The cube keeps effort near the top, and an elite that has had many children gives way.
  return std::pow(elite.fitness() / best, 3) / std::sqrt(1.0 + elite.children());
}

double Steepness(const Gradient& gradient) {
  double steepest = 0;
  for (const double slope : gradient) steepest = std::max(steepest, std::abs(slope));
  return steepest;
}

}  // namespace

ParentSelector::ParentSelector(const Archive& archive)
    : archive_(archive), islands_(archive.islands().size()) {}

const ParentSelector::Island& ParentSelector::Weighed(int island) {
  Island& weighed = islands_[island];
  const Grid& grid = archive_.islands()[island];
  if (!weighed.parents.empty() || grid.cells().empty()) return weighed;
  const double best = grid.Best()->fitness();
  for (const auto& [cell, elite] : grid.cells()) {
    weighed.parents.push_back({elite.id(), island, archive_.GradientAt(island, cell)});
    weighed.weights.push_back(SelectionWeight(archive_.settings().selection(), elite, best) *
                              (1 + 3 * Steepness(weighed.parents.back().gradient)));
  }
  return weighed;
}

std::optional<Parent> ParentSelector::Draw(Rng& rng) {
  const int count = static_cast<int>(islands_.size());
  const int home = DrawBelow(count, rng);
  // An empty island is settled from the next one that is not.
  for (int offset = 0; offset < count; ++offset) {
    const Island& island = Weighed((home + offset) % count);
    if (island.parents.empty()) continue;
    Parent parent = island.parents[DrawWeighted(island.weights, rng)];
    parent.island = home;
    return parent;
  }
  return std::nullopt;
}

std::optional<Parent> SelectParent(const Archive& archive, Rng& rng) {
  return ParentSelector(archive).Draw(rng);
}

}  // namespace landrace
