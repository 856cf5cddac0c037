#include "generator/engine_printer.h"

#include <fmt/format.h>

#include "generator/tile_printer.h"

namespace landrace {
namespace {

std::string PtxTypeOf(TermFormat format) {
  if (format == TermFormat::kF16) return "f16";
  return format == TermFormat::kTf32 || format == TermFormat::kSplitTf32 ? "tf32" : "bf16";
}

}  // namespace

void EnginePrinter::DeclareSums() {
  out_.Line(fmt::format("float tile_sums[{}] = {{0}};", out_.Constant("SUMS", sums())));
  if (plan_.engine == Engine::kFma) return;
  if (plan_.flushes) out_.Line("float tile_fresh[SUMS] = {0};  // The sums of one turn.");
  out_.dialect().Use(plan_.engine == Engine::kMma ? "tile_mma" : "tile_wgmma");
  PrintInstruction();
}

// PTX names an instruction's types and shape, and lists its registers one by one.
void EnginePrinter::PrintInstruction() {
  const std::string type = PtxTypeOf(plan_.format);
  const int depth = type == "tf32" ? 8 : 16;
  if (plan_.engine == Engine::kMma) {
    out_.Line("const auto tile_instruction = [](float* d, const unsigned* a, const unsigned* b) {");
    out_.Line(
        fmt::format(R"(  asm("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 ")", depth, type));
    out_.Line(R"(      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};")");
    out_.Line(R"(      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]))");
    out_.Line(R"(      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));)");
    return out_.Line("};");
  }
  const auto in_eights = [&](const char* before, const char* each, const char* after) {
    for (int64_t first = 0; first < sums(); first += 8) {
      std::string line;
      for (int64_t i = first; i < first + 8; ++i)
        line += fmt::format(fmt::runtime(each), i) + (i + 1 < sums() ? ", " : "");
      if (*after == '\0' && line.ends_with(' ')) line.pop_back();
      out_.Line(before + line + after);
    }
  };
  out_.Line("const auto tile_instruction = [](float* d, long long a, long long b, int keep) {");
  out_.Line(fmt::format(R"(  asm volatile("{{ .reg .pred keep; setp.ne.b32 keep, %{}, 0; ")",
                        sums() + 2));
  out_.Line(fmt::format(R"(      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}.{2} {{")",
                        plan_.operands[1].tile, depth, type));
  in_eights("      \"", "%{}", "\"");
  out_.Line(fmt::format(R"(      "}}, %{}, %{}, keep, 1, 1{}; }}" :)", sums(), sums() + 1,
                        depth == 8 ? "" : ", 0, 0"));
  in_eights("      ", R"("+f"(d[{}]))", "");
  out_.Line(R"(      : "l"(a), "l"(b), "r"(keep) : "memory");)");
  out_.Line("};");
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

void EnginePrinter::Start(const std::string& rows, const std::string& columns) {
  if (plan_.engine == Engine::kFma) return PrintFma(rows, columns);
  out_.Line(fmt::format("{}<ROWS, COLUMNS, {}, {}>({}, {}, {}, tile_instruction);",
                        plan_.engine == Engine::kMma ? "tile_mma" : "tile_wgmma", plan_.planes(),
                        plan_.flushes, plan_.flushes ? "tile_fresh" : "tile_sums", rows, columns));
}

void EnginePrinter::Finish() {
  if (plan_.engine == Engine::kWgmma)
    out_.Line(fmt::format("tile_wgmma_wait({});", plan_.flushes ? "tile_fresh" : "tile_sums"));
  if (plan_.flushes)
    PrintUnrolled(out_, "i", "SUMS", [&] { out_.Line("tile_sums[i] += tile_fresh[i];"); });
}

void EnginePrinter::Spill() {
  // A tensor core leaves a thread two adjacent columns in two rows of each 16 x 8 piece.
  std::string row = "16 * (i / (COLUMNS / 16)) + thread / 16";
  std::string column = "16 * (i % (COLUMNS / 16)) + thread % 16";
  if (plan_.engine == Engine::kMma) {
    row = "thread / 64 * 32 + i / (SUMS / 2) * 16 + i % 4 / 2 * 8 + thread % 32 / 4";
    column = "thread / 32 % 2 * (COLUMNS / 2) + i % (SUMS / 2) / 4 * 8 + thread % 4 * 2 + i % 2";
  } else if (plan_.engine == Engine::kWgmma) {
    row = "thread / 32 * 16 + i % 4 / 2 * 8 + thread % 32 / 4";
    column = "i / 4 * 8 + thread % 4 * 2 + i % 2";
  }
  PrintUnrolled(out_, "i", "SUMS", [&] {
    out_.Line("const int row = " + row + ";");
    out_.Line("const int column = " + column + ";");
    out_.Line(plan_.along == 1 ? "tile_memory[row * STRIDE + column] = tile_sums[i];"
                               : "tile_memory[column * STRIDE + row] = tile_sums[i];");
  });
}

}  // namespace landrace
