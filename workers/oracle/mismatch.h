// The words for an output that is wrong: where, by how much, and what the pattern suggests.
#pragma once

#include <cstdint>
#include <string>

#include "workers/device/device.h"
#include "workers/oracle/tolerance.h"

namespace landrace {

std::string ElementName(const TaskOutput& output, int64_t position);  // "y[3, 17]"
std::string ValueText(DType dtype, const Scalar& value);
// A bool is its whole byte.
absl::StatusOr<Scalar> ReadElement(Device& device, DType dtype, Span tensor, int64_t position);

struct Mismatch {
  Errors errors;
  Bounds bounds;
  bool tf32_allowed = false;
  int64_t longest_sum = 0;
  // Of the first wrong element, or else the worst.
  int64_t position = 0;
  Scalar actual;
  Scalar expected;
  bool holds_poison = false;
  bool must_stay_unwritten = false;
};

// "y[3, 17] is 0, expected 1.5"
std::string DescribeElement(const TaskOutput& output, const Mismatch& mismatch);
// That, with the count, the inputs and any hint.
std::string DescribeMismatch(const TaskOutput& output, const Mismatch& mismatch,
                             const std::string& inputs);

}  // namespace landrace
