#include "generator/product_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {
namespace {

constexpr int64_t kTileAlignmentBytes = 1024;
constexpr int64_t kMostPackedWords = int64_t{1} << 29;
constexpr std::array<const char*, 3> kEngineNames = {"fma", "mma", "wgmma"};
constexpr std::array<const char*, 6> kFormatNames = {"f32",  "tf32",       "f16",
                                                     "bf16", "split_tf32", "split_bf16"};
constexpr std::array<const char*, 3> kSourceNames = {"computed", "copied", "packed"};

template <typename Choice, size_t kCount>
Choice ChooseAmong(StageGenes& genes, const std::string& gene,
                   const std::array<const char*, kCount>& names, const std::vector<Choice>& offered,
                   Choice preferred, Trait trait) {
  std::vector<std::string> words;
  for (Choice choice : offered) words.emplace_back(names[static_cast<size_t>(choice)]);
  const std::string word = genes.Word(gene, words, names[static_cast<size_t>(preferred)], trait);
  return offered[std::find(words.begin(), words.end(), word) - words.begin()];
}

// The 16-bit type that holds a value exactly, or else f32.
DType ExactType(const Program& program, const Storage& storage, ValueId id) {
  const Value& value = program[id];
  if (value.kind == Value::Kind::kLoad) {
    const DType stored = storage.home(value.node).type.dtype;
    return IsHalfWidth(stored) ? stored : DType::kF32;
  }
  if (value.is(Op::kCast)) return value.rounding;
  const auto is_zero = [&](ValueId operand) {
    return program[operand].kind == Value::Kind::kConstant &&
           ScalarAs<double>(program[operand].constant) == 0;
  };
  if ((value.is(Op::kWhere) || value.is(Op::kMax)) && is_zero(value.operands.back()))
    return ExactType(program, storage, value.operands[value.operands.size() - 2]);
  return DType::kF32;
}

bool WritesOnlyF16(const Storage& storage) {
  return std::all_of(storage.tensors.begin(), storage.tensors.end(), [](const Tensor& tensor) {
    return tensor.type.dtype == DType::kF16 ||
           (tensor.role != Tensor::Role::kOutput && tensor.role != Tensor::Role::kUpdated);
  });
}

// How far the first of some indices moves with the fastest variable of a group.
int64_t FastestStride(const Index& address, const AxisGroup& group) {
  return group.variables.empty() ? 0 : std::abs(Stream{address}.Stride(group.variables.back()));
}

class ProductPlanner {
 public:
  ProductPlanner(const Stage& stage, ValueId loop, StageGenes& genes)
      : stage_(stage),
        loop_(stage.program[loop]),
        genes_(genes),
        machine_(genes.machine),
        axes_(FindProductAxes(stage, loop)),
        factors_(stage.program[loop_.operands[0]].operands) {
    if (axes_.sides[0].size() < axes_.sides[1].size()) {
      std::swap(axes_.sides[0], axes_.sides[1]);
      std::swap(factors_[0], factors_[1]);
    }
  }

  absl::StatusOr<ProductPlan> Run() {
    plan_.cuda = machine_.cuda;
    plan_.batches = axes_.batch.size();
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    ChooseEngine();
    OrderTerms();
    LayOutEpilogue();
    LR_RETURN_IF_ERROR(ChooseTile());
    for (int side = 0; side < 2; ++side) LayOutOperand(side);
    ChooseStages();
    plan_.blocks = plan_.batches * plan_.operands[0].tiles() * plan_.operands[1].tiles();
    plan_.wide_indices = NeedsWideIndices(stage_) || NeedsWideIndices(plan_.stage) ||
                         NeedsWideIndices(plan_.operands[0].stage) ||
                         NeedsWideIndices(plan_.operands[1].stage);
    plan_.shared_bytes = SharedBytes();
    Summarise();
    return std::move(plan_);
  }

 private:
  int terms_in_part() const {
    const bool halves = plan_.format == TermFormat::kF16 || plan_.format == TermFormat::kBf16 ||
                        plan_.format == TermFormat::kSplitBf16;
    return halves ? 8 : 4;
  }

  int64_t SharedBytes() const {
    return 4 * plan_.SharedWords() + (machine_.cuda ? kTileAlignmentBytes : 0);
  }

  void ChooseEngine() {
    std::vector<Engine> engines = {Engine::kFma};
    if (machine_.cuda && machine_.compute_capability >= 80) engines.push_back(Engine::kMma);
    if (machine_.cuda && machine_.compute_capability == 90) engines.push_back(Engine::kWgmma);
    const DType first = ExactType(stage_.program, genes_.storage, factors_[0]);
    const DType second = ExactType(stage_.program, genes_.storage, factors_[1]);
    const bool exact = first == second && IsHalfWidth(first);
    const bool may_round = loop_.rounding != DType::kF32;
    // Three products by mma.sync are no faster than one by FMA.
    const bool pays = exact || may_round || engines.back() == Engine::kWgmma;
    plan_.engine = ChooseAmong(genes_, "engine", kEngineNames, engines,
                               pays ? engines.back() : Engine::kFma, Trait::kAlgorithm);
    if (plan_.engine == Engine::kFma) return;

    const auto either = [&](DType type) { return first == type || second == type; };
    std::vector<TermFormat> formats;
    if (!exact) formats = {TermFormat::kSplitTf32, TermFormat::kSplitBf16};
    if (!exact && may_round) formats.push_back(TermFormat::kTf32);
    // TF32 has the precision of f16, but the range of f32.
    const bool in_range = WritesOnlyF16(genes_.storage) && !either(DType::kBF16);
    if (either(DType::kF16) && (exact || in_range)) formats.push_back(TermFormat::kF16);
    if (either(DType::kBF16) && (exact || loop_.rounding == DType::kBF16))
      formats.push_back(TermFormat::kBf16);
    plan_.format = ChooseAmong(genes_, "terms", kFormatNames, formats,
                               may_round ? formats.back() : formats.front(), Trait::kAlgorithm);
    // Tensor cores cut their sums short in place of rounding them, which drifts past f32's bounds.
    plan_.flushes = !may_round;
  }

  // The address of the largest tensor that an operand reads, in the groups' variables.
  Index MainAddress(int side) const {
    Index address;
    int64_t largest = 0;
    for (ValueId id : stage_.program.Reachable({factors_[side]})) {
      const Value& value = stage_.program[id];
      if (value.kind != Value::Kind::kLoad) continue;
      const int64_t bytes = genes_.storage.home(value.node).type.bytes();
      if (bytes > largest) address = Replace(value.index, axes_.replacements);
      largest = std::max(largest, bytes);
    }
    return address;
  }

  // With channels innermost, the terms of a part share one place in the window, and so one mask.
  void OrderTerms() {
    AxisGroup& terms = axes_.terms;
    const auto longest = std::max_element(terms.extents.begin(), terms.extents.end());
    if (longest != terms.extents.end() && terms.extents.back() % terms_in_part() != 0 &&
        *longest % terms_in_part() == 0) {
      const auto variable = terms.variables.begin() + (longest - terms.extents.begin());
      std::rotate(variable, variable + 1, terms.variables.end());
      std::rotate(longest, longest + 1, terms.extents.end());
    }
    plan_.turns = CeilDiv(terms.size(), kTileRowParts * terms_in_part());
  }

  // The groups' variables, with the batch as kBandVariable and two more as rows and columns.
  std::map<int, Index> Placed(const AxisGroup& rows, const AxisGroup& columns) const {
    std::map<int, Index> placed;
    axes_.batch.Place(Index::Variable(kBandVariable, plan_.batches), placed);
    rows.Place(Index::Variable(kRowVariable, rows.size()), placed);
    columns.Place(Index::Variable(kColumnVariable, columns.size()), placed);
    return placed;
  }

  void LayOutEpilogue() {
    const Index address = Replace(stage_.stores[0].address, axes_.replacements);
    const auto stride = [&](int side) { return FastestStride(address, axes_.sides[side]); };
    // Phases are adjacent, but too few to fill an access.
    const bool phases = !axes_.result_exists.empty();
    plan_.along = stride(0) < stride(1) || (phases && stride(1) == 1) ? 0 : 1;
    const AxisGroup& along = axes_.sides[plan_.along];
    const std::map<int, Index> placed = Placed(axes_.sides[1 - plan_.along], along);
    const Stage whole =
        stage_
            .Substituted(axes_.replacements, {},
                         [&](Program&, Value& value) {
                           if (!value.tiled) return;
                           value = {.kind = Value::Kind::kProduct, .type = value.type};
                         })
            .Substituted(placed);
    for (const Index& condition : axes_.result_exists)
      plan_.exists.push_back(Replace(condition, placed));

    const DType stored = genes_.storage.tensors[stage_.stores[0].tensor].type.dtype;
    for (plan_.vector = phases ? 1 : std::min(8, 16 / ByteSize(stored));; plan_.vector /= 2) {
      plan_.vectors = CeilDiv(along.size(), plan_.vector);
      const Index place = Index::Variable(kColumnVariable, plan_.vectors) * plan_.vector +
                          Index::Variable(kElementVariable, plan_.vector);
      plan_.stage = whole.Substituted({{kColumnVariable, place}});
      plan_.valid = SimplifyMask({along.size() - 1 - place});
      if (StoreWidth(plan_.stage.stores[0].address, stored, plan_.vector, 16) == plan_.vector)
        break;
    }
    plan_.sum = plan_.stage.program.Add({.kind = Value::Kind::kProduct, .type = loop_.type});
    PlanPatches(plan_.stage.program, plan_.stage.roots(), genes_.storage, 16, nullptr,
                plan_.patches);
  }

  bool TileFits(int64_t rows, int64_t columns) {
    plan_.operands[0].tile = rows;
    plan_.operands[1].tile = columns;
    plan_.threads = plan_.engine == Engine::kFma ? 256 : 2 * rows;
    const int64_t registers = rows * columns * (plan_.flushes ? 2 : 1);
    return SharedBytes() <= machine_.max_shared && plan_.threads <= machine_.max_threads &&
           registers <= (plan_.threads > 256 ? 64 : 128) * plan_.threads;
  }

  absl::Status ChooseTile() {
    const bool fma = plan_.engine == Engine::kFma;
    const int64_t fewest_rows = fma ? 32 : 64;
    const int64_t fewest_columns = plan_.engine == Engine::kMma ? 32 : 16;
    const int64_t height = plan_.operands[0].extent = axes_.sides[0].size();
    const int64_t width = plan_.operands[1].extent = axes_.sides[1].size();
    std::vector<int64_t> columns = PowersOfTwo(
        fewest_columns,
        std::min<int64_t>(NextPowerOfTwo(width), plan_.engine == Engine::kWgmma ? 256 : 128));
    std::erase_if(columns, [&](int64_t count) { return !TileFits(fewest_rows, count); });
    if (columns.empty()) return absl::FailedPreconditionError("tile_does_not_fit: not the least");
    const auto fills = [&](int64_t down, int64_t across) {
      return plan_.batches * CeilDiv(height, down) * CeilDiv(width, across) >=
             machine_.sm_count * 3 / 4;
    };
    const bool roomy = TileFits(128, 128) && fills(64, 128);
    const int64_t across =
        genes_.Number("tile_columns", columns, roomy ? 128 : 64, Trait::kWorkPerThread);
    std::vector<int64_t> rows =
        PowersOfTwo(fewest_rows, std::min<int64_t>(NextPowerOfTwo(height), fma ? 128 : 256));
    std::erase_if(rows, [&](int64_t count) { return !TileFits(count, across); });
    TileFits(genes_.Number("tile_rows", rows, fills(128, across) ? 128 : 64, Trait::kWorkPerThread),
             across);
    return absl::OkStatus();
  }

  void DealOutTerms(int side, int64_t lines) {
    OperandPlan& operand = plan_.operands[side];
    operand.lines = lines;
    operand.vector = terms_in_part();
    operand.vectors = CeilDiv(axes_.terms.size(), operand.vector);
    const Index term = Index::Variable(kColumnVariable, operand.vectors) * operand.vector +
                       Index::Variable(kElementVariable, operand.vector);
    const std::map<int, Index> boxed = {
        {kColumnVariable, term},
        {kRowVariable, Index::Variable(kRowVariable, operand.extent / lines) * lines +
                           Index::Variable(kLineVariable, lines)}};
    const std::map<int, Index> placed = Placed(axes_.sides[side], axes_.terms);
    Stage alone = stage_;
    alone.stores = {{.value = factors_[side]}};
    operand.stage = alone.Substituted(axes_.replacements).Substituted(placed).Substituted(boxed);

    operand.valid = {axes_.terms.size() - 1 - term};
    for (const auto* conditions : {&axes_.term_exists, &axes_.result_exists}) {
      for (const Index& condition : *conditions) {
        const VariableSet variables = condition.Variables();
        if (std::all_of(variables.begin(), variables.end(),
                        [&](int variable) { return placed.contains(variable); })) {
          operand.valid.push_back(Replace(Replace(condition, placed), boxed));
        }
      }
    }
    operand.valid = SimplifyMask(operand.valid);
    operand.patches = {};
    PlanPatches(operand.stage.program, operand.stage.roots(), genes_.storage, 16, nullptr,
                operand.patches);
  }

  bool CanBeCopied(const OperandPlan& operand) const {
    const Value& term = operand.stage.program[operand.stage.stores[0].value];
    if (term.kind != Value::Kind::kLoad || !term.mask.empty() || !operand.valid.empty() ||
        operand.patches.reads.size() != 1 || plan_.planes() > 1 ||
        plan_.format == TermFormat::kTf32) {
      return false;
    }
    const DType held = plan_.format == TermFormat::kF32   ? DType::kF32
                       : plan_.format == TermFormat::kF16 ? DType::kF16
                                                          : DType::kBF16;
    const Patch& patch = operand.patches.patches[0];
    return genes_.storage.tensors[patch.tensor].type.dtype == held && !patch.may_overhang &&
           patch.width == operand.vector &&
           term.index == patch.address + Index::Variable(kElementVariable, operand.vector);
  }

  void LayOutOperand(int side) {
    OperandPlan& operand = plan_.operands[side];
    const Index address = MainAddress(side);
    operand.parts_first =
        FastestStride(address, axes_.terms) == 1 && FastestStride(address, axes_.sides[side]) > 2;
    operand.fast_math = plan_.fast_math;
    // Two adjacent rows halve the loads of 16-bit terms, where they are aligned.
    const bool pairs = !operand.parts_first && terms_in_part() == 8 && operand.extent % 2 == 0;
    DealOutTerms(side, pairs ? 2 : 1);
    if (pairs && (operand.patches.patches.empty() || operand.patches.patches[0].width == 1))
      DealOutTerms(side, 1);
    operand.steps = CeilDiv(operand.boxes(), plan_.threads);

    const int64_t uses = plan_.operands[1 - side].tiles();
    const int64_t words = plan_.batches * operand.tiles() * plan_.turns * plan_.TileWords(side);
    std::vector<TileSource> sources = {TileSource::kComputed};
    if (uses > 1 && words <= kMostPackedWords) sources.push_back(TileSource::kPacked);
    if (CanBeCopied(operand)) sources.push_back(TileSource::kCopied);
    // A launch and a trip through memory must be repaid.
    const bool repaid = uses >= 8 && uses * words >= int64_t{1} << 22;
    const TileSource preferred =
        sources.back() == TileSource::kCopied || repaid ? sources.back() : TileSource::kComputed;
    operand.source = ChooseAmong(genes_, side == 0 ? "row_source" : "column_source", kSourceNames,
                                 sources, preferred, Trait::kMemory);
  }

  void ChooseStages() {
    const auto take = [&](int64_t stages) {
      plan_.stages = stages;
      for (OperandPlan& operand : plan_.operands)
        operand.slots = operand.source == TileSource::kComputed ? 2 : stages;
      return SharedBytes();
    };
    const bool copies = plan_.operands[0].source != TileSource::kComputed ||
                        plan_.operands[1].source != TileSource::kComputed;
    std::vector<int64_t> stages = {2};
    for (int64_t count = 3; count <= std::min<int64_t>(5, plan_.turns); ++count) {
      if (copies && machine_.compute_capability >= 80 && take(count) <= machine_.max_shared)
        stages.push_back(count);
    }
    take(genes_.Number("stages", stages, 3, Trait::kMemory));
  }

  void Summarise() {
    const auto source = [&](int side) {
      return kSourceNames[static_cast<size_t>(plan_.operands[side].source)];
    };
    plan_.summary =
        fmt::format("product by {} in {}, tiles of {} {} rows x {} {} columns, {} stages{}{}",
                    kEngineNames[static_cast<size_t>(plan_.engine)],
                    kFormatNames[static_cast<size_t>(plan_.format)], plan_.operands[0].tile,
                    source(0), plan_.operands[1].tile, source(1), plan_.stages,
                    axes_.result_exists.empty() ? "" : ", by stride phase", plan_.DescribeHints());
  }

  const Stage& stage_;
  const Value& loop_;
  StageGenes& genes_;
  const Machine& machine_;
  ProductAxes axes_;
  std::vector<ValueId> factors_;  // In the order of the sides.
  ProductPlan plan_;
};

}  // namespace

int64_t ProductPlan::SharedWords() const {
  return std::max(operands[0].slots * TileWords(0) + operands[1].slots * TileWords(1),
                  operands[1 - along].tile * SumStride());
}

std::optional<ValueId> FindTiledProduct(const Stage& stage) {
  const std::vector<ValueId> loops = TiledLoops(stage);
  if (loops.size() != 1 || stage.frame.folds) return std::nullopt;
  const Value& loop = stage.program[loops[0]];
  // It may lie within another loop.
  if (loop.variables.lower_bound(kFirstLoopVariable) != loop.variables.end()) return std::nullopt;
  // A tile's loads are held apart from their use, with no room for those of a further loop.
  for (ValueId id : stage.program.Reachable(loop.operands)) {
    if (stage.program[id].kind == Value::Kind::kLoop) return std::nullopt;
  }
  // A view of the product, such as its diagonal, may have other axes than the product.
  if (!FindProductAxes(stage, loops[0]).SuitTiles()) return std::nullopt;
  return loops[0];
}

absl::StatusOr<ProductPlan> PlanProduct(const Stage& stage, ValueId loop, StageGenes& genes) {
  return ProductPlanner(stage, loop, genes).Run();
}

}  // namespace landrace
