// Prints how a block multiplies two tiles. The text may use `thread`,
// THREADS, ROWS and COLUMNS.
#pragma once

#include <string>

#include "generator/kernel_writer.h"
#include "generator/product_plan.h"

namespace landrace {

// Declares a lambda for one step of the tensor cores. With wgmma it makes this many columns.
void PrintTensorInstruction(KernelWriter& out, const std::string& name, Engine engine,
                            TermFormat format, int64_t columns, bool rows_in_registers);

class EnginePrinter {
 public:
  EnginePrinter(KernelWriter& out, const ProductPlan& plan) : out_(out), plan_(plan) {}

  void DeclareSums();
  // The arguments point to the tiles. Their work may go on in the background until Finish.
  void Start(const std::string& rows, const std::string& columns);
  void Finish();
  // After the last turn.
  void Drain();

 private:
  void PrintFma(const std::string& rows, const std::string& columns);
  int64_t sums() const { return plan_.operands[0].tile * plan_.operands[1].tile / plan_.threads; }

  KernelWriter& out_;
  const ProductPlan& plan_;
};

}  // namespace landrace
