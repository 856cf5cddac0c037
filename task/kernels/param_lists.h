// The values of a kernel's param. Mistakes are thrown.
#pragma once

#include <cstdint>
#include <vector>

#include "task/sizes.h"

namespace landrace::front {

// The work that one header's lists may take. A step is a character evaluated or a value listed.
inline constexpr int64_t kMaxListingSteps = 10'000'000;

// Never empty, and without repeats. An item is an integer expression, a list, or Python's
// `range(1, 9)` or `2**i for i in range(5) if i != 1`. Its work is added to `steps`.
std::vector<int64_t> ParamValues(const Yaml& param, const Sizes& sizes, int64_t& steps);

}  // namespace landrace::front
