// Features of OpenCL kernels, read from their preprocessed tokens.
#pragma once

#include "proto/evaluation.pb.h"
#include "proto/kernel.pb.h"
#include "workers/device/tokens.h"

namespace landrace {

// Only the launched kernels, and what they use, count. `tokens` are preprocessed.
proto::Features OpenClSourceFeatures(const proto::LaunchPlan& plan, const Tokens& tokens);

}  // namespace landrace
