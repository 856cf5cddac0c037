// Writes the halo form of a Contract stage down.
#pragma once

#include <string>
#include <vector>

#include "generator/halo_plan.h"
#include "generator/kernel_writer.h"

namespace landrace {

std::vector<PrintedKernel> PrintHalo(const HaloPlan& plan, const std::string& name,
                                     Storage& storage, Dialect& dialect);

}  // namespace landrace
