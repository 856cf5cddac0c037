#include "generator/product_printer.h"

#include <fmt/format.h>

#include <numeric>

#include "generator/engine_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

constexpr std::array<const char*, 2> kTileNumbers = {"tile_down", "tile_across"};

void OpenProductKernel(KernelWriter& out, const ProductPlan& plan) {
  out.dialect().Use("tile_word");
  out.Constant("THREADS", plan.threads);
  out.Constant("TURNS", plan.turns);
  out.Line(fmt::format("const int thread = {};", out.dialect().ThreadNumber()));
  out.DeclareIndex("block", out.dialect().BlockNumber());
}

PrintedKernel PrintPacking(const ProductPlan& plan, int side, int scratch, const std::string& name,
                           Storage& storage, Dialect& dialect) {
  const int64_t tiles = plan.operands[side].tiles();
  KernelWriter out(dialect, storage, plan.wide_indices);
  OpenProductKernel(out, plan);
  out.DeclareIndex("turn", "block % TURNS");
  out.DeclareIndex("tile", "block / TURNS % " + out.Constant("TILES", tiles));
  out.DeclareIndex("band", "block / TURNS / TILES");
  TilePrinter tile(out, plan, side, "tile");
  tile.DeclareRegisters();
  tile.Fetch("turn");
  tile.Stash("turn",
             fmt::format("{} + block * {}", out.Parameter(scratch, true), plan.TileWords(side)));
  return out.Finish(name,
                    "// Many blocks of the product need each tile of this operand. A block here "
                    "computes one, in the\n// form that it has in shared memory.\n",
                    {.threads = plan.threads,
                     .blocks = plan.batches * tiles * plan.turns,
                     .wide_indices = plan.wide_indices});
}

class ProductPrinter {
 public:
  ProductPrinter(const ProductPlan& plan, std::array<int, 2> scratch, Storage& storage,
                 Dialect& dialect)
      : plan_(plan),
        scratch_(scratch),
        out_(dialect, storage, plan.wide_indices),
        engine_(out_, plan),
        tiles_{TilePrinter(out_, plan, 0, kTileNumbers[0]),
               TilePrinter(out_, plan, 1, kTileNumbers[1])} {}

  PrintedKernel Print(const std::string& name) {
    OpenProductKernel(out_, plan_);
    PlaceBlock();
    engine_.DeclareSums();
    out_.Line("");
    if (Any(false)) {
      PrintUnrolled(out_, "turn", out_.Constant("STAGES", plan_.stages) + " - 1",
                    [&] { StartCopies("turn"); });
    }
    if (Any(true)) out_.Scope("", [&] { ComputeTiles("0", "", [] {}); });
    out_.Line("#pragma unroll 1");
    out_.Scope("for (int turn = 0; turn < TURNS; ++turn)", [&] { PrintTurn(); });
    out_.Line("");
    out_.Line(out_.dialect().Barrier());
    engine_.Spill();
    out_.Line(out_.dialect().Barrier());
    PrintEpilogue();
    return out_.Finish(
        name,
        "// A block makes ROWS x COLUMNS of a product. In each turn it multiplies a tile of each "
        "operand,\n// while later ones are on their way to shared memory. The sums then pass "
        "through it too, so that\n// the results are written in order.\n",
        plan_);
  }

 private:
  bool IsComputed(int side) const { return plan_.operands[side].source == TileSource::kComputed; }
  bool Any(bool computed) const { return IsComputed(0) == computed || IsComputed(1) == computed; }

  // Blocks that run together share operands in L2: they go down a few tiles, and then across.
  void PlaceBlock() {
    const int64_t down = plan_.operands[0].tiles();
    out_.Constant("ROWS", plan_.operands[0].tile);
    out_.Constant("COLUMNS", plan_.operands[1].tile);
    out_.Constant("STRIDE", plan_.SumStride());
    out_.Constant("TILES_DOWN", down);
    out_.Constant("TILES_ACROSS", plan_.operands[1].tiles());
    out_.Constant("GROUP", std::gcd(down, int64_t{8}));
    out_.DeclareIndex("band", "block / TILES_ACROSS / TILES_DOWN");
    out_.DeclareIndex(kTileNumbers[0],
                      "block / GROUP / TILES_ACROSS * GROUP % TILES_DOWN + block % GROUP");
    out_.DeclareIndex(kTileNumbers[1], "block / GROUP % TILES_ACROSS");
    if (plan_.cuda) {
      out_.dialect().Use("tile_allocation");
      return out_.Line("float* const tile_memory = tile_allocation();");
    }
    out_.Line(
        out_.dialect().DeclareSharedPacks({"tile_memory", DType::kF32}, plan_.SharedWords(), 0)[0]);
  }

  std::string Slot(int side, const std::string& turn) const {
    const int64_t first = side == 0 ? 0 : plan_.operands[0].slots * plan_.TileWords(0);
    return fmt::format("tile_memory + ({}{} % {} * {})",
                       first > 0 ? fmt::format("{} + ", first) : "", turn,
                       plan_.operands[side].slots, plan_.TileWords(side));
  }

  void StartCopies(const std::string& turn) {
    out_.If(turn + " < TURNS", [&] {
      for (int side = 0; side < 2; ++side) {
        const TileSource source = plan_.operands[side].source;
        if (source == TileSource::kCopied) tiles_[side].Copy(turn, Slot(side, turn));
        if (source == TileSource::kPacked)
          tiles_[side].CopyPacked(scratch_[side], turn, Slot(side, turn));
      }
    });
    if (plan_.cuda) out_.Line("tile_copy_commit();");
  }

  // `between` runs while the loads are in flight.
  void ComputeTiles(const std::string& turn, const std::string& wanted,
                    const KernelWriter::Body& between) {
    const auto for_each = [&](const std::string& condition, const std::function<void(int)>& body) {
      if (!Any(true)) return;
      out_.If(condition, [&] {
        for (int side = 0; side < 2; ++side) {
          if (IsComputed(side)) body(side);
        }
      });
    };
    for_each("", [&](int side) { tiles_[side].DeclareRegisters(); });
    for_each(wanted, [&](int side) { tiles_[side].Fetch(turn); });
    between();
    for_each(wanted, [&](int side) { tiles_[side].Stash(turn, Slot(side, turn)); });
  }

  void PrintTurn() {
    if (plan_.cuda && Any(false)) out_.Line("tile_copy_wait<STAGES - 2>();");
    if (plan_.engine == Engine::kWgmma) out_.Line("tile_wgmma_fence();");
    out_.Line(out_.dialect().Barrier() +
              "  // This turn's tiles are whole, and the last's are free.");
    const auto multiply = [&] {
      const bool background = plan_.engine == Engine::kWgmma;
      if (Any(false) && !background) StartCopies("(turn + STAGES - 1)");
      engine_.Start(Slot(0, "turn"), Slot(1, "turn"));
      if (Any(false) && background) StartCopies("(turn + STAGES - 1)");
    };
    plan_.turns > 1 ? ComputeTiles("(turn + 1)", "turn + 1 < TURNS", multiply) : multiply();
    engine_.Finish();
  }

  void PrintEpilogue() {
    VectorPrinter vectors(out_, plan_);
    const OperandPlan& along = plan_.operands[plan_.along];
    const OperandPlan& other = plan_.operands[1 - plan_.along];
    const int64_t width = along.tile / plan_.vector;
    if (plan_.cuda) out_.Line("#pragma unroll 4");
    const std::string head =
        fmt::format("for (int at = thread; at < {}; at += THREADS)", other.tile * width);
    out_.Scope(head, [&] {
      out_.DeclareIndex("row", fmt::format("{} * {} + at / {}", kTileNumbers[1 - plan_.along],
                                           other.tile, width));
      out_.DeclareIndex("column",
                        fmt::format("{0} * {1} + at % {1}", kTileNumbers[plan_.along], width));
      const std::string inside =
          AllOf({other.extent % other.tile != 0 ? fmt::format("row < {}", other.extent) : "",
                 plan_.vectors % width != 0 ? fmt::format("column < {}", plan_.vectors) : "",
                 vectors.values.PrintMask(plan_.exists)});
      out_.If(inside, [&] {
        BindSums(
            fmt::format("tile_memory + (at / {0} * STRIDE + at % {0} * {1}", width, plan_.vector));
        for (int patch = static_cast<int>(plan_.patches.patches.size()) - 1; patch >= 0; --patch)
          vectors.values.loaded[patch] = vectors.FetchPatch(patch);
        vectors.ForEachElement(plan_.stage.stores, "");
      });
    });
  }

  // `from` lacks its closing parenthesis.
  void BindSums(const std::string& from) {
    Dialect& dialect = out_.dialect();
    const PackArray sums{"tile_results", DType::kF32, std::min(4, plan_.vector)};
    const int64_t chunks = plan_.vector / sums.width;
    out_.Line(dialect.DeclarePacks(sums, "", chunks, false));
    out_.Repeat("chunk", chunks, "", [&] {
      out_.Line(dialect.LoadPack(sums, chunks > 1 ? "chunk" : "",
                                 from + (chunks > 1 ? " + 4 * chunk)" : ")"), CacheHint::kCached));
    });
    out_.Bind(plan_.sum, dialect.ReadSlot(sums, chunks, plan_.vector > 1 ? "e" : "0"));
  }

  const ProductPlan& plan_;
  std::array<int, 2> scratch_;
  KernelWriter out_;
  EnginePrinter engine_;
  std::array<TilePrinter, 2> tiles_;
};

}  // namespace

std::vector<PrintedKernel> PrintProduct(const ProductPlan& plan, const std::string& name,
                                        Storage& storage, Dialect& dialect) {
  std::vector<PrintedKernel> kernels;
  std::array<int, 2> scratch = {};
  for (int side = 0; side < 2; ++side) {
    const OperandPlan& operand = plan.operands[side];
    if (operand.source != TileSource::kPacked) continue;
    const std::string which = side == 0 ? "rows" : "columns";
    scratch[side] = storage.AddScratch(
        "packed_" + which,
        {DType::kF32, {plan.batches * operand.tiles() * plan.turns * plan.TileWords(side)}});
    kernels.push_back(PrintPacking(plan, side, scratch[side], fmt::format("{}_{}", name, which),
                                   storage, dialect));
  }
  kernels.push_back(ProductPrinter(plan, scratch, storage, dialect).Print(name));
  return kernels;
}

}  // namespace landrace
