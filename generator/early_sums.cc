#include "generator/early_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "generator/graph_edits.h"
#include "generator/graph_queries.h"
#include "generator/product_axes.h"

namespace landrace {
namespace {

// A value as a view, whose masked places are 0.
struct Reading {
  NodeId source = 0;
  Shape shape;
  std::vector<Index> index;
  std::vector<Index> mask;

  bool Uses(int axis) const { return Mentions(index, axis) || Mentions(mask, axis); }
  std::set<int> Axes() const {
    std::set<int> axes;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (Uses(axis)) axes.insert(axis);
    }
    return axes;
  }
};

// Builds the sum of a value over some axes, taken as early as linearity allows.
class SumMover {
 public:
  SumMover(front::GraphBuilder& graph, const Node& sum)
      : graph_(graph), type_(sum.type), axes_(sum.as<Reduce>()->axes) {
    // The longest first, as what it leaves is the least.
    const Shape& shape = graph[sum.operands[0]].type.shape;
    std::stable_sort(axes_.begin(), axes_.end(), [&](int a, int b) { return shape[a] > shape[b]; });
  }

  NodeId Sum(NodeId value) {
    Reading terms = ReadingOf(value);
    if (--steps_left_ > 0) {
      const Node& source = graph_[terms.source];
      if (source.as<Contract>()) return SumOfProduct(terms);
      if (const auto moved = source.as<Map>() ? SumOfMap(terms) : std::nullopt) return *moved;
    }
    double repeats = 1;
    for (int axis : axes_) {
      if (!terms.Uses(axis)) repeats *= static_cast<double>(std::exchange(terms.shape[axis], 1));
      SumAlong(terms, axis);
    }
    return Scaled(Read(terms), repeats);
  }

 private:
  Reading ReadingOf(NodeId value) const {
    const Node& node = graph_[value];
    const auto* view = node.as<View>();
    if (view == nullptr || !view->gather_extents.empty() || ScalarAs<double>(view->fill) != 0) {
      const bool constant = node.as<Constant>() != nullptr;
      const Shape& shape = node.type.shape;
      return {value, shape, constant ? std::vector<Index>(shape.size()) : AxisVariables(shape)};
    }
    return {node.operands[0], node.type.shape, view->index, view->mask};
  }

  NodeId Read(const Reading& reading) {
    return graph_.Add({View{reading.index, reading.mask, {}, 0.0},
                       {type_.dtype, reading.shape},
                       {reading.source}});
  }

  // An operand of the source, at the places where the source is read.
  NodeId OperandOf(Reading reading, size_t number) {
    reading.source = graph_[reading.source].operands[number];
    return Read(reading);
  }

  NodeId Apply(Op op, std::vector<NodeId> operands) {
    return graph_.Add({Map{op}, type_, std::move(operands)});
  }

  NodeId Scaled(NodeId value, double factor) {
    return Apply(Op::kMul, {value, graph_.Add({Constant{factor}, type_})});
  }

  // Whether a node, at this index, changes along the summed axes.
  bool Varies(NodeId id, const std::vector<Index>& at) {
    const Node& node = graph_[id];
    const auto moves = [&](const std::vector<Index>& indices) {
      return std::any_of(axes_.begin(), axes_.end(),
                         [&](int axis) { return Mentions(indices, axis); });
    };
    if (node.as<Constant>() || !moves(at)) return false;
    if (--steps_left_ <= 0) return true;
    if (const auto* view = node.as<View>(); view != nullptr && view->gather_extents.empty())
      return moves(ApplyView(view->mask, at)) ||
             Varies(node.operands[0], ApplyView(view->index, at));
    return !node.as<Map>() || std::any_of(node.operands.begin(), node.operands.end(),
                                          [&](NodeId operand) { return Varies(operand, at); });
  }

  // An operand that is the same for all terms of a sum, once for each sum.
  std::optional<NodeId> CommonFactor(Reading terms, size_t number) {
    terms.source = graph_[terms.source].operands[number];
    if (const auto* constant = graph_[terms.source].as<Constant>()) {
      if (!std::isnormal(ScalarAs<double>(constant->value))) return std::nullopt;
      return graph_.Add({*constant, type_});
    }
    // Where all terms are masked it has no value, and the sum of 0 must not be divided by that.
    if (!terms.mask.empty() || Varies(terms.source, terms.index)) return std::nullopt;
    terms.shape = type_.shape;
    terms.index = ApplyView(terms.index, AxisVariables(terms.shape));
    return Read(terms);
  }

  std::optional<NodeId> SumOfMap(const Reading& terms) {
    const Op op = graph_[terms.source].as<Map>()->op;
    if (op == Op::kNeg) return Apply(op, {Sum(OperandOf(terms, 0))});
    if (op == Op::kAdd || op == Op::kSub)
      return Apply(op, {Sum(OperandOf(terms, 0)), Sum(OperandOf(terms, 1))});
    if (op != Op::kMul && op != Op::kDiv) return std::nullopt;
    for (size_t number = op == Op::kDiv ? 1 : 0; number < 2; ++number) {
      if (const std::optional<NodeId> factor = CommonFactor(terms, number))
        return Apply(op, {Sum(OperandOf(terms, 1 - number)), *factor});
    }
    return std::nullopt;
  }

  // Makes the reading one of its sums along an axis. Those are a tensor of their own, in which the
  // source's axes that depend on this one give way to the variables that they depend on.
  void SumAlong(Reading& terms, int axis) {
    if (terms.shape[axis] == 1) return;
    const auto moves = [&](const Index& index) { return index.Variables().contains(axis); };
    Reading inner{terms.source, terms.shape};
    std::copy_if(terms.index.begin(), terms.index.end(), std::back_inserter(inner.index), moves);
    std::copy_if(terms.mask.begin(), terms.mask.end(), std::back_inserter(inner.mask), moves);
    std::erase_if(terms.mask, moves);
    std::set<int> others = inner.Axes();
    others.erase(axis);

    const Shape& source = graph_[terms.source].type.shape;
    const auto first = std::find_if(terms.index.begin(), terms.index.end(), moves);
    const std::vector<Index> variables = AxisVariables(terms.shape);
    std::vector<Index> renamed(variables.size());
    std::vector<Index> kept(source.size());
    std::vector<Index> outer;
    inner.shape.clear();
    const auto add_axis = [&](int64_t extent, const Index& read_at) {
      outer.push_back(read_at);
      inner.shape.push_back(extent);
      return Index::Variable(static_cast<int>(outer.size()) - 1, extent);
    };
    int summed = 0;
    for (size_t k = 0; k <= source.size(); ++k) {
      if (std::cmp_equal(k, first - terms.index.begin())) {
        for (int other : others) renamed[other] = add_axis(terms.shape[other], variables[other]);
        summed = static_cast<int>(outer.size());
        renamed[axis] = add_axis(terms.shape[axis], 0);
      }
      if (k < source.size() && !moves(terms.index[k]))
        kept[k] = add_axis(source[k], terms.index[k]);
    }
    for (size_t k = 0; k < source.size(); ++k) {
      if (moves(terms.index[k])) kept[k] = ApplyView({terms.index[k]}, renamed)[0];
    }
    inner.index = std::move(kept);
    inner.mask = ApplyView(inner.mask, renamed);
    TensorType sums{type_.dtype, inner.shape};
    sums.shape[summed] = 1;
    terms.source = graph_.Add({Reduce{Combiner::kSum, {summed}}, sums, {Read(inner)}});
    terms.index = std::move(outer);
    terms.shape[axis] = 1;
  }

  // The factors of a product that is read so, with its terms as further axes.
  std::array<Reading, 2> FactorsOf(const Reading& results) {
    const Node& product = graph_[results.source];
    Shape shape = results.shape;
    std::vector<Index> at = results.index;
    for (int axis : product.as<Contract>()->axes) {
      const int64_t extent = graph_[product.operands[0]].type.shape[axis];
      at[axis] = Index::Variable(static_cast<int>(shape.size()), extent);
      shape.push_back(extent);
    }
    std::array<Reading, 2> factors;
    for (size_t side = 0; side < 2; ++side) {
      const Reading whole = ReadingOf(product.operands[side]);
      factors[side] = {whole.source, shape, ApplyView(whole.index, at), ApplyView(whole.mask, at)};
    }
    // One masked factor is enough, and it is the one that has the condition's axes already.
    for (const Index& condition : results.mask) {
      const std::set<int> needed = condition.Variables();
      const std::set<int> axes = factors[0].Axes();
      const bool first = std::includes(axes.begin(), axes.end(), needed.begin(), needed.end());
      factors[first ? 0 : 1].mask.push_back(condition);
    }
    return factors;
  }

  NodeId SumOfProduct(const Reading& results) {
    std::array<Reading, 2> factors = FactorsOf(results);
    Contract product = *graph_[results.source].as<Contract>();
    std::iota(product.axes.begin(), product.axes.end(), static_cast<int>(results.shape.size()));
    double repeats = 1;
    for (int axis : axes_) {
      const int64_t extent = results.shape[axis];
      const bool used = factors[0].Uses(axis) || factors[1].Uses(axis);
      if (factors[0].Uses(axis) && factors[1].Uses(axis)) {
        product.axes.push_back(axis);
        continue;
      }
      if (!used) repeats *= static_cast<double>(extent);
      for (Reading& factor : factors) {
        if (factor.Uses(axis)) SumAlong(factor, axis);
        factor.shape[axis] = 1;
      }
    }
    std::sort(product.axes.begin(), product.axes.end());
    TensorType type{type_.dtype, factors[0].shape};
    for (int axis : product.axes) type.shape[axis] = 1;
    const NodeId sums = graph_.Add({product, type, {Read(factors[0]), Read(factors[1])}});
    return Scaled(AddReshape(graph_, sums, type_.shape), repeats);
  }

  front::GraphBuilder& graph_;
  const TensorType type_;
  std::vector<int> axes_;
  int steps_left_ = 64;  // A value that is used twice is followed twice.
};

struct SumWork {
  double products = 0;
  double all = 0;  // In multiplications on tensor cores, roughly.
};

SumWork WorkOfSums(const Graph& graph) {
  constexpr double kUntiledTerm = 16;
  constexpr double kStoredResult = 128;
  SumWork work;
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    const auto results = static_cast<double>(graph[id].type.elements());
    const double terms = results * static_cast<double>(FoldedExtent(graph, id));
    if (terms == results) continue;
    if (graph[id].as<Contract>()) work.products += terms;
    work.all += kStoredResult * results + (AxesForTiles(graph, id) ? 1 : kUntiledTerm) * terms;
  }
  return work;
}

// A product that has other uses stays, and then its sum is better taken from its results.
bool SavesWork(const Graph& before, const Graph& after) {
  const SumWork was = WorkOfSums(before);
  const SumWork is = WorkOfSums(after);
  return is.products < was.products && is.all < was.all;
}

bool PassesSums(const Node& node) {
  constexpr std::array kLinear = {Op::kNeg, Op::kAdd, Op::kSub, Op::kMul, Op::kDiv};
  const auto* map = node.as<Map>();
  return node.as<View>() || (map && std::count(kLinear.begin(), kLinear.end(), map->op) > 0);
}

}  // namespace

std::optional<Task> WithEarlySums(const Task& task, GeneReader& genes) {
  constexpr int kMostTrials = 32;  // Each builds the whole graph.
  const Graph& graph = task.graph;
  const GraphRule move = [](front::GraphBuilder& builder, const Node& sum) {
    return SumMover(builder, sum).Sum(sum.operands[0]);
  };
  std::vector<bool> linear(graph.size());  // In some product, as far as its operators show.
  std::map<NodeId, GraphRule> rules;
  std::optional<Task> moved;
  int trials = 0;
  for (NodeId id = 0; id < std::ssize(graph) && trials < kMostTrials; ++id) {
    const Node& node = graph[id];
    const bool follows = std::any_of(node.operands.begin(), node.operands.end(),
                                     [&](NodeId operand) { return linear[operand]; });
    linear[id] = IsFloat(node.type.dtype) && (node.as<Contract>() || (follows && PassesSums(node)));
    const auto* reduce = node.as<Reduce>();
    if (!follows || reduce == nullptr || reduce->combiner != Combiner::kSum) continue;
    ++trials;
    rules[id] = move;
    std::optional<Task> trial = WithRules(task, rules);
    linear[id] = trial && SavesWork(moved ? moved->graph : graph, trial->graph) &&
                 genes.Word(NodeLabels(graph)[id] + ".sum", {"late", "early"}, "early",
                            Trait::kAlgorithm) == "early";
    if (linear[id]) {
      moved = std::move(trial);
    } else {
      rules.erase(id);
    }
  }
  return moved;
}

}  // namespace landrace
