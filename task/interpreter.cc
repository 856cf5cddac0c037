#include "task/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "task/scalar_ops.h"

namespace landrace {
namespace {

// Folds a sequence of values by one combiner.
class Accumulator {
 public:
  Accumulator(Combiner combiner, DType dtype) : combiner_(combiner), dtype_(dtype) {}

  void Add(const Scalar& value) {
    if (IsArgCombiner(combiner_)) {
      if (count_ == 0 || Beats(value)) std::tie(value_, winner_) = std::pair(value, count_);
    } else if (combiner_ == Combiner::kSum && IsFloat(dtype_)) {
      sum_ += std::get<double>(value);
      value_ = static_cast<double>(sum_);
    } else {
      constexpr std::array kOps = {Op::kAdd, Op::kMul, Op::kMin, Op::kMax};
      const Op op = kOps[static_cast<size_t>(combiner_)];
      value_ = count_ == 0 ? value : scalar::Apply(op, dtype_, value_, value);
    }
    ++count_;
  }

  Scalar result() const { return IsArgCombiner(combiner_) ? Scalar(winner_) : value_; }

 private:
  bool Beats(const Scalar& value) const {
    if (std::isnan(ScalarAs<double>(value_))) return false;
    if (std::isnan(ScalarAs<double>(value))) return true;
    return combiner_ == Combiner::kArgMin ? value < value_ : value > value_;
  }

  Combiner combiner_;
  DType dtype_;
  Scalar value_;
  long double sum_ = 0;  // Wider than the result, so that long sums stay exact enough to judge f64.
  int64_t count_ = 0;
  int64_t winner_ = 0;
};

// Calls visit(position) for each element of `shape` that differs from `start` only along `axes`,
// in row-major order.
template <typename Visit>
void WalkAxes(const Shape& shape, const std::vector<int>& axes, int64_t start, const Visit& visit) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  std::vector<int64_t> counters(axes.size());
  for (int64_t position = start;;) {
    visit(position);
    size_t k = axes.size();
    for (; k > 0; --k) {
      const int axis = axes[k - 1];
      position += strides[axis];
      if (++counters[k - 1] < shape[axis]) break;
      position -= strides[axis] * shape[axis];
      counters[k - 1] = 0;
    }
    if (k == 0) return;
  }
}

std::vector<int> AxesOtherThan(const std::vector<int>& axes, const Shape& shape) {
  std::vector<int> others;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) others.push_back(axis);
  }
  return others;
}

// Folds and scans are stored, and so is a Map no larger than the task's own tensors. All else is
// computed where it is read, so memory does not grow with a broadcast or a window.
class GraphEvaluation {
 public:
  GraphEvaluation(const Task& task, const std::vector<HostTensor>& inputs)
      : graph_(task.graph), inputs_(inputs), states_(task.graph.size()) {
    int64_t limit = 1 << 16;
    for (const TaskInput& input : task.inputs) limit = std::max(limit, input.type.elements());
    for (const TaskOutput& output : task.outputs) limit = std::max(limit, output.type.elements());
    for (NodeId id = 0; id < std::ssize(graph_); ++id) Prepare(id, limit);
  }

  HostTensor Collect(NodeId id) {
    HostTensor tensor = Blank(id);
    for (int64_t i = 0, n = tensor.type.elements(); i < n; ++i) Put(tensor, i, Read(id, i));
    return tensor;
  }

 private:
  struct State {
    HostTensor owned;
    const HostTensor* stored = nullptr;
    std::vector<int64_t> variables;  // Of a view.
    int64_t last_position = -1;      // Spares a node with several readers from being recomputed.
    Scalar last_value;
  };

  HostTensor Blank(NodeId id) const {
    HostTensor tensor{.type = graph_[id].type};
    const int64_t elements = tensor.type.elements();
    IsFloat(tensor.type.dtype) ? tensor.reals.resize(elements) : tensor.integers.resize(elements);
    return tensor;
  }

  static void Put(HostTensor& tensor, int64_t position, const Scalar& value) {
    if (IsFloat(tensor.type.dtype)) {
      tensor.reals[position] = std::get<double>(value);
    } else {
      tensor.integers[position] = std::get<int64_t>(value);
    }
  }

  void Prepare(NodeId id, int64_t largest_stored_map) {
    const Node& node = graph_[id];
    State& state = states_[id];
    if (const auto* input = node.as<Input>()) {
      state.stored = &inputs_.at(input->position);
      return;
    }
    if (const auto* reduce = node.as<Reduce>()) {
      state.owned = Fold(id, reduce->combiner, reduce->axes);
    } else if (const auto* contract = node.as<Contract>()) {
      state.owned = Fold(id, Combiner::kSum, contract->axes);
    } else if (const auto* scan = node.as<Scan>()) {
      state.owned = RunScan(id, *scan);
    } else if (node.as<Map>() != nullptr && node.type.elements() <= largest_stored_map) {
      state.owned = Collect(id);
    } else {
      state.variables.resize(node.type.shape.size() + node.operands.size());
      return;
    }
    state.stored = &state.owned;
  }

  // With two operands, it folds their products.
  HostTensor Fold(NodeId id, Combiner combiner, const std::vector<int>& axes) {
    const std::vector<NodeId>& operands = graph_[id].operands;
    const TensorType& source = graph_[operands[0]].type;
    HostTensor result = Blank(id);
    int64_t next = 0;
    WalkAxes(source.shape, AxesOtherThan(axes, source.shape), 0, [&](int64_t start) {
      Accumulator accumulator(combiner, source.dtype);
      WalkAxes(source.shape, axes, start, [&](int64_t position) {
        const Scalar value = Read(operands[0], position);
        accumulator.Add(operands.size() == 1 ? value
                                             : scalar::Apply(Op::kMul, source.dtype, value,
                                                             Read(operands[1], position)));
      });
      Put(result, next++, accumulator.result());
    });
    return result;
  }

  HostTensor RunScan(NodeId id, const Scan& scan) {
    const Node& node = graph_[id];
    const Shape& shape = node.type.shape;
    HostTensor result = Blank(id);
    WalkAxes(shape, AxesOtherThan({scan.axis}, shape), 0, [&](int64_t start) {
      Accumulator accumulator(scan.combiner, node.type.dtype);
      WalkAxes(shape, {scan.axis}, start, [&](int64_t position) {
        accumulator.Add(Read(node.operands[0], position));
        Put(result, position, accumulator.result());
      });
    });
    return result;
  }

  Scalar Read(NodeId id, int64_t position) {
    State& state = states_[id];
    if (state.stored != nullptr) {
      if (IsFloat(graph_[id].type.dtype)) return state.stored->reals.at(position);
      return state.stored->integers.at(position);
    }
    if (state.last_position != position) {
      state.last_value = Compute(id, position);
      state.last_position = position;
    }
    return state.last_value;
  }

  Scalar Compute(NodeId id, int64_t position) {
    const Node& node = graph_[id];
    if (const auto* constant = node.as<Constant>()) return constant->value;
    if (const auto* view = node.as<View>()) return ReadThrough(id, *view, position);
    if (node.as<Iota>() != nullptr) return position;
    std::array<Scalar, 3> values;
    for (size_t k = 0; k < node.operands.size(); ++k) values[k] = Read(node.operands[k], position);
    return scalar::Apply(node.as<Map>()->op, node.type.dtype, values[0], values[1], values[2]);
  }

  Scalar ReadThrough(NodeId id, const View& view, int64_t position) {
    const Node& node = graph_[id];
    const Shape& shape = node.type.shape;
    std::vector<int64_t>& variables = states_[id].variables;
    int64_t rest = position;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      variables[axis] = rest % shape[axis];
    }
    for (size_t k = 0; k < view.gather_extents.size(); ++k) {
      const int64_t chosen = std::get<int64_t>(Read(node.operands[k + 1], position));
      if (chosen < 0 || chosen >= view.gather_extents[k]) return view.fill;
      variables[shape.size() + k] = chosen;
    }
    for (const Index& condition : view.mask) {
      if (condition.Evaluate(variables) < 0) return view.fill;
    }
    const Shape& source = graph_[node.operands[0]].type.shape;
    int64_t source_position = 0;
    for (size_t axis = 0; axis < source.size(); ++axis) {
      source_position = source_position * source[axis] + view.index[axis].Evaluate(variables);
    }
    return Read(node.operands[0], source_position);
  }

  const Graph& graph_;
  const std::vector<HostTensor>& inputs_;
  std::vector<State> states_;
};

}  // namespace

std::vector<HostTensor> Interpret(const Task& task, const std::vector<HostTensor>& inputs) {
  GraphEvaluation evaluation(task, inputs);
  std::vector<HostTensor> outputs;
  for (const TaskOutput& output : task.outputs) {
    outputs.push_back(evaluation.Collect(output.node));
    outputs.back().type = output.type;
  }
  return outputs;
}

}  // namespace landrace
