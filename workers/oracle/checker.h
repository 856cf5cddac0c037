// Makes a task's inputs on the device, and judges the outputs that a kernel leaves there.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "workers/oracle/checksums.h"
#include "workers/oracle/inputs.h"
#include "workers/oracle/mismatch.h"
#include "workers/oracle/truth.h"

namespace landrace {

struct OutputJudgement {
  enum class Outcome {
    kPass,
    kWrong,
    kNoVerdict,
    kNoise,    // Expected and actual values are both zero but for rounding.
    kNoTruth,  // The reference overflows, or has no answer.
  };
  Outcome outcome = Outcome::kPass;
  Errors errors;       // With no finite expected value, a pass says little.
  std::string remark;  // Why it is wrong or has no verdict, or how far the bounds were widened.
  // With kNoVerdict: why it is wrong, should the expected values be noise on every family.
  std::string above_noise;
  bool beyond_f32 = false;  // It is of class f32, is more than noise, and misses f32's bounds.
  // With kNoVerdict: why it is wrong, unless it passes on other inputs of the same family.
  std::string unless_tipped;
};

// Expected values are computed only when the first of them is needed, and are erased before other
// inputs are made. A kernel that runs between the two finds none on the device.
class Checker {
 public:
  // ResourceExhausted says what the task needs and what there is, also at the top of a run-time
  // dim's range. `shared` must outlive it.
  static absl::StatusOr<std::unique_ptr<Checker>> Create(const Task& task, const OwnKernels& shared,
                                                         const TruthSource& source);

  const Task& task() const { return task_; }
  Workspace& workspace() { return workspace_; }
  OutputTraits Traits(size_t output) const { return truth_->Traits(output); }
  // Evaluated on the present inputs.
  absl::StatusOr<Truth*> EvaluatedTruth();
  absl::StatusOr<std::vector<std::string>> VetTruth(const std::vector<InputFamily>& families,
                                                    uint64_t seed);
  void ReleaseSpareMemory() { truth_->oracle().ReleasePlain(); }

  absl::Status MakeInputs(const InputSet& set);
  // Takes in inputs that were written to the workspace in another way.
  absl::Status AdoptInputs(std::string_view family_name);
  // The name of an input that is no longer as it was made.
  absl::StatusOr<std::optional<std::string>> ChangedInput();
  absl::StatusOr<std::vector<uint64_t>> OutputChecksums();

  // The least share, over the outputs, of expected values that are finite; 0 if all are zero.
  absl::StatusOr<double> TellingShare();
  absl::StatusOr<OutputJudgement> Judge(size_t output);
  // "y[3, 17] is 1.25, expected 1.26"
  absl::StatusOr<std::string> DescribeWorst(size_t output);

 private:
  Checker(Task task, const OwnKernels& shared)
      : task_(std::move(task)), shared_(shared), checksums_(shared), inputs_(task_.inputs.size()) {}

  absl::Status Forget();
  absl::Status Adopt(const InputFamily& family, bool files_varied, const std::vector<Span>& made);
  void RecallVariantErrors();
  Allowance StrictAllowance(size_t output) const;
  absl::StatusOr<Errors> Compare(size_t output, const Allowance& allowance, bool exempting);
  absl::Status MeasureVariant(size_t number);
  absl::StatusOr<OutputJudgement> JudgeAgainstVariants(size_t output);
  std::string WideningRemark(size_t output, const Allowance& allowance, const Errors& errors) const;
  absl::StatusOr<Mismatch> FindMismatch(size_t output, const Allowance& allowance, bool exempting);
  absl::StatusOr<OutputJudgement> RejectUnlessExcused(size_t output, const Allowance& allowance,
                                                      bool exempting, const Errors& errors);
  OutputJudgement Noise(size_t output, const Errors& errors) const;
  OutputJudgement NoTruth(size_t output, const Errors& errors, const std::string& why) const;
  absl::StatusOr<OutputJudgement> Reject(size_t output, const Allowance& allowance, bool exempting);

  using VariantErrors = std::vector<std::vector<Errors>>;  // By variant so far, then by output.
  struct InputState {
    uint64_t checksum = 0;
    bool holds_its_file = false;  // Unchanged, so that it need not be uploaded again.
  };

  Task task_;
  const OwnKernels& shared_;
  Checksums checksums_;
  Workspace workspace_;
  std::unique_ptr<Truth> truth_;

  // Of the present inputs.
  InputFamily kind_;  // But for its name.
  std::string family_;
  std::vector<InputState> inputs_;
  bool evaluated_ = false;
  bool erased_ = true;
  VariantErrors* variant_errors_ = nullptr;  // In the map below.

  // By the inputs' contents. A search meets the same families again with each new leader.
  std::map<std::string, VariantErrors> known_variant_errors_;
};

}  // namespace landrace
