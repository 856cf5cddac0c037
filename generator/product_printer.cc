#include "generator/product_printer.h"

#include <fmt/format.h>

#include "generator/engine_printer.h"
#include "generator/epilogue_printer.h"
#include "generator/ring_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

class ProductPrinter {
 public:
  ProductPrinter(const ProductPlan& plan, std::array<int, 2> scratch, Storage& storage,
                 Dialect& dialect)
      : plan_(plan),
        scratch_(scratch),
        out_(dialect, storage, plan.wide_indices),
        engine_(out_, plan),
        tiles_{TilePrinter(out_, plan.operands[0], kTileNumbers[0]),
               TilePrinter(out_, plan.operands[1], kTileNumbers[1])} {}

  PrintedKernel Print(const std::string& name) {
    PlaceTile(out_, plan_);
    engine_.DeclareSums();
    out_.Line("");
    plan_.ring ? PrintWithRing() : PrintWithThreads();
    engine_.Drain();
    PrintEpilogue(out_, plan_, plan_.engine);
    PrintedKernel kernel = out_.Finish(
        name,
        "// A block makes ROWS x COLUMNS of a product. In each turn it multiplies a tile of each "
        "operand,\n// while later ones are on their way to shared memory. The sums then pass "
        "through it too, so that\n// the results are written in order.\n",
        plan_);
    kernel.growing_blocks = plan_.GrowingBlocks();
    return kernel;
  }

 private:
  bool IsComputed(int side) const { return plan_.operands[side].source == TileSource::kComputed; }
  bool Any(bool computed) const { return IsComputed(0) == computed || IsComputed(1) == computed; }

  std::string Slot(int side, const std::string& turn) const { return SlotOf(plan_, side, turn); }

  void PrintWithRing() {
    RingPrinter ring(out_, plan_, scratch_);
    ring.Open();
    out_.Line("#pragma unroll 1");
    out_.Scope("for (int turn = 0; turn < TURNS; ++turn)",
               [&] { ring.PrintTurn(engine_, [&] { engine_.Start(); }); });
  }

  void PrintWithThreads() {
    if (Any(false)) {
      PrintUnrolled(out_, "turn", out_.Constant("STAGES", plan_.stages) + " - 1",
                    [&] { StartCopies("turn"); });
    }
    if (Any(true)) out_.Scope("", [&] { ComputeTiles("0", "", [] {}); });
    out_.Line(plan_.unrolled ? "#pragma unroll" : "#pragma unroll 1");
    out_.Scope("for (int turn = 0; turn < TURNS; ++turn)", [&] { PrintTurn(); });
  }

  void StartCopies(const std::string& turn) {
    out_.If(turn + " < TURNS", [&] {
      for (int side = 0; side < 2; ++side) {
        if (!IsComputed(side)) tiles_[side].StartCopy(scratch_[side], turn, Slot(side, turn));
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
              "  // This turn's tiles are whole, and the oldest are free.");
    const auto multiply = [&] {
      const bool background = plan_.engine == Engine::kWgmma;
      if (Any(false) && !background) StartCopies("(turn + STAGES - 1)");
      engine_.Start();
      if (Any(false) && background) StartCopies("(turn + STAGES - 1)");
    };
    plan_.turns > 1 ? ComputeTiles("(turn + 1)", "turn + 1 < TURNS", multiply) : multiply();
    engine_.Finish();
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
  const auto prepare = [&](const OperandPlan& operand, const std::string& role) {
    return (operand.map ? PrintTensorMap : PrintPacking)(operand, name, role, storage, dialect,
                                                         kernels);
  };
  const std::array scratch = {prepare(plan.operands[0], "rows"),
                              prepare(plan.operands[1], "columns")};
  kernels.push_back(ProductPrinter(plan, scratch, storage, dialect).Print(name));
  return kernels;
}

}  // namespace landrace
