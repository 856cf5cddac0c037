// What an expression in `compute` stands for.
#pragma once

#include <string>
#include <vector>

#include "task/tensor.h"

namespace landrace::front {

// What task/kept_axes.h knows of a value that comes from a reduction with no `keepdim`.
struct KeptAxes {
  Shape source;               // Of what was reduced, or empty for any other value.
  bool was_assigned = false;  // It has passed through a variable since.
};

struct Value {
  enum class Kind {
    kNone,
    kTensor,  // Or a number.
    kText,
    kDType,
    kList,
    kPair,   // The values and indices that `max` gives. Where a tensor is wanted, it is the values.
    kSlice,  // Start, stop and step.
    kEllipsis,
  };

  Value(Kind of_kind = Kind::kNone) : kind(of_kind) {}        // NOLINT(google-explicit-constructor)
  Value(const Tensor& x) : kind(Kind::kTensor), tensor(x) {}  // NOLINT(google-explicit-constructor)
  // Refuses a list that is too long or too deep.
  static Value Sequence(std::vector<Value> members, Kind of_kind = Kind::kList);
  static Value Text(std::string characters);
  static Value Type(DType type);
  static Value Bool(bool truth) { return Tensor(int64_t{truth}, DType::kBool); }

  bool is_number() const { return kind == Kind::kTensor && tensor.is_number(); }
  bool is_integer() const { return is_number() && tensor.dtype() == DType::kI64; }
  bool is_sequence() const { return kind == Kind::kList || kind == Kind::kPair; }
  std::string Describe() const;

  // Each throws a Mistake for any other kind of value.
  const Tensor& AsOperand() const;
  Tensor AsTensor(GraphBuilder& graph) const;  // A number becomes a tensor with no axes.
  int64_t AsInteger() const;
  bool AsTruth() const;

  Kind kind;
  Tensor tensor;
  std::string text;
  DType dtype = DType::kF32;
  std::vector<Value> items;
  bool is_tuple = false;  // As an index, a tuple is one index for each axis.
  bool is_whole = false;  // A floating number such as 1e3, which may also stand for a size.
  KeptAxes kept;
  int weight = 1;  // How many values it holds, with itself.
};

// Counts a negative axis from the end, and refuses one that is out of range.
int ResolveAxis(int64_t axis, int rank);

// x[items], and a copy of x in which that part is `part`.
Value Subscript(GraphBuilder& graph, const Value& x, const std::vector<Value>& items);
Tensor WithPart(const Tensor& x, const std::vector<Value>& items, const Tensor& part);

}  // namespace landrace::front
