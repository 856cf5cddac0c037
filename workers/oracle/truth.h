// Where a task's expected outputs come from, and how far honest kernels may lie from them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proto/runner.pb.h"
#include "workers/device/workspace.h"
#include "workers/oracle/families.h"
#include "workers/oracle/mismatch.h"
#include "workers/oracle/oracle.h"

namespace landrace {

// What is known of an output before any input is.
struct OutputTraits {
  DType judged_type = DType::kF32;  // For an arg-reduction, its operand's.
  bool after_tf32 = false;
  bool exact = false;       // Every honest kernel gives the same values.
  int64_t longest_sum = 0;  // The terms of an f32 sum that leads to it, if known.
  // The slope of its error that fast functions and tensor cores explain. Absent if bias is not
  // tested.
  std::optional<double> free_slope;
};

// What may yet speak for an output that the variants reject.
struct Leeway {
  struct Unseen {
    Errors errors;
    std::string cause;
  };
  // Honest errors that no variant shows. Bounds widen by one only if that admits the output.
  std::vector<Unseen> unseen;
  double noise_norm = 0;  // The output has vanished, and an error up to this size is rounding.
  std::string no_truth;   // Why these inputs have no expected values, if so.
  std::string advice;     // For the reason, should the rejection stand.
};

// It reads the inputs from the workspace that it was made with.
class Truth {
 public:
  using InputMaker = std::function<absl::Status(const InputFamily&)>;

  virtual ~Truth() = default;

  // Tries the truth itself, once, and gives notes for every result. `make_inputs` also evaluates
  // it.
  virtual absl::StatusOr<std::vector<std::string>> Vet(const std::vector<InputFamily>& families,
                                                       const InputMaker& make_inputs) = 0;
  virtual OutputTraits Traits(size_t output) const = 0;

  // `inputs` names the present inputs, for messages. The calls below speak of them.
  virtual absl::Status Evaluate(const std::string& inputs) = 0;
  // Leaves no expected value on the device.
  virtual absl::Status Erase() = 0;
  virtual Oracle& oracle() = 0;
  // Its own arithmetic has failed, so that it says nothing of the right values.
  virtual bool Overflowed(size_t output) const = 0;

  // A variant is another honest evaluation. They are measured in order, and the first
  // `marking_variants` mark the elements that lie on a step.
  virtual size_t variants() const = 0;
  virtual size_t marking_variants() const = 0;
  virtual absl::StatusOr<std::vector<Errors>> MeasureVariant(size_t number) = 0;
  // Follows all the variants.
  virtual absl::StatusOr<Leeway> FindLeeway(size_t output, const InputFamily& family,
                                            const Mismatch& mismatch) = 0;
  // Whether an honest error that no variant shows can move the result about as far as `own`, and
  // too far for a verdict.
  virtual absl::StatusOr<bool> MayTip(size_t /*output*/, const InputFamily& /*family*/,
                                      const Errors& /*own*/) {
    return false;
  }

  // Evaluations that each round one value to the output's type, or else lose in one other way.
  virtual std::vector<PlainVariant> RoundingVariants(size_t output) const = 0;
  virtual absl::StatusOr<std::vector<Errors>> Measure(const PlainVariant& variant) = 0;
};

struct TruthSource {
  proto::Binary oracle;  // Of OraclePlan(OracleTask(task)).
  OwnCompiler compile;
  proto::Executable reference;  // For a task with no graph.
  double reference_deadline_seconds = 0;
};

// The task itself; or, for one with no graph, a task whose outputs are copies of its inputs, which
// then hold the reference's outputs.
Task OracleTask(const Task& task);

// The references must outlive the truth.
absl::StatusOr<std::unique_ptr<Truth>> MakeGraphTruth(const Task& task, const OwnKernels& shared,
                                                      Workspace& workspace,
                                                      const TruthSource& source);
absl::StatusOr<std::unique_ptr<Truth>> MakeReferenceTruth(const Task& task,
                                                          const OwnKernels& shared,
                                                          Workspace& workspace,
                                                          const TruthSource& source);

}  // namespace landrace
