// Takes one workload's candidates through the stages of checking and timing, on this process's
// device.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "archive/descriptors.h"
#include "proto/runner.pb.h"
#include "workers/stopwatch.h"
#include "workers/trial.h"

namespace landrace {

// Whatever a kernel does is a verdict in the result. An error is the evaluator's own.
class Evaluator {
 public:
  Evaluator(Device& device, std::unique_ptr<Trial> trial)
      : device_(device), trial_(std::move(trial)), stopwatch_(device, *trial_) {}

  absl::StatusOr<proto::Result> SetAnchor(const proto::RunnerRequest::Anchor& request);
  // A verdict of VERDICT_UNSPECIFIED means that the candidate goes on to Measure.
  absl::StatusOr<proto::Result> Screen(const proto::RunnerRequest::Screen& request);
  absl::StatusOr<proto::Result> Measure(const proto::RunnerRequest::Measure& request);

  // A kernel has faulted, or written outside its tensors, so nothing on the device can be trusted.
  bool spent() const { return spent_; }

 private:
  // A kernel that stays loaded, for those that would take its place to be timed against.
  struct Holder {
    std::shared_ptr<const Contender> kernel;
    double ms = 0;
    uint64_t binary_hash = 0;
  };

  absl::Status Begin(const proto::Executable& executable, double deadline_seconds);
  absl::Status TimeAnchor();
  absl::Status Search(const proto::RunnerRequest::Measure& request);
  absl::Status Challenge(const Holder& holder, double record_ms);
  absl::Status Confirm(const proto::RunnerRequest::Measure& request);
  absl::Status CheckAllFamilies(uint64_t seed);
  void Unseat(uint64_t binary_hash);
  absl::StatusOr<proto::Result> Conclude(const absl::Status& status, proto::Verdict on_success);

  Device& device_;
  std::unique_ptr<Trial> trial_;
  Stopwatch stopwatch_;
  bool spent_ = false;

  std::shared_ptr<const Contender> anchor_;
  uint64_t anchor_hash_ = 0;
  bool anchor_generated_ = false;
  proto::Timing anchor_timing_;
  Holder leader_;                  // The fastest that has passed every family here.
  std::map<Cell, Holder> elites_;  // The fastest here in each cell of the default axes.

  // The candidate in hand.
  std::shared_ptr<const Contender> candidate_;
  bool resident_passed_ = false;
  proto::Result result_;
  std::vector<std::string> notes_;
};

}  // namespace landrace
