#include "workers/station.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "task/task_proto.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

constexpr double kProbeSeconds = 120;
// For the evaluator's own work. Each run of a kernel has a deadline of its own within it.
constexpr double kEvaluatorSeconds = 3600;

}  // namespace

absl::StatusOr<proto::TargetFacts> ProbeTarget(RunnerProcess& process, proto::Target target,
                                               const ShouldStop& stop) {
  proto::RunnerRequest request;
  request.set_probe(target);
  LR_ASSIGN_OR_RETURN(const proto::RunnerReply reply, process.Call(request, kProbeSeconds, stop));
  return reply.facts();
}

absl::StatusOr<std::unique_ptr<Station>> Station::Open(proto::Target target, Deadlines deadlines,
                                                       ShouldStop stop) {
  std::unique_ptr<Station> station(new Station(deadlines, std::move(stop)));
  std::vector<std::string> problems;
  for (const proto::Target tried : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    if (target != proto::TARGET_UNSPECIFIED && target != tried) continue;
    const auto facts = ProbeTarget(station->process_, tried, station->stop_);
    if (absl::IsUnavailable(facts.status()) || absl::IsCancelled(facts.status())) {
      return facts.status();
    }
    if (facts.ok() && facts->has_device()) {
      station->device_ = facts->device();
      station->compilers_.emplace(facts->device(), deadlines.compile_seconds);
      return station;
    }
    problems.push_back(
        fmt::format("{}: {}", tried == proto::TARGET_CUDA ? "CUDA" : "OpenCL",
                    facts.ok() ? facts->problem() : std::string(facts.status().message())));
  }
  return absl::NotFoundError(fmt::format("no usable device. {}", fmt::join(problems, ". ")));
}

absl::StatusOr<proto::Ceilings> Station::MeasureCeilings() {
  proto::RunnerRequest request;
  request.set_ceilings(device_.target());
  LR_ASSIGN_OR_RETURN(const auto reply, process_.Call(request, kEvaluatorSeconds, stop_));
  return reply.ceilings();
}

double Station::RunDeadline(const Workload& workload) const {
  if (deadlines_.run_seconds > 0) return deadlines_.run_seconds;
  // An OpenCL driver may finish compiling at the first launch.
  const double least = device_.target() == proto::TARGET_CUDA ? 2 : 15;
  if (!anchors_.contains(workload.key)) return least + (workload.anchor ? 120 : 8);
  return least + 20 * anchors_.at(workload.key).ms() * 1e-3;
}

absl::StatusOr<proto::Result> Station::Run(const proto::RunnerRequest& request,
                                           double run_seconds) {
  // On a CPU, compilers would take the cores that are being timed.
  const bool pause = device_.is_cpu() && !request.has_screen();
  if (pause) compilers_->SetPaused(true);
  const auto reply = process_.Call(request, kEvaluatorSeconds + 100 * run_seconds, stop_);
  if (pause) compilers_->SetPaused(false);
  if (reply.ok()) return reply->result();
  proto::Result result;
  if (absl::IsAborted(reply.status())) {
    result.set_verdict(proto::VERDICT_CRASH);
    result.set_reason(std::string(reply.status().message()));
  } else if (absl::IsDeadlineExceeded(reply.status())) {
    result.set_verdict(proto::VERDICT_TIMEOUT);
    result.set_reason(fmt::format("one run did not finish in {:.3g} s", run_seconds));
  } else {
    return reply.status();
  }
  return result;
}

absl::Status Station::LoadAnchor(const Workload& workload, const Compiled& compiled) {
  proto::RunnerRequest request;
  proto::RunnerRequest::Anchor& anchor = *request.mutable_anchor();
  *anchor.mutable_executable() = compiled.executable;
  anchor.set_deadline_seconds(RunDeadline(workload));
  if (anchors_.contains(workload.key)) *anchor.mutable_timing() = anchors_.at(workload.key);
  LR_ASSIGN_OR_RETURN(const proto::Result result, compiled.failure
                                                      ? *compiled.failure
                                                      : Run(request, anchor.deadline_seconds()));
  if (result.verdict() != proto::VERDICT_CORRECT) {
    return absl::FailedPreconditionError("the baseline kernel failed: " + result.reason());
  }
  anchors_[workload.key] = result.timing();
  return absl::OkStatus();
}

absl::StatusOr<proto::Executable> Station::CompileReference(const Task& task) {
  const std::optional<proto::Kernel> reference = ReferenceFor(task, device_.target());
  if (!reference) {
    const bool cuda = device_.target() == proto::TARGET_CUDA;
    return absl::FailedPreconditionError(
        fmt::format("the task has no reference for {}, which would be a {} file",
                    cuda ? "CUDA" : "OpenCL", cuda ? ".cu" : ".cl"));
  }
  LR_ASSIGN_OR_RETURN(Compiled compiled, Compile(task, *reference, stop_));
  if (!compiled.failure) return std::move(compiled.executable);
  return absl::FailedPreconditionError("the reference kernel failed: " +
                                       compiled.failure->reason());
}

absl::Status Station::Load(const Workload& workload) {
  if (process_.Alive() && loaded_ == workload.key) return absl::OkStatus();
  loaded_.reset();
  std::future<absl::StatusOr<Compiled>> anchor;
  if (workload.anchor) {
    anchor = std::async(std::launch::async,
                        [&] { return Compile(workload.task, *workload.anchor, stop_); });
  }
  proto::RunnerRequest request;
  request.mutable_load()->set_target(device_.target());
  request.mutable_load()->set_seed(workload.seed);
  *request.mutable_load()->mutable_task() = ToProto(workload.task);
  if (!workload.task.has_graph()) {
    LR_ASSIGN_OR_RETURN(*request.mutable_load()->mutable_reference(),
                        CompileReference(workload.task));
    request.mutable_load()->set_reference_deadline_seconds(
        deadlines_.run_seconds > 0 ? deadlines_.run_seconds : 135);
  }
  LR_RETURN_IF_ERROR(process_.Call(request, kEvaluatorSeconds, stop_).status());
  if (workload.anchor) {
    LR_ASSIGN_OR_RETURN(const Compiled compiled, anchor.get());
    LR_RETURN_IF_ERROR(LoadAnchor(workload, compiled));
  }
  loaded_ = workload.key;
  return absl::OkStatus();
}

absl::StatusOr<proto::Result> Station::Evaluate(const Workload& workload, const Compiled& compiled,
                                                const proto::Request& request) {
  if (compiled.failure) return *compiled.failure;
  if (request.purpose() == proto::PURPOSE_PROFILE) {
    proto::Result result;
    result.set_verdict(proto::VERDICT_CORRECT);
    result.add_notes("no hardware counters: they are read on CUDA only");
    return result;
  }
  LR_RETURN_IF_ERROR(Load(workload));
  const auto start = std::chrono::steady_clock::now();
  const double run_seconds = RunDeadline(workload);
  proto::RunnerRequest step;
  *step.mutable_screen()->mutable_executable() = compiled.executable;
  step.mutable_screen()->set_deadline_seconds(run_seconds);
  LR_ASSIGN_OR_RETURN(proto::Result result, Run(step, run_seconds));
  if (result.verdict() == proto::VERDICT_UNSPECIFIED && !process_.Alive()) {
    result.set_verdict(proto::VERDICT_CRASH);
    result.set_reason("the process died just after the first run");
  }
  if (result.verdict() == proto::VERDICT_UNSPECIFIED) {
    step.mutable_measure()->set_purpose(request.purpose());
    step.mutable_measure()->set_leader_fitness(request.leader_fitness());
    step.mutable_measure()->set_seed(request.seed());
    LR_ASSIGN_OR_RETURN(result, Run(step, run_seconds));
  }
  result.set_confirmed(request.purpose() == proto::PURPOSE_CONFIRM);
  result.set_compile_seconds(compiled.seconds);
  result.set_device_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return result;
}

}  // namespace landrace
