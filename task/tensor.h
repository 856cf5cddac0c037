// Tensors with PyTorch's broadcasting and type promotion: the language that operators are written
// in. Each operation adds nodes to a GraphBuilder, or throws a Mistake.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "task/graph_builder.h"

namespace landrace::front {

// A node of a graph, or a plain number, which has no graph and is a bool, an i64 or an f64.
struct Tensor {
  // NOLINTBEGIN(google-explicit-constructor)
  Tensor(double value = 0) : number(value), number_type(DType::kF64) {}
  Tensor(int64_t value) : number(value), number_type(DType::kI64) {}
  Tensor(int value) : Tensor(int64_t{value}) {}
  // NOLINTEND(google-explicit-constructor)
  Tensor(const Scalar& value, DType type) : number(value), number_type(type) {}
  Tensor(GraphBuilder& builder, NodeId node) : graph(&builder), id(node), is_scalar(false) {}

  bool is_number() const { return graph == nullptr; }
  DType dtype() const { return is_number() ? number_type : (*graph)[id].type.dtype; }
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size(int axis) const { return shape()[axis]; }
  std::string Describe() const;  // "f32[8, 128]", or the number.

  GraphBuilder* graph = nullptr;
  NodeId id = 0;
  Scalar number;
  DType number_type = DType::kF64;
  bool is_scalar = true;  // Made of numbers and scalar inputs, which do not widen a tensor.
  bool is_cast = false;   // Nothing but views has followed an explicit cast.
};

// The type that the tensor would be stored in as an output.
DType OutputType(const Tensor& x);
// The type in which an operation on all of these works.
DType CommonType(std::span<const Tensor> operands);
bool IsInteger(DType dtype);

Tensor Full(GraphBuilder& graph, const Shape& shape, const Scalar& value, DType dtype);
// 0, 1, 2, ... along one axis of a tensor of this rank, whose other sizes are 1.
Tensor Positions(GraphBuilder& graph, int64_t size, int axis = 0, int rank = 1);

Tensor Convert(const Tensor& x, DType dtype);
// To the type of intermediates: f16 and bf16 widen; and the second makes every type floating.
Tensor Widened(const Tensor& x);
Tensor Floating(const Tensor& x);

Tensor Apply(Op op, const Tensor& a);
Tensor Apply(Op op, const Tensor& a, const Tensor& b);
Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b);
// Python's **, // and %.
Tensor Power(const Tensor& base, const Tensor& exponent);
Tensor FloorDivide(const Tensor& a, const Tensor& b);
Tensor Remainder(const Tensor& a, const Tensor& b);

Tensor operator-(const Tensor& a);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
Tensor Exp(const Tensor& x);
Tensor Log(const Tensor& x);
Tensor Abs(const Tensor& x);
Tensor Min(const Tensor& a, const Tensor& b);
Tensor Max(const Tensor& a, const Tensor& b);
Tensor Less(const Tensor& a, const Tensor& b);
Tensor Equal(const Tensor& a, const Tensor& b);
Tensor IsNan(const Tensor& x);
Tensor IsFinite(const Tensor& x);

// These keep the reduced axes. Integers are summed and multiplied as i64.
Tensor Reduced(Combiner combiner, const Tensor& x, const std::vector<int>& axes);
Tensor Sum(const Tensor& x, const std::vector<int>& axes);
Tensor Mean(const Tensor& x, const std::vector<int>& axes);
Tensor Scanned(Combiner combiner, const Tensor& x, int axis);

std::vector<int> AxisRange(int first, int end);
int64_t CountAlong(const Tensor& x, const std::vector<int>& axes);

}  // namespace landrace::front
