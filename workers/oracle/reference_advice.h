// What to tell a user whose reference kernel faults or never ends. The parent process needs it
// too, as such a kernel may take the runner with it.
#pragma once

#include <string>

#include "task/task.h"

namespace landrace {

// A clause to put after the failure; it starts with "; ".
inline std::string ReferenceAdvice(const Task& task) {
  std::string unbounded;
  for (const TaskInput& input : task.inputs) {
    const DType dtype = input.type.dtype;
    if (IsFloat(dtype) || dtype == DType::kBool || input.range || input.data != nullptr) continue;
    unbounded += (unbounded.empty() ? "`" : ", `") + input.name + "`";
  }
  if (unbounded.empty()) {
    return "; checks try negative and large values, so give a `range` or a `file` to each input "
           "that cannot take them";
  }
  return "; checks give other values, negative and large ones too, to " + unbounded +
         ": an index or a size needs a `range` or a `file`";
}

}  // namespace landrace
