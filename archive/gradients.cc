#include "archive/gradients.h"

#include <algorithm>

namespace landrace {
namespace {

// From 0 to 1. Nearer cells on the axis pull harder.
double PullOfEmptyCells(const Descriptors& descriptors, const Grid& grid, Cell cell, int axis,
                        int step) {
  double pull = 0;
  double most = 0;
  const int own = descriptors.Level(cell, axis);
  for (int distance = 1; distance < kAxisLevels; ++distance) {
    most += 1.0 / distance;
    const int level = own + step * distance;
    if (level < 0 || level >= kAxisLevels) continue;
    if (grid.At(descriptors.WithLevel(cell, axis, level)) == nullptr) pull += 1.0 / distance;
  }
  return pull / most;
}

}  // namespace

void TransitionTable::Record(const Descriptors& descriptors, Cell from, Cell to, double gain) {
  for (int axis = 0; axis < descriptors.rank(); ++axis) {
    const int step = descriptors.Level(to, axis) - descriptors.Level(from, axis);
    if (step == 0) continue;
    proto::Transitions& sums = transitions_[{from, axis, step > 0}];
    sums.set_cell(from);
    sums.set_axis(axis);
    sums.set_upward(step > 0);
    sums.set_count(sums.count() + 1);
    sums.set_improvements(sums.improvements() + (gain > 0 ? 1 : 0));
    sums.set_gain(sums.gain() + std::clamp(gain, -1.0, 1.0));
  }
}

double TransitionTable::Promise(const Descriptors& descriptors, const Grid& grid, Cell cell,
                                int axis, bool upward) const {
  double promise = 0.2 * PullOfEmptyCells(descriptors, grid, cell, axis, upward ? 1 : -1);
  if (const auto found = transitions_.find({cell, axis, upward}); found != transitions_.end()) {
    const proto::Transitions& sums = found->second;
    promise += 0.4 * sums.gain() / sums.count() + 0.4 * sums.improvements() / sums.count();
  }
  return promise;
}

Gradient TransitionTable::At(const Descriptors& descriptors, const Grid& grid, Cell cell) const {
  Gradient gradient(descriptors.rank());
  for (int axis = 0; axis < descriptors.rank(); ++axis) {
    const int level = descriptors.Level(cell, axis);
    gradient[axis] = std::clamp(Promise(descriptors, grid, cell, axis, true) -
                                    Promise(descriptors, grid, cell, axis, false),
                                level == 0 ? 0.0 : -1.0, level == kAxisLevels - 1 ? 0.0 : 1.0);
  }
  return gradient;
}

void TransitionTable::Load(const proto::ArchiveRecord& record) {
  for (const proto::Transitions& sums : record.transitions()) {
    transitions_[{sums.cell(), sums.axis(), sums.upward()}] = sums;
  }
}

void TransitionTable::Save(proto::ArchiveRecord& record) const {
  for (const auto& [key, sums] : transitions_) *record.add_transitions() = sums;
}

}  // namespace landrace
