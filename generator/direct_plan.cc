#include "generator/direct_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace landrace {
namespace {

class DirectPlanner {
 public:
  DirectPlanner(const Stage& stage, ValueId loop, ProductAxes axes, StageGenes& genes)
      : stage_(stage),
        genes_(genes),
        machine_(genes.machine),
        axes_(std::move(axes)),
        factors_(stage.program[stage.program[loop].operands[0]].operands) {}

  DirectPlan Run() {
    plan_.cpu = machine_.cpu;
    ChooseVector();
    ChooseLines();
    PlaceTerms();
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    plan_.widest_access = machine_.widest_access();
    LayOutFactors();
    LayOutResults();
    ChoosePacking();
    // A CPU's driver would interleave a block's threads, and keep their sums in memory.
    if (!machine_.cpu) {
      plan_.threads = genes_.Number(
          "threads",
          PowersOfTwo(machine_.min_threads(), std::min<int64_t>(256, machine_.max_threads)), 128);
    }
    plan_.blocks = CeilDiv(plan_.planes * plan_.bands * plan_.vectors, plan_.threads);
    plan_.wide_indices = NeedsWideIndices(stage_) || NeedsWideIndices(plan_.stage) ||
                         NeedsWideIndices(plan_.down.stage) || NeedsWideIndices(plan_.across.stage);
    plan_.summary =
        fmt::format("product by direct sums, {} threads x {} lines x {} {} elements{}{}",
                    plan_.threads, plan_.lines, plan_.vector, plan_.packed ? "packed" : "computed",
                    axes_.phased ? ", by stride phase" : "", plan_.DescribeHints());
    return std::move(plan_);
  }

 private:
  // Vectors lie along the axis whose results are nearest in memory, of those that fill one.
  void ChooseVector() {
    const Stream results{Replace(stage_.stores[0].address, axes_.replacements)};
    const int64_t full = machine_.cpu ? 16 : 4;
    std::pair<int64_t, int64_t> best;
    for (int side = 0; side < 2; ++side) {
      const AxisGroup& group = axes_.sides[side];
      for (size_t i = 0; i < group.variables.size(); ++i) {
        const std::pair merit(std::min<int64_t>(group.extents[i], machine_.cpu ? 12 : 8),
                              -std::abs(results.Stride(group.variables[i])));
        if (merit <= best) continue;
        best = merit;
        std::tie(side_, axis_, extent_) = std::tuple(side, group.variables[i], group.extents[i]);
      }
    }
    const int64_t most = std::min<int64_t>(machine_.cpu ? 16 : 8, NextPowerOfTwo(extent_));
    plan_.vector = static_cast<int>(
        genes_.Number("vector", PowersOfTwo(machine_.cpu ? std::min<int64_t>(4, most) : 1, most),
                      full, Trait::kMemory));
    plan_.vectors = CeilDiv(extent_, plan_.vector);

    AxisGroup planes = axes_.batch;
    const AxisGroup& group = axes_.sides[side_];
    for (size_t i = 0; i < group.variables.size(); ++i) {
      if (group.variables[i] != axis_) planes.Add(group.variables[i], group.extents[i]);
    }
    plan_.planes = planes.size();
    planes.Place(Index::Variable(kRowVariable, plan_.planes), across_);
    across_[axis_] = Index::Variable(kColumnVariable, plan_.vectors) * plan_.vector +
                     Index::Variable(kElementVariable, plan_.vector);
    element_valid_ = extent_ - 1 - across_[axis_];
    for (int variable : axes_.batch.variables) down_[variable] = across_[variable];
  }

  // Lines past the end start again from the first, so that the loop needs no test for them.
  void ChooseLines() {
    const AxisGroup& side = axes_.sides[1 - side_];
    const int64_t height = side.size();
    // Six vectors of 16 sums leave AVX2 just the registers for the factors.
    const int64_t even = CeilDiv(height, CeilDiv(height, machine_.cpu ? 6 : 8));
    std::set<int64_t> counts = {2, 3, 4, 6, 8, 12, 16, even};
    std::erase_if(counts, [&](int64_t count) { return count > height; });
    plan_.lines =
        genes_.Number("lines", {counts.begin(), counts.end()}, even, Trait::kWorkPerThread);
    plan_.bands = CeilDiv(height, plan_.lines);
    const Index line = Index::Variable(kBandVariable, plan_.bands) * plan_.lines +
                       Index::Variable(kLineVariable, plan_.lines);
    plan_.line_valid = SimplifyMask({height - 1 - line});
    side.Place(line % height, down_);
  }

  // A window's last axis is unrolled whole, as its taps share their loads.
  void PlaceTerms() {
    constexpr int64_t kWidestWindow = 11;
    const int64_t last = axes_.terms.extents.back();
    plan_.parts = last <= kWidestWindow ? last : std::gcd(last, int64_t{4});
    plan_.runs = axes_.terms.size() / plan_.parts;
    const Index term = Index::Variable(kRunVariable, plan_.runs) * plan_.parts +
                       Index::Variable(kPartVariable, plan_.parts);
    axes_.terms.Place(term, down_);
    axes_.terms.Place(term, across_);
  }

  Layout FactorOf(int side, const std::map<int, Index>& placed) const {
    return {.stage = axes_.FactorStage(stage_, factors_[side]).Substituted(placed),
            .valid = SimplifyMask(axes_.FactorExists(placed)),
            .fast_math = plan_.fast_math};
  }

  void AddPatches(Layout& layout, const VariableSet& unrolled) const {
    PlanPatches(layout.stage.program, layout.stage.roots(), genes_.storage, plan_.widest_access,
                nullptr, layout.patches,
                {.unrolled = unrolled, .unaligned = machine_.cpu, .gathers = !axes_.phased});
  }

  void LayOutFactors() {
    plan_.down = FactorOf(1 - side_, down_);
    // A CPU spreads a number over a vector as it loads it.
    if (!machine_.cpu) AddPatches(plan_.down, {kLineVariable, kPartVariable});
    Layout& across = plan_.across = FactorOf(side_, across_);
    AddPatches(across, {kElementVariable, kPartVariable});
    // A patch stays within its tensor, and what it gives to elements past the end is never used.
    const Program& program = across.stage.program;
    const auto unpatched = [&](ValueId id) { return !across.patches.reads.contains(id); };
    const std::vector<ValueId> values = program.Reachable(across.stage.roots(), unpatched);
    if (std::any_of(values.begin(), values.end(), [&](ValueId id) {
          return program[id].kind == Value::Kind::kLoad && unpatched(id);
        })) {
      across.valid.push_back(element_valid_);
      across.valid = SimplifyMask(std::move(across.valid));
    }
  }

  void LayOutResults() {
    std::map<int, Index> placed = down_;
    placed.insert(across_.begin(), across_.end());
    const Value sum{.kind = Value::Kind::kProduct, .type = DType::kF32};
    for (int variable : axes_.terms.variables) placed.erase(variable);
    plan_.stage = axes_.EpilogueStage(stage_, sum).Substituted(placed);
    plan_.sum = plan_.stage.program.Add(sum);
    plan_.valid = PlacedConditions(axes_.result_exists, placed);
    plan_.valid.push_back(element_valid_);
    plan_.valid = SimplifyMask(std::move(plan_.valid));
    AddPatches(plan_, {kElementVariable});
  }

  // A window's copy would be several times its input, so it must be read more often to pay.
  void ChoosePacking() {
    constexpr int64_t kMostPackedWords = int64_t{1} << 28;
    if (!machine_.cpu || plan_.bands == 1 || plan_.PackedWords() > kMostPackedWords) return;
    const bool window = plan_.PackedWords() > 2 * LargestLoaded();
    const bool repaid =
        !window || (plan_.bands >= 4 && plan_.PackedWords() <= kMostPackedWords / 4);
    plan_.packed =
        genes_.Word("packing", {"no", "yes"}, repaid ? "yes" : "no", Trait::kMemory) == "yes";
  }

  int64_t LargestLoaded() const {
    int64_t elements = 0;
    for (NodeId node : plan_.across.stage.LoadedNodes())
      elements = std::max(elements, genes_.storage.home(node).type.elements());
    return elements;
  }

  const Stage& stage_;
  StageGenes& genes_;
  const Machine& machine_;
  ProductAxes axes_;
  std::vector<ValueId> factors_;
  int side_ = 0;  // That of the vectors,
  int axis_ = 0;  // with their variable
  int64_t extent_ = 1;
  Index element_valid_;
  std::map<int, Index> down_;  // The places of the variables that each factor has.
  std::map<int, Index> across_;
  DirectPlan plan_;
};

}  // namespace

DirectPlan PlanDirect(const Stage& stage, ValueId loop, ProductAxes axes, StageGenes& genes) {
  return DirectPlanner(stage, loop, std::move(axes), genes).Run();
}

}  // namespace landrace
