#include "archive/descriptors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

// How many of the ascending bounds the value exceeds.
int Bucket(double value, const std::array<double, kAxisLevels - 1>& bounds) {
  return static_cast<int>(std::lower_bound(bounds.begin(), bounds.end(), value) - bounds.begin());
}

int MemoryLevel(const proto::Features& features) {
  // Less than this holds a block's partial results, and no tile.
  constexpr int64_t kTileBytes = 1024;
  const bool tiles = features.shared_bytes() > kTileBytes;
  const bool vectors = features.widest_access_elements() > 1;
  if (features.async_copies() || (tiles && vectors)) return 3;
  if (tiles) return 2;
  return vectors ? 1 : 0;
}

int AlgorithmLevel(const proto::Features& features) {
  if (features.tensor_cores()) return 3;
  if (features.launches() <= 1) return 2;
  return features.passes() <= 2 ? 1 : 0;
}

int CoordinationLevel(const proto::Features& features) {
  if (features.grid_wide()) return 3;
  if (features.warp_primitives()) return 2;
  return features.block_barriers() ? 1 : 0;
}

int WorkLevel(const proto::Features& features) {
  return Bucket(features.work_per_thread(), {2, 8, 64});
}

int RegisterLevel(const proto::Features& features) {
  return Bucket(features.registers(), {32, 64, 128});
}

int SharedLevel(const proto::Features& features) {
  return Bucket(static_cast<double>(features.shared_bytes()), {0, 4096, 49152});
}

int LaunchLevel(const proto::Features& features) { return Bucket(features.launches(), {1, 2, 4}); }

constexpr int kDefaultAxes = 4;
constexpr std::array<Axis, 7> kAxes = {{
    {"memory", Trait::kMemory, {"scalar", "vectors", "tiles", "multi-level"}, MemoryLevel},
    {"algorithm", Trait::kAlgorithm, {"direct", "staged", "fused", "tensor cores"}, AlgorithmLevel},
    {"coordination", Trait::kCoordination, {"none", "block", "warp", "grid"}, CoordinationLevel},
    {"work", Trait::kWorkPerThread, {"1-2", "3-8", "9-64", "65+"}, WorkLevel},
    {"registers", Trait::kWorkPerThread, {"0-32", "33-64", "65-128", "129+"}, RegisterLevel},
    {"shared", Trait::kMemory, {"none", "to 4 KiB", "to 48 KiB", "more"}, SharedLevel},
    {"launches", Trait::kNone, {"1", "2", "3-4", "5+"}, LaunchLevel},
}};

}  // namespace

Descriptors::Descriptors() : axes_(kAxes.begin(), kAxes.begin() + kDefaultAxes) {}

absl::StatusOr<Descriptors> Descriptors::Named(const std::vector<std::string>& names) {
  Descriptors descriptors;
  if (names.empty()) return descriptors;
  descriptors.axes_.clear();
  std::vector<std::string_view> known;
  known.reserve(kAxes.size());
  for (const Axis& axis : kAxes) known.push_back(axis.name);
  for (const std::string& name : names) {
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end()) {
      return absl::InvalidArgumentError(
          fmt::format("unknown axis '{}'; the axes are {}", name, fmt::join(known, ", ")));
    }
    if (std::count(names.begin(), names.end(), name) > 1) {
      return absl::InvalidArgumentError(fmt::format("the axis '{}' is given twice", name));
    }
    descriptors.axes_.push_back(kAxes.at(found - known.begin()));
  }
  return descriptors;
}

std::optional<Cell> Descriptors::CellOf(const proto::Features& features) const {
  if (!std::isfinite(features.passes()) || !std::isfinite(features.work_per_thread())) {
    return std::nullopt;
  }
  Cell cell = 0;
  for (const Axis& axis : axes_) cell = cell * kAxisLevels + axis.level(features);
  return cell;
}

int Descriptors::Stride(int axis) const {
  int stride = 1;
  for (int later = axis + 1; later < rank(); ++later) stride *= kAxisLevels;
  return stride;
}

int Descriptors::Level(Cell cell, int axis) const { return cell / Stride(axis) % kAxisLevels; }

std::vector<int> Descriptors::Levels(Cell cell) const {
  std::vector<int> levels(axes_.size());
  for (int axis = 0; axis < rank(); ++axis) levels[axis] = Level(cell, axis);
  return levels;
}

Cell Descriptors::WithLevel(Cell cell, int axis, int level) const {
  return cell + (level - Level(cell, axis)) * Stride(axis);
}

}  // namespace landrace
