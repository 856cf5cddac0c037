// One device with its child processes: all that it takes to evaluate kernels, wherever they come
// from.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "proto/evaluation.pb.h"
#include "task/task.h"
#include "workers/card_turn.h"
#include "workers/compile_pool.h"
#include "workers/deadlines.h"
#include "workers/probe.h"
#include "workers/sandbox/runner_process.h"
#include "workers/tools/nsight_compute.h"
#include "workers/tools/sanitizer.h"

namespace landrace {

// What stays on the device from one candidate to the next.
struct Workload {
  std::string key;  // Equal only for equal content.
  Task task;
  std::optional<proto::Kernel> anchor;
  uint64_t seed = 0;
};

// Whether it is the task's reference or one of its starts, with whatever params.
bool IsUsersOwn(const Task& task, const proto::Kernel& kernel);

// Compile is safe from any thread, and the rest from one at a time. Unavailable, NotFound and
// Cancelled end the station's use; any other error is the workload's.
class Station {
 public:
  // With TARGET_UNSPECIFIED: CUDA, or else OpenCL. NotFound says why each failed.
  static absl::StatusOr<std::unique_ptr<Station>> Open(proto::Target target, Deadlines deadlines,
                                                       ShouldStop stop);

  const proto::Device& device() const { return device_; }
  // Says on standard error what the sandbox cannot guard here, if anything.
  void WarnOfOpenSandbox() const;
  absl::StatusOr<proto::Ceilings> MeasureCeilings();
  absl::StatusOr<Compiled> Compile(const Task& task, const proto::Kernel& kernel,
                                   const ShouldStop& stop) {
    return compilers_->Compile(task, kernel, stop);
  }
  // Puts the workload on the device, and checks and times its anchor, unless it was the last there.
  absl::Status Load(const Workload& workload);
  // Loads the workload first. A crash or a deadline costs this candidate alone.
  absl::StatusOr<proto::Result> Evaluate(const Workload& workload, const Compiled& compiled,
                                         const proto::Request& request);
  // If the card is shared, clears it and gives up the turn. The next evaluation loads again.
  void Rest();

 private:
  Station(Deadlines deadlines, ShouldStop stop) : deadlines_(deadlines), stop_(std::move(stop)) {}

  // In station.cc: the measuring runner.
  absl::StatusOr<proto::RunnerReply> Call(proto::RunnerRequest request, double seconds);
  absl::StatusOr<proto::RunnerReply> CallInTurn(proto::RunnerRequest request);
  absl::StatusOr<proto::Result> Run(const proto::RunnerRequest& request, double run_seconds);
  double RunSeconds(const Workload& workload) const;
  absl::StatusOr<proto::Executable> CompileReference(const Task& task);
  absl::Status LoadTask(const Task& task, uint64_t seed, bool candidate_first);
  absl::Status LoadAnchor(const Workload& workload, const Compiled& compiled);
  absl::Status LoadRunner(const Workload& workload, uint64_t seed, bool candidate_first);
  absl::Status MakeResident(const Workload& workload);
  absl::StatusOr<proto::Result> ScreenAndMeasure(const Workload& workload, const Compiled& compiled,
                                                 const proto::Request& request);
  absl::StatusOr<proto::Result> Serve(const Workload& workload, const Compiled& compiled,
                                      const proto::Request& request);

  // In station_finals.cc: what takes a process of its own.
  absl::StatusOr<proto::Result> Confirm(const Workload& workload, const Compiled& compiled,
                                        const proto::Request& request);
  absl::Status CheckOtherSizes(const Task& task, const proto::Request& request,
                               proto::Result& result);
  absl::Status Sanitize(const Workload& workload, const proto::Request& request,
                        proto::Executable executable, proto::Result& result);
  absl::StatusOr<proto::Counters> ReadCountersOf(const Workload& workload,
                                                 const Compiled& compiled);
  absl::StatusOr<proto::Result> Profile(const Workload& workload, const Compiled& compiled);
  proto::SingleRun SingleRunOf(const Task& task, proto::Executable executable, uint64_t seed) const;

  Deadlines deadlines_;
  ShouldStop stop_;
  proto::Device device_;
  CardTurn turn_;  // Held while the process has anything on the device, and so outlives it.
  RunnerProcess process_;
  std::optional<CompilePool> compilers_;
  std::optional<std::string> last_loaded_;
  bool resident_ = false;  // That workload is in the process, if this is alive.
  std::map<std::string, proto::Timing> anchors_;  // By workload. They outlast the process.
  std::deque<proto::OwnBinary> own_binaries_;
  Sanitizer sanitizer_;
  NsightCompute profiler_;
  std::map<std::string, absl::Status> unprofiled_;  // By workload, once ncu has failed on it.
};

}  // namespace landrace
