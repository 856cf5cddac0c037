#include "workers/runner.h"

#include <sys/resource.h>

#include "task/task_proto.h"
#include "workers/targets/targets.h"
#include "workers/timing/ceilings.h"
#include "workers/tools/single_run.h"

namespace landrace {
namespace {

// A proto's string must be UTF-8, and a compiler's log may quote any bytes, at any length.
std::string Presentable(std::string_view text) {
  constexpr size_t kLongest = 8000;
  std::string kept(text.substr(0, kLongest));
  if (!google::protobuf::internal::IsStructurallyValidUTF8(kept)) {
    for (char& c : kept) c = (c & 0x80) != 0 ? '?' : c;
  }
  return text.size() > kLongest ? kept + "\n..." : kept;
}

// PoCL makes a kernel's code at its first launch, and code is cached only until a candidate has
// run. So a plan that launches nothing goes first.
void Rehearse(Device& device, Trial& trial) {
  auto nothing = LoadedPlan::Load(device, trial.task(), {}, {});
  if (!nothing.ok()) return;
  const Contender contender{.program = *std::move(nothing)};
  std::vector<std::string> notes;
  trial.CheckResident(contender, notes).IgnoreError();
  trial.Sample(contender).IgnoreError();
}

}  // namespace

proto::RunnerReply Runner::Answer(const proto::RunnerRequest& request) {
  binaries_.Adopt(request.own_binaries());
  proto::RunnerReply reply;
  reply.set_ticket(request.ticket());
  const absl::Status status = Serve(request, reply);
  return Conclude(status, std::move(reply));
}

proto::RunnerReply Runner::Answer(const proto::SingleRun& run) {
  binaries_.Adopt(run.own_binaries());
  return Conclude(RunOnce(run), {});
}

proto::RunnerReply Runner::Conclude(const absl::Status& status, proto::RunnerReply reply) {
  reply.set_code(static_cast<int>(status.code()));
  reply.set_message(Presentable(std::string(status.message())));
  if (reply.has_result()) reply.mutable_result()->set_reason(Presentable(reply.result().reason()));
  reply.set_spent(absl::IsAborted(status) || (evaluator_ && evaluator_->spent()));
  binaries_.HandOver(*reply.mutable_own_binaries());
  return reply;
}

absl::Status Runner::Serve(const proto::RunnerRequest& request, proto::RunnerReply& reply) {
  if (request.prepare_only()) return Prepare(request);
  if (request.has_probe()) {
    Probe(request.probe(), *reply.mutable_facts());
  } else if (request.has_compile()) {
    // The process that measures needs its core more.
    setpriority(PRIO_PROCESS, 0, 10);
    LR_ASSIGN_OR_RETURN(*reply.mutable_binary(),
                        Compile(request.compile().plan(), request.compile().compute_capability()));
  } else if (request.has_ceilings()) {
    LR_RETURN_IF_ERROR(Open(request.ceilings(), nullptr));
    LR_RETURN_IF_ERROR(LoadOwnKernels());
    const proto::Device& info = device_->info();
    LR_ASSIGN_OR_RETURN(const proto::Binary binary, binaries_.Get(CeilingsPlan(info), info));
    LR_ASSIGN_OR_RETURN(*reply.mutable_ceilings(), MeasureCeilings(*kernels_, binary));
  } else if (request.has_load()) {
    return Load(request.load());
  } else {
    LR_ASSIGN_OR_RETURN(*reply.mutable_result(), Evaluate(request));
  }
  return absl::OkStatus();
}

absl::Status Runner::RunOnce(const proto::SingleRun& run) {
  LR_RETURN_IF_ERROR(Open(run.load().target(), nullptr));
  LR_RETURN_IF_ERROR(LoadOwnKernels());
  return RunPlanOnce(*kernels_, run);
}

absl::StatusOr<proto::Result> Runner::Evaluate(const proto::RunnerRequest& request) {
  if (!evaluator_) return absl::InternalError("the runner has no workload");
  if (request.has_anchor()) return evaluator_->SetAnchor(request.anchor());
  return request.has_screen() ? evaluator_->Screen(request.screen())
                              : evaluator_->Measure(request.measure());
}

void Runner::Probe(proto::Target target, proto::TargetFacts& facts) {
  const absl::Status status = Open(target, &facts);
  facts.set_target(target);
  facts.set_problem(Presentable(std::string(status.message())));
  if (status.ok()) *facts.mutable_device() = device_->info();
}

absl::Status Runner::Open(proto::Target target, proto::TargetFacts* facts) {
  if (device_ != nullptr) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(device_, OpenDevice(target, facts));
  return absl::OkStatus();
}

// Widening is so often needed on a GPU that its code is compiled ahead, beside the oracle's.
absl::StatusOr<std::vector<proto::LaunchPlan>> Runner::OrderOracles(const proto::Task& given) {
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(given));
  const proto::Device& info = device_->info();
  std::vector<proto::LaunchPlan> plans = {OraclePlan(OracleTask(task), info, false)};
  if (task.has_graph() && info.target() == proto::TARGET_CUDA)
    plans.push_back(OraclePlan(task, info, true));
  for (const proto::LaunchPlan& plan : plans) binaries_.Order(plan, info);
  return plans;
}

absl::Status Runner::Prepare(const proto::RunnerRequest& request) {
  const bool load = request.has_load();
  LR_RETURN_IF_ERROR(Open(load ? request.load().target() : request.ceilings(), nullptr));
  std::vector<proto::LaunchPlan> plans = {CeilingsPlan(device_->info())};
  if (load) {
    LR_ASSIGN_OR_RETURN(plans, OrderOracles(request.load().task()));
  }
  LR_RETURN_IF_ERROR(LoadOwnKernels());
  for (const proto::LaunchPlan& plan : plans)
    LR_RETURN_IF_ERROR(binaries_.Get(plan, device_->info()).status());
  // The first sample sets up the timer.
  return device_->Time([] { return absl::OkStatus(); }).status();
}

absl::Status Runner::LoadOwnKernels() {
  if (kernels_) return absl::OkStatus();
  const proto::Device& info = device_->info();
  LR_ASSIGN_OR_RETURN(const proto::Binary binary, binaries_.Get(OwnKernelsPlan(info), info));
  LR_ASSIGN_OR_RETURN(kernels_, OwnKernels::Load(*device_, binary));
  return absl::OkStatus();
}

absl::Status Runner::Load(const proto::RunnerRequest::Load& request) {
  LR_RETURN_IF_ERROR(Open(request.target(), nullptr));
  const bool untouched = !evaluator_ && !request.has_reference();
  evaluator_.reset();
  LR_RETURN_IF_ERROR(OrderOracles(request.task()).status());
  LR_ASSIGN_OR_RETURN(
      auto trial, Trial::Load(request, *device_, kernels_, [this](const proto::LaunchPlan& plan) {
        return binaries_.Get(plan, device_->info());
      }));
  if (device_->info().is_cpu() && untouched && !request.candidate_first()) {
    Rehearse(*device_, *trial);
  }
  evaluator_.emplace(*device_, std::move(trial));
  return absl::OkStatus();
}

}  // namespace landrace
