// Writes a DirectPlan down.
#pragma once

#include <string>
#include <vector>

#include "generator/direct_plan.h"
#include "generator/kernel_writer.h"

namespace landrace {

// The kernel that packs a factor, if there is one, and then the product's.
std::vector<PrintedKernel> PrintDirect(const DirectPlan& plan, const std::string& name,
                                       Storage& storage, Dialect& dialect);

}  // namespace landrace
