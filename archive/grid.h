// The MAP-Elites grid: the fittest kernel of each cell. Pure.
#pragma once

#include <map>

#include "archive/descriptors.h"
#include "proto/store.pb.h"

namespace landrace {

class Grid {
 public:
  // An empty cell takes any entrant, and a held one only an entrant that is ahead by more than the
  // noise. Returns whether it was taken.
  bool Offer(const proto::Elite& entrant);
  void Clear(Cell cell) { cells_.erase(cell); }

  // Null where there is none.
  const proto::Elite* At(Cell cell) const;
  proto::Elite* At(Cell cell);
  const proto::Elite* Best() const;

  const std::map<Cell, proto::Elite>& cells() const { return cells_; }

 private:
  std::map<Cell, proto::Elite> cells_;
};

}  // namespace landrace
