// The caps that a warden enforces by watching. A limit on address space would break CUDA, which
// reserves far more than it uses, and the limit on processes does not bind root.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "proto/runner.pb.h"

namespace landrace {

std::vector<pid_t> ChildrenOf(pid_t parent);

// Watches all of this process's descendants.
class CapWatch {
 public:
  explicit CapWatch(const proto::Confinement& confinement) : confinement_(confinement) {}

  // "used more than 8.0 GiB of memory", or empty. To be asked about ten times a second.
  std::string Exceeded();

 private:
  bool TooMuchMemory(const std::vector<pid_t>& processes);

  const proto::Confinement& confinement_;
  int checks_ = 0;
  int checks_over_memory_ = 0;
};

}  // namespace landrace
