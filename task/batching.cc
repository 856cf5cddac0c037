#include "task/batching.h"

#include <algorithm>
#include <optional>

#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// The axis of a node that grows with the dim, and by how much for each slice.
struct GrowingAxis {
  int axis = 0;
  int64_t step = 1;

  int Moved(int old) const { return old == axis ? 0 : old + (old < axis ? 1 : 0); }
  template <typename Items>
  void MoveToFront(Items& items) const {
    std::rotate(items.begin(), items.begin() + axis, items.begin() + axis + 1);
  }
};

// Compares the graph with that of the next smaller size.
class Batcher {
 public:
  Batcher(Batched& batched, const Graph& smaller)
      : batched_(batched), graph_(batched.task.graph), smaller_(smaller) {}

  void Run() {
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      axes_.push_back(FindAxis(id));
      CheckSlices(id);
    }
    for (NodeId id = 0; id < std::ssize(graph_); ++id) {
      CheckSameButForSize(id);
      batched_.growth.push_back(graph_[id].type.elements() - smaller_[id].type.elements());
    }
    for (NodeId id = 0; id < std::ssize(graph_); ++id) Reorder(id);
    for (TaskOutput& output : batched_.task.outputs)
      output.type.shape = graph_[output.node].type.shape;
  }

 private:
  // Names the first value that the task names, at or after this node.
  [[noreturn]] void Refuse(NodeId id, std::string_view fault) const {
    for (NodeId later = id; graph_[id].name.empty() && later < std::ssize(graph_); ++later) {
      const std::vector<NodeId>& operands = graph_[later].operands;
      if (std::find(operands.begin(), operands.end(), id) != operands.end()) id = later;
    }
    front::Fail(
        "{} {} the run-time dim '{}'; each slice along it must be computed alike, and apart from "
        "the others",
        graph_[id].name.empty() ? "an output" : front::Quoted(graph_[id].name), fault,
        batched_.dim);
  }

  std::optional<GrowingAxis> FindAxis(NodeId id) const {
    const Shape& shape = graph_[id].type.shape;
    if (id >= std::ssize(smaller_) || smaller_[id].type.shape.size() != shape.size())
      Refuse(id, "uses the size of");
    std::optional<GrowingAxis> found;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const int64_t step = shape[axis] - smaller_[id].type.shape[axis];
      if (step == 0) continue;
      if (found) Refuse(id, "has two axes that grow with");
      // The memory of a strided input ends with its last element, and not with a whole stride.
      const bool whole = shape[axis] % step == 0 && shape[axis] / step == batched_.capacity;
      if (step < 0 || (!whole && !graph_[id].as<Input>())) Refuse(id, "pads, joins or cuts along");
      found = {axis, step};
    }
    return found;
  }

  void CheckSlices(NodeId id) const {
    const Node& node = graph_[id];
    if (node.operands.empty() || !axes_[node.operands[0]]) return;
    const GrowingAxis from = *axes_[node.operands[0]];
    for (int axis : FoldedAxes(node)) {
      if (axis == from.axis) Refuse(id, "reduces or scans along");
    }
    const Node& source = graph_[node.operands[0]];
    const auto* view = node.as<View>();
    if (view == nullptr || source.as<Constant>() || source.as<Iota>()) return;
    if (!axes_[id] || !StaysInSlice(*view, *axes_[id], from)) Refuse(id, "moves elements along");
  }

  // A view is in range wherever its mask holds, in the first slice and in the last. So if it reads
  // at the same offset from each, that offset is within the slice.
  bool StaysInSlice(const View& view, const GrowingAxis& own, const GrowingAxis& from) const {
    constexpr int kSlice = 2 * rules::kMaxRank + 1;
    const Index slice = Index::Variable(kSlice, batched_.capacity);
    const auto by_slices = [&](const Index& index) {
      return index.Substitute([&](int variable, const Index& itself) {
        return variable == own.axis ? slice * own.step + Index::Variable(variable, own.step)
                                    : itself;
      });
    };
    const Index read = by_slices(view.index[from.axis]);
    if (read / from.step == slice) return true;
    const auto varies = [&](const Index& index) {
      return by_slices(index).Variables().contains(kSlice);
    };
    return !(read - slice * from.step).Variables().contains(kSlice) &&
           std::none_of(view.mask.begin(), view.mask.end(), varies);
  }

  void CheckSameButForSize(NodeId id) const {
    Node other = smaller_[id];
    other.type.shape = graph_[id].type.shape;
    if (rules::NodeKey(other) != rules::NodeKey(graph_[id])) Refuse(id, "uses the size of");
  }

  void Reorder(NodeId id) {
    Node& node = graph_[id];
    auto* view = std::get_if<View>(&node.kind);
    if (view != nullptr && axes_[node.operands[0]])
      axes_[node.operands[0]]->MoveToFront(view->index);
    if (!axes_[id]) return;
    const GrowingAxis own = *axes_[id];
    own.MoveToFront(node.type.shape);
    const auto move_axes = [&](std::vector<int>& axes) {
      for (int& axis : axes) axis = own.Moved(axis);
    };
    if (auto* reduce = std::get_if<Reduce>(&node.kind)) move_axes(reduce->axes);
    if (auto* contract = std::get_if<Contract>(&node.kind)) move_axes(contract->axes);
    if (auto* scan = std::get_if<Scan>(&node.kind)) scan->axis = own.Moved(scan->axis);
    if (view == nullptr) return;
    for (std::vector<Index>* list : {&view->index, &view->mask}) {
      for (Index& index : *list) {
        index = index.Substitute([&](int variable, const Index& itself) {
          return Index::Variable(own.Moved(variable), itself.max() + 1);
        });
      }
    }
  }

  Batched& batched_;
  Graph& graph_;
  const Graph& smaller_;
  std::vector<std::optional<GrowingAxis>> axes_;
};

}  // namespace

absl::StatusOr<Batched> AsBatched(const Task& task) {
  const std::string& dim = task.run_time->name();
  const auto& sizes = task.run_time->other_sizes();
  if (sizes.size() < 2)
    return absl::InvalidArgumentError("malformed task: it lacks its other sizes");
  LR_ASSIGN_OR_RETURN(Task largest, FromProto(sizes[sizes.size() - 1]));
  LR_ASSIGN_OR_RETURN(const Task smaller, FromProto(sizes[sizes.size() - 2]));
  const int64_t capacity = largest.dims[dim];
  if (capacity < 2 || capacity > rules::kMaxNodeElements) {
    return absl::InvalidArgumentError("malformed task: its largest size is out of range");
  }
  Batched batched{std::move(largest), dim, capacity, task.dims.at(dim)};
  try {
    Batcher(batched, smaller.graph).Run();
  } catch (const front::Mistake& mistake) {
    return absl::InvalidArgumentError(mistake.what());
  }
  return batched;
}

}  // namespace landrace
