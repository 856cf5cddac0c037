#include "workers/oracle/oracle.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "task/interpreter.h"

namespace landrace {
namespace {

constexpr int64_t kCellBytes = 8;
constexpr int64_t kPartialBytes = 16;
constexpr int64_t kMostPartials = int64_t{1} << 22;
constexpr int64_t kJoinRun = 32;

bool AddsBlocksInOrder(const OracleStage& stage, const PlainVariant& variant) {
  return variant.block != 0 && stage.length > kLongestPlainRun &&
         stage.combiner == static_cast<int>(Combiner::kSum);
}

// Shares a reduction out, so that any shape has enough threads and few enough partial results.
OracleStep SplitReduction(const OracleStage& stage, bool on_cpu, const PlainVariant& variant) {
  OracleStep step{.lanes = variant.accumulators, .run = kLongestPlainRun};
  if (AddsBlocksInOrder(stage, variant)) {
    step = {.run = variant.block * CeilDiv(stage.length, variant.block * kMostPlainBlocks)};
  } else if (variant.accumulators == 0) {
    const bool contiguous = !on_cpu && stage.inner < 8;
    step.lanes =
        contiguous ? std::clamp<int64_t>(std::bit_floor<uint64_t>(stage.length / 8), 1, 32) : 1;
    step.run = 256;
  }
  while (step.lanes > 1 && stage.cells * step.lanes > kMostPartials) step.lanes /= 2;
  while (true) {
    step.parts = CeilDiv(stage.length, step.lanes * step.run) * step.lanes;
    if (step.parts == step.lanes || stage.cells * step.parts <= kMostPartials) return step;
    step.run *= 2;
  }
}

// Joining goes back and forth between the first kMostPartials and the room after them.
constexpr int64_t kPartialsBytes = (kMostPartials + kMostPartials / 2) * kPartialBytes;

int64_t ErrorsBytes(const OwnKernels& shared) {
  return shared.threads() * static_cast<int64_t>(sizeof(Errors));
}

Errors SumOfErrors(const std::string& bytes, DType dtype) {
  Errors sum{.first_wrong = INT64_MAX};
  // Those of f64 are norms already, and the others sums of squares.
  const auto norm = [&](double value) { return dtype == DType::kF64 ? value : std::sqrt(value); };
  for (size_t at = 0; at < bytes.size(); at += sizeof(Errors)) {
    Errors more;
    std::memcpy(&more, bytes.data() + at, sizeof(Errors));
    sum.error_norm = std::hypot(sum.error_norm, norm(more.error_norm));
    sum.expected_norm = std::hypot(sum.expected_norm, norm(more.expected_norm));
    if (more.worst > sum.worst) sum.worst_at = more.worst_at;
    sum.worst = std::max(sum.worst, more.worst);
    sum.coarse = std::max(sum.coarse, more.coarse);
    sum.wrong += more.wrong;
    sum.first_wrong = std::min(sum.first_wrong, more.first_wrong);
    sum.finite += more.finite;
    sum.exempt += more.exempt;
    sum.last_wrong = std::max(sum.last_wrong, more.last_wrong);
    sum.poisoned += more.poisoned;
    sum.drift += more.drift;
    sum.fingerprint += more.fingerprint;
  }
  return sum;
}

PlainVariant::Arithmetic ArithmeticOf(const PlainVariant* variant) {
  return variant == nullptr ? PlainVariant::Arithmetic() : variant->arithmetic;
}

}  // namespace

proto::LaunchPlan OraclePlan(const Task& task, const proto::Device& device, bool plain) {
  const OracleLayout layout(task, !device.is_cpu());
  return DialectPlan(device, PrintOracle(task, layout, plain), layout.Kernels());
}

int64_t Oracle::BytesFor(const Task& task, const OwnKernels& shared) {
  return StoreBytes(task) + kPartialsBytes + ErrorsBytes(shared);
}

int64_t Oracle::StoreBytes(const Task& task) { return OracleLayout(task).cells * kCellBytes; }

absl::StatusOr<std::unique_ptr<Oracle>> Oracle::Create(const Task& task, const OwnKernels& shared,
                                                       std::vector<Span> outputs,
                                                       const proto::Binary& binary) {
  Device& device = shared.device();
  LR_ASSIGN_OR_RETURN(OwnKernels kernel, OwnKernels::Load(device, binary));
  std::unique_ptr<Oracle> oracle(new Oracle(task, shared, std::move(outputs), std::move(kernel)));
  LR_ASSIGN_OR_RETURN(oracle->store_, device.Allocate(oracle->layout_.cells * kCellBytes));
  LR_ASSIGN_OR_RETURN(oracle->partials_, device.Allocate(kPartialsBytes));
  LR_ASSIGN_OR_RETURN(oracle->errors_, device.Allocate(ErrorsBytes(shared)));
  return oracle;
}

Span Oracle::Store(const PlainVariant* variant) const {
  return {variant == nullptr ? store_.get() : plain_store_.get()};
}

absl::Status Oracle::Launch(OracleStep step, const PlainVariant* variant, size_t output,
                            const Span* values) {
  step.has_marks = marks_in_use_;
  step.mask_size = mask_size_;
  std::vector<LaunchArgument> arguments = {BytesOf(step),
                                           BytesOf(ArithmeticOf(variant)),
                                           Store(nullptr),
                                           Store(variant),
                                           Span{partials_.get()},
                                           values != nullptr ? *values : outputs_[output],
                                           marks_in_use_ ? marks(output) : Span{partials_.get()},
                                           Span{errors_.get()}};
  arguments.insert(arguments.end(), inputs_.begin(), inputs_.end());
  return (variant == nullptr ? exact_ : *plain_)
      .RunOn(shared_.threads(), layout_.KernelOf(step.number), arguments);
}

absl::Status Oracle::RunReduction(size_t number, const PlainVariant* variant) {
  const OracleStage& stage = layout_.stages[number];
  const PlainVariant order = variant == nullptr ? PlainVariant() : *variant;
  OracleStep step = SplitReduction(stage, shared_.device().info().is_cpu(), order);
  step.number = static_cast<int64_t>(number);
  if (step.parts > 1) partials_used_ = std::max(partials_used_, stage.cells * step.parts);
  LR_RETURN_IF_ERROR(Launch(step, variant));
  const int64_t run = AddsBlocksInOrder(stage, order) ? step.parts : kJoinRun;
  int64_t from = 0;
  int64_t to = kMostPartials;
  for (int64_t parts = step.parts; parts > 1; parts = CeilDiv(parts, run)) {
    LR_RETURN_IF_ERROR(shared_.Run("join_partials", Span{partials_.get()}, from, to, Store(variant),
                                   stage.offset, stage.cells, parts, run, stage.length,
                                   stage.combiner, stage.dtype, order.arithmetic,
                                   int{order.backwards}));
    std::swap(from, to);
  }
  return absl::OkStatus();
}

absl::Status Oracle::RunScan(const OracleStage& stage, const PlainVariant* variant) {
  const bool in_order = variant != nullptr && variant->accumulators != 0;
  const int64_t run = in_order ? kLongestPlainRun / variant->accumulators : 16;
  const auto level = [&](int64_t stride, int down) {
    return shared_.Run("scan_level", Store(variant), stage.offset,
                       stage.cells / stage.length / stage.inner, stage.length, stage.inner, stride,
                       run, down, stage.combiner, stage.dtype, ArithmeticOf(variant));
  };
  int64_t stride = 1;
  for (; stage.length / stride > run; stride *= run) LR_RETURN_IF_ERROR(level(stride, 0));
  LR_RETURN_IF_ERROR(level(stride, 0));
  while ((stride /= run) > 0) LR_RETURN_IF_ERROR(level(stride, 1));
  return absl::OkStatus();
}

absl::Status Oracle::RunStage(size_t number, const PlainVariant* variant) {
  const OracleStage& stage = layout_.stages[number];
  if (stage.kind == OracleStage::Kind::kReduction) return RunReduction(number, variant);
  LR_RETURN_IF_ERROR(Launch({.number = static_cast<int64_t>(number)}, variant));
  return stage.kind == OracleStage::Kind::kScan ? RunScan(stage, variant) : absl::OkStatus();
}

// A product is most of the work, and many variants make it alike.
absl::Status Oracle::RunPlainStage(size_t number, PlainVariant variant) {
  const OracleStage& stage = layout_.stages[number];
  const Node& node = task_.graph[stage.node];
  if (!IsLargeProduct(task_.graph, stage.node)) return RunStage(number, &variant);
  // Rounding the factors to TF32 loses thousands of times more than a jitter adds.
  if (node.as<Contract>()->allow_tf32 && stage.dtype == DType::kF32) variant.arithmetic.jitter = 0;
  if (!sensitivity_.exact(node.operands[0]) || !sensitivity_.exact(node.operands[1]))
    return RunStage(number, &variant);
  variant.arithmetic.push = 0;
  variant.arithmetic.rough = 0;
  variant.arithmetic.shake = 0;
  OracleStep split = SplitReduction(stage, shared_.device().info().is_cpu(), variant);
  split.run = std::min(split.run, stage.length);
  const std::string made = BytesOf(variant.arithmetic) + BytesOf(split) + BytesOf(variant.block) +
                           BytesOf(variant.backwards);
  if (std::exchange(plain_products_[number], "") != made)
    LR_RETURN_IF_ERROR(RunStage(number, &variant));
  plain_products_[number] = made;
  return absl::OkStatus();
}

absl::Status Oracle::Evaluate(std::vector<LaunchArgument> inputs) {
  plain_products_.clear();
  inputs_ = std::move(inputs);
  tensor_rms_.assign(task_.outputs.size(), std::nullopt);
  for (size_t k = 0; k < layout_.stages.size(); ++k) LR_RETURN_IF_ERROR(RunStage(k, nullptr));
  return absl::OkStatus();
}

absl::Status Oracle::Erase() {
  marks_in_use_ = false;
  plain_products_.clear();
  const int64_t joined = std::min(partials_used_, kMostPartials / 2);
  for (const Span span :
       {Span{store_.get(), 0, layout_.cells * kCellBytes},
        Span{plain_store_.get(), 0, layout_.cells * kCellBytes},
        Span{partials_.get(), 0, partials_used_ * kPartialBytes},
        Span{partials_.get(), kMostPartials * kPartialBytes, joined * kPartialBytes},
        Span{errors_.get(), 0, ErrorsBytes(shared_)}}) {
    if (span.buffer != nullptr) LR_RETURN_IF_ERROR(shared_.device().Fill(span, 0));
  }
  partials_used_ = 1;
  return absl::OkStatus();
}

absl::StatusOr<Errors> Oracle::RunComparison(size_t output, const OutputView& view,
                                             const PlainVariant* variant) {
  const DType dtype = task_.outputs[output].type.dtype;
  const OracleStep step{.number = layout_.CompareStep(output),
                        .tensor_rms = tensor_rms_[output].value_or(0),
                        .bound = view.bound,
                        .counts_coarse = view.coarse,
                        .exempting = view.exempting,
                        .marking = view.marking,
                        .poison = view.poison,
                        .scale = view.scale};
  LR_RETURN_IF_ERROR(Launch(step, variant, output, &view.values));
  const int64_t kept = std::min<int64_t>(shared_.threads(), 1024);
  const Span errors{errors_.get(), 0, kept * static_cast<int64_t>(sizeof(Errors))};
  if (kept < shared_.threads()) {
    LR_RETURN_IF_ERROR(shared_.Run("gather_errors", errors, shared_.threads(), kept, dtype));
  }
  LR_ASSIGN_OR_RETURN(const std::string bytes, shared_.device().Read(errors));
  const Errors sum = SumOfErrors(bytes, dtype);
  tensor_rms_[output] = sum.expected_norm / std::sqrt(task_.outputs[output].type.elements());
  return sum;
}

absl::Status Oracle::FindTensorRms(size_t output) {
  if (tensor_rms_[output]) return absl::OkStatus();
  return RunComparison(output, {.values = outputs_[output]}, nullptr).status();
}

absl::StatusOr<Errors> Oracle::Compare(size_t output, const OutputView& view) {
  // Coarse errors need it, and they matter only once a first comparison has failed.
  if (view.exempting) LR_RETURN_IF_ERROR(FindTensorRms(output));
  return RunComparison(output, view, nullptr);
}

absl::StatusOr<Scalar> Oracle::Expected(size_t output, int64_t position) {
  LR_RETURN_IF_ERROR(
      Launch({.number = layout_.ProbeStep(output), .position = position}, nullptr, output));
  LR_ASSIGN_OR_RETURN(const std::string bytes,
                      shared_.device().Read({partials_.get(), 0, kCellBytes}));
  if (IsFloat(task_.outputs[output].type.dtype)) {
    return Scalar(Decode({.dtype = DType::kF64}, bytes).reals[0]);
  }
  return Scalar(Decode({.dtype = DType::kI64}, bytes).integers[0]);
}

absl::Status Oracle::UseMarks() {
  if (marks_in_use_) return absl::OkStatus();
  marks_.resize(task_.outputs.size());
  for (size_t k = 0; k < marks_.size(); ++k) {
    if (marks_[k] == nullptr) {
      LR_ASSIGN_OR_RETURN(marks_[k], shared_.device().Allocate(task_.outputs[k].type.elements()));
    }
    LR_RETURN_IF_ERROR(shared_.device().Fill(marks(k), 0));
  }
  marks_in_use_ = true;
  return absl::OkStatus();
}

Span Oracle::marks(size_t output) const {
  return {marks_[output].get(), 0, task_.outputs[output].type.elements()};
}

absl::StatusOr<uint8_t> Oracle::MarkAt(size_t output, int64_t position) {
  if (!marks_in_use_) return 0;
  LR_ASSIGN_OR_RETURN(const std::string byte,
                      shared_.device().Read({marks_[output].get(), position, 1}));
  return static_cast<uint8_t>(byte[0]);
}

absl::StatusOr<std::vector<Errors>> Oracle::MeasurePlain(const PlainVariant& variant,
                                                         const OwnCompiler& compile) {
  Device& device = shared_.device();
  if (!plain_) {
    LR_ASSIGN_OR_RETURN(const proto::Binary binary,
                        compile(OraclePlan(task_, device.info(), true)));
    LR_ASSIGN_OR_RETURN(plain_, OwnKernels::Load(device, binary));
  }
  if (plain_store_ == nullptr) {
    LR_ASSIGN_OR_RETURN(plain_store_, device.Allocate(layout_.cells * kCellBytes));
  }
  const bool marking = variant.arithmetic.push != 0;
  if (marking) LR_RETURN_IF_ERROR(UseMarks());
  for (size_t k = 0; k < layout_.stages.size(); ++k) {
    if (layout_.stages[k].output < 0) LR_RETURN_IF_ERROR(RunPlainStage(k, variant));
  }
  std::vector<Errors> errors(task_.outputs.size());
  for (size_t k = 0; k < errors.size(); ++k) {
    LR_RETURN_IF_ERROR(FindTensorRms(k));
    const OutputView view{.values = outputs_[k], .exempting = true, .marking = marking};
    LR_ASSIGN_OR_RETURN(errors[k], RunComparison(k, view, &variant));
  }
  return errors;
}

void Oracle::ReleasePlain() {
  plain_store_.reset();
  plain_products_.clear();
}

}  // namespace landrace
