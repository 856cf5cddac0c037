#include "generator/map_printer.h"

#include <fmt/format.h>

#include "generator/vector_printer.h"

namespace landrace {
namespace {

class MapPrinter {
 public:
  MapPrinter(const MapPlan& plan, Storage& storage, Dialect& dialect)
      : plan_(plan), out_(dialect, storage, plan.wide_indices), vectors_(out_, plan) {}

  PrintedKernel Print(const std::string& name) {
    out_.Constant("THREADS", plan_.threads);
    out_.Count("COLUMNS", plan_.vectors,
               {plan_.form == MapForm::kFlat ? plan_.per_slice : 0, plan_.vector});
    out_.DeclareIndex("thread", out_.dialect().ThreadNumber());
    out_.DeclareIndex("block", out_.dialect().BlockNumber());
    std::string comment;
    if (plan_.form == MapForm::kFlat) {
      comment =
          "// The output is one run of COLUMNS vectors. A thread loads all of its vectors before "
          "it uses\n"
          "// the first, which keeps enough requests in flight to cover the latency of memory.\n";
      PrintFlat();
    } else if (plan_.form == MapForm::kStrips) {
      comment =
          "// A thread makes one vector in each of a band of adjacent lines. It loads what they "
          "need once,\n"
          "// so overlapping windows are served from registers.\n";
      PrintStrips();
    } else {
      comment =
          "// A block covers a tile, and a thread a small block of it, which it turns in "
          "registers. Both\n"
          "// the reads and the writes of a warp then fill whole sectors.\n";
      PrintTiles();
    }
    PrintedKernel kernel = out_.Finish(name, comment, plan_);
    if (plan_.per_slice > 0 && !plan_.grid_stride) kernel.growing_blocks = GrowingBlocks();
    return kernel;
  }

 private:
  int patch_count() const { return static_cast<int>(plan_.patches.patches.size()); }

  GrowingCount GrowingBlocks() const {
    if (plan_.form == MapForm::kFlat)
      return {plan_.per_slice, plan_.threads * plan_.steps * plan_.vector};
    if (plan_.form == MapForm::kStrips)
      return {plan_.per_slice * plan_.vectors * plan_.bands, plan_.threads};
    return {plan_.per_slice * (plan_.blocks / plan_.planes)};
  }

  void PrintFlat() {
    const int64_t tile = plan_.threads * plan_.steps;
    const bool ragged = plan_.vectors % tile != 0 || plan_.per_slice % (tile * plan_.vector) != 0;
    out_.Constant("TILE", tile);
    if (!plan_.grid_stride) {
      out_.DeclareIndex("tile", "block * TILE");
      return PrintFlatTile(ragged);
    }
    out_.Line("#pragma unroll 1");
    out_.Scope(fmt::format("for ({} tile = block * TILE; tile < COLUMNS; tile += {} * TILE)",
                           out_.index_type(), out_.Constant("BLOCKS", plan_.blocks)),
               [&] { PrintFlatTile(ragged); });
  }

  void PrintFlatTile(bool ragged) {
    if (plan_.steps == 1) out_.DeclareIndex("column", "tile + thread");
    const auto for_each_step = [&](const KernelWriter::Body& body) {
      out_.Repeat("step", plan_.steps, "STEPS", [&] {
        if (plan_.steps > 1) out_.DeclareIndex("column", "tile + step * THREADS + thread");
        out_.If(ragged ? "column < COLUMNS" : "", body);
      });
    };
    std::map<int, PackArray> streamed;
    for (int patch = 0; patch < patch_count() && plan_.steps > 1; ++patch) {
      if (plan_.IsStreamed(patch, out_.storage()))
        streamed[patch] = vectors_.DeclarePatch(patch, true);
    }
    if (!streamed.empty()) {
      for_each_step([&] {
        for (const auto& [patch, packs] : streamed)
          vectors_.LoadPatch(patch, packs, plan_.load_hint);
      });
    }
    for_each_step([&] { PrintLines(streamed); });
  }

  void PrintStrips() {
    out_.DeclareIndex("at", "block * THREADS + thread");
    out_.DeclareIndex("column", "at % COLUMNS");
    out_.DeclareIndex("band",
                      fmt::format("at / COLUMNS % {}", out_.Constant("BANDS", plan_.bands)));
    out_.DeclareIndex("row", "at / COLUMNS / BANDS");
    out_.If("row < " + out_.Count("PLANES", plan_.planes, {plan_.per_slice}),
            [&] { PrintLines({}); });
  }

  void PrintTiles() {
    const int64_t down = plan_.threads / plan_.across;
    out_.Constant("BANDS", plan_.bands);
    out_.Constant("ACROSS", plan_.across);
    out_.Constant("DOWN", down);
    out_.Constant("TILES_ACROSS", CeilDiv(plan_.vectors, plan_.across));
    out_.Constant("TILES_DOWN", CeilDiv(plan_.bands, down));
    out_.DeclareIndex("row", "block / TILES_ACROSS / TILES_DOWN");
    const auto place = [&](const std::string& x, const std::string& y,
                           const KernelWriter::Body& body) {
      out_.Scope("", [&] {
        out_.DeclareIndex("column", "block % TILES_ACROSS * ACROSS + " + x);
        out_.DeclareIndex("band", "block / TILES_ACROSS % TILES_DOWN * DOWN + " + y);
        // The odd stride spreads a column of slots over the banks.
        if (!plan_.through_shared.empty())
          out_.DeclareIndex("at", fmt::format("{} * (ACROSS + 1) + {}", y, x));
        out_.If("column < COLUMNS && band < BANDS", body);
      });
    };
    const int64_t slots = plan_.threads + down;
    const std::map<int, PackArray> shared = vectors_.DeclareShared(plan_.through_shared, slots);
    if (!shared.empty()) {
      place("thread / DOWN", "thread % DOWN", [&] {
        for (const auto& [patch, packs] : shared) {
          vectors_.CopyToShared(patch, vectors_.FetchPatch(patch), packs, "at", slots);
        }
      });
      out_.Line(out_.dialect().Barrier());
    }
    place("thread % ACROSS", "thread / ACROSS", [&] {
      std::map<int, PackArray> turned;
      for (const auto& [patch, packs] : shared) {
        turned[patch] = vectors_.DeclarePatch(patch, false);
        vectors_.CopyFromShared(patch, turned[patch], packs, "at", slots);
      }
      PrintLines(turned);
    });
  }

  void PrintLines(std::map<int, PackArray> loaded) {
    for (int patch = patch_count() - 1; patch >= 0; --patch) {
      if (!loaded.contains(patch)) loaded[patch] = vectors_.FetchPatch(patch);
    }
    vectors_.values.loaded = loaded;
    out_.Repeat("line", plan_.lines, "LINES", [&] {
      out_.If(vectors_.values.PrintMask(plan_.line_valid),
              [&] { vectors_.ForEachElement(plan_.stage.stores, ""); });
    });
  }

  const MapPlan& plan_;
  KernelWriter out_;
  VectorPrinter vectors_;
};

}  // namespace

PrintedKernel PrintMap(const MapPlan& plan, const std::string& name, Storage& storage,
                       Dialect& dialect) {
  return MapPrinter(plan, storage, dialect).Print(name);
}

}  // namespace landrace
