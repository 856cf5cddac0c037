#include "emitters/tuning/space.h"

#include <bit>

namespace landrace::tuning {
namespace {

constexpr uint64_t kLargestCountable = uint64_t{1} << 62;
constexpr uint64_t kOddScrambler = 0x9e3779b97f4a7c15;

}  // namespace

SpaceScan::SpaceScan(const Space& space, Rng& rng)
    : space_(space), rng_(rng()), counter_(rng()), salt_(rng()), point_(space.parameters.size()) {
  for (const Parameter& parameter : space.parameters) {
    countable_ = countable_ && size_ <= kLargestCountable / parameter.values.size();
    size_ = countable_ ? size_ * parameter.values.size() : kLargestCountable;
  }
  if (space.listed) size_ = space.listed->size();
  bits_ = static_cast<int>(std::bit_width(size_));
}

// Each step is one-to-one on numbers of `bits_` bits, so a lap meets each position once.
uint64_t SpaceScan::NextPosition() {
  const uint64_t mask = (uint64_t{1} << bits_) - 1;
  uint64_t position = 0;
  do {
    position = ++counter_;
    for (int round = 0; round < 4; ++round) {
      position = (position * kOddScrambler + (salt_ >> (8 * round))) & mask;
      position ^= position >> ((bits_ + 1) / 2);
    }
  } while (position >= size_);
  return position;
}

const Point* SpaceScan::Step() {
  if (size_ == 0) return nullptr;
  ++steps_in_lap_;
  uint64_t position = NextPosition();
  if (space_.listed) return &(*space_.listed)[position];
  for (size_t i = 0; i < point_.size(); ++i) {
    const size_t count = space_.parameters[i].values.size();
    point_[i] = countable_ ? static_cast<int>(position % count) : DrawBelow(count, rng_);
    position /= count;
  }
  const int64_t effort = EffortOf(space_);
  const bool legal = space_.allows(point_);
  misses_ = legal ? 0 : misses_ + 1;
  wasted_ = legal ? 0 : wasted_ + EffortOf(space_) - effort;
  return legal ? &point_ : nullptr;
}

uint64_t SpaceScan::Key(const Point& point) const {
  uint64_t key = 0;
  for (size_t i = 0; i < point.size(); ++i) {
    key =
        countable_ ? key * space_.parameters[i].values.size() : (key ^ (key >> 29)) * kOddScrambler;
    key += point[i];
  }
  return key;
}

}  // namespace landrace::tuning
