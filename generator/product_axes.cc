#include "generator/product_axes.h"

#include <algorithm>
#include <utility>

#include "generator/graph_queries.h"

namespace landrace {
namespace {

bool Mentions(const std::vector<Index>& indices, int variable) {
  return std::any_of(indices.begin(), indices.end(),
                     [&](const Index& index) { return index.Variables().contains(variable); });
}

void CollectDivisors(const Index& index, std::set<int64_t>& divisors) {
  for (const Index::Term& term : index.terms()) {
    if (!term.numerator) continue;
    divisors.insert(term.divisor);
    CollectDivisors(*term.numerator, divisors);
  }
}

class AxisFinder {
 public:
  // `operands` are the indices and masks that each of the two is read with.
  AxisFinder(AxisGroup results, AxisGroup terms, std::array<std::vector<Index>, 2> operands)
      : results_(std::move(results)), operands_(std::move(operands)) {
    axes_.terms = std::move(terms);
    for (const AxisGroup* group : {&results_, &axes_.terms}) {
      for (size_t i = 0; i < group->variables.size(); ++i) {
        const int variable = group->variables[i];
        axes_.replacements[variable] = Index::Variable(variable, group->extents[i]);
      }
    }
  }

  ProductAxes Run() {
    for (std::vector<Index>& indices : operands_) {
      for (size_t i = 0; i < indices.size(); ++i) SplitIntoPhases(Index(indices[i]));
    }
    for (size_t i = 0; i < results_.variables.size(); ++i)
      Classify(results_.variables[i], results_.extents[i]);
    return std::move(axes_);
  }

 private:
  void Apply(const std::map<int, Index>& change) {
    for (std::vector<Index>* indices :
         {&operands_[0], &operands_[1], &axes_.result_exists, &axes_.term_exists}) {
      for (Index& index : *indices) index = Replace(index, change);
    }
    for (auto& [variable, index] : axes_.replacements) index = Replace(index, change);
  }

  // A transposed convolution masks the terms where (output - tap) is no multiple of the stride.
  // With output = q * stride + r and tap = j * stride + r none is masked, and the input is read at
  // q - j. So the phase r picks only weights, as a further output channel would.
  void SplitIntoPhases(const Index& condition) {
    if (condition.terms().size() != 1 || condition.max() != 0) return;
    const Index::Term& rest = condition.terms()[0];
    if (rest.kind != Index::Term::Kind::kRemainder) return;
    const VariableSet inside = condition.Variables();
    const auto place_in = [&](const AxisGroup& group) {
      return static_cast<size_t>(std::find_first_of(group.variables.begin(), group.variables.end(),
                                                    inside.begin(), inside.end()) -
                                 group.variables.begin());
    };
    const size_t output = place_in(results_);
    const size_t tap = place_in(axes_.terms);
    const int64_t stride = rest.divisor;
    if (inside.size() != 2 || output == results_.variables.size() ||
        tap == axes_.terms.variables.size() || stride > axes_.terms.extents[tap]) {
      return;
    }
    for (int64_t shift = 0; shift < stride; ++shift) {
      const int64_t outputs = results_.extents[output];
      const int64_t taps = axes_.terms.extents[tap];
      const int q = results_.variables[output];
      const int j = axes_.terms.variables[tap];
      const Index phase = Index::Variable(next_variable_, stride);
      const std::map<int, Index> change = {
          {q, Index::Variable(q, CeilDiv(outputs + shift, stride)) * stride + phase - shift},
          {j, Index::Variable(j, CeilDiv(taps, stride)) * stride + phase}};
      if (Replace(condition, change) != 0) continue;
      Apply(change);
      results_.extents[output] = CeilDiv(outputs + shift, stride);
      axes_.terms.extents[tap] = CeilDiv(taps, stride);
      results_.Add(next_variable_++, stride);
      axes_.result_exists.push_back(change.at(q));
      axes_.result_exists.push_back(outputs - 1 - change.at(q));
      axes_.term_exists.push_back(taps - 1 - change.at(j));
      return;
    }
  }

  void Classify(int variable, int64_t extent) {
    const bool first = Mentions(operands_[0], variable);
    const bool second = Mentions(operands_[1], variable);
    if (first != second) return axes_.sides[second ? 1 : 0].Add(variable, extent);
    if (!SplitIntoGroups(variable, extent)) axes_.batch.Add(variable, extent);
  }

  // An operand may vary only with a quotient of the axis, as a grouped convolution's input does.
  bool SplitIntoGroups(int variable, int64_t extent) {
    for (int side = 0; side < 2; ++side) {
      const std::vector<Index>& other = operands_[1 - side];
      std::set<int64_t> sizes;
      for (const Index& index : other) CollectDivisors(index, sizes);
      for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
        if (extent % *size != 0) continue;
        const std::map<int, Index> change = {
            {variable, Index::Variable(variable, extent / *size) * *size +
                           Index::Variable(next_variable_, *size)}};
        const auto varies = [&](const Index& index) {
          return Replace(index, change).Variables().contains(next_variable_);
        };
        if (std::any_of(other.begin(), other.end(), varies)) continue;
        Apply(change);
        axes_.batch.Add(variable, extent / *size);
        axes_.sides[side].Add(next_variable_++, *size);
        return true;
      }
    }
    return false;
  }

  AxisGroup results_;
  std::array<std::vector<Index>, 2> operands_;
  ProductAxes axes_;
  int next_variable_ = kFirstLoopVariable / 2;
};

}  // namespace

void AxisGroup::Add(int variable, int64_t extent) {
  if (extent == 1) return;
  variables.push_back(variable);
  extents.push_back(extent);
}

void AxisGroup::Place(const Index& position, std::map<int, Index>& replacements) const {
  const std::vector<Index> index = Unflatten(position, extents);
  for (size_t i = 0; i < variables.size(); ++i) replacements[variables[i]] = index[i];
}

bool ProductAxes::SuitTiles() const {
  const auto [narrow, wide] = std::minmax({sides[0].size(), sides[1].size()});
  return narrow >= 3 && wide >= 32 && terms.size() >= 8;
}

ProductAxes FindProductAxes(const Graph& graph, NodeId id) {
  const Shape& shape = graph[graph[id].operands[0]].type.shape;
  AxisGroup results;
  AxisGroup terms;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    (graph[id].type.shape[axis] == shape[axis] ? results : terms).Add(axis, shape[axis]);
  std::array<std::vector<Index>, 2> operands;
  for (int side = 0; side < 2; ++side) {
    std::vector<Index> at = AxisVariables(shape);
    const Node* node = &graph[graph[id].operands[side]];
    for (; node->as<View>() && node->operands.size() == 1; node = &graph[node->operands[0]]) {
      for (const Index& condition : ApplyView(node->as<View>()->mask, at))
        operands[side].push_back(condition);
      at = ApplyView(node->as<View>()->index, at);
    }
    operands[side].insert(operands[side].end(), at.begin(), at.end());
  }
  return AxisFinder(results, terms, std::move(operands)).Run();
}

ProductAxes FindProductAxes(const Stage& stage, ValueId loop) {
  const Program& program = stage.program;
  AxisGroup results;
  AxisGroup terms;
  for (int axis = 0; axis < std::ssize(stage.shape); ++axis)
    results.Add(kFirstAxisVariable + axis, stage.shape[axis]);
  for (const auto& [variable, extent] : program[loop].loops) terms.Add(variable, extent);
  std::array<std::vector<Index>, 2> operands;
  for (int side = 0; side < 2; ++side) {
    for (ValueId id : program.Reachable({program[program[loop].operands[0]].operands[side]})) {
      operands[side].push_back(program[id].index);
      operands[side].insert(operands[side].end(), program[id].mask.begin(), program[id].mask.end());
    }
  }
  return AxisFinder(results, terms, std::move(operands)).Run();
}

std::optional<ProductAxes> AxesForTiles(const Graph& graph, NodeId id) {
  if (!graph[id].as<Contract>() || graph[id].type.dtype != DType::kF32) return std::nullopt;
  ProductAxes axes = FindProductAxes(graph, id);
  if (!axes.SuitTiles()) return std::nullopt;
  return axes;
}

std::vector<ValueId> TiledLoops(const Stage& stage) {
  std::vector<ValueId> loops = stage.program.Reachable(stage.roots());
  std::erase_if(loops, [&](ValueId id) { return !stage.program[id].tiled; });
  return loops;
}

}  // namespace landrace
