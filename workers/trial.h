// Runs programs on a task's resident tensors: to check them, or to time them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "workers/device/loaded_plan.h"
#include "workers/oracle/checker.h"
#include "workers/oracle/family_tally.h"

namespace landrace {

struct Contender {
  std::unique_ptr<LoadedPlan> program;
  // A run that lasts longer ends the process: nothing else stops a kernel.
  double deadline_seconds = 0;
};

// A wrong result is OutOfRange, and a write outside a tensor is DataLoss. Other statuses are those
// of workers/device/device.h.
class Trial {
 public:
  // The resident inputs are of the first family, signed as a rule, whose expected values tell right
  // from wrong. If `kernels` is empty, they are compiled while the oracle is, and left there; they
  // must outlive the trial. `compile` stands in for CompileOwn, now and during checks.
  //
  // A reference that cannot serve is InvalidArgument, or Aborted if it has harmed the device.
  static absl::StatusOr<std::unique_ptr<Trial>> Load(const proto::RunnerRequest::Load& request,
                                                     Device& device,
                                                     std::optional<OwnKernels>& kernels,
                                                     OwnCompiler compile = nullptr);

  const Task& task() const { return checker_->task(); }

  // False if the resident inputs give no verdict, or too weak a one.
  absl::StatusOr<bool> CheckResident(const Contender& contender, std::vector<std::string>& notes);
  // On each family, the contender runs before any expected value exists. It is also run many times
  // on one, and tested for bias. FailedPrecondition if too few families give a verdict.
  absl::Status CheckAllFamilies(const Contender& contender, uint64_t seed,
                                std::vector<std::string>& notes);
  // After CheckAllFamilies: the expected outputs were the same on every family, but for rounding.
  bool constant() const { return constant_; }

  // From now on the resident inputs are those of this seed, in the same family. The next run makes
  // them, and the oracle runs only for a check. CheckSampled must not come between this and Sample.
  void Reseed(uint64_t seed);
  uint64_t seed() const { return first_seed_; }  // That of the request.
  // One timed run on the resident inputs, in milliseconds.
  absl::StatusOr<double> Sample(const Contender& contender);
  // Checks what the last sample left, which must be this contender's.
  absl::Status CheckSampled(const Contender& contender);

 private:
  using Judgements = std::vector<OutputJudgement>;

  Trial(const OwnKernels& kernels, uint64_t seed)
      : kernels_(kernels), first_seed_(seed), seed_(seed) {}
  absl::Status Start(const Task& task, const TruthSource& source, bool candidate_first);
  absl::Status ChooseResident();
  absl::Status MakeResident();
  absl::StatusOr<Bindings> Prepare(const Contender& contender, uint8_t poison);
  absl::Status Flush();
  absl::StatusOr<double> Run(const Contender& contender, uint8_t poison, bool flush = false);
  absl::Status CheckForHarm(const Contender& contender);
  absl::StatusOr<Judgements> JudgeOutputs();
  absl::StatusOr<Judgements> RunAndJudge(const Contender& contender, uint8_t poison);
  absl::StatusOr<std::string> HintFromReruns(const Contender& contender, uint8_t poison);
  absl::StatusOr<Judgements> JudgeOnInputs(const Contender& contender, size_t number, int damping,
                                           uint64_t seed, std::vector<std::string>& notes);
  absl::StatusOr<Judgements> JudgeOnFamily(const Contender& contender, size_t number, int damping,
                                           uint64_t seed, std::vector<std::string>& notes);
  absl::Status RetryDamped(const Contender& contender, uint64_t seed,
                           std::vector<Judgements> by_family, std::vector<FamilyTally>& tallies,
                           std::vector<std::string>& notes);
  absl::Status CheckRepeats(const Contender& contender, std::vector<std::string>& notes);

  const OwnKernels& kernels_;
  uint64_t first_seed_;
  uint64_t seed_;
  std::unique_ptr<Buffer> flush_;  // Null with a warm cache.
  int64_t flush_bytes_ = 0;
  std::unique_ptr<Checker> checker_;
  std::vector<std::string> task_notes_;
  std::vector<InputFamily> families_;
  size_t resident_ = 0;  // In `families_`.
  bool resident_tells_ = false;
  bool resident_in_place_ = false;
  bool constant_ = false;
};

}  // namespace landrace
