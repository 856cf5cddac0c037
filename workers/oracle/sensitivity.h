// Where in a graph honest kernels may differ from the oracle, and from each other.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "task/task.h"

namespace landrace {

class Sensitivity {
 public:
  // The task must outlive it.
  explicit Sensitivity(const Task& task);

  // Every evaluation gives the same value: no floating arithmetic leads to it.
  bool exact(NodeId id) const { return facts_[id].exact; }
  // Its value carries no small error, though it may lie a whole step away.
  bool discrete(NodeId id) const { return facts_[id].discrete; }
  bool after_tf32(NodeId id) const { return facts_[id].after_tf32; }
  // It follows a function such as exp or tanh, of which devices have fast and rough forms.
  bool after_transcendental(NodeId id) const { return facts_[id].after_transcendental; }
  // The most terms of any f32 sum, and of any contraction, that leads to it.
  int64_t longest_sum(NodeId id) const { return facts_[id].longest_sum; }
  int64_t longest_contraction(NodeId id) const { return facts_[id].longest_contraction; }
  // A kernel for a task with an f16 or bf16 output may round this node to that type.
  bool may_be_halved(NodeId id) const;
  // The same for the reciprocal of its constant divisor.
  bool may_use_reciprocal(NodeId id) const;
  // One addition or multiplication of discrete values, which every kernel rounds alike.
  bool single_rounding(NodeId id) const;
  // A step function of a value that carries error: a comparison, a floor, a cast that rounds.
  bool jumps(NodeId id) const;
  bool any_jumps() const;
  // The arg-reduction over computed values that the node is, but for a reshape or a cast.
  std::optional<NodeId> ComputedChoice(NodeId id) const;
  // The values that may be halved and are, but for exact steps, factors of a product before it.
  std::set<NodeId> ComputedFactors(NodeId id) const;

 private:
  struct Facts {
    bool exact = true;
    bool discrete = true;
    bool after_tf32 = false;
    bool after_transcendental = false;
    int64_t longest_sum = 0;
    int64_t longest_contraction = 0;
  };

  const Graph& graph_;
  std::vector<Facts> facts_;
  int64_t least_half_output_ = 0;  // Its elements; 0 if there is none.
  // What a row's sum is divided by. Rounding it saves nothing, and would excuse a wrong count.
  std::set<NodeId> counts_;
};

}  // namespace landrace
