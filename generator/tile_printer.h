// Prints how a block gets one tile of one operand of a product. The text may use `thread`, `band`
// for the batch, and THREADS.
#pragma once

#include <map>
#include <string>

#include "generator/operand_plan.h"
#include "generator/vector_printer.h"

namespace landrace {

// An unrolled loop whose counter exists even for a count of 1.
void PrintUnrolled(KernelWriter& out, const std::string& counter, const std::string& count,
                   const KernelWriter::Body& body);

// Declares THREADS and `thread`.
void OpenTileKernel(KernelWriter& out, int64_t threads);

// Declares `tile_memory`.
void DeclareTileMemory(KernelWriter& out, bool cuda, int64_t words);

class TilePrinter {
 public:
  using BoxBody = std::function<void(const std::string& inside)>;

  // `tile` is the text of the block's tile number on this side.
  TilePrinter(KernelWriter& out, const OperandPlan& operand, std::string tile)
      : out_(out), operand_(operand), tile_(std::move(tile)), vectors_(out, operand_) {}
  virtual ~TilePrinter() = default;

  // Declares registers in the current scope, for Fetch to fill and for Stash to use up. `turn`
  // numbers the tile along the terms, and `to` is a pointer to its first word.
  void DeclareRegisters();
  void Fetch(const std::string& turn);
  void Stash(const std::string& turn, const std::string& to);

  // For an operand that is copied, or packed in `scratch`. It only starts the transfer, where the
  // device can copy in the background.
  void StartCopy(int scratch, const std::string& turn, const std::string& to);

 private:
  virtual void ForEachBox(const std::string& turn, const BoxBody& body);
  void FetchDirectly(ValueId id, const std::string& inside);
  void Copy(const std::string& turn, const std::string& to);
  void CopyPacked(int scratch, const std::string& turn, const std::string& to);
  void PrintTerms(const std::string& inside);
  virtual std::string PlaceOfPart() const;
  std::string CopyOfPart(const std::string& to, const std::string& from);
  std::string Held(ValueId load) const;

  KernelWriter& out_;
  const OperandPlan& operand_;
  std::string tile_;
  VectorPrinter vectors_;
  std::map<int, PackArray> patches_;
  std::map<ValueId, std::string> scattered_;  // Registers for the loads that have no patch.
};

// For a packed operand, adds its scratch and the kernel that fills it, and gives the former.
int PrintPacking(const OperandPlan& operand, const std::string& product, const std::string& role,
                 Storage& storage, Dialect& dialect, std::vector<PrintedKernel>& kernels);

}  // namespace landrace
