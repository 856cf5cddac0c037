#include "generator/engine_printer.h"

#include <fmt/format.h>

#include <numeric>

#include "generator/epilogue_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

std::string PtxTypeOf(TermFormat format) {
  const DType type = TypeOfTerms(format);
  return type == DType::kF32 ? "tf32" : std::string(DTypeName(type));
}

}  // namespace

// PTX names an instruction's types and shape, and lists its registers one by one.
void PrintTensorInstruction(KernelWriter& out, const std::string& name, Engine engine,
                            TermFormat format, int64_t columns, bool rows_in_registers,
                            std::array<bool, 2> turned) {
  const std::string type = PtxTypeOf(format);
  const int depth = 2 * TermsInPart(format);
  if (engine == Engine::kMma) {
    out.Line("const auto " + name + " = [](float* d, const unsigned* a, const unsigned* b) {");
    out.Line(
        fmt::format(R"(  asm("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 ")", depth, type));
    out.Line(R"(      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};")");
    out.Line(R"(      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]))");
    out.Line(R"(      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));)");
    return out.Line("};");
  }
  const int64_t sums = columns / 2;
  const auto in_eights = [&](const char* before, const char* each, const char* after) {
    for (int64_t first = 0; first < sums; first += 8) {
      std::string line;
      for (int64_t i = first; i < first + 8; ++i)
        line += fmt::format(fmt::runtime(each), i) + (i + 1 < sums ? ", " : "");
      if (*after == '\0' && line.ends_with(' ')) line.pop_back();
      out.Line(before + line + after);
    }
  };
  out.Line(fmt::format("const auto {} = [](float* d, {} a, long long b, int keep) {{", name,
                       rows_in_registers ? "const unsigned*" : "long long"));
  out.Line(fmt::format(R"(  asm volatile("{{ .reg .pred keep; setp.ne.b32 keep, %{}, 0; ")", sums));
  out.Line(fmt::format(R"(      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}.{2} {{")",
                       columns, depth, type));
  in_eights("      \"", "%{}", "\"");
  const std::string rows = rows_in_registers ? fmt::format("{{%{}, %{}, %{}, %{}}}", sums + 2,
                                                           sums + 3, sums + 4, sums + 5)
                                             : fmt::format("%{}", sums + 2);
  // The last say whether a 16-bit operand in shared memory is turned.
  std::string layouts;
  for (int side = rows_in_registers ? 1 : 0; side < 2 && depth > 8; ++side)
    layouts += turned[side] ? ", 1" : ", 0";
  out.Line(fmt::format(R"(      "}}, {}, %{}, keep, 1, 1{}; }}" :)", rows, sums + 1, layouts));
  in_eights("      ", R"("+f"(d[{}]))", "");
  out.Line(fmt::format(
      R"(      : "r"(keep), "l"(b), {} : "memory");)",
      rows_in_registers ? R"("r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))" : R"("l"(a))"));
  out.Line("};");
}

// Blocks that run together share operands in L2: they go down a few tiles, and then across.
// Rows that grow must be slowest.
void PlaceTile(KernelWriter& out, const ProductPlan& plan) {
  const int64_t down = plan.operands[0].tiles();
  OpenTileKernel(out, plan.threads);
  out.Constant("TURNS", plan.turns);
  out.Constant("ROWS", plan.operands[0].tile);
  out.Constant("COLUMNS", plan.operands[1].tile);
  out.Constant("TILES_ACROSS", plan.operands[1].tiles());
  // Unsigned, so that the compiler knows all that follows from it not to be negative.
  out.Line(fmt::format("const unsigned block = {};", out.dialect().BlockNumber()));
  if (plan.operands[0].per_slice > 0) {
    out.DeclareIndex("band", "block / TILES_ACROSS % " + out.Constant("BANDS", plan.batches));
    out.DeclareIndex(kTileNumbers[0], "block / TILES_ACROSS / BANDS");
    out.DeclareIndex(kTileNumbers[1], "block % TILES_ACROSS");
  } else {
    out.Constant("TILES_DOWN", down);
    out.Constant("GROUP", std::gcd(down, int64_t{plan.ring ? 16 : 8}));
    out.DeclareIndex("band", "block / TILES_ACROSS / TILES_DOWN");
    out.DeclareIndex(kTileNumbers[0],
                     "block / GROUP / TILES_ACROSS * GROUP % TILES_DOWN + block % GROUP");
    out.DeclareIndex(kTileNumbers[1], "block / GROUP % TILES_ACROSS");
  }
  DeclareTileMemory(out, plan.cuda, plan.TileWords());
}

// The columns come first, as a halo would leave them unaligned.
std::string SlotOf(const ProductPlan& plan, int side, const std::string& turn) {
  const OperandPlan& columns = plan.operands[1];
  return fmt::format("tile_memory + ({}{} % {} * {})",
                     side == 0 ? fmt::format("{} + ", columns.slots * columns.SlotWords()) : "",
                     turn, plan.operands[side].slots, plan.operands[side].SlotWords());
}

void EnginePrinter::DeclareSums() {
  out_.Line(fmt::format("float tile_sums[{}] = {{0}};", out_.Constant("SUMS", SumCount())));
  if (plan_.engine == Engine::kFma) return;
  if (plan_.flushes) out_.Line("float tile_fresh[SUMS] = {0};  // The sums of one turn.");
  out_.dialect().Use(plan_.engine == Engine::kMma ? "tile_mma" : "tile_wgmma");
  const auto declare = [&](const char* name, TermFormat format) {
    PrintTensorInstruction(out_, name, plan_.engine, format, plan_.operands[1].tile,
                           plan_.operands[0].held(),
                           {plan_.operands[0].turned(), plan_.operands[1].turned()});
  };
  declare("tile_instruction", plan_.format);
  if (plan_.format == TermFormat::kSplitMixed) declare("tile_correct", TermFormat::kBf16);
}

// Of 16 x 16 threads, each has every 16th row and column, so a warp's reads meet in no bank.
void EnginePrinter::PrintFma(const std::string& rows, const std::string& columns) {
  Dialect& dialect = out_.dialect();
  const int64_t down = plan_.operands[0].tile / 16;
  const PackArray a{"a", DType::kF32, 4};
  const PackArray b{"b", DType::kF32, 4};
  if (plan_.cuda) out_.Line("#pragma unroll 2");
  out_.Scope(fmt::format("for (int part = 0; part < {}; ++part)", kTileRowParts), [&] {
    out_.Line(dialect.DeclarePacks(a, "", down, false));
    PrintUnrolled(out_, "i", "ROWS / 16", [&] {
      out_.Line(dialect.LoadPack(a, "i", rows + " + tile_word(16 * i + thread / 16, part)",
                                 CacheHint::kCached));
    });
    PrintUnrolled(out_, "k", "COLUMNS / 16", [&] {
      out_.Line(dialect.DeclarePacks(b, "", 1, false));
      out_.Line(dialect.LoadPack(b, "", columns + " + tile_word(16 * k + thread % 16, part)",
                                 CacheHint::kCached));
      PrintUnrolled(out_, "e", "4", [&] {
        PrintUnrolled(out_, "i", "ROWS / 16", [&] {
          out_.Line(fmt::format("tile_sums[i * (COLUMNS / 16) + k] += {} * {};",
                                dialect.ReadSlot(a, down, "(4 * i + e)"),
                                dialect.ReadSlot(b, 1, "e")));
        });
      });
    });
  });
}

void EnginePrinter::HoldRows() {
  const OperandPlan& rows = plan_.operands[0];
  out_.dialect().Use("tile_held_rows");
  out_.Line(fmt::format("const HeldRows<{}, ROWS, {}, {}> tile_rows({});",
                        out_.dialect().ScalarType(TypeOfTerms(plan_.format)),
                        ProductsOf(plan_.format), rows.turned(), SlotOf(plan_, 0, "turn")));
}

void EnginePrinter::Start() {
  const std::string rows = SlotOf(plan_, 0, "turn");
  const std::string columns = SlotOf(plan_, 1, "turn");
  if (plan_.engine == Engine::kFma) return PrintFma(rows, columns);
  if (plan_.engine == Engine::kMma) {
    return out_.Line(
        fmt::format("tile_mma<ROWS, COLUMNS, {}, {}>({}, {}, {}, tile_instruction, {});",
                    ProductsOf(plan_.format), plan_.flushes, Sums(), rows, columns, Correction()));
  }
  if (plan_.operands[0].held()) HoldRows();
  StartSteps(plan_.operands[0].held()
                 ? "tile_rows"
                 : fmt::format("SharedTile<ROWS, {}>({})", plan_.operands[0].turned(), rows),
             columns, kStepsInTurn);
}

void EnginePrinter::StartSteps(const std::string& rows, const std::string& columns, int64_t steps) {
  out_.Line(
      fmt::format("tile_wgmma<ROWS, COLUMNS, {}, {}, {}>({}, {}, SharedTile<COLUMNS, {}>({}), "
                  "tile_instruction, {});",
                  ProductsOf(plan_.format), plan_.flushes, steps, Sums(), rows,
                  plan_.operands[1].turned(), columns, Correction()));
}

void EnginePrinter::Finish(const KernelWriter::Body& released) {
  if (plan_.engine == Engine::kWgmma)
    out_.Line(fmt::format("tile_wgmma_wait<{:d}>({});", plan_.overlaps, Sums()));
  if (released) released();
  if (plan_.flushes)
    PrintUnrolled(out_, "i", "SUMS", [&] { out_.Line("tile_sums[i] += tile_fresh[i];"); });
}

void EnginePrinter::Drain() {
  if (plan_.overlaps) out_.Line("tile_wgmma_wait<0>(tile_sums);");
}

}  // namespace landrace
