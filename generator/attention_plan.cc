#include "generator/attention_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "generator/epilogue_plan.h"

namespace landrace {
namespace {

constexpr int64_t kStripRows = 64;

// The values of an attention loop, and the axes of its two products.
struct AttentionParts {
  ValueId score = 0;
  ValueId query = 0;
  ValueId key = 0;
  ValueId value = 0;
  ProductAxes first;   // Queries by keys.
  ProductAxes second;  // Queries by the values' own axes.
};

std::optional<AttentionParts> FindAttentionParts(const Stage& stage, ValueId loop) {
  const Program& program = stage.program;
  const std::vector<ValueId> loops = TiledLoops(stage);
  if (stage.frame.folds || loops.size() != 2 || loops[1] != loop ||
      program[loop].loops.size() != 1 ||
      program[loop].variables.lower_bound(kFirstLoopVariable) != program[loop].variables.end()) {
    return std::nullopt;
  }
  const auto [counter, keys] = program[loop].loops[0];
  const std::vector<ValueId>& weighted = program[program[loop].operands[0]].operands;
  const std::vector<ValueId>& dotted = program[program[loops[0]].operands[0]].operands;
  const auto varies = [&](ValueId id, int variable) {
    return program[id].variables.contains(variable);
  };
  const size_t key_side = varies(dotted[0], counter) ? 0 : 1;
  AttentionParts parts{weighted[0], dotted[1 - key_side], dotted[key_side], weighted[1]};
  const VariableSet& around = program[loops[0]].variables;
  if (varies(parts.query, counter) ||
      std::distance(around.lower_bound(kFirstLoopVariable), around.end()) != 1)
    return std::nullopt;
  for (ValueId id : program.Reachable({parts.query, parts.key, parts.value})) {
    if (program[id].kind == Value::Kind::kLoop) return std::nullopt;
  }
  for (int axis = 0; axis < std::ssize(stage.shape); ++axis) {
    const int variable = kFirstAxisVariable + axis;
    const bool shared = varies(parts.key, variable) || varies(parts.value, variable);
    AxisGroup& group = !varies(parts.score, variable) ? parts.second.sides[1]
                       : shared                       ? parts.second.batch
                                                      : parts.second.sides[0];
    group.Add(variable, stage.shape[axis]);
  }
  parts.second.terms.Add(counter, keys);
  parts.first = {.batch = parts.second.batch, .sides = {parts.second.sides[0], parts.second.terms}};
  for (const auto& [variable, extent] : program[loops[0]].loops)
    parts.first.terms.Add(variable, extent);
  if (!parts.first.SuitTiles() || !parts.second.SuitTiles()) return std::nullopt;
  return parts;
}

int64_t ValueColumns(const AttentionParts& parts) {
  return std::max<int64_t>(16, NextPowerOfTwo(parts.second.sides[1].size()));
}

int64_t AttentionBytes(const AttentionParts& parts, TermFormat format, int64_t rows, int64_t keys,
                       int64_t stages) {
  const int64_t each = TermsInTurn(format);
  const int64_t turns = CeilDiv(parts.first.terms.size(), each);
  const int64_t lines = rows * turns + stages * (keys * turns + ValueColumns(parts) * keys / each);
  const int64_t sums = (rows + 4) * (ValueColumns(parts) + 4);
  return 4 * std::max(PlanesOf(format) * lines * kTileRowWords, sums) + kTileAlignmentBytes;
}

// The second product's loop, with what the first demands too: one format serves both.
Value StricterLoop(const Stage& stage, ValueId loop) {
  const Value& first = stage.program[TiledLoops(stage)[0]];
  Value both = stage.program[loop];
  if (first.rounding != both.rounding) both.rounding = DType::kF32;
  both.summed_factor |= first.summed_factor;
  return both;
}

class AttentionPlanner {
 public:
  AttentionPlanner(const Stage& stage, ValueId loop, AttentionParts parts, StageGenes& genes)
      : stage_(stage),
        loop_(StricterLoop(stage, loop)),
        parts_(std::move(parts)),
        genes_(genes),
        machine_(genes.machine) {}

  AttentionPlan Run() {
    plan_.cuda = true;
    plan_.batches = parts_.second.batch.size();
    plan_.zero_if_empty = loop_.weights == Value::Weights::kSoftmaxOrZero;
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    std::vector<Engine> engines = EnginesOf(machine_);
    std::erase(engines, Engine::kFma);
    plan_.engine = ChooseAmong(genes_, "engine", engines, engines.back(), Trait::kAlgorithm);
    plan_.format = ChooseTermFormat(ExactType(stage_.program, genes_.storage, parts_.value),
                                    DType::kF32, loop_, /*mixes=*/false, genes_);
    plan_.flushes = loop_.rounding == DType::kF32;
    MeasureSides(stage_, parts_.second, plan_);
    ChooseTiles();
    LayOutEpilogue(stage_, parts_.second, genes_.storage, plan_);
    LayOutOperands();
    LayOutScores();
    plan_.blocks = plan_.batches * plan_.queries.tiles();
    ChooseIndexWidth();
    plan_.summary = fmt::format(
        "attention by {} in {}, {} queries x {} {} keys, {} stages{}{}", NameOf(plan_.engine),
        NameOf(plan_.format), plan_.queries.tile, plan_.keys.tile, NameOf(plan_.keys.source),
        plan_.stages, plan_.visible ? ", skipping hidden keys" : "", plan_.DescribeHints());
    return std::move(plan_);
  }

 private:
  int64_t TermsInTurn() const { return landrace::TermsInTurn(plan_.format); }

  // Of a thread, for the sums, the scores and the weights.
  int64_t Registers(int64_t keys) const {
    return 24 + ValueColumns(parts_) / (plan_.flushes ? 1 : 2) + keys / 2 +
           keys / TermsInTurn() * 16 * (PlanesOf(plan_.format) - (TermsInTurn() == 32 ? 0 : 1));
  }

  void ChooseTiles() {
    const auto fits = [&](int64_t rows, int64_t keys, int64_t stages) {
      return AttentionBytes(parts_, plan_.format, rows, keys, stages) <= machine_.max_shared;
    };
    const int64_t queries = parts_.first.sides[0].size();
    std::vector<int64_t> heights = {kStripRows};
    if (queries > kStripRows && fits(2 * kStripRows, TermsInTurn(), 1))
      heights.push_back(2 * kStripRows);
    const bool fills = plan_.batches * CeilDiv(queries, heights.back()) >= machine_.sm_count;
    const int64_t rows = genes_.Number("tile_rows", heights, fills ? heights.back() : kStripRows,
                                       Trait::kWorkPerThread);

    std::vector<int64_t> widths = PowersOfTwo(
        TermsInTurn(), std::min<int64_t>(128, NextPowerOfTwo(parts_.first.sides[1].size())));
    while (widths.size() > 1 && (!fits(rows, widths.back(), 1) || Registers(widths.back()) > 224))
      widths.pop_back();
    // The tensor cores work for one block while another takes its softmax.
    const bool narrow = rows > kStripRows && Registers(widths.front()) <= 128;
    const int64_t keys = genes_.Number("tile_keys", widths, narrow ? widths.front() : widths.back(),
                                       Trait::kWorkPerThread);
    plan_.stages =
        genes_.Number("stages", PowersOfTwo(1, fits(rows, keys, 2) ? 2 : 1), 2, Trait::kMemory);

    plan_.threads = 2 * rows;
    plan_.shared_bytes = AttentionBytes(parts_, plan_.format, rows, keys, plan_.stages);
    plan_.queries.tile = plan_.operands[0].tile = rows;
    plan_.keys.tile = keys;
    plan_.operands[1].tile = ValueColumns(parts_);
    ChooseTileOccupancy(Registers(keys), genes_, plan_);
  }

  // A thread has the weights of keys 2t and 2t + 1, which a TF32 product takes for terms t and t
  // + 4.
  ProductAxes WithKeysAsWeightsLie(ProductAxes axes) const {
    if (TermsInPart(plan_.format) == 8) return axes;
    const int counter = axes.terms.variables[0];
    const int64_t keys = axes.terms.size();
    axes.terms = {{counter, kFirstLoopVariable - 2, kFirstLoopVariable - 1},
                  {CeilDiv(keys, 8), 2, 4}};
    const auto variable = [&](size_t i) {
      return Index::Variable(axes.terms.variables[i], axes.terms.extents[i]);
    };
    const Index key = variable(0) * 8 + variable(2) * 2 + variable(1);
    axes.replacements[counter] = key;
    axes.term_exists = {keys - 1 - key};
    return axes;
  }

  void LayOutOperands() {
    const auto lay_out = [&](OperandPlan& operand, ValueId factor, const ProductAxes& axes,
                             int side, TileSource otherwise) {
      operand.TakeSettings(plan_);
      LayOutOperand(stage_, factor, axes, side, genes_.storage, operand);
      operand.source = CanBeCopied(operand, genes_.storage) ? TileSource::kCopied : otherwise;
    };
    OrderTerms(parts_.first.terms, plan_.format);
    lay_out(plan_.queries, parts_.query, parts_.first, 0, TileSource::kComputed);
    lay_out(plan_.keys, parts_.key, parts_.first, 1, TileSource::kPacked);
    lay_out(plan_.operands[1], parts_.value, WithKeysAsWeightsLie(parts_.second), 1,
            TileSource::kPacked);
    // The last tile of keys is whole, with zeros.
    plan_.operands[1].turns = plan_.keys.tiles() * plan_.keys.tile / TermsInTurn();
  }

  // Whether the condition hides the keys past a line, as a causal mask does.
  bool TakeAsLimit(const Index& condition) {
    const Index query = Index::Variable(kRowVariable, plan_.queries.extent);
    const int64_t slope = Stream{condition}.Stride(kRowVariable);
    const Index rest =
        condition - query * slope + Index::Variable(kColumnVariable, plan_.keys.extent);
    if (slope < 0 || slope > 1 || !rest.is_constant()) return false;
    plan_.visible = rest.constant();
    plan_.slope = slope;
    return true;
  }

  void LayOutScores() {
    std::map<int, Index> placed;
    parts_.first.batch.Place(Index::Variable(kBandVariable, plan_.batches), placed);
    parts_.first.sides[0].Place(Index::Variable(kRowVariable, plan_.queries.extent), placed);
    parts_.first.sides[1].Place(Index::Variable(kColumnVariable, plan_.keys.extent), placed);
    const Value dot{.kind = Value::Kind::kProduct};
    Stage& scores = plan_.scores.stage = stage_;
    scores.stores = {{.value = parts_.score}};
    scores = scores.Substituted(placed, {}, [&](Program&, Value& value) {
      if (value.tiled) value = dot;
    });
    plan_.dot = scores.program.Add(dot);
    plan_.scores.fast_math = plan_.fast_math;

    scores.stores.push_back(scores.stores[0]);
    const Value& top = scores.program[scores.stores[0].value];
    if (!top.is(Op::kWhere) || !scores.program[top.operands[2]].is_constant(-INFINITY)) return;
    const Value& condition = scores.program[top.operands[0]];
    if (condition.kind == Value::Kind::kCondition && condition.mask.size() == 1 &&
        TakeAsLimit(condition.mask[0])) {
      scores.stores[1].value = top.operands[1];
    }
  }

  void ChooseIndexWidth() {
    const std::array operands = {&plan_.queries, &plan_.keys, &plan_.operands[1]};
    plan_.wide_indices = NeedsWideIndices(stage_) || NeedsWideIndices(plan_.stage);
    for (const OperandPlan* operand : operands) {
      plan_.wide_indices |= NeedsWideIndices(operand->stage) ||
                            operand->PackedWords() > std::numeric_limits<int32_t>::max();
    }
    for (OperandPlan* operand : operands) operand->wide_indices = plan_.wide_indices;
  }

  const Stage& stage_;
  const Value loop_;
  AttentionParts parts_;
  StageGenes& genes_;
  const Machine& machine_;
  AttentionPlan plan_;
};

}  // namespace

std::optional<ValueId> FindAttentionLoop(const Stage& stage) {
  for (ValueId id : TiledLoops(stage)) {
    if (stage.program[id].weights != Value::Weights::kPlain) return id;
  }
  return std::nullopt;
}

bool CanAttend(const Stage& stage, ValueId loop, const Machine& machine) {
  const std::optional<AttentionParts> parts = FindAttentionParts(stage, loop);
  const bool flushes = StricterLoop(stage, loop).rounding == DType::kF32;
  return parts && ValueColumns(*parts) <= (flushes ? 128 : 256) &&
         AttentionBytes(*parts, TermFormat::kSplitTf32, kStripRows, 32, 1) <= machine.tile_shared;
}

absl::StatusOr<AttentionPlan> PlanAttention(const Stage& stage, ValueId loop, StageGenes& genes) {
  std::optional<AttentionParts> parts = FindAttentionParts(stage, loop);
  if (!parts)
    return absl::FailedPreconditionError("attention_without_tiles: a cut has changed its axes");
  AttentionPlan plan = AttentionPlanner(stage, loop, *std::move(parts), genes).Run();
  if (plan.shared_bytes > genes.machine.max_shared)
    return absl::FailedPreconditionError("tile_does_not_fit: not the least");
  return plan;
}

}  // namespace landrace
