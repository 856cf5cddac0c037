// The truth of a task with no graph: its reference kernel's outputs. How far honest kernels may lie
// from them is found by running it again on altered inputs.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "workers/oracle/mismatch.h"
#include "workers/oracle/reference_kernel.h"
#include "workers/oracle/reference_leeway.h"
#include "workers/oracle/truth.h"

namespace landrace {
namespace {

// Nudges come in opposite pairs, so that one of the two crosses any step that is near.
constexpr size_t kFineNudges = 8;
constexpr size_t kHalfNudges = 3;
// Halving changes no rounding, so the first shows whether an output follows the inputs' scale. The
// others change every rounding, and so show the reference's own error.
constexpr double kRescalings[] = {0.5, 0.77, 0.61, 0.89};

// About a quarter of the class's L2 bound, so that bounds widen by the inputs' condition number.
// A narrow type can move by no less than its last place.
double NudgeFor(DType dtype) {
  if (IsHalfWidth(dtype)) return dtype == DType::kBF16 ? 0x1.8p-8 : 0x1.8p-11;
  return dtype == DType::kF64 ? 0x1p-42 : 0x1p-19;
}

// The errors that a nudge of `share` times the size would have caused. Those that are large have
// stopped growing in proportion.
Errors ForSmallerNudge(Errors errors, double share) {
  if (share >= 1) return errors;
  if (std::isinf(errors.coarse)) return {};
  const auto factor = [&](double error) { return error > 0.25 ? std::sqrt(share) : share; };
  errors.error_norm *= factor(errors.l2());
  errors.worst *= factor(errors.worst);
  errors.coarse *= factor(errors.coarse);
  return errors;
}

class ReferenceTruth : public Truth {
 public:
  ReferenceTruth(const Task& task, const OwnKernels& shared, Workspace& workspace)
      : task_(task),
        copies_(OracleTask(task)),
        shared_(shared),
        workspace_(workspace),
        outputs_(task.outputs.size()) {}

  absl::Status Allocate(const TruthSource& source) {
    Device& device = shared_.device();
    LR_ASSIGN_OR_RETURN(kernel_, ReferenceKernel::Create(task_, shared_, source.reference,
                                                         source.reference_deadline_seconds));
    for (size_t k = 0; k < outputs_.size(); ++k) {
      LR_ASSIGN_OR_RETURN(outputs_[k].expected, device.Allocate(task_.outputs[k].type.bytes()));
    }
    LR_ASSIGN_OR_RETURN(counts_, device.Allocate(sizeof(Counts)));
    LR_ASSIGN_OR_RETURN(oracle_,
                        Oracle::Create(copies_, shared_, workspace_.outputs(), source.oracle));
    leeway_ = std::make_unique<ReferenceLeeway>(task_, workspace_, *kernel_, *oracle_);
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> Vet(const std::vector<InputFamily>& families,
                                               const InputMaker& make_inputs) override;

  OutputTraits Traits(size_t output) const override {
    return {.judged_type = task_.outputs[output].type.dtype};
  }

  absl::Status Evaluate(const std::string& inputs) override;

  absl::Status Erase() override {
    for (size_t k = 0; k < outputs_.size(); ++k)
      LR_RETURN_IF_ERROR(shared_.device().Fill(Expected(k), 0));
    LR_RETURN_IF_ERROR(kernel_->Erase());
    return oracle_->Erase();
  }

  Oracle& oracle() override { return *oracle_; }
  // NaN that only unusual inputs bring comes from an overflow, as in a softmax with no maximum.
  bool Overflowed(size_t output) const override {
    return outputs_[output].counts.nans > 0 && !outputs_[output].usually_has_nans;
  }

  size_t variants() const override {
    return kFineNudges + (FloatInputs(true).empty() ? std::size(kRescalings) : kHalfNudges);
  }
  size_t marking_variants() const override { return kFineNudges; }
  absl::StatusOr<std::vector<Errors>> MeasureVariant(size_t number) override {
    if (number < kFineNudges) return MeasureNudge(number, false);
    if (!FloatInputs(true).empty()) return MeasureNudge(number, true);
    return MeasureRescaling(kRescalings[number - kFineNudges]);
  }

  absl::StatusOr<Leeway> FindLeeway(size_t output, const InputFamily& family,
                                    const Mismatch& mismatch) override;

  std::vector<PlainVariant> RoundingVariants(size_t) const override { return {}; }
  absl::StatusOr<std::vector<Errors>> Measure(const PlainVariant&) override {
    return absl::InternalError("a reference has no plain evaluation");
  }

 private:
  struct Counts {
    uint32_t unwritten = 0;
    uint32_t nans = 0;
  };
  struct Output {
    std::unique_ptr<Buffer> expected;
    bool usually_has_nans = false;
    bool usually_written = false;  // In full.
    // Of the present inputs.
    Counts counts;
    double degree = 0;         // It scales as this power of the inputs,
    double halving_error = 0;  // but for this L2 error.
  };

  Span Expected(size_t output) const {
    return {outputs_[output].expected.get(), 0, task_.outputs[output].type.bytes()};
  }
  std::vector<size_t> FloatInputs(bool half_width) const;
  std::vector<size_t> RescaledInputs() const;
  absl::Status FindUnwritten(size_t output);
  absl::Status EvaluateOracle();
  absl::Status Rerun(const std::vector<size_t>& inputs, const Alteration& alteration);
  absl::StatusOr<Errors> CompareRerun(size_t output, double scale, bool marking);
  absl::StatusOr<std::vector<Errors>> MeasureNudge(size_t number, bool half_width);
  absl::StatusOr<std::vector<Errors>> MeasureRescaling(double factor);
  absl::StatusOr<std::vector<std::string>> LearnUsualOutputs();
  absl::Status ChooseMaskSize();
  absl::StatusOr<std::string> Unrepeatability();

  const Task& task_;
  Task copies_;
  const OwnKernels& shared_;
  Workspace& workspace_;
  std::unique_ptr<ReferenceKernel> kernel_;
  std::unique_ptr<Oracle> oracle_;
  std::unique_ptr<ReferenceLeeway> leeway_;
  std::unique_ptr<Buffer> counts_;
  std::vector<Output> outputs_;
  std::string inputs_;
};

std::vector<size_t> ReferenceTruth::FloatInputs(bool half_width) const {
  std::vector<size_t> inputs;
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    const DType dtype = task_.inputs[k].type.dtype;
    if (!task_.inputs[k].value && IsFloat(dtype) && IsHalfWidth(dtype) == half_width)
      inputs.push_back(k);
  }
  return inputs;
}

absl::Status ReferenceTruth::FindUnwritten(size_t output) {
  const TensorType& type = task_.outputs[output].type;
  const Span counts{counts_.get(), 0, sizeof(Counts)};
  LR_RETURN_IF_ERROR(shared_.device().Fill(counts, 0));
  LR_RETURN_IF_ERROR(shared_.Run("find_unwritten", Expected(output), kernel_->output(output),
                                 oracle_->marks(output), type.elements(), type.dtype, counts));
  LR_ASSIGN_OR_RETURN(const std::string bytes, shared_.device().Read(counts));
  std::memcpy(&outputs_[output].counts, bytes.data(), sizeof(Counts));
  return absl::OkStatus();
}

absl::Status ReferenceTruth::EvaluateOracle() {
  std::vector<LaunchArgument> expected;
  for (size_t k = 0; k < outputs_.size(); ++k) expected.emplace_back(Expected(k));
  return oracle_->Evaluate(std::move(expected));
}

// Leaves the second run's outputs with the kernel.
absl::Status ReferenceTruth::Evaluate(const std::string& inputs) {
  inputs_ = inputs;
  LR_RETURN_IF_ERROR(kernel_->CopyInputs(workspace_));
  LR_RETURN_IF_ERROR(kernel_->Run(kNanPoison, inputs));
  for (size_t k = 0; k < outputs_.size(); ++k)
    LR_RETURN_IF_ERROR(shared_.device().Copy(Expected(k), kernel_->output(k)));
  LR_RETURN_IF_ERROR(kernel_->Run(0, inputs));
  LR_RETURN_IF_ERROR(oracle_->UseMarks());
  for (size_t k = 0; k < outputs_.size(); ++k) LR_RETURN_IF_ERROR(FindUnwritten(k));
  return EvaluateOracle();
}

absl::Status ReferenceTruth::Rerun(const std::vector<size_t>& inputs,
                                   const Alteration& alteration) {
  return kernel_->RunAltered(workspace_, inputs, alteration, inputs_ + ", slightly altered");
}

absl::StatusOr<Errors> ReferenceTruth::CompareRerun(size_t output, double scale, bool marking) {
  return oracle_->Compare(output, {.values = kernel_->output(output),
                                   .poison = kNanPoison,
                                   .scale = scale,
                                   .exempting = true,
                                   .marking = marking});
}

absl::StatusOr<std::vector<Errors>> ReferenceTruth::MeasureNudge(size_t number, bool half_width) {
  const std::vector<size_t> inputs = FloatInputs(half_width);
  double nudge = NudgeFor(DType::kF64);
  for (const size_t k : inputs) nudge = std::max(nudge, NudgeFor(task_.inputs[k].type.dtype));
  const uint64_t key = (half_width ? number : number / 2) + 1;
  LR_RETURN_IF_ERROR(Rerun(inputs, {.key = key, .nudge = number % 2 == 0 ? nudge : -nudge}));
  std::vector<Errors> errors(outputs_.size());
  for (size_t k = 0; k < errors.size(); ++k) {
    const DType arithmetic = task_.outputs[k].type.dtype == DType::kF64 ? DType::kF64 : DType::kF32;
    LR_ASSIGN_OR_RETURN(errors[k], CompareRerun(k, 1, !half_width));
    errors[k] = ForSmallerNudge(errors[k], NudgeFor(arithmetic) / nudge);
  }
  return errors;
}

std::vector<size_t> ReferenceTruth::RescaledInputs() const {
  if (!FloatInputs(true).empty()) return {};
  // Scaling an f32 rounds it, which would pass for an error of a reference that works in f64.
  const auto is_f64 = [&](size_t k) { return task_.inputs[k].type.dtype == DType::kF64; };
  std::vector<size_t> inputs = FloatInputs(false);
  if (std::any_of(inputs.begin(), inputs.end(), is_f64)) std::erase_if(inputs, std::not_fn(is_f64));
  return inputs;
}

absl::StatusOr<std::vector<Errors>> ReferenceTruth::MeasureRescaling(double factor) {
  LR_RETURN_IF_ERROR(Rerun(RescaledInputs(), {.factor = factor}));
  std::vector<Errors> errors(outputs_.size());
  for (size_t k = 0; k < errors.size(); ++k) {
    Output& output = outputs_[k];
    if (!IsFloat(task_.outputs[k].type.dtype)) continue;
    if (factor == kRescalings[0]) {
      LR_ASSIGN_OR_RETURN(const Errors halved, CompareRerun(k, 1, false));
      const double degree = std::round(-std::log2(1 + halved.slope()));
      output.degree = std::abs(degree) <= 8 ? degree : 0;
    }
    LR_ASSIGN_OR_RETURN(const Errors found,
                        CompareRerun(k, std::pow(factor, -output.degree), false));
    if (factor == kRescalings[0]) output.halving_error = found.l2();
    // What does not follow the scale would have shown most in the halving.
    if (4 * output.halving_error < found.l2() && std::isfinite(found.coarse)) errors[k] = found;
  }
  return errors;
}

absl::StatusOr<Leeway> ReferenceTruth::FindLeeway(size_t output, const InputFamily& family,
                                                  const Mismatch& mismatch) {
  for (size_t k = 0; k < outputs_.size() && HasTiesOrZeros(family); ++k) {
    if (Overflowed(k)) return Leeway{.no_truth = "the reference gives NaN"};
    if (outputs_[k].usually_written && outputs_[k].counts.unwritten > 0)
      return Leeway{.no_truth = "the reference leaves elements unwritten there"};
  }
  return leeway_->For(output, family, mismatch, inputs_);
}

// With no graph to read, a mask is a value that stands far from all others on the usual inputs.
absl::Status ReferenceTruth::ChooseMaskSize() {
  constexpr double kNone = std::numeric_limits<double>::max();
  const auto norm_below = [&](size_t output, double size) -> absl::StatusOr<double> {
    oracle_->set_mask_size(size);
    LR_ASSIGN_OR_RETURN(const Errors errors,
                        oracle_->Compare(output, {.values = Expected(output)}));
    return errors.expected_norm;
  };
  double chosen = kNone;
  for (size_t k = 0; k < outputs_.size(); ++k) {
    LR_ASSIGN_OR_RETURN(double whole, norm_below(k, kNone));
    for (const double size : {5e8, 5e3}) {
      if (whole < size) continue;
      LR_ASSIGN_OR_RETURN(const double rest, norm_below(k, size));
      LR_ASSIGN_OR_RETURN(const double far_below, norm_below(k, size / 16));
      if (rest > 0 && rest < whole && rest == far_below) chosen = std::min(chosen, size);
      whole = rest;
    }
  }
  oracle_->set_mask_size(chosen);
  return EvaluateOracle();
}

absl::StatusOr<std::vector<std::string>> ReferenceTruth::LearnUsualOutputs() {
  std::vector<std::string> notes;
  bool writes = false;
  for (size_t k = 0; k < outputs_.size(); ++k) {
    const TaskOutput& declared = task_.outputs[k];
    const Counts& counts = outputs_[k].counts;
    outputs_[k].usually_has_nans = counts.nans > 0;
    outputs_[k].usually_written = counts.unwritten == 0;
    writes = writes || counts.unwritten < declared.type.elements();
    if (counts.unwritten == 0) continue;
    notes.push_back(fmt::format(
        "the reference leaves {} of the {} elements of `{}` unwritten, and so must every kernel",
        counts.unwritten, declared.type.elements(), declared.name));
  }
  if (!writes) {
    return absl::FailedPreconditionError(
        fmt::format("the reference kernel writes nothing to `{}`", task_.outputs[0].name));
  }
  LR_RETURN_IF_ERROR(ChooseMaskSize());
  return notes;
}

// Where the two runs of Evaluate differ by more than the order of atomics explains; or empty.
absl::StatusOr<std::string> ReferenceTruth::Unrepeatability() {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    const TaskOutput& declared = task_.outputs[k];
    const Bounds bounds = Allowance(declared.type.dtype, false, task_.tolerance, 1).bounds();
    const OutputView view{.values = kernel_->output(k),
                          .poison = 0,
                          .bound = std::min(100 * bounds.element, 0.25),
                          .coarse = true,
                          .exempting = true};
    LR_ASSIGN_OR_RETURN(const Errors errors, oracle_->Compare(k, view));
    if (errors.wrong == 0) continue;
    LR_ASSIGN_OR_RETURN(const Scalar first, oracle_->Expected(k, errors.first_wrong));
    LR_ASSIGN_OR_RETURN(const Scalar second, ReadElement(shared_.device(), declared.type.dtype,
                                                         view.values, errors.first_wrong));
    return fmt::format("{} was {} in one run and {} in the next, and {} elements differ, on {}",
                       ElementName(declared, errors.first_wrong),
                       ValueText(declared.type.dtype, first),
                       ValueText(declared.type.dtype, second), errors.wrong, inputs_);
  }
  return "";
}

// A reference that faults on some family must do so now, or a candidate would get the blame.
absl::StatusOr<std::vector<std::string>> ReferenceTruth::Vet(
    const std::vector<InputFamily>& families, const InputMaker& make_inputs) {
  constexpr size_t kLeastTried = 4;  // Through "large".
  const auto enough = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  std::vector<std::string> notes;
  std::vector<std::string> differences;
  size_t tried = 0;
  for (; tried < families.size(); ++tried) {
    if (tried >= kLeastTried && std::chrono::steady_clock::now() > enough) break;
    LR_RETURN_IF_ERROR(make_inputs(families[tried]));
    if (tried == 0) {
      LR_ASSIGN_OR_RETURN(notes, LearnUsualOutputs());
    }
    LR_ASSIGN_OR_RETURN(std::string difference, Unrepeatability());
    if (!difference.empty()) differences.push_back(std::move(difference));
    LR_RETURN_IF_ERROR(leeway_->LearnSizes(families[tried]));
    if (tried == 0) LR_RETURN_IF_ERROR(leeway_->LearnSums(RescaledInputs(), inputs_));
  }
  // Atomics alone can differ that much on a family or two, where sums cancel.
  if (2 * differences.size() <= tried) return notes;
  return absl::FailedPreconditionError(fmt::format(
      "the reference kernel is not repeatable: {}. It has a race, or it reads outputs or scratch "
      "before it writes them; list those under `zero` in its header, or as inputs under `updates`",
      differences[0]));
}

}  // namespace

Task OracleTask(const Task& task) {
  if (task.has_graph()) return task;
  Task copies;
  for (int k = 0; k < std::ssize(task.outputs); ++k) {
    const TaskOutput& output = task.outputs[k];
    copies.inputs.push_back({.name = output.name, .type = output.type});
    copies.graph.push_back({.kind = Input{k}, .type = output.type});
    copies.outputs.push_back({.name = output.name, .type = output.type, .node = k});
  }
  return copies;
}

absl::StatusOr<std::unique_ptr<Truth>> MakeReferenceTruth(const Task& task,
                                                          const OwnKernels& shared,
                                                          Workspace& workspace,
                                                          const TruthSource& source) {
  auto truth = std::make_unique<ReferenceTruth>(task, shared, workspace);
  LR_RETURN_IF_ERROR(truth->Allocate(source));
  return truth;
}

}  // namespace landrace
