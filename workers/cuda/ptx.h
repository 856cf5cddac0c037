// Reads kernels' signatures and features from PTX.
#pragma once

#include <string_view>

#include "workers/device/device.h"

namespace landrace {

// Fills in the parameters of the binary's entries, which have their symbols, and its features.
// Only the launched kernels, and what they use, count. FailedPrecondition for a mutable global.
absl::Status ReadPtx(std::string_view ptx, const proto::LaunchPlan& plan, proto::Binary& binary);

}  // namespace landrace
