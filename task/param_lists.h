// The values of a kernel's param. Mistakes are thrown.
#pragma once

#include <cstdint>
#include <vector>

#include "task/sizes.h"

namespace landrace::front {

// Never empty, and without repeats. An item is an integer expression, a list, or Python's
// `range(1, 9)` or `2**i for i in range(5) if i != 1`.
std::vector<int64_t> ParamValues(const Yaml& param, const Sizes& sizes);

}  // namespace landrace::front
