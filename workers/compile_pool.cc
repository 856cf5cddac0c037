#include "workers/compile_pool.h"

#include <algorithm>
#include <chrono>

#include "task/kernels/kernel_file.h"

namespace landrace {
namespace {

constexpr size_t kCachedBinaries = 1024;

std::optional<proto::Result> CompileFailure(const absl::Status& status) {
  proto::Result result;
  result.set_reason(std::string(status.message()));
  if (absl::IsInvalidArgument(status)) {
    result.set_verdict(proto::VERDICT_COMPILE_ERROR);
  } else if (absl::IsFailedPrecondition(status)) {
    result.set_verdict(proto::VERDICT_REFUSED);
  } else if (absl::IsAborted(status)) {
    result.set_verdict(proto::VERDICT_COMPILE_ERROR);
    result.set_reason("the compiler failed: " + result.reason());
  } else if (absl::IsDeadlineExceeded(status)) {
    result.set_verdict(proto::VERDICT_TIMEOUT);
    result.set_reason("the compiler gave " + result.reason());
  } else {
    return std::nullopt;
  }
  return result;
}

}  // namespace

CompilePool::CompilePool(proto::Device device, Deadlines deadlines, SandboxOptions sandbox)
    : device_(std::move(device)),
      deadline_seconds_(deadlines.compile_seconds),
      sandbox_(std::move(sandbox)) {
  sandbox_.memory_bytes = std::min(deadlines.compile_bytes, HostMemoryBytes() / 2);
}

void CompilePool::SetPaused(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
  for (RunnerProcess& process : processes_) process.SetPaused(paused);
}

absl::StatusOr<proto::Binary> CompilePool::RunCompiler(const proto::LaunchPlan& plan,
                                                       const ShouldStop& stop) {
  std::string key = plan.translation_unit();
  for (const proto::Launch& launch : plan.launches()) key += '\0' + launch.kernel();
  for (const std::string& option : plan.options()) key += '\1' + option;
  key += '\2' + plan.file_name();
  std::unique_lock lock(mutex_);
  if (cache_.contains(key)) return cache_.at(key);
  if (idle_.empty()) {
    idle_.push_back(&processes_.emplace_back(sandbox_));
    idle_.back()->SetPaused(paused_);
  }
  RunnerProcess* process = idle_.back();
  idle_.pop_back();
  lock.unlock();

  proto::RunnerRequest request;
  *request.mutable_compile()->mutable_plan() = plan;
  request.mutable_compile()->set_compute_capability(device_.compute_capability());
  const absl::StatusOr<proto::RunnerReply> reply =
      process->Call(std::move(request), deadline_seconds_, stop);

  lock.lock();
  idle_.push_back(process);
  LR_RETURN_IF_ERROR(reply.status());
  const auto [entry, added] = cache_.emplace(std::move(key), reply->binary());
  if (added) cache_order_.push_back(&entry->first);
  if (cache_order_.size() > kCachedBinaries) {
    cache_.erase(cache_.find(*cache_order_.front()));
    cache_order_.pop_front();
  }
  return reply->binary();
}

absl::Status CompilePool::Build(const Task& task, const proto::Kernel& kernel,
                                const ShouldStop& stop, proto::Executable& executable) {
  if (kernel.target() != device_.target()) {
    return absl::FailedPreconditionError("the kernel is not written for the device's target");
  }
  LR_ASSIGN_OR_RETURN(*executable.mutable_plan(), ResolveKernel(kernel, task, device_));
  // PyTorch has the last word, and its own errors are less than those that widen a bound here.
  executable.mutable_plan()->set_strict(kernel.approximate() && task.module != nullptr);
  LR_ASSIGN_OR_RETURN(*executable.mutable_binary(), RunCompiler(executable.plan(), stop));
  return absl::OkStatus();
}

proto::Executable CompilePool::WithLineNumbers(proto::Executable executable,
                                               const ShouldStop& stop) {
  constexpr const char* kOption = "-lineinfo";
  proto::LaunchPlan plan = executable.plan();
  if (std::count(plan.options().begin(), plan.options().end(), kOption) == 0) {
    plan.add_options(kOption);
  }
  if (auto binary = RunCompiler(plan, stop); binary.ok()) {
    *executable.mutable_binary() = *std::move(binary);
  }
  return executable;
}

absl::StatusOr<Compiled> CompilePool::Compile(const Task& task, const proto::Kernel& kernel,
                                              const ShouldStop& stop) {
  const auto start = std::chrono::steady_clock::now();
  Compiled compiled;
  const absl::Status status = Build(task, kernel, stop, compiled.executable);
  compiled.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  compiled.failure = CompileFailure(status);
  if (!compiled.failure) LR_RETURN_IF_ERROR(status);
  if (compiled.failure) compiled.failure->set_compile_seconds(compiled.seconds);
  return compiled;
}

}  // namespace landrace
