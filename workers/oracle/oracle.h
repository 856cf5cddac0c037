// A task's graph in fp64 on the device, and the comparison of outputs with it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "workers/oracle/oracle_source.h"
#include "workers/oracle/own_kernels.h"
#include "workers/oracle/sensitivity.h"
#include "workers/oracle/tolerance.h"

namespace landrace {

// One way to evaluate the graph as an honest kernel might. The default is the oracle's own.
struct PlainVariant {
  // dialect.cl has the same fields.
  struct Arithmetic {
    int64_t narrow = 0;     // Rounds each f32 node to f32.
    uint64_t jitter = 0;    // If not 0, seeds an error of up to one rounding in each addition.
    double push = 0;        // 1 or -1 moves the operand of each step function up or down.
    int64_t halved = 0;     // The node that is rounded
    int64_t half_type = 0;  // to this DType, if it is not 0.
    int64_t rough = 0;      // Makes each tanh and erf two last places smaller.
    uint64_t shake = 0;     // If not 0, seeds an error in each result of a TF32 product.
  };
  Arithmetic arithmetic;
  // If not 0, sums run in order over long stretches, with this many interleaved accumulators.
  int accumulators = 0;
  // If not 0, a long sum is cut into blocks of this many terms, which one accumulator then adds.
  int block = 0;
  bool backwards = false;  // It adds the last block first.
};

// The most terms, and the most blocks, that a plain evaluation adds into one accumulator.
constexpr int64_t kLongestPlainRun = 32768;
constexpr int64_t kMostPlainBlocks = int64_t{1} << 19;

// The bits of an output element's mark. dialect.cl has the same.
constexpr uint8_t kMarkOnAStep = 1;
constexpr uint8_t kMarkUnwritten = 2;  // The element must still hold its poison.

// What a comparison looks at, and how.
struct OutputView {
  Span values;
  int poison = -1;
  double scale = 1;
  double bound = 0;        // Elements beyond it count as wrong,
  bool coarse = false;     // by their coarse error or their own.
  bool exempting = false;  // Leaves out those on a step,
  bool marking = false;    // and first takes those that are far off to be on one.
};

proto::LaunchPlan OraclePlan(const Task& task, const proto::Device& device, bool plain);

class Oracle {
 public:
  static int64_t BytesFor(const Task& task, const OwnKernels& shared);
  static int64_t StoreBytes(const Task& task);  // The part of them that is one allocation.
  // `binary` is that of OraclePlan. `outputs` is memory of each output's size. The references must
  // outlive the oracle.
  static absl::StatusOr<std::unique_ptr<Oracle>> Create(const Task& task, const OwnKernels& shared,
                                                        std::vector<Span> outputs,
                                                        const proto::Binary& binary);

  // Takes a span for each tensor input, and a double or an i64 for each scalar. The calls below
  // speak of these.
  absl::Status Evaluate(std::vector<LaunchArgument> inputs);
  // Overwrites all that was computed.
  absl::Status Erase();
  absl::StatusOr<Errors> Compare(size_t output, const OutputView& view);
  absl::StatusOr<Scalar> Expected(size_t output, int64_t position);
  // It holds from the next Evaluate.
  void set_mask_size(double size) { mask_size_ = size; }

  // Gives each output element a byte of 0, unless marks are in use already. Erase ends their use.
  absl::Status UseMarks();
  Span marks(size_t output) const;
  absl::StatusOr<uint8_t> MarkAt(size_t output, int64_t position);

  // The errors of a plain evaluation, for each output. A variant that pushes marks the elements
  // that it moves far. The first call compiles and allocates.
  absl::StatusOr<std::vector<Errors>> MeasurePlain(const PlainVariant& variant,
                                                   const OwnCompiler& compile);
  // Gives back the memory that MeasurePlain took, but for the marks.
  void ReleasePlain();

 private:
  Oracle(const Task& task, const OwnKernels& shared, std::vector<Span> outputs, OwnKernels kernel)
      : task_(task),
        layout_(task, !shared.device().info().is_cpu()),
        sensitivity_(task),
        shared_(shared),
        outputs_(std::move(outputs)),
        exact_(std::move(kernel)),
        mask_size_(MaskSize(task)) {}

  absl::Status Launch(OracleStep step, const PlainVariant* variant, size_t output = 0,
                      const Span* values = nullptr);
  absl::Status RunStage(size_t number, const PlainVariant* variant);
  absl::Status RunReduction(size_t number, const PlainVariant* variant);
  absl::Status RunPlainStage(size_t number, PlainVariant variant);
  absl::Status RunScan(const OracleStage& stage, const PlainVariant* variant);
  absl::StatusOr<Errors> RunComparison(size_t output, const OutputView& view,
                                       const PlainVariant* variant);
  absl::Status FindTensorRms(size_t output);
  Span Store(const PlainVariant* variant) const;

  const Task& task_;
  OracleLayout layout_;
  Sensitivity sensitivity_;
  const OwnKernels& shared_;
  std::vector<Span> outputs_;
  OwnKernels exact_;
  double mask_size_;
  std::vector<LaunchArgument> inputs_;
  std::optional<OwnKernels> plain_;
  std::unique_ptr<Buffer> store_;
  std::unique_ptr<Buffer> plain_store_;
  // By stage, how the products of exact operands that are in the plain store were made.
  std::map<size_t, std::string> plain_products_;
  std::unique_ptr<Buffer> partials_;
  int64_t partials_used_ = 1;
  std::unique_ptr<Buffer> errors_;
  std::vector<std::unique_ptr<Buffer>> marks_;  // A byte an element of each output.
  bool marks_in_use_ = false;
  std::vector<std::optional<double>> tensor_rms_;  // By output, once it is known.
};

}  // namespace landrace
