// Tells a kernel file's mistakes before anything is started for it.
#pragma once

#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// A mistake in the header is bad input. A launch that the device cannot take is a verdict.
absl::Status RefuseMistakenHeader(const proto::Kernel& kernel, const Task& task);

}  // namespace landrace
