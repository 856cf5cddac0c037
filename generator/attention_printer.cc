#include "generator/attention_printer.h"

#include <fmt/format.h>

#include "generator/engine_printer.h"
#include "generator/epilogue_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

class AttentionPrinter {
 public:
  AttentionPrinter(const AttentionPlan& plan, int key_scratch, int value_scratch, Storage& storage,
                   Dialect& dialect)
      : plan_(plan),
        key_scratch_(key_scratch),
        value_scratch_(value_scratch),
        out_(dialect, storage, plan.wide_indices) {}

  PrintedKernel Print(const std::string& name) {
    PlaceBlock();
    DeclareRegisters();
    out_.Line("");
    LoadQueries();
    StartKeys("0");
    if (plan_.stages > 1) {
      StartValues("0");
      StartKeys("1");
    }
    out_.Line("#pragma unroll 1");
    out_.Scope("for (int turn = 0; turn < tile_turns; ++turn)", [&] {
      AwaitCopies();
      ComputeDots();
      StartValues("(turn + STAGES - 1)");
      if (wgmma()) out_.Line("tile_wgmma_wait<0>(tile_scores);");
      ComputeScores();
      out_.Line("tile_softmax.Weigh(tile_scores, tile_sums);");
      AwaitCopies();
      AddValues();
    });
    out_.Line(fmt::format("tile_softmax.Normalise<{}>(tile_sums);", plan_.zero_if_empty));
    // Both engines leave a warp 16 rows of all columns here.
    PrintEpilogue(out_, plan_, Engine::kWgmma);
    return out_.Finish(
        name,
        "// A block keeps ROWS queries. In each turn it scores KEYS keys and adds up "
        "their values, and\n// rescales the sums so far where a score is the "
        "highest yet.\n",
        plan_);
  }

 private:
  bool wgmma() const { return plan_.engine == Engine::kWgmma; }

  void PlaceBlock() {
    OpenTileKernel(out_, plan_.threads);
    out_.Constant("ROWS", plan_.queries.tile);
    out_.Constant("KEYS", plan_.keys.tile);
    out_.Constant("COLUMNS", plan_.values().tile);
    out_.Constant("STAGES", plan_.stages);
    out_.Constant("TILES_DOWN", plan_.queries.tiles());
    out_.Line("const unsigned block = blockIdx.x;");
    out_.DeclareIndex("band", "block / TILES_DOWN");
    out_.Line("// Later queries may see more keys, and so start first.");
    out_.DeclareIndex(kTileNumbers[0], "TILES_DOWN - 1 - block % TILES_DOWN");
    out_.DeclareIndex(kTileNumbers[1], "0");
    std::string turns = std::to_string(plan_.keys.tiles());
    if (plan_.visible) {
      out_.DeclareIndex("tile_seen",
                        fmt::format("tile_down * ROWS * {} + {}", plan_.slope, *plan_.visible + 1));
      const std::string needed =
          fmt::format("(tile_seen + (ROWS - 1) * {} + KEYS - 1) / KEYS", plan_.slope);
      turns = fmt::format("{0} < 1 ? 1 : {0} < {1} ? {0} : {1}", "tile_needed", turns);
      out_.DeclareIndex("tile_needed", needed);
    }
    out_.Line("const int tile_turns = " + turns + ";");
    DeclareTileMemory(out_, true, 0);
  }

  void DeclareRegisters() {
    out_.dialect().Use("attend_softmax");
    out_.dialect().Use("attend_weights");
    out_.dialect().Use(wgmma() ? "attend_wgmma" : "attend_mma");
    out_.Line(fmt::format("float tile_sums[{}] = {{0}};",
                          out_.Constant("SUMS", plan_.values().tile / 2)));
    out_.Line("OnlineSoftmax tile_softmax;");
    if (wgmma())
      PrintTensorInstruction(out_, "tile_dot", plan_.engine, plan_.format, plan_.keys.tile, false);
    PrintTensorInstruction(out_, "tile_instruction", plan_.engine, plan_.format,
                           plan_.values().tile, true);
  }

  std::string Queries(const std::string& turn) const {
    return fmt::format("tile_memory + {} * {}", turn, plan_.queries.TileWords());
  }
  std::string Keys(const std::string& tile, const std::string& turn) const {
    return fmt::format("tile_memory + ({} + {} % STAGES * {} + {} * {})", plan_.QueryWords(), tile,
                       plan_.KeyWords(), turn, plan_.keys.TileWords());
  }
  std::string Values(const std::string& tile, const std::string& turn) const {
    return fmt::format("tile_memory + ({} + {} % STAGES * {} + {} * {})",
                       plan_.QueryWords() + plan_.stages * plan_.KeyWords(), tile,
                       plan_.ValueWords(), turn, plan_.values().TileWords());
  }

  void LoadQueries() {
    TilePrinter queries(out_, plan_.queries, kTileNumbers[0]);
    PrintUnrolled(out_, "k", std::to_string(plan_.queries.turns), [&] {
      if (plan_.queries.source == TileSource::kCopied)
        return queries.StartCopy(0, "k", Queries("k"));
      queries.DeclareRegisters();
      queries.Fetch("k");
      queries.Stash("k", Queries("k"));
    });
  }

  void StartCopies(const std::string& tile, int64_t turns, const KernelWriter::Body& each) {
    out_.If(tile + " < tile_turns", [&] { PrintUnrolled(out_, "k", std::to_string(turns), each); });
    out_.Line("tile_copy_commit();");
  }

  void StartKeys(const std::string& tile) {
    StartCopies(tile, plan_.keys.turns, [&] {
      TilePrinter(out_, plan_.keys, tile).StartCopy(key_scratch_, "k", Keys(tile, "k"));
    });
  }

  void StartValues(const std::string& tile) {
    StartCopies(tile, plan_.value_turns(), [&] {
      TilePrinter(out_, plan_.values(), kTileNumbers[1])
          .StartCopy(value_scratch_, fmt::format("({} * {} + k)", tile, plan_.value_turns()),
                     Values(tile, "k"));
    });
  }

  // Keys and values arrive in turn, and this also frees the slot of the kind that is not awaited.
  void AwaitCopies() {
    out_.Line("tile_copy_wait<2 * STAGES - 2>();");
    if (wgmma()) out_.Line("tile_wgmma_fence();");
    out_.Line(out_.dialect().Barrier());
  }

  void ComputeDots() {
    out_.Line("float tile_scores[KEYS / 2];");
    out_.Line(fmt::format("{}<ROWS, KEYS, {}, {}>(tile_scores, {}, {}, {});",
                          wgmma() ? "attend_start_dots" : "attend_dots", PlanesOf(plan_.format),
                          plan_.keys.turns, Queries("0"), Keys("turn", "0"),
                          wgmma() ? "tile_dot" : "tile_instruction"));
  }

  void ForEachScore(size_t form, bool ragged) {
    ValuePrinter values(out_, plan_.scores);
    PrintUnrolled(out_, "i", "KEYS / 2", [&] {
      out_.DeclareIndex("tile_row",
                        "tile_down * ROWS + thread / 32 * 16 + thread % 32 / 4 + i % 4 / 2 * 8");
      // A query that does not exist repeats the last, so that what it reads does exist.
      out_.DeclareIndex(
          "row", plan_.queries.extent % plan_.queries.tile == 0
                     ? "tile_row"
                     : fmt::format("tile_row < {0} ? tile_row : {0}", plan_.queries.extent - 1));
      out_.DeclareIndex("column", "turn * KEYS + i / 4 * 8 + thread % 4 * 2 + i % 2");
      out_.Bind(plan_.dot, Expression("tile_scores[i]"));
      out_.If(
          ragged ? fmt::format("column < {}", plan_.keys.extent) : "",
          [&] {
            out_.Line(fmt::format("tile_scores[i] = {};",
                                  values.Print(plan_.scores.stage.stores[form].value).text));
          },
          [&] { out_.Line("tile_scores[i] = OnlineSoftmax::Never();"); });
    });
  }

  // Only the tiles at an edge need to ask about each key.
  void ComputeScores() {
    const bool ragged = plan_.keys.extent % plan_.keys.tile != 0;
    out_.If(
        AllOf({plan_.visible ? "(turn + 1) * KEYS <= tile_seen" : "",
               ragged ? fmt::format("turn < {}", plan_.keys.tiles() - 1) : ""}),
        [&] { ForEachScore(1, false); }, [&] { ForEachScore(0, ragged); });
  }

  void AddValues() {
    const std::string type = TermsInPart(plan_.format) == 4     ? "float"
                             : plan_.format == TermFormat::kF16 ? "f16"
                                                                : "bf16";
    if (type != "float") out_.dialect().Use(type);
    const char* sums = plan_.flushes ? "tile_fresh" : "tile_sums";
    out_.Line(fmt::format("unsigned tile_weights[{}][{}][16];", plan_.value_turns(),
                          PlanesOf(plan_.format)));
    out_.Line(fmt::format("attend_weights<{}>(tile_weights, tile_scores);", type));
    if (plan_.flushes)
      out_.Line("float tile_fresh[SUMS];  // The tensor cores would let a long sum drift.");
    out_.Line(fmt::format("{}<COLUMNS, {}>({}, tile_weights, {}, tile_instruction);",
                          wgmma() ? "attend_start_values" : "attend_values", plan_.flushes, sums,
                          Values("turn", "0")));
    StartKeys("(turn + STAGES)");
    if (wgmma()) out_.Line(fmt::format("tile_wgmma_wait<0>({});", sums));
    if (plan_.flushes)
      PrintUnrolled(out_, "i", "SUMS", [&] { out_.Line("tile_sums[i] += tile_fresh[i];"); });
  }

  const AttentionPlan& plan_;
  int key_scratch_;
  int value_scratch_;
  KernelWriter out_;
};

}  // namespace

std::vector<PrintedKernel> PrintAttention(const AttentionPlan& plan, const std::string& name,
                                          Storage& storage, Dialect& dialect) {
  std::vector<PrintedKernel> kernels;
  const int keys = PrintPacking(plan.keys, name, "keys", storage, dialect, kernels);
  const int values = PrintPacking(plan.values(), name, "values", storage, dialect, kernels);
  kernels.push_back(AttentionPrinter(plan, keys, values, storage, dialect).Print(name));
  return kernels;
}

}  // namespace landrace
