// The rules of task/graph.h and task/task.h as code, and the limits on a graph's size.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "task/status.h"
#include "task/task.h"

namespace landrace::rules {

inline constexpr int kMaxNodes = 10'000;
inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxStoredElements = int64_t{1} << 40;  // Of an input, output or scratch.
inline constexpr int64_t kMaxNodeElements = int64_t{1} << 52;

int Arity(Op op);
bool IsComparison(Op op);
// Whether a Map other than a cast takes operands of this type.
bool Accepts(Op op, DType dtype);

// An ASCII letter or underscore, then any of those and digits.
bool IsIdentifier(std::string_view name);

// Whether every size is positive and there are at most `limit` elements. It cannot overflow.
bool Fits(const Shape& shape, int64_t limit);

// The conditions that the view's mask must gain for its index to be provably within `source`.
std::vector<Index> MissingMask(const View& view, const Shape& source);

// Equal for nodes that are the same but for their names.
std::string NodeKey(const Node& node);

// InvalidArgument names the first rule that is broken.
absl::Status Validate(const Task& task);

}  // namespace landrace::rules
