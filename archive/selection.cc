#include "archive/selection.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

std::optional<Parent> SelectParent(const Archive& archive, Rng& rng) {
  const int count = static_cast<int>(archive.islands().size());
  const int home = DrawBelow(count, rng);
  // An empty island is settled from the next one that is not.
  for (int offset = 0; offset < count; ++offset) {
    const int island = (home + offset) % count;
    const Grid& grid = archive.islands()[island];
    if (grid.cells().empty()) continue;
    const double best = grid.Best()->fitness();
    std::vector<Parent> parents;
    std::vector<double> weights;
    for (const auto& [cell, elite] : grid.cells()) {
      parents.push_back({elite.id(), home, archive.GradientAt(island, cell)});
      weights.push_back(SelectionWeight(archive.settings().selection(), elite, best) *
                        (1 + 3 * Steepness(parents.back().gradient)));
    }
    return std::move(parents[DrawWeighted(weights, rng)]);
  }
  return std::nullopt;
}

}  // namespace landrace
