// Runs programs on a task's resident tensors: to check them, or to time them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "workers/loaded_plan.h"
#include "workers/oracle/checker.h"

namespace landrace {

struct Contender {
  std::unique_ptr<LoadedPlan> program;
  // A run that lasts longer ends the process with SIGALRM: nothing else stops a kernel.
  double deadline_seconds = 0;
};

// A wrong result is OutOfRange, and a write outside a tensor is DataLoss. Other statuses are those
// of workers/device.h.
class Trial {
 public:
  // Leaves the resident inputs on the device: the first family, signed as a rule, whose expected
  // values tell right from wrong. `kernels` must outlive it.
  static absl::StatusOr<std::unique_ptr<Trial>> Create(const Task& task, uint64_t seed,
                                                       const OwnKernels& kernels,
                                                       const proto::Binary& oracle);

  const Task& task() const { return checker_->task(); }

  // False if the resident inputs give no verdict, or too weak a one.
  absl::StatusOr<bool> CheckResident(const Contender& contender, std::vector<std::string>& notes);
  // FailedPrecondition if too few families give a verdict.
  absl::Status CheckAllFamilies(const Contender& contender, uint64_t seed,
                                std::vector<std::string>& notes);

  // One timed run on the resident inputs, in milliseconds.
  absl::StatusOr<double> Sample(const Contender& contender);
  // Checks what the last sample left, which must be this contender's.
  absl::Status CheckSampled(const Contender& contender);

 private:
  using Judgements = std::vector<OutputJudgement>;

  Trial(const OwnKernels& kernels, uint64_t seed) : kernels_(kernels), seed_(seed) {}
  absl::Status ChooseResident();
  absl::Status MakeResident();
  absl::StatusOr<Bindings> Prepare(const Contender& contender, uint8_t poison);
  absl::StatusOr<Judgements> RunAndJudge(const Contender& contender, uint8_t poison);
  absl::StatusOr<Judgements> JudgeLastRun(const Contender& contender);

  const OwnKernels& kernels_;
  uint64_t seed_;
  std::unique_ptr<Buffer> flush_;  // Null with a warm cache.
  int64_t flush_bytes_ = 0;
  std::unique_ptr<Checker> checker_;
  std::vector<InputFamily> families_;
  InputFamily resident_;
  bool resident_tells_ = false;
  bool resident_in_place_ = false;
};

}  // namespace landrace
