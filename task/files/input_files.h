// The inputs that a task takes from .npy files. Everything here throws a Mistake.
#pragma once

#include <filesystem>

#include "task/sizes.h"
#include "task/task.h"

namespace landrace::front {

class InputFiles {
 public:
  explicit InputFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // `entry` has the key `file`. What its `type` leaves out, the file gives.
  TaskInput Read(const Yaml& entry, const Sizes& dims);

 private:
  std::filesystem::path folder_;
  int64_t bytes_ = 0;
};

// Checks the data against a declared range. An integer input without one gets its data's, since a
// graph is simplified on the strength of its inputs' ranges.
void FitRangeToData(TaskInput& input);

}  // namespace landrace::front
