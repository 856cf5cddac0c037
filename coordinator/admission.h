// What a lasting coordinator takes over from a campaign that someone else has submitted. Pure.
#pragma once

#include "proto/campaigns.pb.h"
#include "task/status.h"

namespace landrace {

// The settings to run with. Every path, URL, key and price comes from `offer`, which holds the
// coordinator's knowledge base, models and caps. A campaign that asks for another gets
// InvalidArgument. The run's id and version are left empty.
absl::StatusOr<proto::Settings> AdmitSettings(const proto::Settings& asked,
                                              const proto::Settings& offer);

// InvalidArgument for a task that no task file could have given.
absl::Status AdmitTask(const proto::Task& task);

}  // namespace landrace
