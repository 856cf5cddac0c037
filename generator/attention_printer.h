#pragma once

#include <string>
#include <vector>

#include "generator/attention_plan.h"
#include "generator/kernel_writer.h"

namespace landrace {

// The kernels that pack keys and values, and then the attention's own.
std::vector<PrintedKernel> PrintAttention(const AttentionPlan& plan, const std::string& name,
                                          Storage& storage, Dialect& dialect);

}  // namespace landrace
