// Prints how a block multiplies two tiles. The text may use `thread`,
// THREADS, ROWS and COLUMNS.
#pragma once

#include <string>

#include "generator/kernel_writer.h"
#include "generator/product_plan.h"

namespace landrace {

// Declares a lambda for one step of the tensor cores. With wgmma it makes this many columns.
void PrintTensorInstruction(KernelWriter& out, const std::string& name, Engine engine,
                            TermFormat format, int64_t columns, bool rows_in_registers,
                            std::array<bool, 2> turned = {});

// Declares a block's place, its tile's extents, TURNS and `tile_memory`.
void PlaceTile(KernelWriter& out, const ProductPlan& plan);
// A pointer to the slot that an operand has in this turn.
std::string SlotOf(const ProductPlan& plan, int side, const std::string& turn);

class EnginePrinter {
 public:
  EnginePrinter(KernelWriter& out, const ProductPlan& plan) : out_(out), plan_(plan) {}

  void DeclareSums();
  // Starts on the tiles of `turn`. The work may go on in the background until Finish.
  void Start();
  // With wgmma, for rows that a function finds, and a pointer to the columns.
  void StartSteps(const std::string& rows, const std::string& columns, int64_t steps);
  // `released` runs as soon as a slot has been read: this turn's, or the last's if they overlap.
  void Finish(const KernelWriter::Body& released = nullptr);
  // After the last turn.
  void Drain();

 private:
  void HoldRows();
  void PrintFma(const std::string& rows, const std::string& columns);
  const char* Sums() const { return plan_.flushes ? "tile_fresh" : "tile_sums"; }
  const char* Correction() const {
    return plan_.format == TermFormat::kSplitMixed ? "tile_correct" : "tile_instruction";
  }
  int64_t SumCount() const {
    return plan_.operands[0].tile * plan_.operands[1].tile / plan_.threads;
  }

  KernelWriter& out_;
  const ProductPlan& plan_;
};

}  // namespace landrace
