#include "generator/halo_box.h"

#include <algorithm>
#include <functional>
#include <map>

#include "generator/gene_reader.h"

namespace landrace {

std::vector<HaloBox> HaloBox::Choices(const HaloAxes& halo, int64_t rows) {
  const size_t last = halo.axes.size() - 1;
  std::map<int64_t, HaloBox> best;
  Shape pixels(halo.axes.size());
  const auto consider = [&] {
    size_t strip_axis = last;
    while (pixels[strip_axis] < (strip_axis == last ? 64 : 8)) {
      if (strip_axis-- == 0) return;
    }
    const HaloBox box(halo, pixels, strip_axis);
    const auto [known, added] = best.emplace(pixels[last], box);
    if (box.Cost() < known->second.Cost()) known->second = box;
  };
  const std::function<void(size_t, int64_t)> deal = [&](size_t axis, int64_t left) {
    const HaloAxis& each = halo.axes[axis];
    const int64_t most = std::min(left, std::max<int64_t>(8, NextPowerOfTwo(each.pixels())));
    for (pixels[axis] = std::max<int64_t>(each.window.size(), axis == last ? 8 : 1);
         pixels[axis] <= most; pixels[axis] *= 2) {
      if (axis < last) deal(axis + 1, left / pixels[axis]);
      if (axis == last && pixels[axis] == left) consider();
    }
  };
  deal(0, rows);
  std::vector<HaloBox> boxes;
  boxes.reserve(best.size());
  for (const auto& [width, box] : best) boxes.push_back(box);
  return boxes;
}

Shape HaloBox::Counts() const {
  Shape counts;
  for (size_t i = 0; i < pixels_.size(); ++i)
    counts.push_back(CeilDiv(halo_->axes[i].pixels(), pixels_[i]));
  return counts;
}

Shape HaloBox::Spans() const {
  Shape spans;
  for (size_t i = 0; i < pixels_.size(); ++i) {
    const HaloAxis& axis = halo_->axes[i];
    spans.push_back(axis.stride * (pixels_[i] + axis.reach() / axis.stride));
  }
  return spans;
}

// A narrow box loads and stores in short pieces.
double HaloBox::Cost() const {
  const int64_t rows = ElementCount(pixels_);
  const int64_t each = 4 * (rows + 4 * rows / pixels_.back()) + places();
  return static_cast<double>(ElementCount(Counts())) * static_cast<double>(each) / 4;
}

std::vector<Index> HaloBox::ImagePlace(const Index& box, const Index& place) const {
  const Shape spans = Spans();
  const std::vector<Index> corner = Unflatten(box, Counts());
  std::vector<Index> at = Unflatten(place, spans);
  for (size_t i = 0; i < at.size(); ++i) {
    const int64_t stride = halo_->axes[i].stride;
    const int64_t phase = spans[i] / stride;
    at[i] = (corner[i] * pixels_[i] + at[i] % phase) * stride + at[i] / phase;
  }
  return at;
}

std::vector<Index> HaloBox::PixelOf(const Index& row) const {
  if (strip_axis_ == pixels_.size() - 1) return Unflatten(row, pixels_);
  Shape strips = pixels_;
  strips[strip_axis_] /= 8;
  strips.back() /= 8;
  std::vector<Index> at = Unflatten(row / 64, strips);
  at[strip_axis_] = at[strip_axis_] * 8 + row % 64 / 8;
  at.back() = at.back() * 8 + row % 8;
  return at;
}

Index HaloBox::StartOfTap(const Index& tap) const {
  const Shape spans = Spans();
  std::vector<Index> at = Unflatten(tap, TapShape(*halo_));
  for (size_t i = 0; i < at.size(); ++i) {
    const HaloAxis& axis = halo_->axes[i];
    const Index place = at[i] * axis.dilation;
    at[i] = place % axis.stride * (spans[i] / axis.stride) + place / axis.stride;
  }
  return Flatten(at, spans);
}

Shape TapShape(const HaloAxes& halo) {
  Shape taps;
  for (const HaloAxis& axis : halo.axes) taps.push_back(axis.tap.size());
  return taps;
}

}  // namespace landrace
