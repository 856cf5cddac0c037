// What the exporters take.
#pragma once

#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/task.h"

namespace landrace {

// A task with its winner.
struct ExportedTask {
  Task task;
  proto::LaunchPlan plan;
  proto::Device device;  // The one that the plan was resolved for.
  std::string remark;    // For the head of the file.
};

// Whether they are one task at different `tune_at` sizes.
bool AreOneFamily(const Task& a, const Task& b);

// The name in their file, without the endings that tell its sizes apart.
std::string SharedName(const std::vector<ExportedTask>& winners);

// With `_` for each character that is not an ASCII letter or digit.
std::string ToIdentifier(std::string text);
// Also with `task_` before a name that starts with no letter.
std::string ExportedName(const std::string& text);

}  // namespace landrace
