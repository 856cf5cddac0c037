// Prints how a block multiplies two tiles, and where its sums are. The text may use `thread`,
// THREADS, ROWS and COLUMNS.
#pragma once

#include <string>

#include "generator/kernel_writer.h"
#include "generator/product_plan.h"

namespace landrace {

class EnginePrinter {
 public:
  EnginePrinter(KernelWriter& out, const ProductPlan& plan) : out_(out), plan_(plan) {}

  void DeclareSums();
  // The arguments point to the tiles. Their work may go on in the background until Finish.
  void Start(const std::string& rows, const std::string& columns);
  void Finish();
  // Writes the sums to `tile_memory`, in lines of the plan's SumStride.
  void Spill();

 private:
  void PrintInstruction();
  void PrintFma(const std::string& rows, const std::string& columns);
  int64_t sums() const { return plan_.operands[0].tile * plan_.operands[1].tile / plan_.threads; }

  KernelWriter& out_;
  const ProductPlan& plan_;
};

}  // namespace landrace
