#include "workers/oracle/oracle.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "task/interpreter.h"

namespace landrace {
namespace {

constexpr int64_t kCellBytes = 8;
constexpr int64_t kPartialBytes = 16;
constexpr int64_t kMostPartials = int64_t{1} << 22;
constexpr int64_t kJoinRun = 32;
constexpr int64_t kLongestPlainRun = 32768;

// Shares a reduction out, so that any shape has enough threads and few enough partial results.
OracleStep SplitReduction(const OracleStage& stage, bool on_cpu, int accumulators) {
  OracleStep step{.lanes = accumulators, .run = kLongestPlainRun};
  if (accumulators == 0) {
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
  }
  return sum;
}

PlainVariant::Arithmetic ArithmeticOf(const PlainVariant* variant) {
  return variant == nullptr ? PlainVariant::Arithmetic() : variant->arithmetic;
}

}  // namespace

proto::LaunchPlan OraclePlan(const Task& task, const proto::Device& device, bool plain) {
  return DialectPlan(device, PrintOracle(task, OracleLayout(task), plain), {"oracle"});
}

int64_t Oracle::BytesFor(const Task& task, const OwnKernels& shared) {
  return OracleLayout(task).cells * kCellBytes + kPartialsBytes + ErrorsBytes(shared);
}

absl::StatusOr<std::unique_ptr<Oracle>> Oracle::Create(const Task& task, const OwnKernels& shared,
                                                       Workspace& workspace,
                                                       const proto::Binary& binary) {
  Device& device = shared.device();
  LR_ASSIGN_OR_RETURN(OwnKernels kernel, OwnKernels::Load(device, binary));
  std::unique_ptr<Oracle> oracle(new Oracle(task, shared, workspace, std::move(kernel)));
  LR_ASSIGN_OR_RETURN(oracle->store_, device.Allocate(oracle->layout_.cells * kCellBytes));
  LR_ASSIGN_OR_RETURN(oracle->partials_, device.Allocate(kPartialsBytes));
  LR_ASSIGN_OR_RETURN(oracle->errors_, device.Allocate(ErrorsBytes(shared)));
  return oracle;
}

Span Oracle::Store(const PlainVariant* variant) const {
  return {variant == nullptr ? store_.get() : plain_store_.get()};
}

absl::Status Oracle::Launch(const OracleStep& step, const PlainVariant* variant, size_t output) {
  std::vector<LaunchArgument> arguments = {
      BytesOf(step),
      BytesOf(ArithmeticOf(variant)),
      Store(nullptr),
      Store(variant),
      Span{partials_.get()},
      workspace_.output(output),
      Span{marks_in_use_ ? marks_[output].get() : partials_.get()},
      Span{errors_.get()}};
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    const DType dtype = task_.inputs[k].type.dtype;
    if (!task_.inputs[k].value) {
      arguments.emplace_back(workspace_.input(k));
      continue;
    }
    // Through the type's own bytes, so that it is the value that kernels get.
    const HostTensor held = Decode({.dtype = dtype}, ScalarBytes(dtype, workspace_.scalar(k)));
    arguments.emplace_back(IsFloat(dtype) ? BytesOf(held.reals[0]) : BytesOf(held.integers[0]));
  }
  return (variant == nullptr ? exact_ : *plain_).RunOn(shared_.threads(), "oracle", arguments);
}

absl::Status Oracle::RunReduction(size_t number, const PlainVariant* variant) {
  const OracleStage& stage = layout_.stages[number];
  OracleStep step = SplitReduction(stage, shared_.device().info().is_cpu(),
                                   variant == nullptr ? 0 : variant->accumulators);
  step.number = static_cast<int64_t>(number);
  LR_RETURN_IF_ERROR(Launch(step, variant, 0));
  int64_t from = 0;
  int64_t to = kMostPartials;
  for (int64_t parts = step.parts; parts > 1; parts = CeilDiv(parts, kJoinRun)) {
    LR_RETURN_IF_ERROR(shared_.Run("join_partials", Span{partials_.get()}, from, to, Store(variant),
                                   stage.offset, stage.cells, parts, kJoinRun, stage.length,
                                   stage.combiner, stage.dtype, ArithmeticOf(variant)));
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
  LR_RETURN_IF_ERROR(Launch({.number = static_cast<int64_t>(number)}, variant, 0));
  return stage.kind == OracleStage::Kind::kScan ? RunScan(stage, variant) : absl::OkStatus();
}

absl::Status Oracle::Evaluate() {
  marks_in_use_ = false;
  tensor_rms_.assign(task_.outputs.size(), std::nullopt);
  for (size_t k = 0; k < layout_.stages.size(); ++k) LR_RETURN_IF_ERROR(RunStage(k, nullptr));
  return absl::OkStatus();
}

absl::StatusOr<Errors> Oracle::RunComparison(OracleStep step, const PlainVariant* variant,
                                             size_t output) {
  const DType dtype = task_.outputs[output].type.dtype;
  step.number = layout_.CompareStep(output);
  step.tensor_rms = tensor_rms_[output].value_or(0);
  LR_RETURN_IF_ERROR(Launch(step, variant, output));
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

absl::StatusOr<Errors> Oracle::Compare(size_t output, const Allowance& allowance, bool exempting) {
  return RunComparison({.bound = allowance.bounds().element,
                        .counts_coarse = allowance.coarse(),
                        .exempting = exempting && marks_in_use_},
                       nullptr, output);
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

absl::Status Oracle::PreparePlain(bool marks) {
  Device& device = shared_.device();
  if (!plain_) {
    LR_ASSIGN_OR_RETURN(const proto::Binary binary,
                        CompileOwn(OraclePlan(task_, device.info(), true), device.info()));
    LR_ASSIGN_OR_RETURN(plain_, OwnKernels::Load(device, binary));
  }
  if (plain_store_ == nullptr) {
    LR_ASSIGN_OR_RETURN(plain_store_, device.Allocate(layout_.cells * kCellBytes));
  }
  if (!marks || marks_in_use_) return absl::OkStatus();
  marks_.resize(task_.outputs.size());
  for (size_t k = 0; k < marks_.size(); ++k) {
    const int64_t elements = task_.outputs[k].type.elements();
    if (marks_[k] == nullptr) {
      LR_ASSIGN_OR_RETURN(marks_[k], device.Allocate(elements));
    }
    LR_RETURN_IF_ERROR(device.Fill({marks_[k].get(), 0, elements}, 0));
  }
  marks_in_use_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Errors>> Oracle::MeasurePlain(const PlainVariant& variant) {
  const bool marking = variant.arithmetic.push != 0;
  LR_RETURN_IF_ERROR(PreparePlain(marking));
  for (size_t k = 0; k < layout_.stages.size(); ++k) {
    if (layout_.stages[k].output < 0) LR_RETURN_IF_ERROR(RunStage(k, &variant));
  }
  std::vector<Errors> errors(task_.outputs.size());
  for (size_t k = 0; k < errors.size(); ++k) {
    if (!tensor_rms_[k]) LR_RETURN_IF_ERROR(RunComparison({}, nullptr, k).status());
    LR_ASSIGN_OR_RETURN(
        errors[k], RunComparison({.exempting = marks_in_use_, .marking = marking}, &variant, k));
  }
  return errors;
}

}  // namespace landrace
