// Turns launch plans into one Python file, which needs only PyTorch.
#pragma once

#include <string>
#include <vector>

#include "exporters/exported_task.h"
#include "task/status.h"

namespace landrace {

// The winners come from one PyTorch module, which gives `ModelNew`, or from one task file, which
// gives a function. Those of one run-time dim are adjacent.
absl::StatusOr<std::string> ExportTorch(const std::vector<ExportedTask>& winners);

}  // namespace landrace
