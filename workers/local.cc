#include "workers/local.h"

#include <future>

#include "workers/station.h"

namespace landrace {

absl::StatusOr<proto::Device> FindDevice(proto::Target target) {
  LR_ASSIGN_OR_RETURN(const auto station, Station::Open(target, {}, nullptr));
  return station->device();
}

absl::StatusOr<CheckedKernel> CheckKernel(const Task& task, const proto::Kernel& kernel,
                                          const CheckOptions& options) {
  LR_ASSIGN_OR_RETURN(const auto station, Station::Open(kernel.target(), {}, nullptr));
  station->WarnOfOpenSandbox();
  const Workload workload{.task = task, .anchor = options.baseline, .seed = options.seed};
  auto compiling =
      std::async(std::launch::async, [&] { return station->Compile(task, kernel, nullptr); });
  LR_RETURN_IF_ERROR(station->Load(workload));
  LR_ASSIGN_OR_RETURN(const Compiled compiled, compiling.get());
  proto::Request request;
  *request.mutable_kernel() = kernel;
  request.set_purpose(proto::PURPOSE_CONFIRM);
  request.set_seed(options.seed);
  request.set_no_sanitizer(!options.sanitizer);
  CheckedKernel checked{.device = station->device()};
  LR_ASSIGN_OR_RETURN(checked.result, station->Evaluate(workload, compiled, request));
  if (checked.result.verdict() != proto::VERDICT_CORRECT) return checked;
  if (options.counters) {
    request.set_purpose(proto::PURPOSE_PROFILE);
    LR_ASSIGN_OR_RETURN(const auto profiled, station->Evaluate(workload, compiled, request));
    if (profiled.profile().has_counters()) {
      *checked.result.mutable_profile()->mutable_counters() = profiled.profile().counters();
    }
    checked.result.mutable_notes()->MergeFrom(profiled.notes());
  }
  if (!options.ceilings) return checked;
  LR_ASSIGN_OR_RETURN(*checked.device.mutable_ceilings(), station->MeasureCeilings());
  return checked;
}

}  // namespace landrace
