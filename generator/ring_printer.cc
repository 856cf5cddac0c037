#include "generator/ring_printer.h"

#include <fmt/format.h>

#include "generator/epilogue_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

// As tensormap.replace numbers them.
int CodeOfType(const TensorMap& map) {
  constexpr int kF16 = 6;
  constexpr int kF32 = 7;
  constexpr int kBf16 = 10;
  constexpr int kRoundedToTf32 = 11;
  if (map.dtype == DType::kF32) return map.held ? kF32 : kRoundedToTf32;
  return map.dtype == DType::kF16 ? kF16 : kBf16;
}

}  // namespace

int PrintTensorMap(const OperandPlan& operand, const std::string& product, const std::string& role,
                   Storage& storage, Dialect& dialect, std::vector<PrintedKernel>& kernels) {
  const TensorMap& map = operand.map.value();
  const int scratch = storage.AddScratch("map_of_" + role, {DType::kF32, {64}});
  KernelWriter out(dialect, storage, false);
  dialect.Use("tile_write_map");
  const std::string to = out.Parameter(scratch, true);
  std::vector<std::string> extents;
  for (int64_t extent : map.extents) extents.push_back(std::to_string(extent));
  if (operand.per_slice > 0)
    extents[1] = fmt::format("unsigned({} * {})", out.RunTimeSize(), operand.per_slice);
  out.Line(fmt::format("tile_write_map<{}>({}, {} + {}, {{{}}}, {{{}}}, {}, {});", CodeOfType(map),
                       to, out.Parameter(map.tensor, false), map.start, fmt::join(extents, ", "),
                       fmt::join(map.strides, ", "), map.BoxWidth(), operand.BoxHeight()));
  kernels.push_back(out.Finish(product + "_" + role,
                               "// Describes this operand of the product to the copy engine.\n",
                               {.threads = 32}));
  return scratch;
}

void RingPrinter::CopyRun(int side) {
  const OperandPlan& operand = plan_.operands[side];
  out_.dialect().Use("tile_copy_run");
  out_.Line(fmt::format(
      "tile_copy_run({0}, {1} + ((band * {2} + {3}) * TURNS + turn) * {4}, {4}, tile_barrier);",
      SlotOf(plan_, side, "turn"), out_.Parameter(scratch_[side], false), operand.tiles(),
      kTileNumbers[side], operand.TileWords()));
}

void RingPrinter::CopyBoxes(int side) {
  const OperandPlan& operand = plan_.operands[side];
  const TensorMap& map = operand.map.value();
  const int64_t words = operand.BoxHeight() * kTileRowWords;
  std::string x = fmt::format("turn * {}", TermsInTurn(operand.format));
  std::string y = fmt::format("{} * {}", kTileNumbers[side], operand.tile);
  if (map.turned) std::swap(x, y);
  const auto band = [](int) { return std::string("band"); };
  PrintUnrolled(out_, "k", std::to_string(operand.SlotWords() / words), [&] {
    out_.Line(fmt::format("tile_copy_box({} + k * {}, {}, {} + k * {}, {}, {}, {}, tile_barrier);",
                          SlotOf(plan_, side, "turn"), words, out_.Parameter(scratch_[side], false),
                          x, map.BoxWidth(), y, map.batch[0].ToString(band),
                          map.batch[1].ToString(band)));
  });
}

void RingPrinter::Open() {
  out_.dialect().Use("tile_ring");
  out_.Line(fmt::format("const TileRing<{}, THREADS / 32> tile_ring(tile_memory + {});",
                        out_.Constant("STAGES", plan_.stages), plan_.TileWords()));
  std::vector<int> sides;
  int64_t words = 0;
  for (int side = 0; side < 2; ++side) {
    if (plan_.operands[side].source == TileSource::kComputed) continue;
    sides.push_back(side);
    words += plan_.operands[side].SlotWords();
  }
  out_.Scope(
      "const auto tile_fill = [&](int turn)",
      [&] {
        out_.Line(
            fmt::format("const unsigned tile_barrier = tile_ring.Claim(turn, {});", 4 * words));
        for (int side : sides) plan_.operands[side].map ? CopyBoxes(side) : CopyRun(side);
      },
      "};");
  const auto fill = [&](const char* turns) {
    for (int side : sides) {
      if (!plan_.operands[side].map) continue;
      out_.dialect().Use("tile_copy_box");
      out_.Line(fmt::format("tile_open_map({});", out_.Parameter(scratch_[side], false)));
    }
    out_.Line("#pragma unroll 1");
    out_.Line(fmt::format("for (int turn = 0; turn < {}; ++turn) tile_fill(turn);", turns));
  };
  if (!plan_.producer()) {
    out_.If("thread == 0", [&] { fill("STAGES"); });
    return out_.Line("__syncwarp();");
  }
  out_.If("threadIdx.x >= THREADS", [&] {
    out_.Line(R"(asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");)");
    out_.If("thread == 0", [&] { fill("TURNS"); });
    out_.Line("return;");
  });
  out_.Line(R"(asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");)");
}

// The last turn's slot is filled again while the tensor cores work on this turn's.
void RingPrinter::PrintTurn(EnginePrinter& engine, const KernelWriter::Body& start) {
  const auto refill = [&](bool release) {
    if (plan_.stages == plan_.turns || (plan_.producer() && !release)) return;
    out_.If("turn > 0 && turn + STAGES <= TURNS", [&] {
      if (release) out_.Line("tile_ring.Release(turn - 1);");
      if (plan_.producer()) return;
      out_.Line("if (thread == 0) tile_fill(turn - 1 + STAGES);");
      out_.Line("__syncwarp();");
    });
  };
  out_.Line("tile_ring.Await(turn);");
  start();
  if (!plan_.overlaps) refill(false);
  engine.Finish([&] {
    if (plan_.overlaps) return refill(true);
    if (plan_.stages < plan_.turns)
      out_.Line("if (turn + STAGES < TURNS) tile_ring.Release(turn);");
  });
}

}  // namespace landrace
