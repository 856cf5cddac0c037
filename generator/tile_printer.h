// Prints how a block gets one tile of one operand of a product. The text may use `thread`, `band`
// for the batch, and THREADS.
#pragma once

#include <map>
#include <string>

#include "generator/product_plan.h"
#include "generator/vector_printer.h"

namespace landrace {

// An unrolled loop whose counter exists even for a count of 1.
void PrintUnrolled(KernelWriter& out, const std::string& counter, const std::string& count,
                   const KernelWriter::Body& body);

class TilePrinter {
 public:
  // `tile` is the text of the block's tile number on this side.
  TilePrinter(KernelWriter& out, const ProductPlan& plan, int side, std::string tile)
      : out_(out),
        plan_(plan),
        operand_(plan.operands[side]),
        side_(side),
        tile_(std::move(tile)),
        vectors_(out, operand_) {}

  // Declares registers in the current scope, for Fetch to fill and for Stash to use up. `turn`
  // numbers the tile along the terms, and `to` is a pointer to its first word.
  void DeclareRegisters();
  void Fetch(const std::string& turn);
  void Stash(const std::string& turn, const std::string& to);

  // These only start the transfer, where the device can copy in the background.
  void Copy(const std::string& turn, const std::string& to);
  void CopyPacked(int scratch, const std::string& turn, const std::string& to);

 private:
  void ForEachBox(const std::string& turn, const std::function<void(std::string inside)>& body);
  void PrintTerms(const std::string& inside);
  std::string PlaceOfPart() const;
  std::string CopyOfPart(const std::string& to, const std::string& from);
  std::string Held(ValueId load) const;

  KernelWriter& out_;
  const ProductPlan& plan_;
  const OperandPlan& operand_;
  int side_;
  std::string tile_;
  VectorPrinter vectors_;
  std::map<int, PackArray> patches_;
  std::map<ValueId, std::string> scattered_;  // Registers for the loads that have no patch.
};

}  // namespace landrace
