// A task's graph as formulas in index notation, which prompts/texts/notation.md explains. Pure.
#pragma once

#include <string>

#include "task/task.h"

namespace landrace {

// One formula a line. A run-time dim goes by its name where the task's other sizes show its places.
std::string GraphText(const Task& task);

// As in "3", "0.5", "2.0" and "-inf".
std::string NumberText(const Scalar& value, DType dtype);

}  // namespace landrace
