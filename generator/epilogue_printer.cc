#include "generator/epilogue_printer.h"

#include <fmt/format.h>

#include "generator/tile_printer.h"

namespace landrace {
namespace {

void SpillSum(KernelWriter& out, const ProductPlan& plan, const std::string& column) {
  out.Line("const int column = " + column + ";");
  const char* along = plan.along == 1 ? "column" : "row";
  out.Line(fmt::format("tile_memory[{} * STRIDE + {}{}] = tile_sums[i];",
                       plan.along == 1 ? "row" : "column", along,
                       plan.skews() ? fmt::format(" + {} / 32", along) : ""));
}

// A tensor core leaves a thread two adjacent columns in two rows of each 16 x 8 piece.
void SpillStrips(KernelWriter& out, const ProductPlan& plan) {
  const auto name = [](int variable) {
    return std::string(variable == kRowVariable ? "line" : kTileNumbers[0]);
  };
  PrintUnrolled(out, "k", "4 * SUMS / COLUMNS", [&] {
    out.Line(
        "const unsigned line = k / 2 * (THREADS / 2) + thread / 32 * 16 + k % 2 * 8 + thread % 32 "
        "/ 4;");
    out.Line(fmt::format("const int row = {};",
                         plan.row_order ? plan.row_order->ToString(name) : "line"));
    out.If(plan.row_exists.min() < 0 ? fmt::format("int({}) >= 0", plan.row_exists.ToString(name))
                                     : "",
           [&] {
             PrintUnrolled(out, "e", "COLUMNS / 4", [&] {
               out.Line("const int i = k / 2 * (COLUMNS / 2) + e / 2 * 4 + k % 2 * 2 + e % 2;");
               SpillSum(out, plan, "e / 2 * 8 + thread % 4 * 2 + e % 2");
             });
           });
  });
}

void SpillSums(KernelWriter& out, const ProductPlan& plan, Engine engine) {
  if (engine == Engine::kWgmma) return SpillStrips(out, plan);
  const bool mma = engine == Engine::kMma;
  PrintUnrolled(out, "i", "SUMS", [&] {
    out.Line(
        fmt::format("const int row = {};",
                    mma ? "thread / 64 * 32 + i / (SUMS / 2) * 16 + i % 4 / 2 * 8 + thread % 32 / 4"
                        : "16 * (i / (COLUMNS / 16)) + thread / 16"));
    SpillSum(
        out, plan,
        mma ? "thread / 32 % 2 * (COLUMNS / 2) + i % (SUMS / 2) / 4 * 8 + thread % 4 * 2 + i % 2"
            : "16 * (i % (COLUMNS / 16)) + thread % 16");
  });
}

class EpiloguePrinter {
 public:
  EpiloguePrinter(KernelWriter& out, const ProductPlan& plan)
      : out_(out),
        plan_(plan),
        vectors_(out, plan),
        along_(plan.operands[plan.along]),
        other_(plan.operands[1 - plan.along]) {
    for (const Index& condition : SimplifyMask(plan.exists)) {
      // Statistics need each result that does not exist to be marked.
      const bool each =
          plan.statistics || Intersect(condition.Variables(), {kRowVariable, kLineVariable});
      (each ? by_line_ : by_column_).push_back(condition);
    }
    for (const StageStore& store : plan.stage.stores) {
      if (!plan.statistics || !plan.statistics->alone)
        (store.sweep > 0 ? sweeps_ : stores_).push_back(store);
    }
  }

  void Print() {
    const int64_t width = along_.windows_in_tile() / plan_.vector;
    const int64_t span = width * plan_.interleaved;
    const int64_t across = std::min(span, plan_.threads);
    if (plan_.cuda) out_.Line("#pragma unroll 1");
    out_.Scope(fmt::format("for (int at = thread % {0}; at < {1}; at += {0})", across, span), [&] {
      out_.Line(fmt::format("const int tile_column = at / {};", plan_.interleaved));
      out_.DeclareIndex("tile_part", fmt::format("at % {}", plan_.interleaved));
      out_.DeclareIndex("column",
                        fmt::format("{} * {} + tile_column", kTileNumbers[plan_.along], width));
      out_.If(AllOf({plan_.vectors % width != 0 ? fmt::format("column < {}", plan_.vectors) : "",
                     vectors_.values.PrintMask(by_column_)}),
              [&] { PrintColumn(across); });
    });
    if (plan_.statistics) PrintStatistics(*plan_.statistics);
  }

 private:
  int64_t RowsInGroup() const { return plan_.lines * plan_.interleaved; }

  void PrintColumn(int64_t across) {
    const int64_t groups = other_.windows_in_tile() / RowsInGroup();
    if (plan_.cuda) out_.Line("#pragma unroll 1");
    out_.Scope(fmt::format("for (int tile_row = thread / {}; tile_row < {}; tile_row += {})",
                           across, groups, plan_.threads / across),
               [&] {
                 out_.DeclareIndex("row", fmt::format("{} * {} + tile_row",
                                                      kTileNumbers[1 - plan_.along], groups));
                 // The plan's indices hold only for rows that exist.
                 const int64_t rows = CeilDiv(other_.extent / other_.window, RowsInGroup());
                 if (rows % groups != 0) out_.Line(fmt::format("if (row >= {}) break;", rows));
                 out_.Repeat("line", plan_.lines, "",
                             [&] { plan_.statistics ? PrintKeptLine() : PrintLine(nullptr); });
               });
  }

  // A pointer to four of the line's sums.
  std::string Chunk() const {
    return fmt::format(
        "tile_memory + ((tile_row * {}{} + tile_part) * STRIDE + tile_column * {}{})",
        RowsInGroup(), plan_.lines > 1 ? fmt::format(" + line * {}", plan_.interleaved) : "",
        plan_.vector, plan_.vector > 4 ? " + 4 * chunk" : "");
  }

  void BindSums() {
    Dialect& dialect = out_.dialect();
    const PackArray sums{"tile_results", DType::kF32, std::min(4, plan_.vector)};
    const int64_t chunks = plan_.vector / sums.width;
    out_.Line(dialect.DeclarePacks(sums, "", chunks, false));
    out_.Repeat("chunk", chunks, "", [&] {
      out_.Line(dialect.LoadPack(sums, chunks > 1 ? "chunk" : "", Chunk(), CacheHint::kCached));
    });
    out_.Bind(plan_.sum, dialect.ReadSlot(sums, chunks, plan_.vector > 1 ? "e" : "0"));
  }

  void PrintLine(const KernelWriter::Body& each) {
    ValuePrinter& values = vectors_.values;
    out_.If(values.PrintMask(by_line_), [&] {
      if (!plan_.reduces()) BindSums();
      for (int patch = static_cast<int>(plan_.patches.patches.size()) - 1; patch >= 0; --patch)
        values.loaded[patch] = vectors_.FetchPatch(patch);
      vectors_.ForEachElement(stores_, "", each);
      if (sweeps_.empty()) return;
      for (const StageStore& store : sweeps_) values.Hoist({store.value}, {kSweepVariable});
      values.Loop(kSweepVariable, sweeps_[0].sweep, sweeps_[0].sweep <= kMostUnrolledTrips, [&] {
        for (const StageStore& store : sweeps_) {
          values.PrintStore(store.tensor, values.Print(store.address).text,
                            values.Print(store.value), plan_.stage.program[store.value].type);
        }
      });
    });
  }

  // The results take the place of their sums. Adding 0 gives any NaN the usual bits.
  void PrintKeptLine() {
    const char* element = plan_.vector > 1 ? "e" : "0";
    out_.dialect().Use("tile_statistics");
    out_.Line(fmt::format("float tile_kept[{}];", plan_.vector));
    out_.Repeat("e", plan_.vector, "",
                [&] { out_.Line(fmt::format("tile_kept[{}] = tile_absent();", element)); });
    PrintLine([&] {
      out_.Line(fmt::format("tile_kept[{}] = {} + 0.0f;", element,
                            vectors_.values.PrintNamed(plan_.stage.stores[0].value)));
    });
    out_.Repeat("chunk", CeilDiv(plan_.vector, 4), "", [&] {
      out_.Line(plan_.vector == 1 ? fmt::format("*({}) = tile_kept[0];", Chunk())
                                  : out_.dialect().StorePack(
                                        DType::kF32, std::min(4, plan_.vector), Chunk(),
                                        plan_.vector > 4 ? "tile_kept + 4 * chunk" : "tile_kept",
                                        CacheHint::kCached));
    });
  }

  void PrintStatistics(const TileStatistics& statistics) {
    out_.Line(out_.dialect().Barrier());
    out_.Constant("LANES", plan_.threads / other_.tile);
    out_.Line(
        fmt::format("const float4 tile_partial = tile_statistics<ROWS, LANES, {}>(tile_memory + "
                    "thread / LANES * STRIDE);",
                    statistics.spread));
    out_.DeclareIndex("row", fmt::format("{} * COLUMNS + thread / LANES", kTileNumbers[1]));
    out_.DeclareIndex("column", kTileNumbers[0]);
    out_.If(fmt::format("thread % LANES == 0 && row < {}", other_.extent), [&] {
      out_.Line(fmt::format("*(float4*)({} + ({})) = tile_partial;",
                            out_.Parameter(statistics.tensor, true),
                            vectors_.values.Print(statistics.address).text));
    });
  }

  KernelWriter& out_;
  const ProductPlan& plan_;
  VectorPrinter vectors_;
  const OperandPlan& along_;
  const OperandPlan& other_;
  std::vector<Index> by_column_;  // Of the conditions for a result to exist.
  std::vector<Index> by_line_;
  std::vector<StageStore> stores_;
  std::vector<StageStore> sweeps_;
};

}  // namespace

void PrintEpilogue(KernelWriter& out, const ProductPlan& plan, Engine engine) {
  out.Line("");
  out.Constant("STRIDE", plan.SumStride());
  out.Line(out.dialect().Barrier());
  SpillSums(out, plan, engine);
  out.Line(out.dialect().Barrier());
  EpiloguePrinter(out, plan).Print();
}

}  // namespace landrace
