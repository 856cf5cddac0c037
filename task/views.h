// Rearrangements of a tensor, each of which becomes a View. Axes are already in range.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "task/tensor.h"

namespace landrace::front {

std::string ShapeText(const Shape& shape);  // "[8, 128]"

// The variables of a new tensor's axes. Refuses a shape whose positions could overflow.
std::vector<Index> NewAxes(const Shape& shape);

// x[index] at each position of `shape`, or `fill` where that is outside x or `mask` is negative.
Tensor Read(const Tensor& x, const Shape& shape, std::vector<Index> index, const Scalar& fill = 0.0,
            std::vector<Index> mask = {});

// As Read, but axis axes[k] of x is indexed by the elements of indices[k], which broadcasts to
// `shape`. An index outside the axis gives 0.
Tensor Gather(const Tensor& x, const Shape& shape, std::vector<Index> index,
              const std::vector<int>& axes, const std::vector<Tensor>& indices);
// PyTorch's gather.
Tensor GatherAlong(const Tensor& x, int axis, const Tensor& indices);

// True where every entry of `mask` is >= 0.
Tensor Region(GraphBuilder& graph, const Shape& shape, std::vector<Index> mask);

Shape BroadcastShape(std::span<const Tensor> operands);
Tensor BroadcastTo(const Tensor& x, const Shape& shape);
Tensor Reshape(const Tensor& x, const Shape& shape);
Tensor Unsqueeze(const Tensor& x, int axis);
Tensor Squeeze(const Tensor& x, const std::vector<int>& axes);
Tensor Permute(const Tensor& x, const std::vector<int>& order);
Tensor Transpose(const Tensor& x, int a, int b);
Tensor Slice(const Tensor& x, int axis, int64_t start, int64_t count, int64_t step = 1);
Tensor Concatenate(const std::vector<Tensor>& parts, int axis);

// A vector of size `x.size(axis)`, shaped to broadcast along that axis of x.
Tensor AlongAxis(const Tensor& vector, const Tensor& x, int axis);

}  // namespace landrace::front
