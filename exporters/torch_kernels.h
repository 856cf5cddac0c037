// Launch plans as the Kernel values of python/landrace/runtime/plan.py.
#pragma once

#include <map>
#include <string>

#include "exporters/exported_task.h"

namespace landrace {

class TorchKernels {
 public:
  // Returns the name of the constant that holds it.
  std::string Add(const ExportedTask& winner);

  // The device code, which needs no runtime.
  const std::string& sources() const { return sources_; }
  const std::string& definitions() const { return definitions_; }

 private:
  // The name of a constant with this text. Equal texts share one.
  std::string NameOf(const std::string& text, const std::string& kind);
  std::string Headers(const proto::LaunchPlan& plan);

  int count_ = 0;
  std::map<std::string, std::string> names_;
  std::map<std::string, int> kinds_;
  std::string sources_;
  std::string definitions_;
};

}  // namespace landrace
