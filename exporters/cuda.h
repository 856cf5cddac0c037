// Turns launch plans into one CUDA source file with a host launcher, which nvcc compiles.
#pragma once

#include <string>
#include <vector>

#include "exporters/exported_task.h"
#include "task/status.h"

namespace landrace {

// `family` is one task, or the tasks of one run-time dim by ascending size.
absl::StatusOr<std::string> ExportCuda(const std::vector<ExportedTask>& family);

}  // namespace landrace
