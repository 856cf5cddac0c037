// The pixels that a block of the halo form makes, and where their image lies in shared memory.
#pragma once

#include <vector>

#include "generator/halo_axes.h"

namespace landrace {

// A box has a power of two of pixels on each axis. Along one with a stride, the places of one phase
// lie together, so that a tap reads adjacent places for adjacent pixels.
//
// A flat box goes on from each line of the image to the next, and so has the last two axes as one.
// The product then has rows that are no pixel, where a line's halo lies.
class HaloBox {
 public:
  // All of `rows` rows that wgmma can read. `halo` outlives them.
  static std::vector<HaloBox> Choices(const HaloAxes& halo, int64_t rows);

  const Shape& pixels() const { return pixels_; }
  bool flat() const { return run_ > 0; }
  // The pixels that it covers on the last axis, or on the last two if it is flat.
  int64_t width() const { return flat() ? run_ : pixels_.back(); }
  // How many boxes cover each axis.
  Shape Counts() const;
  // The halo's extents.
  Shape Spans() const;
  int64_t places() const { return ElementCount(Spans()); }

  // On each axis, where the image is read for this place in the halo of this box.
  std::vector<Index> ImagePlace(const Index& box, const Index& place) const;
  // Where this row of the product lies on each axis of the box.
  std::vector<Index> PlaceOfRow(const Index& row) const;
  // In a flat box: the rows before this place that are no pixel, and whether it is one itself.
  std::pair<Index, Index> GapsBefore(const Index& box, const Index& place) const;
  // The place that the first tap reads for this row.
  Index StartOfRow(const Index& row) const { return Flatten(PlaceOfRow(row), Spans()); }
  // What this tap adds to that. Taps count in the order of their places in the image.
  Index StartOfTap(const Index& tap) const;

 private:
  HaloBox(const HaloAxes& halo, Shape pixels, size_t strip_axis, int64_t run)
      : halo_(&halo), pixels_(std::move(pixels)), strip_axis_(strip_axis), run_(run) {}

  const HaloAxis& line() const { return halo_->axes.back(); }
  const HaloAxis& lines() const { return halo_->axes[halo_->axes.size() - 2]; }
  int64_t pitch() const { return line().pixels() + line().reach(); }
  Index FirstPixel(const Index& box) const { return box % Counts().back() * run_; }

  const HaloAxes* halo_;
  Shape pixels_;
  size_t strip_axis_;  // A strip is eight times eight adjacent pixels, which follow along this.
  int64_t run_;
};

// The extents of the taps on each axis.
Shape TapShape(const HaloAxes& halo);

}  // namespace landrace
