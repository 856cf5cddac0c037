#include "generator/fold_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <utility>

#include "generator/pass_printer.h"

namespace landrace {
namespace {

// For each accumulator of a split stage, the scratch tensor of each field.
using Partials = std::map<ValueId, std::vector<int>>;

class FoldKernelPrinter {
 public:
  // `parts` is the number of blocks that share a row in this kernel.
  FoldKernelPrinter(const FoldPlan& plan, int64_t parts, Partials& partials, Storage& storage,
                    Dialect& dialect)
      : plan_(plan),
        program_(plan.stage.program),
        parts_(parts),
        partials_(partials),
        storage_(storage),
        out_(dialect, storage, plan.wide_indices),
        vectors_(out_, plan) {
    PlaceThread();
  }

  void PrintWholeStage(const std::vector<StageStore>& row_stores) {
    PassPrinter printer(out_, vectors_, plan_, live_);
    const auto print_row = [&] {
      if (plan_.cluster > 1) out_.Line("cluster_arrive();");
      for (const Pass& pass : plan_.passes) {
        for (Accumulator& accumulator : PrintPass(printer, pass, {})) {
          Combine(accumulator);
          accumulator.Publish();
        }
      }
      PrintRowStores(row_stores);
    };
    if (plan_.turns == 1) return print_row();
    out_.DeclareIndex("first_row", "row");
    out_.Line("#pragma unroll 1");
    out_.Scope("for (int turn = 0; turn < TURNS; ++turn)", [&] {
      out_.DeclareIndex("row", "first_row + turn * ROWS");
      print_row();
    });
  }

  // One pass of a split stage, which leaves its partial results in scratch.
  void PrintSplitPass(const Pass& pass, const std::vector<ValueId>& also_needed) {
    std::vector<ValueId> roots = pass.Roots(program_);
    roots.insert(roots.end(), also_needed.begin(), also_needed.end());
    GatherResults(roots);
    std::map<ValueId, std::string> carries;
    for (ValueId scan : pass.scans())
      carries[scan] = Gather(program_[scan].operands[1], "part").At(0);
    PassPrinter printer(out_, vectors_, plan_, live_);
    for (Accumulator& accumulator : PrintPass(printer, pass, carries)) {
      Combine(accumulator);
      StorePartials(accumulator);
    }
  }

  // Finishes the reductions of earlier kernels that `roots` need.
  void GatherResults(const std::vector<ValueId>& roots) {
    std::set<ValueId> needed;
    program_.Reachable(roots, [&](ValueId id) {
      const Value& value = program_[id];
      // What a scan needs is among the roots already.
      if (value.kind != Value::Kind::kFold) return value.kind != Value::Kind::kScan;
      needed.insert(plan_.followers.contains(id) ? plan_.followers.at(id).leader : id);
      return false;
    });
    for (ValueId fold : needed) {
      if (partials_.contains(fold)) Gather(fold, out_.Constant("PARTS", plan_.split)).Publish();
    }
  }

  void PrintRowStores(const std::vector<StageStore>& stores) {
    if (stores.empty()) return;
    out_.Line("");
    out_.If(AllOf({plan_.lanes > 1 ? "lane == 0" : "", parts_ > 1 ? "part == 0" : "", live_}), [&] {
      out_.Repeat("e", plan_.rows_per_thread(), "VECTOR", [&] {
        ValuePrinter& values = vectors_.values;
        for (const StageStore& store : stores) {
          values.PrintStore(store.tensor, values.Print(store.address).text,
                            values.Print(store.value), program_[store.value].type);
        }
      });
    });
  }

  PrintedKernel Finish(const std::string& name) {
    PrintedKernel kernel = out_.Finish(name, Explanation(), plan_);
    kernel.blocks = plan_.row_blocks() * parts_;
    if (plan_.per_slice > 0)
      kernel.growing_blocks = {plan_.per_slice, plan_.rows * plan_.turns, parts_};
    kernel.cluster = plan_.cluster;
    return kernel;
  }

 private:
  std::string Explanation() const {
    std::string text = plan_.across_rows
                           ? "// Rows are adjacent in memory, so adjacent threads take adjacent "
                             "rows. LANES threads, STRIDE\n// apart, share each row.\n"
                           : "// LANES adjacent threads share a row of COLUMNS vectors, so a "
                             "warp's accesses are contiguous.\n";
    if (parts_ != plan_.parts())
      return text + "// This kernel only combines the partial results of the last.\n";
    if (!plan_.valid.empty())
      text +=
          "// Vectors start at aligned addresses, so those at a row's ends may be partly outside "
          "it.\n";
    if (plan_.residency == Residency::kRegisters)
      text += "// The row stays in registers, and is read from memory once.\n";
    if (plan_.residency == Residency::kShared)
      text += "// The row stays in shared memory, and is read from global memory once.\n";
    if (plan_.cluster > 1)
      text +=
          "// A cluster of PARTS blocks divides the row, and trades results through shared "
          "memory.\n";
    if (plan_.chain > 1)
      text +=
          "// PARTS blocks divide the row, and each passes its total on, so the row is read "
          "once.\n";
    if (plan_.split > 1)
      text += "// PARTS blocks divide the row, so that few rows still fill the device.\n";
    return text;
  }

  void PlaceThread() {
    out_.Constant("THREADS", plan_.threads);
    out_.Constant("ROWS", plan_.rows);
    out_.Constant("LANES", plan_.lanes);
    out_.Constant("STRIDE", plan_.across_rows ? plan_.rows : 1);
    out_.Constant("COLUMNS", plan_.vectors);
    if (const std::string exchange = out_.dialect().DeclareExchange();
        plan_.lanes > 1 && !exchange.empty()) {
      out_.Line(exchange);
    }
    out_.DeclareIndex("thread", out_.dialect().ThreadNumber());
    out_.DeclareIndex("block", out_.dialect().BlockNumber());
    out_.DeclareIndex("lane", plan_.across_rows ? "thread / ROWS" : "thread % LANES");
    std::string row = "block";
    if (parts_ > 1) {
      // Blocks that run together should be near in memory; a cluster's must be consecutive.
      const bool parts_first = !plan_.across_rows || plan_.cluster > 1 || plan_.per_slice > 0;
      const std::string period = parts_first ? out_.Constant("PARTS", parts_)
                                             : out_.Constant("ROW_BLOCKS", plan_.row_blocks());
      row = (parts_first ? "block / " : "block % ") + period;
      out_.DeclareIndex("part", (parts_first ? "block % " : "block / ") + period);
      out_.DeclareIndex("start", "part * " + out_.Constant("SPAN", plan_.depth * plan_.lanes));
      out_.DeclareIndex("end", "start + SPAN < COLUMNS ? start + SPAN : COLUMNS");
    }
    if (plan_.turns > 1) row += " * " + out_.Constant("TURNS", plan_.turns);
    if (plan_.rows > 1) row += " * ROWS + " + RowInBlock();
    if (plan_.row_groups % plan_.rows == 0 && plan_.per_slice % plan_.rows == 0)
      return out_.DeclareIndex("row", row);
    out_.Line("// Threads past the last row repeat the first, as all must reach the exchanges.");
    const std::string groups = plan_.per_slice > 0 ? out_.Count("ALL_ROWS", 0, {plan_.per_slice})
                                                   : std::to_string(plan_.row_groups);
    out_.Line(fmt::format("const bool live = {} < {};", row, groups));
    out_.DeclareIndex("row", fmt::format("live ? {} : 0", row));
    live_ = "live";
  }

  std::string RowInBlock() const { return plan_.across_rows ? "thread % ROWS" : "thread / LANES"; }

  std::list<Accumulator> PrintPass(PassPrinter& printer, const Pass& pass,
                                   const std::map<ValueId, std::string>& carries) {
    out_.Line("");
    if (plan_.passes.size() > 1)
      out_.Line(
          fmt::format("// Pass {} of {}.", &pass - plan_.passes.data() + 1, plan_.passes.size()));
    std::list<Accumulator> accumulators;
    for (ValueId fold : pass.folds()) {
      if (!plan_.followers.contains(fold))
        accumulators.emplace_back(out_, vectors_.values, plan_, fold);
    }
    printer.Print(pass, accumulators, carries);
    return accumulators;
  }

  void Combine(Accumulator& accumulator) {
    if (plan_.lanes == 1 && plan_.cluster == 1) return;
    if (plan_.cluster > 1 && cluster_exchanges_ == 0) {
      out_.Line("cluster_wait();  // A block must be ready before another writes to it.");
    }
    accumulator.ForEachRow([&] {
      accumulator.Combine(
          [&](const std::string& field, const Exchange& exchange) { AllReduce(field, exchange); });
    });
  }

  void AllReduce(const std::string& field, const Exchange& exchange) {
    Dialect& dialect = out_.dialect();
    const std::string combined =
        PrintCombination(dialect, exchange.combiner, exchange.type, {"a"}, {"b"}).text;
    if (plan_.lanes > 1)
      out_.Line(fmt::format("{} = {};", field, dialect.ReduceLanes(exchange, combined, field)));
    if (plan_.cluster == 1) return;
    dialect.Use("reduce_cluster");
    const bool several = plan_.rows_per_thread() > 1;
    out_.Line(fmt::format(
        "{0} = reduce_cluster<PARTS, LANES, ROWS{1}, {2}>({0}, {3}{4}, lane, []({5} a, {5} b) {{ "
        "return {6}; }});",
        field, several ? " * VECTOR" : "", cluster_exchanges_++, several ? "e * ROWS + " : "",
        RowInBlock(), dialect.Type(exchange.type), combined));
  }

  // Laid out so that the threads of a warp touch adjacent partial results.
  std::string PartialAddress(const std::string& part) {
    if (!plan_.across_rows)
      return fmt::format("row * {} + {}", out_.Constant("PARTS", plan_.split), part);
    return fmt::format("{} * {} + {}", part, plan_.stage.frame.rows,
                       plan_.vector > 1 ? "row * VECTOR + e" : "row");
  }

  void StorePartials(Accumulator& accumulator) {
    std::vector<int>& tensors = partials_[accumulator.fold()];
    for (const Accumulator::Field& field : accumulator.fields()) {
      tensors.push_back(storage_.AddScratch(field.name + "_parts",
                                            {field.type, {plan_.stage.frame.rows, plan_.split}}));
    }
    out_.If(AllOf({plan_.lanes > 1 ? "lane == 0" : "", live_}), [&] {
      accumulator.ForEachRow([&] {
        for (size_t i = 0; i < tensors.size(); ++i) {
          vectors_.values.PrintStore(tensors[i], PartialAddress("part"), accumulator.At(i),
                                     accumulator.fields()[i].type);
        }
      });
    });
  }

  // Combines the partial results of the parts before `bound`.
  Accumulator Gather(ValueId fold, const std::string& bound) {
    out_.Line("");
    Accumulator accumulator(out_, vectors_.values, plan_, fold);
    out_.Line("#pragma unroll 4");
    out_.Scope(
        fmt::format("for ({} at = lane; at < {}; at += LANES)", out_.index_type(), bound), [&] {
          accumulator.ForEachRow([&] {
            std::vector<std::string> other;
            for (int tensor : partials_.at(fold)) {
              other.push_back(out_.Fresh("partial"));
              out_.Line(fmt::format(
                  "const {} {} = {}[{}];", out_.dialect().Type(storage_.tensors[tensor].type.dtype),
                  other.back(), out_.Parameter(tensor, false), PartialAddress("at")));
            }
            accumulator.Merge(other);
          });
        });
    Combine(accumulator);
    return accumulator;
  }

  const FoldPlan& plan_;
  const Program& program_;
  int64_t parts_;
  Partials& partials_;
  Storage& storage_;
  KernelWriter out_;
  VectorPrinter vectors_;
  std::string live_;
  int cluster_exchanges_ = 0;
};

}  // namespace

std::vector<PrintedKernel> PrintFold(const FoldPlan& plan, const std::string& name,
                                     Storage& storage, Dialect& dialect) {
  std::vector<StageStore> row_stores;
  std::vector<ValueId> row_values;
  for (const StageStore& store : plan.stage.stores) {
    if (!store.per_row) continue;
    row_stores.push_back(store);
    row_values.push_back(store.value);
  }
  Partials partials;
  if (plan.split == 1) {
    FoldKernelPrinter printer(plan, plan.parts(), partials, storage, dialect);
    printer.PrintWholeStage(row_stores);
    return {printer.Finish(name)};
  }

  std::vector<PrintedKernel> kernels;
  for (const Pass& pass : plan.passes) {
    // A pass with no reduction is the last, and by then all that rows need is known.
    const bool finishes = pass.folds().empty();
    FoldKernelPrinter printer(plan, plan.split, partials, storage, dialect);
    printer.PrintSplitPass(pass, finishes ? row_values : std::vector<ValueId>());
    if (finishes) printer.PrintRowStores(std::exchange(row_stores, {}));
    kernels.push_back(printer.Finish(fmt::format("{}_pass{}", name, kernels.size() + 1)));
  }
  if (!row_stores.empty()) {
    FoldKernelPrinter printer(plan, 1, partials, storage, dialect);
    printer.GatherResults(row_values);
    printer.PrintRowStores(row_stores);
    kernels.push_back(printer.Finish(name + "_finish"));
  }
  return kernels;
}

}  // namespace landrace
