#include "generator/pass_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {

PassPrinter::PassPrinter(KernelWriter& out, VectorPrinter& vectors, const FoldPlan& plan,
                         std::string live)
    : out_(out),
      vectors_(vectors),
      plan_(plan),
      program_(plan.stage.program),
      live_(std::move(live)) {
  if (plan.residency == Residency::kRegisters) {
    for (int patch : plan.kept) kept_[patch] = vectors.DeclarePatch(patch, true);
  } else {
    kept_ = vectors.DeclareShared(plan.kept, plan.depth * plan.threads);
  }
  if (!plan.async_copies) return;
  out_.Line("// A thread reads back only what it copied itself, so it needs no barrier.");
  ForEachTile([&] { StartCopies(); });
  filled_ = plan.kept;
}

void PassPrinter::StartCopies() {
  ForEachStep([&] {
    for (const auto& [patch, shared] : kept_) {
      vectors_.StartCopyToShared(patch, shared, SharedSlot(), plan_.depth * plan_.threads);
    }
  });
}

void PassPrinter::ForEachTile(const KernelWriter::Body& body) {
  const bool tiled = plan_.depth > plan_.steps;
  std::string head;
  if (tiled) {
    out_.Line("#pragma unroll 1");
    out_.Constant("STEPS", plan_.steps);
    out_.Constant("DEPTH", plan_.depth);
    head = fmt::format("for ({} first = 0; first < DEPTH; first += STEPS)", out_.index_type());
  }
  out_.Scope(head, [&] {
    std::string start = plan_.parts() > 1 ? "start + " : "";
    if (tiled) start += "first * LANES + ";
    start += plan_.blocked ? "lane * " + out_.Constant("STEPS", plan_.steps) : "lane";
    out_.DeclareIndex(plan_.steps > 1 ? "tile" : "column", start);
    body();
  });
}

void PassPrinter::ForEachStep(const KernelWriter::Body& body) {
  const bool exact =
      plan_.depth % plan_.steps == 0 && plan_.depth * plan_.lanes * plan_.parts() == plan_.vectors;
  const std::string in_range =
      exact ? "" : (plan_.parts() > 1 ? "column < end" : "column < COLUMNS");
  const std::string guard = AllOf({in_range, vectors_.values.PrintMask(plan_.vector_valid)});
  out_.Repeat("step", plan_.steps, "STEPS", [&] {
    if (plan_.steps > 1)
      out_.DeclareIndex("column", plan_.blocked ? "tile + step" : "tile + step * LANES");
    out_.If(guard, body);
  });
}

std::string PassPrinter::SharedSlot() const {
  const bool tiled = plan_.depth > plan_.steps;
  if (plan_.steps == 1) return tiled ? "first * THREADS + thread" : "thread";
  return tiled ? "(first + step) * THREADS + thread" : "step * THREADS + thread";
}

void PassPrinter::HoistRowValues(const Pass& pass) {
  std::vector<ValueId> roots;
  for (Phase phase : pass.phases) {
    // A follower needs nothing new but its pivot, which is not known yet.
    std::erase_if(phase.folds, [&](ValueId fold) { return plan_.followers.contains(fold); });
    for (ValueId root : phase.Roots(program_)) roots.push_back(root);
  }
  vectors_.values.Hoist(roots, {kColumnVariable, kElementVariable});
}

void PassPrinter::Print(const Pass& pass, std::list<Accumulator>& accumulators,
                        const std::map<ValueId, std::string>& carries) {
  HoistRowValues(pass);
  std::map<int, PackArray> loaded;
  std::set<int> streams;
  for (const Phase& phase : pass.phases) {
    for (int patch : phase.patches) {
      if (plan_.IsStreamed(patch, out_.storage())) {
        streams.insert(patch);
      } else if (!plan_.patches.patches[patch].per_step && !loaded.contains(patch)) {
        loaded[patch] = vectors_.FetchPatch(patch);
      }
    }
  }
  for (ValueId scan : pass.scans()) {
    const Value& value = program_[scan];
    const std::string carry = out_.Fresh("carry");
    const bool several = plan_.rows_per_thread() > 1;
    out_.Line(fmt::format("{} {}{};", out_.dialect().Type(value.type), carry,
                          several ? "[" + out_.Constant("VECTOR", plan_.vector) + "]" : ""));
    scans_[scan].carry = carry + (several ? "[e]" : "");
    out_.Repeat("e", plan_.rows_per_thread(), "VECTOR", [&] {
      out_.Line(fmt::format("{} = {};", scans_[scan].carry,
                            carries.contains(scan)
                                ? carries.at(scan)
                                : PrintNeutral(out_.dialect(), value.combiner, value.type).text));
    });
  }
  if (plan_.async_copies && &pass == &plan_.passes.front()) out_.Line("wait_for_copies();");
  ForEachTile([&] {
    LoadStreams(streams, loaded);
    if (plan_.turns > 1 && &pass == &plan_.passes.back()) {
      out_.Line("// These slots are free now, so the next row is read while this one is written.");
      out_.If("turn + 1 < TURNS", [&] {
        out_.DeclareIndex("row", "first_row + (turn + 1) * ROWS");
        StartCopies();
      });
    }
    for (const Phase& phase : pass.phases) PrintPhase(phase, accumulators, loaded);
  });
  vectors_.values.loaded.clear();
}

// All of a tile's loads are issued before any is used.
void PassPrinter::LoadStreams(const std::set<int>& patches, std::map<int, PackArray>& loaded) {
  const bool in_registers = plan_.residency == Residency::kRegisters;
  const int64_t copies = plan_.depth * plan_.threads;
  std::vector<int> wanted;
  for (int patch : patches) {
    const bool held = in_registers && kept_.contains(patch);
    loaded[patch] = held ? kept_[patch] : vectors_.DeclarePatch(patch, true);
    if (!held || !filled_.contains(patch)) wanted.push_back(patch);
  }
  if (wanted.empty()) return;
  ForEachStep([&] {
    for (int patch : wanted) {
      if (filled_.contains(patch)) {
        vectors_.CopyFromShared(patch, loaded[patch], kept_[patch], SharedSlot(), copies);
      } else {
        vectors_.LoadPatch(patch, loaded[patch], plan_.load_hint);
      }
    }
  });
  std::erase_if(wanted,
                [&](int patch) { return !kept_.contains(patch) || !filled_.insert(patch).second; });
  if (in_registers || wanted.empty()) return;
  ForEachStep([&] {
    for (int patch : wanted)
      vectors_.CopyToShared(patch, loaded[patch], kept_[patch], SharedSlot(), copies);
  });
}

void PassPrinter::PrintPhase(const Phase& phase, std::list<Accumulator>& accumulators,
                             const std::map<int, PackArray>& loaded) {
  if (phase.Roots(program_).empty()) return;
  const auto owner = [&](ValueId fold) -> Accumulator& {
    return *std::find_if(accumulators.begin(), accumulators.end(),
                         [&](const Accumulator& each) { return each.Owns(fold); });
  };
  for (ValueId fold : phase.folds) owner(fold).BeforePhase(fold);
  for (ValueId scan : phase.scans) DeclareScanTerms(scan);
  ForEachStep([&] {
    std::map<int, PackArray> patches = loaded;
    for (int patch : phase.patches) {
      if (!patches.contains(patch)) patches[patch] = vectors_.FetchPatch(patch);
    }
    vectors_.values.loaded = patches;
    vectors_.ForEachElement(phase.stores, live_, [&] {
      for (ValueId fold : phase.folds) owner(fold).AddElement(fold);
      for (ValueId scan : phase.scans) {
        const Expression term = vectors_.values.Print(program_[scan].operands[0]);
        out_.Line(fmt::format("{} = {};", ScanTerm(scan, "step", "e"), term.text));
      }
    });
  });
  for (ValueId fold : phase.folds) owner(fold).AfterPhase(fold);
  for (ValueId scan : phase.scans) PrintScan(scan);
}

std::string PassPrinter::ScanTerm(ValueId scan, const std::string& step,
                                  const std::string& element) const {
  return fmt::format("{}{}{}", scans_.at(scan).terms, plan_.steps > 1 ? "[" + step + "]" : "",
                     plan_.vector > 1 ? "[" + element + "]" : "");
}

void PassPrinter::DeclareScanTerms(ValueId scan) {
  const Value& value = program_[scan];
  scans_[scan].terms = out_.Fresh(value.name.empty() ? "running" : value.name);
  out_.Constant("VECTOR", plan_.vector);
  out_.Constant("STEPS", plan_.steps);
  out_.Line(
      fmt::format("{} {};", out_.dialect().Type(value.type), ScanTerm(scan, "STEPS", "VECTOR")));
  out_.Repeat("step", plan_.steps, "STEPS", [&] {
    out_.Repeat("e", plan_.vector, "VECTOR", [&] {
      out_.Line(fmt::format("{} = {};", ScanTerm(scan, "step", "e"),
                            PrintNeutral(out_.dialect(), value.combiner, value.type).text));
    });
  });
}

// A thread scans each run of adjacent columns that it holds, and the lanes then trade run totals.
void PassPrinter::PrintScan(ValueId scan) {
  const Value& value = program_[scan];
  Dialect& dialect = out_.dialect();
  const bool across = plan_.across_rows;
  const int64_t run = across ? plan_.steps : plan_.vector;
  const auto term = [&](const std::string& at) {
    return across ? ScanTerm(scan, at, "e") : ScanTerm(scan, "step", at);
  };
  const auto combine = [&](const std::string& a, const std::string& b) {
    return PrintCombination(dialect, value.combiner, value.type, a, b).text;
  };
  const std::string& carry = scans_[scan].carry;
  out_.Repeat(
      across ? "e" : "step", across ? plan_.vector : plan_.steps, across ? "VECTOR" : "STEPS", [&] {
        if (run > 1) {
          out_.Line("#pragma unroll");
          out_.Line(fmt::format("for (int i = 1; i < {}; ++i) {} = {};",
                                across ? "STEPS" : "VECTOR", term("i"),
                                combine(term("i - 1"), term("i"))));
        }
        const std::string total = term(std::to_string(run - 1));
        const std::string before = out_.Fresh("before");
        const Exchange exchange{value.combiner, value.type,
                                PrintNeutral(dialect, value.combiner, value.type).text};
        out_.Line(fmt::format("const {} {} = {};", dialect.Type(value.type), before,
                              plan_.lanes == 1
                                  ? carry
                                  : dialect.ScanLanes(exchange, combine("a", "b"), total, carry)));
        if (plan_.lanes == 1) out_.Line(fmt::format("{} = {};", carry, combine(carry, total)));
        out_.Repeat("i", run, across ? "STEPS" : "VECTOR", [&] {
          out_.Line(fmt::format("{} = {};", term("i"), combine(before, term("i"))));
        });
      });
  if (plan_.chain > 1) PrintLookBack(scan);
  out_.Bind(scan, ScanTerm(scan, "step", "e"));
}

// The block has scanned its one tile from nothing, and now adds what lies before it in the row.
void PassPrinter::PrintLookBack(ValueId scan) {
  const Value& value = program_[scan];
  Dialect& dialect = out_.dialect();
  const auto combine = [&](const std::string& a, const std::string& b) {
    return PrintCombination(dialect, value.combiner, value.type, a, b).text;
  };
  const int chain =
      out_.storage().AddScratch("chain", {DType::kI64, {plan_.stage.frame.rows, plan_.chain}});
  out_.storage().tensors[chain].growth = plan_.per_slice * plan_.chain;
  out_.storage().tensors[chain].zeroed = true;
  dialect.Use("look_back");
  const std::string before = out_.Fresh("earlier_parts");
  const std::string combined = combine("a", "b");
  const std::string neutral = PrintNeutral(dialect, value.combiner, value.type).text;
  out_.Line(
      fmt::format("const {0} {1} = look_back<{0}>({2} + row * PARTS, part, {3}, {4}, []({0} a, {0} "
                  "b) {{ return {5}; }});",
                  dialect.Type(value.type), before, out_.Parameter(chain, true), scans_[scan].carry,
                  neutral, combined));
  const std::string term = ScanTerm(scan, "step", "e");
  out_.Repeat("step", plan_.steps, "STEPS", [&] {
    out_.Repeat("e", plan_.vector, "VECTOR",
                [&] { out_.Line(fmt::format("{} = {};", term, combine(before, term))); });
  });
}

}  // namespace landrace
