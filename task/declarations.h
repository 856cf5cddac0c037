// The types, values and names that files declare. Everything here throws a Mistake.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "task/sizes.h"
#include "task/types.h"

namespace landrace::front {

// Takes f32, float32, FP32, float, and the like for every type.
std::optional<DType> DTypeFromAlias(std::string_view name);
DType ParseElementType(std::string_view name, int line);

// "f32[rows, cols + 1]". With no brackets the shape is empty. `extents` gets its sizes as
// EvaluateExtent gives them.
TensorType ParseTensorType(const Yaml& node, const Sizes& sizes, std::string_view run_time = "",
                           std::vector<proto::Extent>* extents = nullptr);

// A value of the type: an integer expression that fits it, or floating arithmetic as in `compute`.
Scalar EvaluateScalar(std::string_view text, int line, DType dtype, const Sizes& sizes);

// Refuses what cannot be a name in both `compute` and a kernel. `what` is "dim", "input"...
void CheckIdentifier(const std::string& name, std::string_view what, int line);

// Refuses a `format` key that this version cannot read.
void CheckFormat(const Yaml& root);

}  // namespace landrace::front
