// Answers the requests of proto/runner.proto, on this process's device.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "workers/evaluator.h"
#include "workers/own_binaries.h"

namespace landrace {

class Runner {
 public:
  proto::RunnerReply Answer(const proto::RunnerRequest& request);
  proto::RunnerReply Answer(const proto::SingleRun& run);

 private:
  absl::Status Serve(const proto::RunnerRequest& request, proto::RunnerReply& reply);
  absl::Status RunOnce(const proto::SingleRun& run);
  proto::RunnerReply Conclude(const absl::Status& status, proto::RunnerReply reply);
  absl::StatusOr<proto::Result> Evaluate(const proto::RunnerRequest& request);
  void Probe(proto::Target target, proto::TargetFacts& facts);
  absl::Status Open(proto::Target target, proto::TargetFacts* facts);
  absl::Status LoadOwnKernels();
  absl::Status Load(const proto::RunnerRequest::Load& request);
  absl::Status Prepare(const proto::RunnerRequest& request);
  absl::StatusOr<std::vector<proto::LaunchPlan>> OrderOracles(const proto::Task& given);

  std::unique_ptr<Device> device_;
  OwnBinaries binaries_;
  std::optional<OwnKernels> kernels_;
  std::optional<Evaluator> evaluator_;
};

}  // namespace landrace
