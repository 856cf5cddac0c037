// Takes one workload's candidates through the stages of checking and timing, on this process's
// device.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/runner.pb.h"
#include "workers/trial.h"

namespace landrace {

// Whatever a kernel does is a verdict in the result. An error is the evaluator's own.
class Evaluator {
 public:
  Evaluator(Device& device, std::unique_ptr<Trial> trial)
      : device_(device), trial_(std::move(trial)) {}

  absl::StatusOr<proto::Result> SetAnchor(const proto::RunnerRequest::Anchor& request);
  // A verdict of VERDICT_UNSPECIFIED means that the candidate goes on to Measure.
  absl::StatusOr<proto::Result> Screen(const proto::RunnerRequest::Screen& request);
  absl::StatusOr<proto::Result> Measure(const proto::RunnerRequest::Measure& request);

  // A kernel has faulted, or written outside its tensors, so nothing on the device can be trusted.
  bool spent() const { return spent_; }

 private:
  absl::Status Begin(const proto::Executable& executable, double deadline_seconds);
  absl::Status TimeAnchor();
  absl::Status Search(const proto::RunnerRequest::Measure& request);
  absl::Status Challenge();
  absl::Status Confirm(uint64_t seed);
  absl::Status SampleUntilDecided(double rival_ms);
  absl::Status CheckAllFamilies(uint64_t seed);
  absl::StatusOr<proto::Result> Conclude(const absl::Status& status, proto::Verdict on_success);
  double BudgetMs() const { return device_.info().is_cpu() ? 60 : 10; }

  Device& device_;
  std::unique_ptr<Trial> trial_;
  bool spent_ = false;

  Contender anchor_;
  proto::Timing anchor_timing_;
  Contender leader_;  // The fastest that has passed every family here.
  double leader_ms_ = 0;
  uint64_t leader_hash_ = 0;

  // The candidate in hand.
  Contender candidate_;
  bool resident_passed_ = false;
  proto::Result result_;
  std::vector<std::string> notes_;
};

}  // namespace landrace
