// Reads a task file's `reference`, `start`, `include` and `options`. Mistakes are thrown.
#pragma once

#include <filesystem>

#include "task/task.h"
#include "task/yaml_tree.h"

namespace landrace::front {

// `task` has its inputs and outputs, which each kernel's header is checked against.
void ReadUserCode(const Yaml& root, const std::filesystem::path& folder, Task& task);

}  // namespace landrace::front
