// The operations of task/graph.h on single values, for the interpreter and for constant folding.
#pragma once

#include "task/graph.h"

namespace landrace::scalar {

// Op::kCast.
Scalar Cast(const Scalar& value, DType dtype);

// `dtype` is the result's type. Operands that the operation does not take are ignored.
Scalar Apply(Op op, DType dtype, const Scalar& a, const Scalar& b = {}, const Scalar& c = {});

// The least or the greatest value of a type: an infinity for a floating one.
Scalar Lowest(DType dtype);
Scalar Highest(DType dtype);

}  // namespace landrace::scalar
