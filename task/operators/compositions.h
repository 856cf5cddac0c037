// Compositions that several families of operators use. The generator recognises these exact forms.
#pragma once

#include <vector>

#include "task/call.h"

namespace landrace::front {

// An explicit cast, which fixes the type of an output.
Tensor CastTo(const Tensor& x, DType dtype);
// The same if the call has a `dtype`, and otherwise x.
Tensor CastIfAsked(const Call& call, const Tensor& x);

Tensor Sigmoid(const Tensor& x);
Tensor Softplus(const Tensor& x);  // log(1 + exp(x)), with no overflow.
Tensor XLogY(const Tensor& x, const Tensor& y);

// log(sum(exp(x - peak))), where `peak` is x's maximum over the axes.
Tensor LogSumShifted(const Tensor& x, const Tensor& peak, const std::vector<int>& axes);
Tensor Softmax(const Tensor& x, int axis);
Tensor LogSoftmax(const Tensor& x, int axis);
Tensor Variance(const Tensor& x, const std::vector<int>& axes, double correction);
Tensor VectorNorm(const Tensor& x, double order, const std::vector<int>& axes);

// The sum of a * b, broadcast, over axes that stay with size 1. The call's `allow_tf32`, if given,
// overrides the task's precision.
Tensor Contracted(const Call& call, const Tensor& a, const Tensor& b, const std::vector<int>& axes);

}  // namespace landrace::front
