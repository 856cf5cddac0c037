#include "generator/product_planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "generator/epilogue_plan.h"

namespace landrace {
namespace {

constexpr int64_t kMostPackedWords = int64_t{1} << 30;

void SetTile(ProductPlan& plan, int64_t rows, int64_t columns) {
  plan.operands[0].tile = rows;
  plan.operands[1].tile = columns;
  plan.threads = plan.engine == Engine::kFma ? 256 : 2 * rows / plan.strips;
}

class ProductPlanner {
 public:
  ProductPlanner(const Stage& stage, ValueId loop, ProductAxes axes, StageGenes& genes)
      : stage_(stage),
        loop_(loop),
        genes_(genes),
        machine_(genes.machine),
        axes_(std::move(axes)),
        factors_(stage.program[stage.program[loop].operands[0]].operands) {
    const int growing = stage.frame.grows ? axes_.GrowingGroup().value() : -1;
    if (growing == ProductAxes::kBatch) plan_.per_slice = axes_.batch.size() / genes.capacity;
    const bool rows_grow = growing == 0 || growing == 1;
    if (rows_grow ? growing == 1 : axes_.sides[0].size() < axes_.sides[1].size()) {
      axes_.SwapSides();
      std::swap(factors_[0], factors_[1]);
    }
    if (rows_grow) plan_.operands[0].per_slice = axes_.sides[0].size() / genes.capacity;
  }

  absl::StatusOr<ProductPlan> Run() {
    plan_.cuda = machine_.cuda;
    plan_.batches = axes_.batch.size();
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    ChooseEngine();
    OrderTerms(axes_.terms, plan_.format);
    plan_.turns = CeilDiv(axes_.terms.size(), TermsInTurn(plan_.format));
    MeasureSides(stage_, axes_, plan_);
    ChooseLoader();
    if (plan_.ring && (maps_[0] || maps_[1])) JoinTerms();
    LR_RETURN_IF_ERROR(ChooseTile());
    LayOutEpilogue(stage_, axes_, genes_.storage, plan_);
    for (int side = 0; side < 2; ++side) PlanOperand(side);
    plan_.ring ? ChooseRing() : ChooseStages();
    FinishProductPlan(stage_, Registers(), genes_, plan_);
    Summarise();
    return std::move(plan_);
  }

 private:
  void ChooseEngine() {
    const std::vector<Engine> engines = EnginesOf(machine_);
    const DType first = ExactType(stage_.program, genes_.storage, factors_[0]);
    const DType second = ExactType(stage_.program, genes_.storage, factors_[1]);
    const bool exact = first == second && IsHalfWidth(first);
    const bool may_round = stage_.program[loop_].rounding != DType::kF32;
    // Split terms by mma.sync are hardly faster than FMA.
    const bool pays = exact || may_round || engines.back() == Engine::kWgmma;
    plan_.engine = ChooseAmong(genes_, "engine", engines, pays ? engines.back() : Engine::kFma,
                               Trait::kAlgorithm);
    if (plan_.engine != Engine::kFma) ChooseTerms(stage_, loop_, genes_, plan_);
  }

  bool SideGrows(int side) const { return plan_.operands[side].per_slice > 0; }
  // Scratch would have to serve the largest size.
  bool Grows(int side) const { return plan_.per_slice > 0 || SideGrows(side); }
  // At the size being tuned.
  int64_t Tuned(int64_t count, bool grows) const {
    return grows ? count / genes_.capacity * genes_.tuned : count;
  }
  int64_t Extent(int side) const { return Tuned(plan_.operands[side].extent, SideGrows(side)); }

  // With the padding of the largest tile.
  bool CanBePacked(int side) const {
    if (Grows(side)) return false;
    const double rows = static_cast<double>(CeilDiv(axes_.sides[side].size(), 256) * 256);
    return rows * static_cast<double>(plan_.batches * plan_.turns * PlanesOf(plan_.format)) <=
           static_cast<double>(kMostPackedWords) / kTileRowWords;
  }

  // The copy engine computes nothing, so what it cannot read from a tensor must be packed.
  void ChooseLoader() {
    if (plan_.engine != Engine::kWgmma) return;
    bool pays = axes_.products() * genes_.tuned_share() >= 1 << 27;
    for (int side = 0; side < 2; ++side) {
      maps_[side] =
          FindTensorMap(stage_, factors_[side], axes_, side, genes_.storage, plan_.format);
      if (SideGrows(side) && maps_[side] && maps_[side]->turned) maps_[side].reset();
      if (!maps_[side] && !CanBePacked(side)) return;
      pays = pays && (maps_[side] || Extent(1 - side) >= 256);
    }
    plan_.ring = genes_.Word("tma", {"no", "yes"}, pays ? "yes" : "no", Trait::kMemory) == "yes";
    // Rows that many tiles would each convert are better converted once.
    // Long sums of mixed terms would then wait for L2.
    const bool reused = axes_.sides[1].size() >= 2048 &&
                        (plan_.format != TermFormat::kSplitMixed || plan_.turns < 16);
    if (plan_.ring && maps_[0] && maps_[0]->held && CanBePacked(0) &&
        ChooseAmong(genes_, "row_source", {TileSource::kPacked, TileSource::kCopied},
                    reused ? TileSource::kPacked : TileSource::kCopied,
                    Trait::kMemory) == TileSource::kPacked) {
      maps_[0].reset();
    }
  }

  // A tensor map gives the terms in their plain order, so a packed operand must not regroup them.
  void JoinTerms() {
    const AxisGroup terms = std::exchange(axes_.terms, {});
    std::map<int, Index> change;
    terms.Place(axes_.AddVariable(axes_.terms, terms.size()), change);
    axes_.Change(change);
  }

  bool HoldsRows() const { return plan_.ring && maps_[0] && maps_[0]->held; }

  bool TileFits(int64_t rows, int64_t columns) const {
    ProductPlan trial = plan_;
    SetTile(trial, rows, columns);
    const int64_t registers = rows * columns * (trial.flushes ? 2 : 1);
    return trial.SharedBytes() <= machine_.max_shared && trial.threads <= machine_.max_threads &&
           registers <= (trial.threads > 256 ? 64 : 128) * trial.threads;
  }

  absl::Status ChooseTile() {
    const bool fma = plan_.engine == Engine::kFma;
    const int64_t fewest_rows = std::max<int64_t>(fma ? 32 : 64, plan_.operands[0].window);
    const bool turned = plan_.ring && maps_[1] && maps_[1]->turned;
    const int64_t fewest_columns = std::max<int64_t>(turned                         ? 64
                                                     : plan_.engine == Engine::kMma ? 32
                                                                                    : 16,
                                                     plan_.operands[1].window);
    const int64_t height = plan_.operands[0].extent;
    const int64_t width = plan_.operands[1].extent;
    std::vector<int64_t> columns = PowersOfTwo(
        fewest_columns,
        std::min<int64_t>(NextPowerOfTwo(width), plan_.engine == Engine::kWgmma ? 256 : 128));
    std::erase_if(columns, [&](int64_t count) { return !TileFits(fewest_rows, count); });
    if (columns.empty()) return absl::FailedPreconditionError("tile_does_not_fit: not the least");
    const auto fills = [&](int64_t down, int64_t across) {
      return Tuned(plan_.batches, plan_.per_slice > 0) * CeilDiv(Extent(0), down) *
                 CeilDiv(width, across) >=
             machine_.sm_count * 3 / 4;
    };
    const bool roomy = TileFits(128, 128) && fills(64, 128);
    // One block on an SM leaves it idle during the epilogue, which many turns make up for.
    const bool widest = plan_.ring && TileFits(128, 256) && fills(128, 256) && plan_.turns >= 16;
    const int64_t across = genes_.Number("tile_columns", columns,
                                         widest  ? 256
                                         : roomy ? 128
                                                 : 64,
                                         Trait::kWorkPerThread);
    std::vector<int64_t> rows =
        PowersOfTwo(fewest_rows, std::min<int64_t>(NextPowerOfTwo(height), fma ? 128 : 256));
    // With two strips a thread has one row of a computed tile, and so constant places in it.
    const int64_t sums = across * (plan_.flushes ? 2 : 1);
    const bool pays =
        (sums <= 64 || TermsInRun(axes_.terms, plan_.format) < TermsInPart(plan_.format)) &&
        fills(128, across) && !plan_.ring;
    if (plan_.engine == Engine::kWgmma && sums <= 128 && height > 64 && TileFits(128, across) &&
        !HoldsRows())
      plan_.strips = genes_.Number("strips", {1, 2}, pays ? 2 : 1, Trait::kWorkPerThread);
    std::erase_if(rows, [&](int64_t count) {
      return (plan_.strips > 1 && count < 128) || !TileFits(count, across);
    });
    // Held rows leave no registers for a second block of 128, which few turns need.
    const bool brief = HoldsRows() && plan_.turns < 4;
    SetTile(plan_,
            genes_.Number("tile_rows", rows, fills(128, across) && !brief ? 128 : 64,
                          Trait::kWorkPerThread),
            across);
    return absl::OkStatus();
  }

  void PlanOperand(int side) {
    OperandPlan& operand = plan_.operands[side];
    operand.TakeSettings(plan_);
    LayOutOperand(stage_, factors_[side], axes_, side, genes_.storage, operand);
    if (plan_.ring) {
      operand.map = maps_[side];
      operand.source = operand.map ? TileSource::kCopied : TileSource::kPacked;
      if (!operand.held()) return;
      operand.slot_words = operand.tile * TermsInTurn(plan_.format);
      const Index row = Index::Variable(kRowVariable, operand.tile);
      plan_.row_order = row / 8 * 8 + row % 4 * 2 + row % 8 / 4;  // See HeldRows.
      return;
    }

    const int64_t uses = CeilDiv(Extent(1 - side), plan_.operands[1 - side].tile);
    const int64_t words = operand.PackedWords();
    std::vector<TileSource> sources = {TileSource::kComputed};
    if (uses > 1 && words <= kMostPackedWords && !Grows(side))
      sources.push_back(TileSource::kPacked);
    if (CanBeCopied(operand, genes_.storage)) sources.push_back(TileSource::kCopied);
    // A launch and a trip through memory must be repaid.
    const bool repaid = uses >= 8 && uses * words >= int64_t{1} << 22;
    const TileSource preferred =
        sources.back() == TileSource::kCopied || repaid ? sources.back() : TileSource::kComputed;
    operand.source = ChooseAmong(genes_, side == 0 ? "row_source" : "column_source", sources,
                                 preferred, Trait::kMemory);
  }

  // An overlapping turn keeps one more slot busy.
  void SetStages(int64_t stages) {
    plan_.stages = stages;
    for (OperandPlan& operand : plan_.operands) {
      const int64_t slots = operand.source == TileSource::kComputed ? 2 : stages;
      operand.slots = std::min(slots + (plan_.overlaps ? 1 : 0), plan_.turns);
    }
  }

  bool StagesFit(int64_t stages, int64_t blocks = 1) {
    SetStages(stages);
    return blocks * plan_.SharedBytes() <= machine_.max_shared;
  }

  void ChooseStages() {
    const auto computed = [&](int side) {
      return plan_.operands[side].source == TileSource::kComputed;
    };
    // Another block on the SM fills the gaps between turns as well as an overlap does.
    const bool alone = !StagesFit(2, 2) || 2 * Registers() * plan_.threads > kRegistersOfAnSm;
    plan_.overlaps = plan_.engine == Engine::kWgmma && !plan_.flushes && plan_.turns > 2;
    plan_.overlaps = plan_.overlaps && StagesFit(2) &&
                     genes_.Word("overlap", {"no", "yes"}, alone ? "yes" : "no") == "yes";
    const bool copies = (!computed(0) || !computed(1)) && machine_.compute_capability >= 80;
    std::vector<int64_t> stages = {2};
    for (int64_t count = 3; copies && count <= std::min<int64_t>(5, plan_.turns); ++count) {
      if (StagesFit(count)) stages.push_back(count);
    }
    SetStages(genes_.Number("stages", stages, alone || StagesFit(3, 2) ? 3 : 2, Trait::kMemory));

    constexpr int64_t kMostUnrolledTurns = 48;
    if (plan_.engine == Engine::kFma || plan_.turns == 1 || plan_.turns > kMostUnrolledTurns)
      return;
    plan_.unrolled = (computed(0) || computed(1)) &&
                     genes_.Word("unroll", {"no", "yes"}, plan_.turns <= 8 ? "yes" : "no") == "yes";
  }

  int64_t BlocksWithRing(int64_t stages) {
    plan_.stages = plan_.operands[0].slots = plan_.operands[1].slots =
        std::min(stages, plan_.turns);
    return BlocksOnAnSm(Registers(), plan_.threads, plan_.SharedBytes(), machine_);
  }

  void ChooseRing() {
    plan_.overlaps = !plan_.flushes && !HoldsRows();
    std::vector<int64_t> counts = {2};
    int64_t preferred = 2;
    for (int64_t count = 3; count <= std::min<int64_t>(6, plan_.turns); ++count) {
      if (BlocksWithRing(count) > 0) counts.push_back(count);
      if (BlocksWithRing(count) >= std::max<int64_t>(1, BlocksWithRing(plan_.turns < 16 ? 2 : 3)))
        preferred = count;
    }
    const int64_t blocks =
        BlocksWithRing(genes_.Number("stages", counts, preferred, Trait::kMemory));
    const bool own = blocks == 1 && plan_.threads == 256 && plan_.stages < plan_.turns &&
                     genes_.Word("producer", {"no", "yes"}, "yes", Trait::kCoordination) == "yes";
    plan_.helpers = own ? 128 : 0;
  }

  // Of a thread, roughly.
  int64_t Registers() const {
    int64_t count = 32 + plan_.operands[0].tile * plan_.operands[1].tile / plan_.threads *
                             (plan_.flushes ? 2 : 1);
    for (const OperandPlan& operand : plan_.operands) {
      if (operand.source == TileSource::kComputed)
        count += operand.steps * operand.lines * operand.vector;
      if (operand.held()) count += 16 * PlanesOf(plan_.format);
    }
    return count;
  }

  void Summarise() {
    const auto& [rows, columns] = plan_.operands;
    plan_.summary =
        fmt::format("product by {} in {}, tiles of {} {} rows x {} {} columns, {} stages",
                    NameOf(plan_.engine), NameOf(plan_.format), rows.tile, NameOf(rows.source),
                    columns.tile, NameOf(columns.source), plan_.stages);
    if (plan_.strips > 1) plan_.summary += ", two strips a warp";
    if (plan_.ring)
      plan_.summary += plan_.producer() ? ", by TMA from a warp of its own" : ", by TMA";
    if (plan_.overlaps) plan_.summary += ", overlapping";
    if (plan_.unrolled) plan_.summary += ", unrolled";
    plan_.summary += DescribeEnd(axes_, plan_);
  }

  const Stage& stage_;
  ValueId loop_;
  StageGenes& genes_;
  const Machine& machine_;
  ProductAxes axes_;
  std::vector<ValueId> factors_;  // In the order of the sides.
  std::array<std::optional<TensorMap>, 2> maps_;
  ProductPlan plan_;
};

}  // namespace

absl::StatusOr<ProductPlan> PlanProduct(const Stage& stage, ValueId loop, ProductAxes axes,
                                        StageGenes& genes) {
  return ProductPlanner(stage, loop, std::move(axes), genes).Run();
}

}  // namespace landrace
