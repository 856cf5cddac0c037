#include "generator/halo_printer.h"

#include <fmt/format.h>

#include "generator/epilogue_printer.h"
#include "generator/ring_printer.h"
#include "generator/tile_printer.h"

namespace landrace {
namespace {

// Its turns are the rounds in which the block loads a halo.
class HaloLoader : public TilePrinter {
 public:
  HaloLoader(KernelWriter& out, const HaloPlan& plan)
      : TilePrinter(out, plan.halo(), kTileNumbers[0]), out_(out), plan_(plan) {}

 private:
  void ForEachBox(const std::string& turn, const BoxBody& body) override {
    const int64_t steps = plan_.halo().steps;
    PrintUnrolled(out_, "step", std::to_string(steps), [&] {
      out_.DeclareIndex("row", kTileNumbers[0]);
      out_.DeclareIndex("column", fmt::format("({} * {} + step) * THREADS + thread", turn, steps));
      out_.If("column < PLACES", [&] { body(""); });
    });
  }
  std::string PlaceOfPart() const override {
    return plan_.halo().lines > 1 ? "(line * PLACES + column) * 4" : "column * 4";
  }

  KernelWriter& out_;
  const HaloPlan& plan_;
};

class HaloPrinter {
 public:
  HaloPrinter(const HaloPlan& plan, int weights, Storage& storage, Dialect& dialect)
      : plan_(plan),
        out_(dialect, storage, plan.wide_indices),
        engine_(out_, plan),
        ring_(out_, plan, {0, weights}) {}

  PrintedKernel Print(const std::string& name) {
    PlaceTile(out_, plan_);
    out_.Constant("PLACES", plan_.places);
    out_.Constant("CHUNKS", plan_.chunks);
    out_.Constant("PARTS", plan_.chunk_parts);
    out_.Line(fmt::format("float* const tile_image = {};", SlotOf(plan_, 0, "0")));
    ring_.Open();
    engine_.DeclareSums();
    DeclareStarts();
    out_.Line("");
    out_.Line("#pragma unroll 1");
    out_.Scope(
        fmt::format("for ({} tile_run = 0; tile_run < CHUNKS; ++tile_run)", out_.index_type()),
        [&] {
          if (plan_.chunks > 1) out_.Line("if (tile_run > 0) __syncthreads();");
          LoadHalo();
          Multiply();
          engine_.Drain();
        });
    PrintEpilogue(out_, plan_, plan_.engine);
    PrintedKernel kernel =
        out_.Finish(name,
                    "// A block makes COLUMNS results for each of a box of ROWS pixels. It loads "
                    "the image under the box\n// in CHUNKS of channels, and each tap reads that "
                    "from another start. The copy engine brings the\n// weights.\n",
                    plan_);
    kernel.growing_blocks = plan_.GrowingBlocks();
    return kernel;
  }

 private:
  void DeclareStarts() {
    const auto declare = [&](const char* function, const char* argument, const Index& start) {
      out_.Line(fmt::format("const auto {} = [](unsigned {}) {{ return {}; }};", function, argument,
                            start.ToString([&](int) { return std::string(argument); })));
    };
    out_.dialect().Use("tile_halo");
    declare("tile_part_start", "part", plan_.part_start);
    declare("tile_strip_start", "i", plan_.strip_start);
  }

  void LoadHalo() {
    HaloLoader loader(out_, plan_);
    out_.Line("#pragma unroll 1");
    out_.Scope(fmt::format("for (int k = 0; k < {}; ++k)", plan_.rounds), [&] {
      loader.DeclareRegisters();
      loader.Fetch("k");
      loader.Stash("k", "tile_image");
    });
    out_.Line("tile_wgmma_fence();");
    out_.Line(out_.dialect().Barrier());
  }

  // Turn `k` of a chunk.
  void PrintTurn(int64_t steps) {
    out_.Line("const int turn = tile_run * (TURNS / CHUNKS) + k;");
    const int64_t depth = plan_.halo().lines;
    // A last step may have no second part. It repeats the first, whose weights are then 0.
    const char* second =
        depth > 1 ? "PLACES" : "part + 1 < PARTS ? tile_part_start(part + 1) - first : 0";
    const auto print_rows = [&] {
      out_.Line("const unsigned part = 8 * k + 2 * step, first = tile_part_start(part);");
      out_.Line(
          fmt::format("return tile_halo(tile_image, tile_plane * {} * PLACES + tile_strip_start(i) "
                      "+ first, {}, {});",
                      depth, second, plan_.eight_rows));
    };
    out_.Scope("const auto tile_rows = [&](int tile_plane, int step, unsigned i)", print_rows,
               "};");
    ring_.PrintTurn(engine_,
                    [&] { engine_.StartSteps("tile_rows", SlotOf(plan_, 1, "turn"), steps); });
  }

  void Multiply() {
    const int64_t steps = CeilDiv(plan_.chunk_parts, 2);
    const int64_t whole = steps / kStepsInTurn;
    if (whole > 0) {
      out_.Line(plan_.unrolled ? "#pragma unroll" : "#pragma unroll 1");
      out_.Scope(fmt::format("for (int k = 0; k < {}; ++k)", whole),
                 [&] { PrintTurn(kStepsInTurn); });
    }
    if (steps % kStepsInTurn == 0) return;
    out_.Scope("", [&] {
      out_.Line(fmt::format("const int k = {};", whole));
      PrintTurn(steps % kStepsInTurn);
    });
  }

  const HaloPlan& plan_;
  KernelWriter out_;
  EnginePrinter engine_;
  RingPrinter ring_;
};

}  // namespace

std::vector<PrintedKernel> PrintHalo(const HaloPlan& plan, const std::string& name,
                                     Storage& storage, Dialect& dialect) {
  std::vector<PrintedKernel> kernels;
  const int weights = PrintPacking(plan.operands[1], name, "columns", storage, dialect, kernels);
  kernels.push_back(HaloPrinter(plan, weights, storage, dialect).Print(name));
  return kernels;
}

}  // namespace landrace
