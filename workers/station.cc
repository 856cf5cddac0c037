#include "workers/station.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "workers/oracle/reference_advice.h"
#include "workers/peers/peers.h"

namespace landrace {
namespace {

// For the evaluator's own work. Each run of a kernel has a deadline of its own within it.
constexpr double kEvaluatorSeconds = 3600;
constexpr double kBaselineSeconds = 120;

// An OpenCL driver may finish compiling at the first launch.
double LeastRunSeconds(const proto::Device& device) {
  return device.target() == proto::TARGET_CUDA ? 2 : 15;
}

}  // namespace

bool IsUsersOwn(const Task& task, const proto::Kernel& kernel) {
  const auto same = [&](const proto::KernelFile& given) {
    return given.file().text() == kernel.source();
  };
  return std::ranges::any_of(task.references, same) || std::ranges::any_of(task.starts, same);
}

absl::StatusOr<std::unique_ptr<Station>> Station::Open(proto::Target target, Deadlines deadlines,
                                                       ShouldStop stop) {
  std::unique_ptr<Station> station(new Station(deadlines, std::move(stop)));
  std::vector<std::string> problems;
  for (const proto::Target tried : {proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    if (target != proto::TARGET_UNSPECIFIED && target != tried) continue;
    LR_ASSIGN_OR_RETURN(const auto facts, ProbeTarget(station->process_, tried, station->stop_));
    if (facts.has_device()) {
      station->device_ = facts.device();
      // An OpenCL GPU's compilers hand their work on through the driver's own disk cache.
      if (tried == proto::TARGET_OPENCL && !facts.device().is_cpu()) {
        station->process_.options().driver_caches = true;
        station->process_.End();
      }
      station->compilers_.emplace(facts.device(), deadlines, station->process_.options());
      return station;
    }
    problems.push_back(fmt::format("{}: {}", TargetLabel(tried), facts.problem()));
    if (BlamesSandbox(facts)) break;
  }
  return absl::NotFoundError(fmt::format("no usable device. {}", fmt::join(problems, ". ")));
}

void Station::WarnOfOpenSandbox() const {
  const std::string warning = SandboxWarning(process_.guards());
  if (!warning.empty()) fmt::print(stderr, "landrace: warning: {}\n", warning);
}

absl::StatusOr<proto::RunnerReply> Station::Call(proto::RunnerRequest request, double seconds) {
  constexpr size_t kMostOwnBinaries = 16;
  if (request.has_load() || request.has_ceilings()) {
    *request.mutable_own_binaries() = {own_binaries_.begin(), own_binaries_.end()};
  }
  LR_ASSIGN_OR_RETURN(auto reply, process_.Call(std::move(request), seconds, stop_));
  // A kernel on a GPU cannot reach the code that its process compiles.
  if (device_.is_cpu() && process_.tainted()) return reply;
  own_binaries_.insert(own_binaries_.end(), reply.own_binaries().begin(),
                       reply.own_binaries().end());
  // One of the first two is of the kernels that every task needs.
  while (own_binaries_.size() > kMostOwnBinaries) own_binaries_.erase(own_binaries_.begin() + 2);
  return reply;
}

// Starting the runner and compiling take long and hardly touch the card, so they do not wait.
absl::StatusOr<proto::RunnerReply> Station::CallInTurn(proto::RunnerRequest request) {
  if (!turn_.held()) {
    request.set_prepare_only(true);
    LR_RETURN_IF_ERROR(Call(request, kEvaluatorSeconds).status());
    request.clear_prepare_only();
    LR_RETURN_IF_ERROR(turn_.Take(stop_));
  }
  return Call(std::move(request), kEvaluatorSeconds);
}

absl::StatusOr<proto::Ceilings> Station::MeasureCeilings() {
  proto::RunnerRequest request;
  request.set_ceilings(device_.target());
  LR_ASSIGN_OR_RETURN(const auto reply, CallInTurn(request));
  if (!resident_) turn_.Yield();
  return reply.ceilings();
}

double Station::RunSeconds(const Workload& workload) const {
  if (deadlines_.run_seconds > 0) return deadlines_.run_seconds;
  const double least = LeastRunSeconds(device_);
  if (!anchors_.contains(workload.key)) return least + (workload.anchor ? kBaselineSeconds : 8);
  return least + 20 * anchors_.at(workload.key).ms() * 1e-3;
}

absl::StatusOr<proto::Result> Station::Run(const proto::RunnerRequest& request,
                                           double run_seconds) {
  // On a CPU, compilers would take the cores that are being timed.
  const bool pause = device_.is_cpu() && !request.has_screen();
  if (pause) compilers_->SetPaused(true);
  const auto reply = Call(request, kEvaluatorSeconds + 100 * run_seconds);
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

absl::StatusOr<proto::Executable> Station::CompileReference(const Task& task) {
  LR_RETURN_IF_ERROR(CheckReferenceFor(task, device_.target()));
  const std::optional<proto::Kernel> reference = ReferenceFor(task, device_.target());
  LR_ASSIGN_OR_RETURN(Compiled compiled, Compile(task, *reference, stop_));
  if (!compiled.failure) return std::move(compiled.executable);
  return absl::FailedPreconditionError("the reference kernel failed: " +
                                       compiled.failure->reason());
}

absl::Status Station::LoadTask(const Task& task, uint64_t seed, bool candidate_first) {
  proto::RunnerRequest request;
  proto::RunnerRequest::Load& load = *request.mutable_load();
  load.set_target(device_.target());
  load.set_seed(seed);
  load.set_candidate_first(candidate_first);
  *load.mutable_task() = ToProto(task);
  if (task.has_graph()) return CallInTurn(std::move(request)).status();

  const double seconds = deadlines_.run_seconds > 0 ? deadlines_.run_seconds
                                                    : LeastRunSeconds(device_) + kBaselineSeconds;
  load.set_reference_deadline_seconds(seconds);
  LR_ASSIGN_OR_RETURN(*load.mutable_reference(), CompileReference(task));
  absl::Status status = CallInTurn(std::move(request)).status();
  const std::string message(status.message());
  if (absl::IsDeadlineExceeded(status)) {
    return absl::FailedPreconditionError(fmt::format(
        "the reference kernel did not finish in {:.3g} s{}", seconds, ReferenceAdvice(task)));
  }
  // A runner that outlives the fault says all this itself.
  if (!absl::IsAborted(status) || message.find("reference") != std::string::npos) return status;
  return absl::FailedPreconditionError(
      fmt::format("the reference kernel crashed: {}{}", message, ReferenceAdvice(task)));
}

absl::Status Station::LoadAnchor(const Workload& workload, const Compiled& compiled) {
  proto::RunnerRequest request;
  proto::RunnerRequest::Anchor& anchor = *request.mutable_anchor();
  *anchor.mutable_executable() = compiled.executable;
  anchor.set_deadline_seconds(RunSeconds(workload));
  anchor.set_generated(!IsUsersOwn(workload.task, *workload.anchor));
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

absl::Status Station::LoadRunner(const Workload& workload, uint64_t seed, bool candidate_first) {
  resident_ = false;
  // What a kernel of one task did to the process must not reach the next.
  if (device_.is_cpu() && process_.tainted()) process_.End();
  std::future<absl::StatusOr<Compiled>> anchor;
  if (workload.anchor) {
    anchor = std::async(std::launch::async,
                        [&] { return Compile(workload.task, *workload.anchor, stop_); });
  }
  LR_RETURN_IF_ERROR(LoadTask(workload.task, seed, candidate_first));
  if (!workload.anchor) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const Compiled compiled, anchor.get());
  return LoadAnchor(workload, compiled);
}

absl::Status Station::MakeResident(const Workload& workload) {
  if (resident_ && last_loaded_ == workload.key && process_.Alive()) return absl::OkStatus();
  last_loaded_.reset();
  LR_RETURN_IF_ERROR(LoadRunner(workload, workload.seed, /*candidate_first=*/false));
  last_loaded_ = workload.key;
  resident_ = true;
  return absl::OkStatus();
}

absl::Status Station::Load(const Workload& workload) {
  return last_loaded_ == workload.key ? absl::OkStatus() : MakeResident(workload);
}

absl::StatusOr<proto::Result> Station::ScreenAndMeasure(const Workload& workload,
                                                        const Compiled& compiled,
                                                        const proto::Request& request) {
  const double run_seconds = RunSeconds(workload);
  proto::RunnerRequest step;
  *step.mutable_screen()->mutable_executable() = compiled.executable;
  step.mutable_screen()->set_deadline_seconds(run_seconds);
  LR_ASSIGN_OR_RETURN(proto::Result result, Run(step, run_seconds));
  if (result.verdict() != proto::VERDICT_UNSPECIFIED) return result;
  if (!process_.Alive()) {
    result.set_verdict(proto::VERDICT_CRASH);
    result.set_reason("the process died just after the first run");
    return result;
  }
  step.mutable_measure()->set_purpose(request.purpose());
  step.mutable_measure()->set_leader_fitness(request.leader_fitness());
  step.mutable_measure()->set_seed(request.seed());
  step.mutable_measure()->set_ranking(request.ranking());
  step.mutable_measure()->set_proven(request.proven());
  return Run(step, run_seconds);
}

absl::StatusOr<proto::Result> Station::Evaluate(const Workload& workload, const Compiled& compiled,
                                                const proto::Request& request) {
  absl::StatusOr<proto::Result> result = Serve(workload, compiled, request);
  if (request.purpose() == proto::PURPOSE_CONFIRM || request.purpose() == proto::PURPOSE_PEERS)
    Rest();
  return result;
}

void Station::Rest() {
  if (!turn_.shared()) return;
  process_.End();
  turn_.Yield();
}

absl::StatusOr<proto::Result> Station::Serve(const Workload& workload, const Compiled& compiled,
                                             const proto::Request& request) {
  const bool confirm = request.purpose() == proto::PURPOSE_CONFIRM;
  const bool profile = request.purpose() == proto::PURPOSE_PROFILE;
  if (compiled.failure) {
    proto::Result result = *compiled.failure;
    result.set_confirmed(confirm);
    return result;
  }
  if (profile || request.purpose() == proto::PURPOSE_PEERS) LR_RETURN_IF_ERROR(turn_.Take(stop_));
  if (request.purpose() == proto::PURPOSE_PEERS) {
    process_.End();  // PyTorch needs the device's memory.
    return MeetPeers(workload.task, compiled.executable.plan(), device_, request.seed(), stop_);
  }
  if (!profile) LR_RETURN_IF_ERROR(confirm ? Load(workload) : MakeResident(workload));
  const auto start = std::chrono::steady_clock::now();
  LR_ASSIGN_OR_RETURN(proto::Result result, profile ? Profile(workload, compiled)
                                            : confirm
                                                ? Confirm(workload, compiled, request)
                                                : ScreenAndMeasure(workload, compiled, request));
  result.set_confirmed(confirm);
  result.set_compile_seconds(compiled.seconds);
  result.set_device_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return result;
}

}  // namespace landrace
