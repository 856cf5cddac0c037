// The operator graph: what a task computes. task/interpreter.h defines its meaning.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "task/index.h"
#include "task/types.h"

namespace landrace {

using NodeId = int;

// Scalar operations. Floating ones follow C's, except where a comment says otherwise. Integers
// wrap around.
enum class Op {  // clang-format off
  // Floating operand and result.
  kExp, kExpm1, kLog, kLog1p, kSqrt, kRsqrt, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh,
  kTanh, kErf, kErfc, kFloor, kCeil, kTrunc,
  kRound,  // Halves go to the even neighbour.
  kDiv, kPow, kAtan2, kFmod,
  // Floating or integer.
  kNeg, kAbs, kAdd, kSub, kMul,
  kMin, kMax,  // NaN wins.
  // Integer. The first two are Python's // and %, and give 0 for a divisor of 0. A shift uses its
  // count modulo the type's width.
  kFloorDiv, kMod, kShiftLeft, kShiftRight,
  // Integer (bitwise) or bool (logical).
  kNot, kAnd, kOr, kXor,
  // Operands of one type, and a bool result.
  kLess, kLessEqual, kEqual, kNotEqual,
  kWhere,  // A bool, then two values of the result's type.
  // To the node's type: to nearest for a float, != 0 for a bool. From a float to an integer it
  // truncates and saturates, and NaN gives 0.
  kCast,
};  // clang-format on

std::string_view OpName(Op op);  // "exp", "floor_div": stable, as the protos hold it.

// Min and max let NaN win. An arg-reduction gives the i64 position of the first extreme, or of the
// first NaN, counted row-major over the reduced axes.
enum class Combiner { kSum, kProduct, kMin, kMax, kArgMin, kArgMax };

constexpr bool IsArgCombiner(Combiner combiner) {
  return combiner == Combiner::kArgMin || combiner == Combiner::kArgMax;
}

std::string_view CombinerName(Combiner combiner);  // "sum", "argmax"

// One of the task's inputs. A scalar input has an empty shape.
struct Input {
  int position = 0;  // In Task::inputs.
};

// The same value at every index, in any shape.
struct Constant {
  Scalar value;
};

// 0, 1, 2, ... as a rank-1 i64 tensor.
struct Iota {};

// Operands have the node's shape. Only a cast takes or gives f16 or bf16, and operands never
// differ in type, so broadcasts and promotions are nodes of their own.
struct Map {
  Op op = Op::kAdd;
};

// Reads operands[0] at a computed index: broadcast, permute, reshape, slice, pad, window, gather.
// A view may be far larger than its source, so it is read through and never stored whole.
//
// Variables 0 .. rank - 1 are this node's axes. Each further operand k = 1, 2, ... is an integer
// tensor of this node's shape, whose element is variable rank + k - 1; where that lies outside
// 0 .. gather_extents[k - 1] - 1, the result is `fill`.
struct View {
  std::vector<Index> index;  // One for each axis of the source; in range wherever the mask holds.
  std::vector<Index> mask;   // The source is read where all are >= 0.
  std::vector<int64_t> gather_extents;
  Scalar fill;
};

// The reduced axes stay, with size 1. The operand is never f16, bf16 or bool.
struct Reduce {
  Combiner combiner = Combiner::kSum;
  std::vector<int> axes;  // Ascending, and not empty.
};

// An inclusive scan by sum, product, min or max. The operand is never f16, bf16 or bool.
struct Scan {
  Combiner combiner = Combiner::kSum;
  int axis = 0;
};

// The sum over `axes` of the product of two operands of one shape and of the node's type, which
// are usually views. The axes stay, with size 1.
struct Contract {
  std::vector<int> axes;  // Ascending, and not empty.
  bool allow_tf32 = false;
};

struct Node {
  std::variant<Input, Constant, Iota, Map, View, Reduce, Scan, Contract> kind;
  TensorType type;
  std::vector<NodeId> operands;  // Earlier nodes.
  std::string name;              // What the task called it, if anything. Not unique.

  // Null unless the node is of that kind.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
};

// In topological order. Equal nodes are merged, and every node but an input feeds an output.
using Graph = std::vector<Node>;

// The axes that a Reduce, Contract or Scan runs along; empty for any other node.
std::vector<int> FoldedAxes(const Node& node);

}  // namespace landrace
