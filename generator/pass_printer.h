// Prints one pass of a Fold kernel over the thread's part of its row.
#pragma once

#include <list>
#include <map>
#include <set>
#include <string>

#include "generator/accumulator.h"
#include "generator/vector_printer.h"

namespace landrace {

// The kernel has declared `row`, `lane`, `thread`, and with several parts `start` and `end`.
class PassPrinter {
 public:
  // Declares the memory in which the row stays. `live` is the condition for storing.
  PassPrinter(KernelWriter& out, VectorPrinter& vectors, const FoldPlan& plan, std::string live);

  // `accumulators` has one for each of the pass's folds. `carries` gives, for each scan that
  // continues from other blocks, the combination of all before.
  void Print(const Pass& pass, std::list<Accumulator>& accumulators,
             const std::map<ValueId, std::string>& carries);

 private:
  struct ScanState {
    std::string carry;
    std::string terms;
  };

  void StartCopies();
  void ForEachTile(const KernelWriter::Body& body);
  void ForEachStep(const KernelWriter::Body& body);
  std::string SharedSlot() const;
  void HoistRowValues(const Pass& pass);
  void LoadStreams(const std::set<int>& patches, std::map<int, PackArray>& loaded);
  void PrintPhase(const Phase& phase, std::list<Accumulator>& accumulators,
                  const std::map<int, PackArray>& loaded);
  void DeclareScanTerms(ValueId scan);
  void PrintScan(ValueId scan);
  void PrintLookBack(ValueId scan);
  std::string ScanTerm(ValueId scan, const std::string& step, const std::string& element) const;

  KernelWriter& out_;
  VectorPrinter& vectors_;
  const FoldPlan& plan_;
  const Program& program_;
  std::string live_;
  std::map<int, PackArray> kept_;
  std::set<int> filled_;  // The kept patches that an earlier pass has loaded.

  std::map<ValueId, ScanState> scans_;
};

}  // namespace landrace
