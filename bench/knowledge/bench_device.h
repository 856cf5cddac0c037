// What a benched search asks of a device.
#pragma once

#include <future>
#include <string>

#include "workers/station.h"

namespace landrace {

using Measured = std::shared_future<absl::StatusOr<proto::Result>>;

inline Measured AlreadyMeasured(absl::StatusOr<proto::Result> result) {
  std::promise<absl::StatusOr<proto::Result>> promise;
  promise.set_value(std::move(result));
  return promise.get_future();
}

// Safe from any thread.
class BenchDevice {
 public:
  virtual ~BenchDevice() = default;

  virtual const proto::Device& device() const = 0;
  // All who name one ledger get the same result for the same kernel, and each ledger has
  // measurements of its own. The workload must outlive this object.
  virtual Measured Measure(const Workload& workload, const proto::Kernel& kernel,
                           const std::string& ledger) = 0;
  // In the ledger with no name; 0 before its first correct kernel.
  virtual double BestKnownMs(const Workload& workload) = 0;
};

}  // namespace landrace
