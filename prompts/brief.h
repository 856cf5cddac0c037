// All that an agent needs to write a kernel for a task.
#pragma once

#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

class Store;

struct BriefOptions {
  // With a run, the brief has its best kernel and other elites, its best prompt and its texts.
  const Store* store = nullptr;
  int index = 0;                      // Of the task in the run.
  std::vector<std::string> insights;  // A line each.
  int tokens = 0;                     // 0 for the default.
};

// Markdown. It does not say how to hand a kernel in.
absl::StatusOr<std::string> WriteBrief(const Task& task, const proto::Device& device,
                                       const BriefOptions& options = {});

}  // namespace landrace
