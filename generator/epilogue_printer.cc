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
    if (plan.row_order) {
      out.Line("const unsigned line = " + row + ";");
      row = plan.row_order->ToString([](int) { return std::string("line"); });
    }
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
  const int64_t group = plan.lines * plan.interleaved;
  const int64_t groups = other.windows_in_tile() / group;
  const int64_t span = width * plan.interleaved;
  const int64_t across = std::min(span, plan.threads);
  const int64_t down = plan.threads / across;
  std::vector<Index> by_column;
  std::vector<Index> by_line;
  for (const Index& condition : SimplifyMask(plan.exists))
    (Intersect(condition.Variables(), {kRowVariable, kLineVariable}) ? by_line : by_column)
        .push_back(condition);

  const auto print_line = [&] {
    if (!plan.reduces()) {
      BindSums(
          out, plan,
          fmt::format("tile_memory + ((tile_row * {}{} + tile_part) * STRIDE + tile_column * {}",
                      group, plan.lines > 1 ? fmt::format(" + line * {}", plan.interleaved) : "",
                      plan.vector));
    }
    for (int patch = static_cast<int>(plan.patches.patches.size()) - 1; patch >= 0; --patch)
      vectors.values.loaded[patch] = vectors.FetchPatch(patch);
    vectors.ForEachElement(plan.stage.stores, "");
  };
  const auto print_column = [&] {
    if (plan.cuda) out.Line("#pragma unroll 1");
    out.Scope(fmt::format("for (int tile_row = thread / {}; tile_row < {}; tile_row += {})", across,
                          groups, down),
              [&] {
                out.DeclareIndex(
                    "row", fmt::format("{} * {} + tile_row", kTileNumbers[1 - plan.along], groups));
                // The plan's indices hold only for rows that exist.
                const int64_t rows = CeilDiv(other.extent / other.window, group);
                if (rows % groups != 0) out.Line(fmt::format("if (row >= {}) break;", rows));
                out.Repeat("line", plan.lines, "",
                           [&] { out.If(vectors.values.PrintMask(by_line), print_line); });
              });
  };
  if (plan.cuda) out.Line("#pragma unroll 1");
  out.Scope(fmt::format("for (int at = thread % {0}; at < {1}; at += {0})", across, span), [&] {
    out.Line(
        fmt::format("const int tile_column = at / {0}, tile_part = at % {0};", plan.interleaved));
    out.DeclareIndex("column",
                     fmt::format("{} * {} + tile_column", kTileNumbers[plan.along], width));
    out.If(AllOf({plan.vectors % width != 0 ? fmt::format("column < {}", plan.vectors) : "",
                  vectors.values.PrintMask(by_column)}),
           print_column);
  });
}

}  // namespace landrace
