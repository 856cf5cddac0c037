// The families of inputs that kernels are checked on. Pure: the device makes the values.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "task/task.h"
#include "workers/oracle/thresholds.h"

namespace landrace {

enum class Pattern : int64_t {
  kNormal,
  kUniform,
  kOutliers,
  kTail,
  kSpike,
  kPeak,
  kCoarse,
  kNeedle,
  kZeroLines,
  kNans,
  kInfinities
};

struct InputFamily {
  std::string_view name;
  Pattern pattern = Pattern::kNormal;
  double scale = 1;
  double shift = 0;
  // For an integer with no range. An i64 goes 1024 times as far where this passes 2^20.
  int64_t least = -128;
  int64_t most = 127;
  double true_share = 0.5;
  double special_share = 0;
  int64_t phase = 0;  // Which end of the first line gets the needle.
  // These make terms count that the task's usual values leave below the bounds.
  bool large_scalars = false;
  double updated_scale = 1;
  int damping = 1;                     // It divides each generated float that has no range.
  int scalar_end = 0;                  // -1 or 1 puts each integer scalar at that end of its range.
  std::optional<Threshold> threshold;  // A quarter of its input's elements then equal it.
};

constexpr double kFamilyOffset = 1000;

inline bool IsAtAnOffset(const InputFamily& family) {
  return family.pattern == Pattern::kNormal && family.shift != 0;
}

inline bool HasTiesOrZeros(const InputFamily& family) {
  return family.pattern == Pattern::kCoarse || family.pattern == Pattern::kZeroLines;
}

// Whether checks make up any tensor input, or all come from files.
bool HasGeneratedInput(const Task& task);

// Those that bear on the task. The first is "signed", unless all tensors come from files.
std::vector<InputFamily> FamiliesFor(const Task& task);

// How the device fills one tensor. own_kernels.cl has the same fields.
struct Filling {
  int64_t dtype = 0;
  Pattern pattern = Pattern::kNormal;
  uint64_t key = 0;
  double scale = 1;
  double shift = 0;
  double low = 0;  // The range of a float, in values of its type.
  double high = 0;
  int64_t least = 0;  // The range of an integer.
  int64_t most = 0;
  double special_real = 0;
  int64_t special_integer = 0;
  double special_share = 0;
  int64_t row = 1;    // The length of the line that holds a spike, a peak, a needle or zeros,
  int64_t inner = 1;  // and its stride.
  int64_t phase = 0;
};

struct TensorFilling {
  Filling values;
  Filling labels;  // Those of the labels that a peak follows.
};

TensorFilling FillingFor(const Task& task, size_t input, const InputFamily& family, uint64_t seed);

// Another value for a scalar input, within its range, or else near the task's value.
Scalar VariedScalar(const Task& task, size_t input, const InputFamily& family, uint64_t seed);

}  // namespace landrace
