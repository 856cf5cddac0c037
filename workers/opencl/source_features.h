// Features of OpenCL kernels, read from their preprocessed tokens.
#pragma once

#include "proto/evaluation.pb.h"
#include "proto/kernel.pb.h"

namespace landrace {

// Only the launched kernels, and what they use, count.
proto::Features OpenClSourceFeatures(const proto::LaunchPlan& plan);

}  // namespace landrace
