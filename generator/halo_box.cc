#include "generator/halo_box.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "generator/gene_reader.h"

namespace landrace {

namespace {

bool CanBeFlat(const HaloAxes& halo) {
  const auto plain = [](const HaloAxis& axis) {
    return axis.stride == 1 && axis.window.size() == 1;
  };
  return halo.axes.size() > (halo.grows ? 2U : 1U) &&
         std::all_of(halo.axes.end() - 2, halo.axes.end(), plain);
}

// The pixels that fit `rows` wherever they start. A multiple of 8 keeps their stores aligned.
int64_t FlatRun(const HaloAxes& halo, int64_t rows) {
  const HaloAxis& line = halo.axes.back();
  const int64_t lines = halo.axes[halo.axes.size() - 2].pixels();
  if (lines * line.pixels() + (lines - 1) * line.reach() <= rows) return lines * line.pixels();
  int64_t run = rows;
  while (run > 0 && run + CeilDiv(run - 1, line.pixels()) * line.reach() > rows) run -= 8;
  return run;
}

}  // namespace

std::vector<HaloBox> HaloBox::Choices(const HaloAxes& halo, int64_t rows) {
  const size_t last = halo.axes.size() - 1;
  std::vector<HaloBox> boxes;
  Shape pixels(halo.axes.size());
  const auto most_on = [&](size_t axis) {
    return halo.grows && axis == 0 ? 1
                                   : std::max<int64_t>(8, NextPowerOfTwo(halo.axes[axis].pixels()));
  };
  const auto add = [&](int64_t width) {
    pixels[last] = width;
    if (width >= 64 && CanBeFlat(halo) && pixels[last - 1] == 1 && FlatRun(halo, width) > 0)
      boxes.push_back({halo, pixels, last, FlatRun(halo, width)});
    if (width < std::max<int64_t>(8, halo.axes[last].window.size()) || width > most_on(last))
      return;
    size_t strip_axis = last;
    while (pixels[strip_axis] < (strip_axis == last ? 64 : 8)) {
      if (strip_axis-- == 0) return;
    }
    boxes.push_back({halo, pixels, strip_axis, 0});
  };
  const std::function<void(size_t, int64_t)> deal = [&](size_t axis, int64_t left) {
    if (axis == last) return add(left);
    for (pixels[axis] = halo.axes[axis].window.size();
         pixels[axis] <= std::min(left, most_on(axis)); pixels[axis] *= 2)
      deal(axis + 1, left / pixels[axis]);
  };
  deal(0, rows);
  return boxes;
}

Shape HaloBox::Counts() const {
  Shape counts;
  for (size_t i = 0; i < pixels_.size(); ++i)
    counts.push_back(CeilDiv(halo_->axes[i].pixels(), pixels_[i]));
  if (flat()) {
    counts[counts.size() - 2] = 1;
    counts.back() = CeilDiv(lines().pixels() * line().pixels(), run_);
  }
  return counts;
}

Shape HaloBox::Spans() const {
  Shape spans;
  for (size_t i = 0; i < pixels_.size(); ++i) {
    const HaloAxis& axis = halo_->axes[i];
    spans.push_back(axis.stride * (pixels_[i] + axis.reach() / axis.stride));
  }
  if (flat()) {
    spans[spans.size() - 2] = 1;
    spans.back() += lines().reach() * pitch();
  }
  return spans;
}

std::vector<Index> HaloBox::ImagePlace(const Index& box, const Index& place) const {
  const Shape spans = Spans();
  const std::vector<Index> corner = Unflatten(box, Counts());
  std::vector<Index> at = Unflatten(place, spans);
  for (size_t i = 0; i < at.size() - (flat() ? 2 : 0); ++i) {
    const int64_t stride = halo_->axes[i].stride;
    const int64_t phase = spans[i] / stride;
    at[i] = (corner[i] * pixels_[i] + at[i] % phase) * stride + at[i] / phase;
  }
  if (flat()) {
    const Index along = FirstPixel(box) % line().pixels() + at.back();
    at[at.size() - 2] = FirstPixel(box) / line().pixels() + along / pitch();
    at.back() = along % pitch();
  }
  return at;
}

std::pair<Index, Index> HaloBox::GapsBefore(const Index& box, const Index& place) const {
  const Index along = FirstPixel(box) % line().pixels() + place;
  return {along / pitch() * line().reach(), line().pixels() - 1 - along % pitch()};
}

std::vector<Index> HaloBox::PlaceOfRow(const Index& row) const {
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
  if (flat()) {
    at.back() = std::exchange(at[at.size() - 2], 0) * (lines().dilation * pitch()) +
                at.back() * line().dilation;
  }
  for (size_t i = 0; i < at.size() - (flat() ? 2 : 0); ++i) {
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
