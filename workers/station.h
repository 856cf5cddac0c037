// One device with its child processes: all that it takes to evaluate kernels, wherever they come
// from.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "proto/evaluation.pb.h"
#include "task/task.h"
#include "workers/compile_pool.h"
#include "workers/deadlines.h"
#include "workers/runner_process.h"

namespace landrace {

// What stays on the device from one candidate to the next.
struct Workload {
  std::string key;  // Equal only for equal content.
  Task task;
  std::optional<proto::Kernel> anchor;
  uint64_t seed = 0;
};

// Leaves the device open in `process`, if there is one.
absl::StatusOr<proto::TargetFacts> ProbeTarget(RunnerProcess& process, proto::Target target,
                                               const ShouldStop& stop);

// Compile is safe from any thread, and the rest from one at a time. Unavailable, NotFound and
// Cancelled end the station's use; any other error is the workload's.
class Station {
 public:
  // With TARGET_UNSPECIFIED: CUDA, or else OpenCL. NotFound says why each failed.
  static absl::StatusOr<std::unique_ptr<Station>> Open(proto::Target target, Deadlines deadlines,
                                                       ShouldStop stop);

  const proto::Device& device() const { return device_; }
  absl::StatusOr<proto::Ceilings> MeasureCeilings();
  absl::StatusOr<Compiled> Compile(const Task& task, const proto::Kernel& kernel,
                                   const ShouldStop& stop) {
    return compilers_->Compile(task, kernel, stop);
  }
  // Puts the workload on the device, unless it is there, and checks and times its anchor.
  absl::Status Load(const Workload& workload);
  // Loads the workload first. A crash or a deadline costs this candidate alone.
  absl::StatusOr<proto::Result> Evaluate(const Workload& workload, const Compiled& compiled,
                                         const proto::Request& request);

 private:
  Station(Deadlines deadlines, ShouldStop stop) : deadlines_(deadlines), stop_(std::move(stop)) {}
  absl::StatusOr<proto::Executable> CompileReference(const Task& task);
  absl::Status LoadAnchor(const Workload& workload, const Compiled& compiled);
  double RunDeadline(const Workload& workload) const;
  absl::StatusOr<proto::Result> Run(const proto::RunnerRequest& request, double run_seconds);

  Deadlines deadlines_;
  ShouldStop stop_;
  proto::Device device_;
  RunnerProcess process_;
  std::optional<CompilePool> compilers_;
  std::optional<std::string> loaded_;
  std::map<std::string, proto::Timing> anchors_;  // By workload. They outlast the process.
};

}  // namespace landrace
