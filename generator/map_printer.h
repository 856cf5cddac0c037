// Prints a Map plan as one kernel.
#pragma once

#include <string>

#include "generator/kernel_writer.h"
#include "generator/map_plan.h"

namespace landrace {

PrintedKernel PrintMap(const MapPlan& plan, const std::string& name, Storage& storage,
                       Dialect& dialect);

}  // namespace landrace
