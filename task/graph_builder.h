// Grows a graph one node at a time, and keeps it in its simplest form.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "task/task.h"

namespace landrace::front {

class GraphBuilder {
 public:
  // Node k is input k.
  GraphBuilder(const std::vector<TaskInput>& inputs, bool allow_tf32);

  // Gives an equal node if there is one. It folds constants, joins a view of a view, masks what a
  // view would read outside its source, and drops what changes nothing. Throws past the limits.
  NodeId Add(Node node);

  // Counts work that may add no node, so that no text takes long to refuse.
  void Spend(int steps);

  // `table[:n]` stays a view even where n is the whole table, so that all sizes have one graph.
  void KeepWholeSlices() { keep_slices_ = true; }

  // References stay valid as nodes are added.
  const Node& operator[](NodeId id) const { return nodes_[id]; }

  // The first name of a node stays.
  void Name(NodeId id, const std::string& name);

  // The type of floating intermediates: f64 if an input tensor is, and otherwise f32.
  DType real_type() const { return real_type_; }
  bool allow_tf32() const { return allow_tf32_; }

  // The widest floating type among the input tensors that the node uses, if any is floating.
  std::optional<DType> WidestInput(NodeId id) const;

  // False only where that is certain, given the inputs' ranges and what NoteIndex will make them.
  bool MayBeNegative(NodeId id) const;

  // Says that the node indexes an axis of this size, or is a label that may be `ignored`. An input
  // that declares no range or special value then gets them.
  void NoteIndex(NodeId id, int64_t extent, std::optional<int64_t> ignored = std::nullopt);

  // Fills in the task's inputs and its graph, which is what its outputs use, and renumbers those.
  void Finish(Task& task);

 private:
  std::optional<NodeId> SimplifyMap(Node& node);
  std::optional<NodeId> SimplifyView(Node& node) const;
  NodeId Origin(NodeId id) const;

  std::vector<TaskInput> inputs_;
  std::map<int, int64_t> index_extents_;  // By input.
  std::deque<Node> nodes_;
  std::vector<unsigned> input_types_;  // For each node, a bit for each floating DType that it uses.
  std::map<std::string, NodeId> by_key_;
  int64_t elements_ = 0;  // Of all nodes.
  int64_t steps_ = 0;
  DType real_type_ = DType::kF32;
  bool allow_tf32_;
  bool keep_slices_ = false;
};

}  // namespace landrace::front
