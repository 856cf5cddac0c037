// Inlines graph nodes into a stage's scalar program, down to the tensors that are stored.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "generator/program.h"
#include "task/task.h"

namespace landrace {

// A product that has a softmax for a factor.
struct Attention {
  int side = 0;              // Which factor.
  NodeId scores = 0;         // What the softmax is of.
  std::vector<Index> index;  // Into the scores, by the axes of the factor.
  NodeId product = 0;        // The one that the scores come from.
  bool zero_if_empty = false;
};

// Where the graph is cut, and how each reduction is run.
struct Boundaries {
  std::set<NodeId> stored;   // Computed once, and loaded by later stages.
  std::set<NodeId> serial;   // Reductions that one thread loops over, where others span threads.
  std::set<NodeId> growing;  // With the run-time dim. They share no stage with other nodes.
  // The serial products that suit tiles, each with the type whose precision its factors must keep.
  std::map<NodeId, DType> tiled;
  std::map<NodeId, Attention> attended;  // Of those, the ones that take their softmax along.
};

// The space that a stage runs over. A Map stage has one row.
struct Frame {
  int64_t rows = 1;
  int64_t columns = 1;
  bool folds = false;
  bool grows =
      false;  // With the run-time dim, which is then outermost. These sizes are the largest.
};

class Lowering {
 public:
  // `own` are the stored nodes that this stage computes itself.
  Lowering(const Task& task, const Boundaries& boundaries, const std::set<NodeId>& own,
           const Frame& frame)
      : task_(&task), boundaries_(&boundaries), own_(&own), frame_(frame) {}

  ValueId Lower(NodeId id, const std::vector<Index>& index) { return Lower(id, index, {}); }

  // The nodes that cannot be computed where they are needed. They were lowered as loads, so the
  // program holds only if earlier stages store them.
  const std::set<NodeId>& unfusable() const { return unfusable_; }
  const Program& program() const { return program_; }

 private:
  using Indices = std::vector<Index>;

  // `mask` holds wherever the value is needed, and only there is `index` in range.
  ValueId Lower(NodeId id, const Indices& index, const Indices& mask);
  ValueId Compute(NodeId id, const Indices& index, const Indices& mask);
  ValueId Load(NodeId id, const Indices& index, const Indices& mask);
  ValueId Refuse(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerMap(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerView(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerLoop(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerAlongRow(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerTerm(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerTiledTerm(NodeId id, const Indices& index, const Indices& mask);
  ValueId LowerAttendedTerm(NodeId id, const Indices& index, const Indices& mask);

  const Task* task_;
  const Boundaries* boundaries_;
  const std::set<NodeId>* own_;
  Frame frame_;
  Program program_;
  std::set<NodeId> unfusable_;
  std::map<std::tuple<NodeId, Indices, Indices>, ValueId> lowered_;
  std::map<NodeId, int> instances_;
  std::map<NodeId, int> first_loop_variable_;
  int next_loop_variable_ = kFirstLoopVariable;
  int64_t enclosing_trips_ = 1;
  std::set<NodeId> scoring_;  // Products that an Attend stage computes once for many results.
};

}  // namespace landrace
