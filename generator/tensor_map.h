// An operand that Hopper's copy engine (TMA) can read as it lies in a tensor.
#pragma once

#include <array>
#include <optional>

#include "generator/product_axes.h"
#include "generator/term_formats.h"

namespace landrace {

struct TensorMap {
  int tensor = 0;
  DType dtype = DType::kF32;
  int64_t start = 0;    // Of the first term of the first row, in elements.
  bool turned = false;  // Rows are adjacent in memory, where otherwise terms are.
  // The adjacent axis, the other of the two, and two of the batch. Strides count bytes.
  std::array<int64_t, 4> extents = {1, 1, 1, 1};
  std::array<int64_t, 3> strides = {16, 16, 16};
  std::array<Index, 2> batch;  // The places on the last two, by kBandVariable.
  // The tensor cores cannot read it as it arrives, so it passes through registers. Only a product's
  // rows can.
  bool held = false;

  int64_t BoxWidth() const { return 128 / ByteSize(dtype); }
};

// For `factor`, which is that side of a product in the stage, and is to be multiplied in `format`.
std::optional<TensorMap> FindTensorMap(const Stage& stage, ValueId factor, const ProductAxes& axes,
                                       int side, const Storage& storage, TermFormat format);

}  // namespace landrace
