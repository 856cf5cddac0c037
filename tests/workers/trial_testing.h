// A trial in the test's own process. Each task has one source, whose kernel `k` takes every tensor
// and then a `way`, which picks a variant; so it compiles once.
#pragma once

#include "task/kernels/kernel_file.h"
#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "tests/workers/on_each_target.h"
#include "workers/targets/targets.h"
#include "workers/trial.h"

namespace landrace {

class InProcessTrial : public OnEachTarget {
 protected:
  static constexpr const char* kBf16Functions = R"(
typedef union { float real; unsigned bits; } Word;
FUNCTION float widen(unsigned short bits) { Word word; word.bits = (unsigned)bits << 16; return word.real; }
FUNCTION unsigned short narrow(float real) {
  Word word;
  word.real = real;
  return (word.bits + 0x7fff + (word.bits >> 16 & 1)) >> 16;
}
)";

  virtual Device& device() {
    if (device_ == nullptr) device_ = Must(OpenDevice(GetParam()));
    return *device_;
  }

  void Begin(Task task, int threads, std::string code) {
    task_ = std::move(task);
    task_.warm_cache = true;
    threads_ = threads;
    code_ = std::move(code);
    binary_ = Must(Compile(Plan(0), device().info().compute_capability()));
  }

  proto::Kernel Way(int way) const {
    std::string args;
    for (const TaskInput& input : task_.inputs) args += input.name + ", ";
    for (const TaskOutput& output : task_.outputs) args += output.updates ? "" : output.name + ", ";
    return PortableKernel(
        GetParam(),
        fmt::format("launch: [{{kernel: k, grid: [{}], block: [1], args: [{}i32({})]}}]", threads_,
                    args, way),
        code_);
  }

  proto::LaunchPlan Plan(int way) { return Must(ResolveKernel(Way(way), task_, device().info())); }

  // The task, with this way's outputs in place of its graph's.
  Task WithReference(int way) const {
    Task task = task_;
    task.graph.clear();
    task.references = {AsKernelFile(Way(way))};
    return task;
  }

  absl::Status Load(std::optional<int> reference = std::nullopt, bool candidate_first = false) {
    proto::RunnerRequest::Load request;
    *request.mutable_task() = ToProto(reference ? WithReference(*reference) : task_);
    request.set_seed(kSeed);
    request.set_candidate_first(candidate_first);
    if (reference) {
      *request.mutable_reference()->mutable_plan() = Plan(*reference);
      *request.mutable_reference()->mutable_binary() = binary_;
    }
    trial_.reset();
    LR_ASSIGN_OR_RETURN(trial_, Trial::Load(request, device(), kernels_));
    return absl::OkStatus();
  }

  Contender Loaded(int way) {
    return {Must(LoadedPlan::Load(device(), task_, Plan(way), binary_)), 600};
  }

  // Empty if the way is right.
  std::string Fault(int way) {
    const Contender contender = Loaded(way);
    notes_.clear();
    absl::Status status = trial_->CheckResident(contender, notes_).status();
    if (status.ok()) status = trial_->CheckAllFamilies(contender, ++seed_, notes_);
    return status.ok() || absl::IsOutOfRange(status) ? MessageOf(status) : "no rejection";
  }

  static constexpr uint64_t kSeed = 7;
  std::unique_ptr<Device> device_;
  Task task_;
  int threads_ = 0;
  std::string code_;
  proto::Binary binary_;
  std::optional<OwnKernels> kernels_;
  std::unique_ptr<Trial> trial_;
  std::vector<std::string> notes_;
  // --gtest_shuffle with --gtest_repeat gives other inputs each time.
  uint64_t seed_ =
      GTEST_FLAG_GET(shuffle) ? 1000 * testing::UnitTest::GetInstance()->random_seed() : 0;
};

}  // namespace landrace
