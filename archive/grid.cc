#include "archive/grid.h"

#include <cmath>

#include "archive/fitness.h"

namespace landrace {

bool Grid::Offer(const proto::Elite& entrant) {
  if (!std::isfinite(entrant.fitness()) || entrant.fitness() <= 0) return false;
  const proto::Elite* holder = At(entrant.cell());
  if (holder != nullptr &&
      !IsAhead(entrant.fitness(), entrant.noise(), holder->fitness(), holder->noise())) {
    return false;
  }
  cells_[entrant.cell()] = entrant;
  return true;
}

const proto::Elite* Grid::At(Cell cell) const {
  const auto found = cells_.find(cell);
  return found == cells_.end() ? nullptr : &found->second;
}

proto::Elite* Grid::At(Cell cell) {
  const auto found = cells_.find(cell);
  return found == cells_.end() ? nullptr : &found->second;
}

const proto::Elite* Grid::Best() const {
  const proto::Elite* best = nullptr;
  for (const auto& [cell, elite] : cells_) {
    if (best == nullptr || elite.fitness() > best->fitness()) best = &elite;
  }
  return best;
}

}  // namespace landrace
