#include "generator/direct_printer.h"

#include <fmt/format.h>

#include "generator/vector_printer.h"

namespace landrace {
namespace {

class DirectPrinter {
 public:
  DirectPrinter(const DirectPlan& plan, int scratch, Storage& storage, Dialect& dialect)
      : plan_(plan),
        scratch_(scratch),
        out_(dialect, storage, plan.wide_indices),
        down_(out_, plan.down),
        across_(out_, plan.across) {}

  PrintedKernel PrintPacking(const std::string& name) {
    out_.DeclareIndex("block", out_.dialect().BlockNumber());
    out_.DeclareIndex("column", "block % " + out_.Constant("COLUMNS", plan_.vectors));
    out_.DeclareIndex("row", "block / COLUMNS");
    ForEachRun([&] {
      Fetch(across_, plan_.across);
      Unrolled("tile_part", "PARTS", plan_.parts, [&] {
        ComputeAcross();
        out_.Line(out_.dialect().StorePack(DType::kF32, plan_.vector, PackedPlace(true),
                                           "tile_across", CacheHint::kCached));
      });
    });
    return out_.Finish(
        name,
        "// A thread lays out one vector of a factor for every term, in the order in "
        "which the product\n// reads them.\n",
        {.blocks = plan_.planes * plan_.vectors, .wide_indices = plan_.wide_indices});
  }

  PrintedKernel PrintSums(const std::string& name) {
    PlaceThread();
    const int64_t work = plan_.planes * plan_.bands * plan_.vectors;
    out_.If(work % plan_.threads != 0 ? "row < " + out_.Constant("PLANES", plan_.planes) : "", [&] {
      out_.Constant("LINES", plan_.lines);
      out_.Constant("VECTOR", plan_.vector);
      out_.Line(HasVectorTypes() ? fmt::format("float{} tile_sums[LINES] = {{0}};", plan_.vector)
                                 : "float tile_sums[LINES * VECTOR] = {0};");
      ForEachRun([&] {
        Fetch(down_, plan_.down);
        if (!plan_.packed) Fetch(across_, plan_.across);
        Unrolled("tile_part", "PARTS", plan_.parts, [&] { AddTerm(); });
      });
      PrintResults();
    });
    return out_.Finish(
        name,
        "// A thread keeps LINES x VECTOR sums of a product in registers. For each term it reads a "
        "vector of\n// one factor, and one element of the other for each line.\n",
        plan_);
  }

 private:
  // A CPU's compiler would not find the vectors by itself.
  bool HasVectorTypes() const { return plan_.cpu && plan_.vector > 1; }

  // It opens a scope even for a count of 1, as each factor numbers its values from 0.
  void Unrolled(const std::string& counter, const std::string& bound, int64_t count,
                const KernelWriter::Body& body) {
    out_.Line("#pragma unroll");
    out_.Scope(LoopHead(counter, out_.Constant(bound, count)), body);
  }

  std::string LoopHead(const std::string& counter, const std::string& bound) const {
    return fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", out_.index_type(), counter, bound);
  }

  void ForEachRun(const KernelWriter::Body& body) {
    out_.Line("#pragma unroll 1");
    out_.Scope(LoopHead("tile_run", out_.Constant("RUNS", plan_.runs)), body);
  }

  // A GPU's neighbours write adjacent vectors. A CPU's find the last one's vectors in the cache.
  void PlaceThread() {
    out_.Line(
        fmt::format("const {} at = ({}){} * {} + {};",
                    out_.dialect().UnsignedType(plan_.wide_indices ? DType::kI64 : DType::kI32),
                    out_.index_type(), out_.dialect().BlockNumber(),
                    out_.Constant("THREADS", plan_.threads), out_.dialect().ThreadNumber()));
    out_.Constant("COLUMNS", plan_.vectors);
    out_.Constant("BANDS", plan_.bands);
    out_.DeclareIndex("column", plan_.cpu ? "at / BANDS % COLUMNS" : "at % COLUMNS");
    out_.DeclareIndex("band", plan_.cpu ? "at % BANDS" : "at / COLUMNS % BANDS");
    out_.DeclareIndex("row", "at / COLUMNS / BANDS");
  }

  std::string PackedPlace(bool written) {
    return fmt::format(
        "{} + (((row * COLUMNS + column) * RUNS + tile_run) * PARTS + tile_part) * VECTOR",
        out_.Parameter(scratch_, written));
  }

  void Fetch(VectorPrinter& vectors, const Layout& factor) {
    for (int patch = 0; patch < std::ssize(factor.patches.patches); ++patch) {
      const PackArray packs = vectors.values.loaded[patch] = vectors.DeclarePatch(patch, false);
      out_.Scope("", [&] { vectors.LoadPatch(patch, packs, CacheHint::kCached); });
    }
  }

  void ComputeFactor(VectorPrinter& vectors, const Layout& factor, const std::string& into) {
    out_.If(vectors.values.PrintMask(factor.valid), [&] {
      out_.Line(
          fmt::format("{} = {};", into, vectors.values.Print(factor.stage.stores[0].value).text));
    });
  }

  void ComputeAcross() {
    out_.Line(fmt::format("float tile_across[{}] = {{0}};", out_.Constant("VECTOR", plan_.vector)));
    Unrolled("e", "VECTOR", plan_.vector,
             [&] { ComputeFactor(across_, plan_.across, "tile_across[e]"); });
  }

  void AddTerm() {
    if (!plan_.packed) ComputeAcross();
    if (HasVectorTypes()) {
      out_.Line(fmt::format("const float{0} tile_vector = vload{0}(0, {1});", plan_.vector,
                            plan_.packed ? PackedPlace(false) : "tile_across"));
    }
    Unrolled("line", "LINES", plan_.lines, [&] {
      out_.Line("float tile_down = 0;");
      ComputeFactor(down_, plan_.down, "tile_down");
      if (HasVectorTypes()) return out_.Line("tile_sums[line] += tile_down * tile_vector;");
      Unrolled("e", "VECTOR", plan_.vector,
               [&] { out_.Line("tile_sums[line * VECTOR + e] += tile_down * tile_across[e];"); });
    });
  }

  // On a CPU the sums go through memory, so that the epilogue is compiled for one line only.
  void PrintResults() {
    if (HasVectorTypes()) {
      out_.Line("float tile_results[LINES * VECTOR];");
      Unrolled("line", "LINES", plan_.lines, [&] {
        out_.Line(fmt::format("vstore{}(tile_sums[line], line, tile_results);", plan_.vector));
      });
    }
    out_.Line(HasVectorTypes() ? "#pragma unroll 1" : "#pragma unroll");
    out_.Scope(LoopHead("line", "LINES"), [&] {
      VectorPrinter vectors(out_, plan_);
      out_.If(vectors.values.PrintMask(plan_.line_valid), [&] {
        out_.Bind(plan_.sum,
                  fmt::format("tile_{}[line * VECTOR{}]", HasVectorTypes() ? "results" : "sums",
                              plan_.vector > 1 ? " + e" : ""));
        for (int patch = static_cast<int>(plan_.patches.patches.size()) - 1; patch >= 0; --patch)
          vectors.values.loaded[patch] = vectors.FetchPatch(patch);
        vectors.ForEachElement(plan_.stage.stores, "");
      });
    });
  }

  const DirectPlan& plan_;
  int scratch_;
  KernelWriter out_;
  VectorPrinter down_;
  VectorPrinter across_;
};

}  // namespace

std::vector<PrintedKernel> PrintDirect(const DirectPlan& plan, const std::string& name,
                                       Storage& storage, Dialect& dialect) {
  std::vector<PrintedKernel> kernels;
  int scratch = 0;
  if (plan.packed) {
    scratch = storage.AddScratch("packed_columns", {DType::kF32, {plan.PackedWords()}});
    kernels.push_back(
        DirectPrinter(plan, scratch, storage, dialect).PrintPacking(name + "_columns"));
  }
  kernels.push_back(DirectPrinter(plan, scratch, storage, dialect).PrintSums(name));
  return kernels;
}

}  // namespace landrace
