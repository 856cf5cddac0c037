// The Python of python/landrace/runtime/, made into part of one file.
#pragma once

#include <set>
#include <string>

#include "proto/device.pb.h"

namespace landrace {

struct TorchRuntime {
  std::string imports;
  std::string code;
  std::set<std::string> names;  // All that it defines, imports or takes from Python itself.
};

// Only the modules that such an export needs.
TorchRuntime TorchRuntimeFor(const std::set<proto::Target>& targets, bool is_module);

}  // namespace landrace
