// Tells whether tensors on the device have changed, without reading them back.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "workers/oracle/own_kernels.h"

namespace landrace {

class Checksums {
 public:
  explicit Checksums(const OwnKernels& shared) : shared_(shared) {}

  // One for each span, and 0 for an empty one. Each must lie before a guard band, into which its
  // last word may reach.
  absl::StatusOr<std::vector<uint64_t>> Of(const std::vector<Span>& tensors);

 private:
  const OwnKernels& shared_;
  std::unique_ptr<Buffer> sums_;
  int64_t capacity_ = 0;
};

}  // namespace landrace
