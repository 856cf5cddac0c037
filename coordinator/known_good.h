// Kernels that a sound worker gets right, for telling its failures from its candidates'.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "coordinator/site.h"
#include "coordinator/workload_shelf.h"

namespace landrace {

// Whether some worker has run the site's anchor, and a kernel against it.
bool HasProvenAnchor(const Site& site);

class KnownGoodKernels {
 public:
  explicit KnownGoodKernels(WorkloadShelf& shelf) : shelf_(shelf) {}

  // The site's anchor, which needs no other tensors. With a `nonce` no cache spares the compiler.
  static proto::Lease Anchor(const Site& site, uint64_t nonce);
  // The plain program of a small task, which fits any device.
  absl::StatusOr<proto::Lease> Probe(const Worker& worker, uint64_t nonce);

 private:
  struct SmallTask {
    std::shared_ptr<const ShelvedWorkload> workload;
    proto::Kernel kernel;
  };

  WorkloadShelf& shelf_;
  std::map<std::string, SmallTask> by_model_;
};

}  // namespace landrace
