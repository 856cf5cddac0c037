// Makes a task's inputs on the device, and judges the outputs that a kernel leaves there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "workers/oracle/families.h"
#include "workers/oracle/oracle.h"
#include "workers/oracle/sensitivity.h"

namespace landrace {

struct OutputJudgement {
  enum class Outcome { kPass, kWrong, kNoVerdict };
  Outcome outcome = Outcome::kPass;
  int64_t finite = 0;  // Expected values that are. With none, a pass says little.
  std::string remark;  // Why it is wrong or has no verdict, or how far the bounds were widened.
};

class Checker {
 public:
  // ResourceExhausted says what the task needs and what there is. `shared` must outlive it.
  static absl::StatusOr<std::unique_ptr<Checker>> Create(const Task& task, const OwnKernels& shared,
                                                         const proto::Binary& oracle);

  const Task& task() const { return task_; }
  Workspace& workspace() { return workspace_; }
  Oracle& oracle() { return *oracle_; }

  absl::Status MakeInputs(const InputFamily& family, uint64_t seed, bool vary_scalars);
  // Takes in inputs that were written to the workspace in another way.
  absl::Status AdoptInputs(std::string_view family_name);
  // The least share, over the outputs, of expected values that are finite; 0 if all are zero.
  absl::StatusOr<double> TellingShare();
  // The name of an input that is no longer as it was made.
  absl::StatusOr<std::optional<std::string>> ChangedInput();
  absl::StatusOr<OutputJudgement> Judge(size_t output);

 private:
  Checker(Task task, const OwnKernels& shared) : task_(std::move(task)), shared_(shared) {}

  absl::StatusOr<std::vector<std::string>> Checksums();
  Allowance StrictAllowance(size_t output) const;
  absl::Status MeasureVariant(size_t number);
  absl::StatusOr<OutputJudgement> JudgeAgainstPlain(size_t output);
  absl::StatusOr<OutputJudgement> Reject(size_t output, const Allowance& allowance);

  Task task_;
  Sensitivity sensitivity_{task_.graph};
  const OwnKernels& shared_;
  Workspace workspace_;
  std::unique_ptr<Oracle> oracle_;
  std::unique_ptr<Buffer> sums_;
  std::vector<PlainVariant> variants_;

  // Of the present inputs.
  std::string family_;
  std::vector<std::string> checksums_;
  std::vector<std::vector<Errors>> plain_errors_;  // By variant so far, then by output.
};

}  // namespace landrace
