// Where in a graph honest kernels may differ from the oracle, and from each other.
#pragma once

#include <optional>
#include <vector>

#include "task/task.h"

namespace landrace {

class Sensitivity {
 public:
  // The graph must outlive it.
  explicit Sensitivity(const Graph& graph);

  // Every evaluation gives the same value: no floating arithmetic leads to it.
  bool exact(NodeId id) const { return facts_[id].exact; }
  // Its value carries no small error, though it may lie a whole step away.
  bool discrete(NodeId id) const { return facts_[id].discrete; }
  bool after_tf32(NodeId id) const { return facts_[id].after_tf32; }
  // One addition or multiplication of discrete values, which every kernel rounds alike.
  bool single_rounding(NodeId id) const;
  // A step function of a value that carries error: a comparison, a floor, a cast that rounds.
  bool jumps(NodeId id) const;
  bool any_jumps() const;
  // The arg-reduction over computed values that the node is, but for a reshape or a cast.
  std::optional<NodeId> ComputedChoice(NodeId id) const;

 private:
  struct Facts {
    bool exact = true;
    bool discrete = true;
    bool after_tf32 = false;
  };

  const Graph& graph_;
  std::vector<Facts> facts_;
};

}  // namespace landrace
