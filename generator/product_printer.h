// Prints the Contract family.
#pragma once

#include <string>
#include <vector>

#include "generator/kernel_writer.h"
#include "generator/product_plan.h"

namespace landrace {

// A launch for each packed operand, and then the product's.
std::vector<PrintedKernel> PrintProduct(const ProductPlan& plan, const std::string& name,
                                        Storage& storage, Dialect& dialect);

}  // namespace landrace
