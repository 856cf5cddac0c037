#include "generator/epilogue_printer.h"

#include <fmt/format.h>

#include "generator/tile_printer.h"

namespace landrace {
namespace {

void SpillSums(KernelWriter& out, const ProductPlan& plan, Engine engine) {
  // A tensor core leaves a thread two adjacent columns in two rows of each 16 x 8 piece.
  std::string row = "16 * (i / (COLUMNS / 16)) + thread / 16";
  std::string column = "16 * (i % (COLUMNS / 16)) + thread % 16";
  if (engine == Engine::kMma) {
    row = "thread / 64 * 32 + i / (SUMS / 2) * 16 + i % 4 / 2 * 8 + thread % 32 / 4";
    column = "thread / 32 % 2 * (COLUMNS / 2) + i % (SUMS / 2) / 4 * 8 + thread % 4 * 2 + i % 2";
  } else if (engine == Engine::kWgmma) {
    row = "i / (COLUMNS / 2) * (THREADS / 2) + thread / 32 * 16 + i % 4 / 2 * 8 + thread % 32 / 4";
    column = "i % (COLUMNS / 2) / 4 * 8 + thread % 4 * 2 + i % 2";
  }
  PrintUnrolled(out, "i", "SUMS", [&] {
    out.Line("const int row = " + row + ";");
    out.Line("const int column = " + column + ";");
    const char* along = plan.along == 1 ? "column" : "row";
    out.Line(fmt::format("tile_memory[{} * STRIDE + {}{}] = tile_sums[i];",
                         plan.along == 1 ? "row" : "column", along,
                         plan.skews() ? fmt::format(" + {} / 32", along) : ""));
  });
}

// `from` lacks its closing parenthesis.
void BindSums(KernelWriter& out, const ProductPlan& plan, const std::string& from) {
  Dialect& dialect = out.dialect();
  const PackArray sums{"tile_results", DType::kF32, std::min(4, plan.vector)};
  const int64_t chunks = plan.vector / sums.width;
  out.Line(dialect.DeclarePacks(sums, "", chunks, false));
  out.Repeat("chunk", chunks, "", [&] {
    out.Line(dialect.LoadPack(sums, chunks > 1 ? "chunk" : "",
                              from + (chunks > 1 ? " + 4 * chunk)" : ")"), CacheHint::kCached));
  });
  out.Bind(plan.sum, dialect.ReadSlot(sums, chunks, plan.vector > 1 ? "e" : "0"));
}

}  // namespace

void PrintEpilogue(KernelWriter& out, const ProductPlan& plan, Engine engine) {
  out.Line("");
  out.Constant("STRIDE", plan.SumStride());
  out.Line(out.dialect().Barrier());
  SpillSums(out, plan, engine);
  out.Line(out.dialect().Barrier());

  VectorPrinter vectors(out, plan);
  const OperandPlan& along = plan.operands[plan.along];
  const OperandPlan& other = plan.operands[1 - plan.along];
  const int64_t width = along.windows_in_tile() / plan.vector;
  const int64_t height = other.windows_in_tile();
  // Spelt so that what does not change with the step is plain to the compiler.
  const int64_t span = width * plan.interleaved;
  const bool even = plan.threads % span == 0;
  const std::string place = fmt::format("{} % {}", even ? "thread" : "at", span);
  const std::string line = even ? fmt::format("thread / {0} + step * (THREADS / {0})", span)
                                : fmt::format("at / {}", span);
  // Rows that are phases take divisions, unless all their steps are constants.
  const int unrolled = plan.reduces() ? 1 : plan.interleaved > 1 ? 64 : 8;
  if (plan.cuda) out.Line(fmt::format("#pragma unroll {}", unrolled));
  const std::string head =
      fmt::format("for (int step = 0; step < {}; ++step)", CeilDiv(height * width, plan.threads));
  out.Scope(head, [&] {
    if (!even) out.Line("const int at = step * THREADS + thread;");
    out.Line(
        plan.interleaved == 1
            ? fmt::format("const int tile_row = {}, tile_column = {};", line, place)
            : fmt::format("const int tile_row = ({0}) * {2} + {1} % {2}, tile_column = {1} / {2};",
                          line, place, plan.interleaved));
    out.DeclareIndex("row",
                     fmt::format("{} * {} + tile_row", kTileNumbers[1 - plan.along], height));
    out.DeclareIndex("column",
                     fmt::format("{} * {} + tile_column", kTileNumbers[plan.along], width));
    const std::string inside = AllOf(
        {height * width % plan.threads != 0 ? fmt::format("tile_row < {}", height) : "",
         other.extent % other.tile != 0 ? fmt::format("row < {}", other.extent / other.window) : "",
         plan.vectors % width != 0 ? fmt::format("column < {}", plan.vectors) : "",
         vectors.values.PrintMask(plan.exists)});
    out.If(inside, [&] {
      if (!plan.reduces())
        BindSums(out, plan,
                 fmt::format("tile_memory + (tile_row * STRIDE + tile_column * {}", plan.vector));
      for (int patch = static_cast<int>(plan.patches.patches.size()) - 1; patch >= 0; --patch)
        vectors.values.loaded[patch] = vectors.FetchPatch(patch);
      vectors.ForEachElement(plan.stage.stores, "");
    });
  });
}

}  // namespace landrace
