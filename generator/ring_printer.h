// Prints a ring of slots that Hopper's copy engine fills with the tiles of later turns. No barrier
// joins the block's warps from turn to turn. The text may use `thread`, `band`,
// `tile_memory`, THREADS and TURNS.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "generator/engine_printer.h"

namespace landrace {

// For an operand that has a tensor map, adds the map's scratch and the kernel that writes it, and
// gives the former.
int PrintTensorMap(const OperandPlan& operand, const std::string& product, const std::string& role,
                   Storage& storage, Dialect& dialect, std::vector<PrintedKernel>& kernels);

class RingPrinter {
 public:
  // `scratch` has each operand's packed tiles or its map. A computed operand is not the ring's.
  RingPrinter(KernelWriter& out, const ProductPlan& plan, std::array<int, 2> scratch)
      : out_(out), plan_(plan), scratch_(scratch) {}

  // Declares the ring, and starts to fill it.
  void Open();
  // One turn, in which `start` starts the engine once the tiles have arrived.
  void PrintTurn(EnginePrinter& engine, const KernelWriter::Body& start);

 private:
  void CopyRun(int side);
  void CopyBoxes(int side);

  KernelWriter& out_;
  const ProductPlan& plan_;
  std::array<int, 2> scratch_;
};

}  // namespace landrace
