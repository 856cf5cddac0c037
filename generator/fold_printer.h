// Prints a Fold plan: one kernel, or one for each pass where rows are split between blocks.
#pragma once

#include <string>
#include <vector>

#include "generator/fold_plan.h"
#include "generator/kernel_writer.h"

namespace landrace {

// Adds scratch for the partial results of a split.
std::vector<PrintedKernel> PrintFold(const FoldPlan& plan, const std::string& name,
                                     Storage& storage, Dialect& dialect);

}  // namespace landrace
