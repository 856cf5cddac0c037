// How `run` and `serve` keep their workers.
#pragma once

#include <string>
#include <vector>

#include "coordinator/dispatcher.h"
#include "coordinator/local_workers.h"
#include "coordinator/server.h"

namespace landrace {

// With the lease's time from LANDRACE_LEASE_SECONDS, if that is set.
absl::StatusOr<DispatchRules> ReadDispatchRules();

// Those to spread the workers over; empty to leave that to the driver.
std::vector<std::string> GpusForLocalWorkers(int count, proto::Target target);

// They do not inherit the keys of these models.
std::vector<WorkerLaunch> LocalWorkerLaunches(const Server& server, int count, proto::Target target,
                                              const std::vector<std::string>& gpus,
                                              const proto::LlmSettings& llm);

}  // namespace landrace
