// The box of pixels that a block of the halo form makes, and where its image lies in shared memory.
#pragma once

#include <vector>

#include "generator/halo_axes.h"

namespace landrace {

// Along an axis with a stride, the places of one phase lie together, so that a tap reads adjacent
// places for adjacent pixels.
class HaloBox {
 public:
  // Those of `rows` pixels that wgmma can read: for each width the best, and the narrowest first.
  static std::vector<HaloBox> Choices(const HaloAxes& halo, int64_t rows);

  const Shape& pixels() const { return pixels_; }
  // How many boxes cover each axis.
  Shape Counts() const;
  // The halo's extents.
  Shape Spans() const;
  int64_t places() const { return ElementCount(Spans()); }
  // Of all boxes, in the time that one pixel's products take. It is a guess.
  double Cost() const;

  // On each axis, where the image is read for this place in the halo of this box.
  std::vector<Index> ImagePlace(const Index& box, const Index& place) const;
  // The pixel on each axis that is this row of the product.
  std::vector<Index> PixelOf(const Index& row) const;
  // The place that the first tap reads for this row.
  Index StartOfRow(const Index& row) const { return Flatten(PixelOf(row), Spans()); }
  // What this tap adds to that. Taps count in the order of their places in the image.
  Index StartOfTap(const Index& tap) const;

 private:
  HaloBox(const HaloAxes& halo, Shape pixels, size_t strip_axis)
      : halo_(&halo), pixels_(std::move(pixels)), strip_axis_(strip_axis) {}

  const HaloAxes* halo_;
  Shape pixels_;
  size_t strip_axis_;  // A strip is eight times eight adjacent pixels, which follow along this.
};

// The extents of the taps on each axis.
Shape TapShape(const HaloAxes& halo);

}  // namespace landrace
