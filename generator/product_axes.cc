#include "generator/product_axes.h"

#include <algorithm>
#include <utility>

#include "generator/graph_queries.h"
#include "generator/schedule.h"

namespace landrace {
namespace {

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
  AxisFinder(AxisGroup results, AxisGroup terms, std::array<std::vector<Index>, 2> operands,
             const AxisGroup& windows = {})
      : results_(std::move(results)), operands_(std::move(operands)) {
    for (size_t i = 0; i < windows.variables.size(); ++i) {
      results_.Add(windows.variables[i], windows.extents[i]);
      counters_[windows.variables[i]] = Index::Variable(windows.variables[i], windows.extents[i]);
    }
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
    axes_.ungathered = axes_.replacements;
    for (int side = 0; side < 2; ++side) GatherWindow(side);
    return std::move(axes_);
  }

 private:
  // Padding decides which taps meet which outputs. Either may be counted from before its start.
  struct Shifts {
    int64_t output = 0;
    int64_t tap = 0;
  };

  void Apply(const std::map<int, Index>& change) {
    for (std::vector<Index>& indices : operands_) {
      for (Index& index : indices) index = Replace(index, change);
    }
    axes_.Change(change);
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
    const int64_t outputs = results_.extents[output];
    const int64_t taps = axes_.terms.extents[tap];
    const int q = results_.variables[output];
    const int j = axes_.terms.variables[tap];
    const Index phase = Index::Variable(axes_.next_variable, stride);
    const auto change_for = [&](Shifts shifts) {
      return std::map<int, Index>{
          {q, Index::Variable(q, CeilDiv(outputs + shifts.output, stride)) * stride + phase -
                  shifts.output},
          {j,
           Index::Variable(j, CeilDiv(taps + shifts.tap, stride)) * stride + phase - shifts.tap}};
    };
    const auto work = [&](Shifts shifts) {
      return CeilDiv(outputs + shifts.output, stride) * CeilDiv(taps + shifts.tap, stride);
    };
    std::optional<Shifts> best;
    const auto consider = [&](Shifts shifts) {
      if (Replace(condition, change_for(shifts)) == 0 && (!best || work(shifts) < work(*best)))
        best = shifts;
    };
    // Shifted taps would read past the input's end for an output that does not exist.
    for (int64_t shift = 0; shift < stride && outputs % stride == 0; ++shift) consider({0, shift});
    for (int64_t shift = 0; shift < stride; ++shift) consider({shift, 0});
    if (!best) return;

    const std::map<int, Index> change = change_for(*best);
    Apply(change);
    results_.extents[output] = CeilDiv(outputs + best->output, stride);
    axes_.terms.extents[tap] = CeilDiv(taps + best->tap, stride);
    if (counters_.contains(q)) {
      counters_[axes_.next_variable] = (counters_[q] + best->output) % stride;
      counters_[q] = (counters_[q] + best->output) / stride;
    }
    results_.Add(axes_.next_variable++, stride);
    axes_.phased = true;
    axes_.result_exists.insert(axes_.result_exists.end(),
                               {change.at(q), outputs - 1 - change.at(q)});
    axes_.term_exists.insert(axes_.term_exists.end(), {change.at(j), taps - 1 - change.at(j)});
  }

  void Classify(int variable, int64_t extent) {
    const bool first = Mentions(operands_[0], variable);
    const bool second = Mentions(operands_[1], variable);
    if (first != second) return axes_.sides[second ? 1 : 0].Add(variable, extent);
    axes_.straddles |= extent > 1 && counters_.contains(variable);
    if (!SplitIntoGroups(variable, extent)) axes_.batch.Add(variable, extent);
  }

  void GatherWindow(int side) {
    AxisGroup kept;
    AxisGroup window;
    std::vector<Index> places;
    const AxisGroup& all = axes_.sides[side];
    for (size_t i = 0; i < all.variables.size(); ++i) {
      const auto counter = counters_.find(all.variables[i]);
      (counter == counters_.end() ? kept : window).Add(all.variables[i], all.extents[i]);
      if (counter != counters_.end()) places.push_back(counter->second);
    }
    if (places.empty()) return;
    const int64_t rows = NextPowerOfTwo(window.size());
    axes_.windows[side] = {rows, Flatten(places, window.extents), window};
    const Index row = Index::Variable(axes_.next_variable, rows);
    std::map<int, Index> change;
    window.Place(row, change);
    Apply(change);
    axes_.result_exists.push_back(window.size() - 1 - row);
    kept.Add(axes_.next_variable++, rows);
    axes_.sides[side] = std::move(kept);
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
                           Index::Variable(axes_.next_variable, *size)}};
        const auto varies = [&](const Index& index) {
          return Replace(index, change).Variables().contains(axes_.next_variable);
        };
        if (std::any_of(other.begin(), other.end(), varies)) continue;
        Apply(change);
        axes_.batch.Add(variable, extent / *size);
        axes_.sides[side].Add(axes_.next_variable++, *size);
        return true;
      }
    }
    return false;
  }

  AxisGroup results_;
  std::array<std::vector<Index>, 2> operands_;
  std::map<int, Index> counters_;  // Each variable of a window, by the counters of the loops.
  ProductAxes axes_;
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

Index AxisGroup::PositionAt(const std::map<int, Index>& places) const {
  std::vector<Index> index;
  index.reserve(variables.size());
  for (int variable : variables) index.push_back(places.at(variable));
  return Flatten(index, extents);
}

int64_t AxisGroup::StrideOf(const Index& address) const {
  return variables.empty() ? 0 : std::abs(Stream{address}.Stride(variables.back()));
}

std::vector<Index> PlacedConditions(const std::vector<Index>& conditions,
                                    const std::map<int, Index>& placed) {
  std::vector<Index> kept;
  for (const Index& condition : conditions) {
    const VariableSet variables = condition.Variables();
    if (std::all_of(variables.begin(), variables.end(),
                    [&](int variable) { return placed.contains(variable); })) {
      kept.push_back(Replace(condition, placed));
    }
  }
  return kept;
}

void ProductAxes::SwapSides() {
  std::swap(sides[0], sides[1]);
  std::swap(windows[0], windows[1]);
}

Index ProductAxes::AddVariable(AxisGroup& group, int64_t extent) {
  group.Add(next_variable, extent);
  return Index::Variable(next_variable++, extent);
}

void ProductAxes::Change(const std::map<int, Index>& change) {
  for (std::vector<Index>* indices : {&result_exists, &term_exists}) {
    for (Index& index : *indices) index = Replace(index, change);
  }
  for (auto& [variable, index] : replacements) index = Replace(index, change);
}

std::vector<Index> ProductAxes::FactorExists(const std::map<int, Index>& placed) const {
  std::vector<Index> exists = term_exists;
  exists.insert(exists.end(), result_exists.begin(), result_exists.end());
  return PlacedConditions(exists, placed);
}

Stage ProductAxes::FactorStage(const Stage& stage, ValueId factor) const {
  Stage alone = stage;
  alone.stores = {{.value = factor}};
  return alone.Substituted(replacements);
}

Stage ProductAxes::EpilogueStage(const Stage& stage, const Value& sum) const {
  // The epilogue's own loops keep their counters.
  const std::map<int, Index> results(replacements.begin(),
                                     replacements.lower_bound(kFirstLoopVariable));
  return stage.Substituted(results, {}, [&](Program&, Value& value) {
    if (value.tiled) value = sum;
  });
}

bool ProductAxes::SuitTiles() const {
  const auto [narrow, wide] = std::minmax({sides[0].size(), sides[1].size()});
  return narrow >= 3 && wide >= 32 && terms.size() >= 8 && !straddles &&
         std::max(windows[0].rows, windows[1].rows) <= kLargestTileWindow;
}

bool ProductAxes::WindowsFit(const ProductAxes& without, int64_t shared_bytes) const {
  const int64_t most = shared_bytes >= 144 << 10  ? kLargestTileWindow
                       : shared_bytes >= 32 << 10 ? 32
                                                  : 0;
  // A window may keep a transposed convolution from its phases, or fill little of its rows.
  return std::max(windows[0].rows, windows[1].rows) <= most &&
         products() <= 2.5 * without.products();
}

double ProductAxes::products() const {
  double count = 1;
  for (const AxisGroup* group : {&batch, sides.data(), &sides[1], &terms})
    count *= static_cast<double>(group->size());
  return count;
}

std::optional<int> ProductAxes::GrowingGroup() const {
  const Index& first = replacements.at(kFirstAxisVariable);
  for (int number = 0; number <= kBatch; ++number) {
    const AxisGroup& group = number == kBatch ? batch : sides[number];
    if (group.size() > 1 && first == Index::Variable(group.variables[0], group.extents[0]))
      return number;
  }
  return std::nullopt;
}

AxisGroup ProductAxes::Kept(int side) const {
  AxisGroup kept = sides[side];
  if (windows[side].rows > 1) {
    kept.variables.pop_back();
    kept.extents.pop_back();
  }
  return kept;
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
  std::map<int, int64_t> counters;
  for (ValueId id : program.Reachable(stage.roots()))
    counters.insert(program[id].loops.begin(), program[id].loops.end());
  AxisGroup windows;
  for (const auto& [variable, extent] : counters) {
    if (program[loop].variables.contains(variable)) windows.Add(variable, extent);
  }
  return AxisFinder(results, terms, std::move(operands), windows).Run();
}

std::optional<ProductAxes> AxesForTiles(const Graph& graph, NodeId id) {
  if (!graph[id].as<Contract>() || graph[id].type.dtype != DType::kF32) return std::nullopt;
  ProductAxes axes = FindProductAxes(graph, id);
  if (!axes.SuitTiles()) return std::nullopt;
  return axes;
}

DType PrecisionOfFactors(const Task& task, NodeId product) {
  const auto all_outputs = [&](const auto& holds) {
    return std::all_of(task.outputs.begin(), task.outputs.end(),
                       [&](const TaskOutput& output) { return holds(output.type.dtype); });
  };
  if (all_outputs([](DType type) { return type == DType::kBF16; })) return DType::kBF16;
  const bool coarse = task.graph[product].as<Contract>()->allow_tf32 ||
                      all_outputs([](DType type) { return IsHalfWidth(type); });
  return coarse ? DType::kF16 : DType::kF32;
}

std::vector<ValueId> TiledLoops(const Stage& stage) {
  std::vector<ValueId> loops = stage.program.Reachable(stage.roots());
  std::erase_if(loops, [&](ValueId id) { return !stage.program[id].tiled; });
  return loops;
}

std::optional<TiledProduct> FindTiledProduct(const Stage& stage) {
  const std::vector<ValueId> loops = TiledLoops(stage);
  if (loops.size() != 1 || stage.frame.folds) return std::nullopt;
  const Value& loop = stage.program[loops[0]];
  // A tile's loads are held apart from their use, with no room for those of a further loop.
  for (ValueId id : stage.program.Reachable(loop.operands)) {
    if (stage.program[id].kind == Value::Kind::kLoop) return std::nullopt;
  }
  // A view of the product, such as its diagonal, may have other axes than the product.
  ProductAxes axes = FindProductAxes(stage, loops[0]);
  if (!axes.SuitTiles() || (stage.frame.grows && (stage.shape.empty() || !axes.GrowingGroup())))
    return std::nullopt;
  return TiledProduct{loops[0], std::move(axes)};
}

}  // namespace landrace
