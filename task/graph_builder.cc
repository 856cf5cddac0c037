#include "task/graph_builder.h"

#include <algorithm>
#include <array>

#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/size_rules.h"

namespace landrace::front {
namespace {

// Views are left apart when their join would be larger than this, so that no index grows unbounded.
constexpr int kMaxJoinedTerms = 48;

// Each node may be asked for many times, as by casts that change nothing.
constexpr int kStepsOfANode = 8;
constexpr int64_t kMaxBuildSteps = 25 * kStepsOfANode * rules::kMaxNodes;

unsigned TypeBit(DType dtype) { return 1U << static_cast<int>(dtype); }

int CountTerms(const Index& index) {
  int count = 0;
  for (const Index::Term& term : index.terms()) {
    count += 1 + (term.numerator ? 2 * CountTerms(*term.numerator) : 0);
  }
  return count;
}

bool ReadsEverywhere(const View& view) { return view.mask.empty() && view.gather_extents.empty(); }

void TidyMask(View& view, const TensorType& source) {
  for (const Index& condition : rules::MissingMask(view, source.shape))
    view.mask.push_back(condition);
  std::erase_if(view.mask, [](const Index& condition) { return condition.min() >= 0; });
  std::sort(view.mask.begin(), view.mask.end());
  view.mask.erase(std::unique(view.mask.begin(), view.mask.end()), view.mask.end());
  view.fill = scalar::Cast(ReadsEverywhere(view) ? Scalar(0.0) : view.fill, source.dtype);
}

std::optional<View> JoinViews(const View& outer, const View& inner, const TensorType& source) {
  if (!inner.gather_extents.empty()) return std::nullopt;
  if (!inner.mask.empty() && !ReadsEverywhere(outer) && inner.fill != outer.fill)
    return std::nullopt;
  // Indices that lie far outside the inner view are masked, but could overflow in the outer one.
  for (const Index& index : outer.index) {
    const auto reach = static_cast<double>(std::max(-index.min(), index.max()));
    if (!outer.mask.empty() && reach * static_cast<double>(source.elements()) > 0x1p58)
      return std::nullopt;
  }
  const auto through_outer = [&](int id, const Index&) { return outer.index[id]; };
  View joined{.mask = outer.mask,
              .gather_extents = outer.gather_extents,
              .fill = inner.mask.empty() ? outer.fill : inner.fill};
  for (const Index& index : inner.index) joined.index.push_back(index.Substitute(through_outer));
  for (const Index& index : inner.mask) joined.mask.push_back(index.Substitute(through_outer));
  for (const auto* list : {&joined.index, &joined.mask}) {
    for (const Index& index : *list) {
      if (CountTerms(index) > kMaxJoinedTerms) return std::nullopt;
    }
  }
  if (std::ssize(joined.mask) > kMaxJoinedTerms) return std::nullopt;
  if (!rules::MissingMask(joined, source.shape).empty()) return std::nullopt;
  TidyMask(joined, source);
  return joined;
}

}  // namespace

GraphBuilder::GraphBuilder(const std::vector<TaskInput>& inputs, bool allow_tf32)
    : inputs_(inputs), allow_tf32_(allow_tf32) {
  for (int position = 0; position < std::ssize(inputs); ++position) {
    const TaskInput& input = inputs[position];
    Add({.kind = Input{position}, .type = input.type, .name = input.name});
    if (input.value || !IsFloat(input.type.dtype)) continue;
    input_types_[position] = TypeBit(input.type.dtype);
    if (input.type.dtype == DType::kF64) real_type_ = DType::kF64;
  }
}

void GraphBuilder::Spend(int steps) {
  steps_ += steps;
  if (steps_ > kMaxBuildSteps) Fail("the computation is too long");
}

NodeId GraphBuilder::Add(Node node) {
  Spend(kStepsOfANode);
  if (!rules::Fits(node.type.shape, rules::kMaxNodeElements)) {
    Fail("{} is not a possible tensor: sizes are at least 1, with up to {} axes and 2^52 elements",
         node.type.ToString(), rules::kMaxRank);
  }
  const std::optional<NodeId> same = node.as<Map>() != nullptr    ? SimplifyMap(node)
                                     : node.as<View>() != nullptr ? SimplifyView(node)
                                                                  : std::nullopt;
  if (same) return *same;
  const auto [entry, is_new] = by_key_.emplace(rules::NodeKey(node), nodes_.size());
  if (!is_new) return entry->second;
  if (std::ssize(nodes_) >= rules::kMaxNodes) {
    Fail("the computation has more than {} operations", rules::kMaxNodes);
  }
  rules::CountElements(node, elements_);
  if (const auto* view = node.as<View>()) {
    rules::CheckAddress(*view, nodes_[node.operands[0]].type.shape);
  }
  unsigned types = 0;
  for (NodeId operand : node.operands) {
    types |= input_types_[operand];
    if (node.as<View>() != nullptr) break;  // What picks an element does not widen it.
  }
  input_types_.push_back(types);
  nodes_.push_back(std::move(node));
  return entry->second;
}

std::optional<NodeId> GraphBuilder::SimplifyMap(Node& node) {
  const Op op = node.as<Map>()->op;
  std::array<Scalar, 3> values;
  std::array<bool, 3> known = {true, true, true};
  for (size_t k = 0; k < node.operands.size(); ++k) {
    const auto* constant = nodes_[node.operands[k]].as<Constant>();
    known[k] = constant != nullptr;
    if (known[k]) values[k] = constant->value;
  }
  if (op == Op::kCast && nodes_[node.operands[0]].type == node.type) return node.operands[0];
  if (op == Op::kWhere && known[0]) return node.operands[ScalarAs<double>(values[0]) != 0 ? 1 : 2];
  if (known[0] && known[1] && known[2]) {
    const Scalar value = scalar::Apply(op, node.type.dtype, values[0], values[1], values[2]);
    node = {.kind = Constant{value}, .type = node.type};
    return std::nullopt;
  }
  const auto is_one = [&](size_t k) { return known[k] && ScalarAs<double>(values[k]) == 1; };
  if ((op == Op::kMul || op == Op::kDiv) && is_one(1)) return node.operands[0];
  if (op == Op::kMul && is_one(0)) return node.operands[1];
  if ((op == Op::kAdd || op == Op::kSub) && known[1] && values[1] == Scalar(int64_t{0})) {
    return node.operands[0];
  }
  return std::nullopt;
}

std::optional<NodeId> GraphBuilder::SimplifyView(Node& node) const {
  auto& view = std::get<View>(node.kind);
  TidyMask(view, nodes_[node.operands[0]].type);
  while (const auto* inner = nodes_[node.operands[0]].as<View>()) {
    const NodeId origin = nodes_[node.operands[0]].operands[0];
    std::optional<View> joined = JoinViews(view, *inner, nodes_[origin].type);
    if (!joined) break;
    view = *std::move(joined);
    node.operands[0] = origin;
  }
  const Node& source = nodes_[node.operands[0]];
  const auto never = [](const Index& condition) { return condition.max() < 0; };
  if (std::any_of(view.mask.begin(), view.mask.end(), never)) {
    node = {.kind = Constant{view.fill}, .type = node.type};
  } else if (ReadsEverywhere(view) && source.as<Constant>() != nullptr) {
    node = {.kind = source.kind, .type = node.type};
  } else if (ReadsEverywhere(view) && source.type == node.type &&
             view.index == AxisVariables(node.type.shape) && !keep_slices_) {
    return node.operands[0];
  }
  return std::nullopt;
}

void GraphBuilder::Name(NodeId id, const std::string& name) {
  if (nodes_[id].name.empty()) nodes_[id].name = name;
}

std::optional<DType> GraphBuilder::WidestInput(NodeId id) const {
  const unsigned types = input_types_[id];
  if (types == 0) return std::nullopt;
  if ((types & TypeBit(DType::kF64)) != 0) return DType::kF64;
  if (types == TypeBit(DType::kF16)) return DType::kF16;
  return types == TypeBit(DType::kBF16) ? DType::kBF16 : DType::kF32;
}

// The node whose values this one holds, beneath views and casts between integers.
NodeId GraphBuilder::Origin(NodeId id) const {
  for (;; id = nodes_[id].operands[0]) {
    const Node& node = nodes_[id];
    const auto* view = node.as<View>();
    const auto* map = node.as<Map>();
    const bool passes = view != nullptr ? ScalarAs<double>(view->fill) >= 0
                                        : map != nullptr && map->op == Op::kCast &&
                                              !IsFloat(nodes_[node.operands[0]].type.dtype);
    if (!passes) return id;
  }
}

bool GraphBuilder::MayBeNegative(NodeId id) const {
  id = Origin(id);
  if (const auto* reduce = nodes_[id].as<Reduce>()) return reduce->combiner < Combiner::kArgMin;
  if (id >= std::ssize(inputs_)) return nodes_[id].as<Iota>() == nullptr;
  const TaskInput& input = inputs_[id];
  const auto negative = [](const Scalar& value) { return ScalarAs<double>(value) < 0; };
  return (input.range && negative(input.range->first)) ||
         (input.special && negative(*input.special)) || (input.value && negative(*input.value));
}

void GraphBuilder::NoteIndex(NodeId id, int64_t extent, std::optional<int64_t> ignored) {
  id = Origin(id);
  if (id >= std::ssize(inputs_) || inputs_[id].type.dtype == DType::kBool) return;
  TaskInput& input = inputs_[id];
  if (input.type.dtype == DType::kI32) extent = std::min(extent, int64_t{INT32_MAX});
  const auto entry = index_extents_.emplace(id, extent).first;
  entry->second = std::min(entry->second, extent);
  if (ignored && !input.special) input.special = scalar::Cast(*ignored, input.type.dtype);
}

void GraphBuilder::Finish(Task& task) {
  for (const auto& [position, extent] : index_extents_) {
    TaskInput& input = inputs_[position];
    if (input.range) continue;
    const int64_t value = input.value ? std::get<int64_t>(*input.value) : 0;
    input.range = {std::min<int64_t>(value, 0), std::max(value, extent - 1)};
  }
  task.inputs = inputs_;

  // Depth first, so that the order does not depend on the order in which nodes were added.
  std::vector<NodeId> renumbered(nodes_.size(), -1);
  const auto keep = [&](NodeId root) {
    for (std::vector<NodeId> path = {root}; renumbered[root] < 0;) {
      std::vector<NodeId> operands = nodes_[path.back()].operands;
      const auto pending = std::find_if(operands.begin(), operands.end(),
                                        [&](NodeId operand) { return renumbered[operand] < 0; });
      if (pending != operands.end()) {
        path.push_back(*pending);
        continue;
      }
      renumbered[path.back()] = static_cast<NodeId>(task.graph.size());
      for (NodeId& operand : task.graph.emplace_back(nodes_[path.back()]).operands) {
        operand = renumbered[operand];
      }
      path.pop_back();
    }
    return renumbered[root];
  };
  for (NodeId id = 0; id < std::ssize(inputs_); ++id) keep(id);
  for (TaskOutput& output : task.outputs) output.node = keep(output.node);
}

}  // namespace landrace::front
