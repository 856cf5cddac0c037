// Sees a convolution in a product: one operand, the image, is read at the sum of a pixel and a tap.
#pragma once

#include <optional>
#include <vector>

#include "generator/product_axes.h"

namespace landrace {

// Along one axis of the results, the image is read at pixel * stride + tap * dilation.
struct HaloAxis {
  AxisGroup kept;    // The axis's variable, if it has more than one window.
  AxisGroup window;  // Those within a window of a later reduction; their extents are powers of two.
  AxisGroup tap;     // The variable of the terms that goes with it, if any.
  int64_t stride = 1;
  int64_t dilation = 1;
  bool reversed = false;  // Taps count down, as those of a transposed convolution do.

  int64_t pixels() const { return kept.size() * window.size(); }
  int64_t reach() const { return dilation * (tap.size() - 1); }
  // Adds what each variable is where the image is read at `place`.
  void Place(const Index& place, std::map<int, Index>& replacements) const;
};

struct HaloAxes {
  int side = 0;                // The image's.
  std::vector<HaloAxis> axes;  // The last is the fastest.
  AxisGroup channels;          // The terms that are not taps.
  Stage image;                 // Its one store gives the factor, over all these and the batch.

  bool grows = false;  // Along the first axis, on which a box therefore has one pixel.

  int64_t taps() const;
};

std::optional<HaloAxes> FindHaloAxes(const Stage& stage, ValueId loop, const ProductAxes& product);

}  // namespace landrace
