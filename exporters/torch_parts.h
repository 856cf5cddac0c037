// What differs between the export of a module and that of a task file.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "exporters/exported_task.h"
#include "task/status.h"

namespace landrace {

// The tasks that one operator serves.
struct TorchFamily {
  const Task* task = nullptr;  // The last of them.
  std::string name;            // The operator's, as a literal.
  std::string kernels;         // A list.
};

struct TorchParts {
  std::string usage;     // For the docstring.
  std::string original;  // Goes before the runtime.
  std::string ending;    // Goes last.
};

// `taken` has the names that the rest of the file uses.
TorchParts FunctionParts(const std::vector<TorchFamily>& families, const std::string& name,
                         const std::set<std::string>& taken);
absl::StatusOr<TorchParts> ModuleParts(const std::vector<TorchFamily>& families);

}  // namespace landrace
