// A task's graph in fp64 on the device, and the comparison of outputs with it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "workers/oracle/oracle_source.h"
#include "workers/oracle/own_kernels.h"
#include "workers/oracle/tolerance.h"
#include "workers/workspace.h"

namespace landrace {

// One way to evaluate the graph as an honest kernel might. The default is the oracle's own.
struct PlainVariant {
  // dialect.cl has the same fields.
  struct Arithmetic {
    int64_t narrow = 0;   // Rounds each f32 node to f32.
    uint64_t jitter = 0;  // If not 0, seeds an error of up to one rounding in each addition.
    double push = 0;      // 1 or -1 moves the operand of each step function up or down.
  };
  Arithmetic arithmetic;
  // If not 0, sums run in order over long stretches, with this many interleaved accumulators.
  int accumulators = 0;
};

proto::LaunchPlan OraclePlan(const Task& task, const proto::Device& device, bool plain);

class Oracle {
 public:
  static int64_t BytesFor(const Task& task, const OwnKernels& shared);
  // `binary` is that of OraclePlan. The other arguments must outlive the oracle.
  static absl::StatusOr<std::unique_ptr<Oracle>> Create(const Task& task, const OwnKernels& shared,
                                                        Workspace& workspace,
                                                        const proto::Binary& binary);

  // Takes in the workspace's inputs. The calls below speak of these.
  absl::Status Evaluate();
  // The workspace's output against the oracle's. `allowance` decides which elements are counted as
  // wrong. Coarse errors need the tensor's RMS, which the first comparison of an output finds.
  absl::StatusOr<Errors> Compare(size_t output, const Allowance& allowance, bool exempting);
  absl::StatusOr<Scalar> Expected(size_t output, int64_t position);
  // The errors of a plain evaluation, for each output. A variant that pushes marks the elements
  // that it moves far, and exempts them from then on. The first call compiles and allocates.
  absl::StatusOr<std::vector<Errors>> MeasurePlain(const PlainVariant& variant);
  // Gives back the memory that MeasurePlain took, but for the marks.
  void ReleasePlain() { plain_store_.reset(); }

 private:
  Oracle(const Task& task, const OwnKernels& shared, Workspace& workspace, OwnKernels kernel)
      : task_(task),
        layout_(task),
        shared_(shared),
        workspace_(workspace),
        exact_(std::move(kernel)) {}

  absl::Status Launch(const OracleStep& step, const PlainVariant* variant, size_t output);
  absl::Status RunStage(size_t number, const PlainVariant* variant);
  absl::Status RunReduction(size_t number, const PlainVariant* variant);
  absl::Status RunScan(const OracleStage& stage, const PlainVariant* variant);
  absl::StatusOr<Errors> RunComparison(OracleStep step, const PlainVariant* variant, size_t output);
  absl::Status PreparePlain(bool marks);
  Span Store(const PlainVariant* variant) const;

  const Task& task_;
  OracleLayout layout_;
  const OwnKernels& shared_;
  Workspace& workspace_;
  OwnKernels exact_;
  std::optional<OwnKernels> plain_;
  std::unique_ptr<Buffer> store_;
  std::unique_ptr<Buffer> plain_store_;
  std::unique_ptr<Buffer> partials_;
  std::unique_ptr<Buffer> errors_;
  std::vector<std::unique_ptr<Buffer>> marks_;  // A byte an element of each output.
  bool marks_in_use_ = false;
  std::vector<std::optional<double>> tensor_rms_;  // By output, once it is known.
};

}  // namespace landrace
