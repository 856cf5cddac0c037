// Prints a stage's scalar program: a value is computed where it is first needed in a scope.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "generator/kernel_writer.h"
#include "generator/layout.h"

namespace landrace {

class ValuePrinter {
 public:
  ValuePrinter(KernelWriter& out, const Layout& layout);

  Expression Print(ValueId id);
  // As Print, but the result is a name or a literal, and so may be repeated.
  std::string PrintNamed(ValueId id);
  Expression Print(const Index& index);
  // Empty if the mask always holds.
  std::string PrintMask(const std::vector<Index>& mask);
  // Computes now whatever `roots` need that does not vary with `inner`.
  void Hoist(const std::vector<ValueId>& roots, VariableSet inner);

  // `body` for each value of a loop's counter.
  void Loop(int counter, int64_t trips, bool unrolled, const KernelWriter::Body& body);

  // Writes one element, converting from `type`.
  void PrintStore(int tensor, const std::string& address, const Expression& value, DType type);
  Expression Converted(const Expression& value, DType from, DType to);

  // The patches that are in registers. A load from any other goes to memory.
  std::map<int, PackArray> loaded;

 private:
  Expression Compute(ValueId id);
  Expression PrintLoad(ValueId id);
  Expression PrintLoop(const Value& loop);
  Expression Declare(ValueId id, const Expression& expression);
  std::string VariableName(int variable);

  KernelWriter& out_;
  const Layout& layout_;
  const Program& program_;
  std::vector<int> uses_;
};

}  // namespace landrace
