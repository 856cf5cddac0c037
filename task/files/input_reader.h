// Reads one entry of a task file's `inputs`. Mistakes are thrown.
#pragma once

#include "task/files/input_files.h"
#include "task/sizes.h"
#include "task/task.h"

namespace landrace::front {

TaskInput ReadInput(const Yaml& entry, const Sizes& dims, InputFiles& files);

}  // namespace landrace::front
