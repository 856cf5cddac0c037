// Answers the requests of proto/runner.proto, on this process's device.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "workers/evaluator.h"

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
  absl::StatusOr<proto::Binary> OwnBinary(const proto::LaunchPlan& plan);

  std::mutex mutex_;  // The evaluator compiles on several threads.
  std::map<std::string, proto::Binary> given_;
  std::vector<proto::OwnBinary> compiled_;

  std::unique_ptr<Device> device_;
  std::optional<OwnKernels> kernels_;
  std::optional<Evaluator> evaluator_;
};

}  // namespace landrace
