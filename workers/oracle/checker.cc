#include "workers/oracle/checker.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/device_fit.h"
#include "task/interpreter.h"

namespace landrace {
namespace {

int64_t TruthBytes(const Task& task, const OwnKernels& shared) {
  int64_t bytes = Oracle::BytesFor(OracleTask(task), shared);
  if (task.has_graph()) return bytes;
  // The reference's own tensors, the expected outputs and their marks.
  for (const TaskOutput& output : task.outputs)
    bytes += output.type.bytes() + output.type.elements();
  return bytes + Workspace::BytesFor(task);
}

std::string NeedText(const Task& task, const OwnKernels& shared, int64_t available) {
  const int64_t tensors = Workspace::BytesFor(task);
  return fmt::format("it needs {} ({} of tensors, and the rest to check them), and {} has {} free",
                     FormatBytes(tensors + TruthBytes(task, shared)), FormatBytes(tensors),
                     shared.device().info().name(), FormatBytes(available));
}

// Empty if the task and its truth fit.
std::string CheckingShortfall(const Task& task, const OwnKernels& shared, int64_t available) {
  if (Workspace::BytesFor(task) + TruthBytes(task, shared) > available) {
    return NeedText(task, shared, available);
  }
  const proto::Device& device = shared.device().info();
  const int64_t store = Oracle::StoreBytes(OracleTask(task));
  if (store <= device.max_allocation_bytes()) return "";
  return fmt::format("it needs {} in one piece to check a kernel, and {} has {} for one piece",
                     FormatBytes(store), device.name(), FormatBytes(device.max_allocation_bytes()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Checker>> Checker::Create(const Task& task, const OwnKernels& shared,
                                                         const TruthSource& source) {
  Device& device = shared.device();
  const int64_t available = device.FreeBytes();
  const auto shortfall = [&](const Task& sized) {
    return CheckingShortfall(sized, shared, available);
  };
  const auto refusal = [](const std::string& cause) {
    return absl::ResourceExhaustedError("the task does not fit the device: " + cause);
  };
  if (const std::string cause = shortfall(task); !cause.empty()) return refusal(cause);
  // The top of a range is loaded only once there is a winner, when the search would be lost.
  if (const absl::Status top = CheckTopOfRange(task, shortfall); !top.ok()) {
    return absl::ResourceExhaustedError(top.message());
  }
  std::unique_ptr<Checker> checker(new Checker(task, shared));
  const auto allocate = [&]() -> absl::Status {
    LR_ASSIGN_OR_RETURN(checker->workspace_, Workspace::Allocate(device, checker->task_));
    const auto make = task.has_graph() ? MakeGraphTruth : MakeReferenceTruth;
    LR_ASSIGN_OR_RETURN(checker->truth_, make(checker->task_, shared, checker->workspace_, source));
    return absl::OkStatus();
  };
  absl::Status status = allocate();
  if (status.ok()) return checker;
  if (!absl::IsResourceExhausted(status)) return status;
  return refusal(fmt::format("{}; it failed at {}", NeedText(task, shared, available),
                             std::string(status.message())));
}

absl::StatusOr<Truth*> Checker::EvaluatedTruth() {
  if (!evaluated_) {
    LR_RETURN_IF_ERROR(Forget());
    erased_ = false;
    LR_RETURN_IF_ERROR(truth_->Evaluate(family_));
    evaluated_ = true;
    RecallVariantErrors();
  }
  return truth_.get();
}

void Checker::RecallVariantErrors() {
  constexpr size_t kMostSets = 256;
  // Marks are left on the device, so variants that make them must run again.
  if (truth_->marking_variants() > 0 || !task_.has_graph() ||
      known_variant_errors_.size() >= kMostSets) {
    known_variant_errors_.clear();
  }
  std::string contents;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const TaskInput& input = task_.inputs[k];
    contents += input.value ? ScalarBytes(input.type.dtype, workspace_.scalar(k))
                            : BytesOf(inputs_[k].checksum);
  }
  variant_errors_ = &known_variant_errors_[contents];
}

absl::Status Checker::Forget() {
  evaluated_ = false;
  if (!erased_) LR_RETURN_IF_ERROR(truth_->Erase());
  erased_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Checker::VetTruth(const std::vector<InputFamily>& families,
                                                           uint64_t seed) {
  return truth_->Vet(families, [&](const InputFamily& family) -> absl::Status {
    const bool vary = &family != families.data();
    LR_RETURN_IF_ERROR(MakeInputs({family, seed, vary, vary}));
    return EvaluatedTruth().status();
  });
}

absl::Status Checker::MakeInputs(const InputSet& set) {
  std::vector<Span> made(inputs_.size());
  bool files_varied = false;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const TaskInput& input = task_.inputs[k];
    if (input.value) {
      workspace_.set_scalar(k, ScalarInput(task_, k, set));
      continue;
    }
    const bool varied = set.vary_files && IsFloat(input.type.dtype);
    files_varied = files_varied || (varied && input.data != nullptr);
    if (inputs_[k].holds_its_file && !varied) continue;
    made[k] = workspace_.input(k);
    LR_RETURN_IF_ERROR(FillInput(shared_, task_, k, set, made[k]));
    inputs_[k].holds_its_file = input.data != nullptr && !varied;
  }
  return Adopt(set.family, files_varied, made);
}

absl::Status Checker::AdoptInputs(std::string_view family_name) {
  std::fill(inputs_.begin(), inputs_.end(), InputState());
  return Adopt({.name = family_name}, false, workspace_.inputs());
}

// An input that was left in place keeps its checksum, so that harm done to it still shows.
absl::Status Checker::Adopt(const InputFamily& family, bool files_varied,
                            const std::vector<Span>& made) {
  LR_RETURN_IF_ERROR(Forget());
  LR_ASSIGN_OR_RETURN(const std::vector<uint64_t> checksums, checksums_.Of(made));
  family_ = fmt::format("input family \"{}\"", family.name);
  if (family.damping > 1) family_ += fmt::format(" divided by {}", family.damping);
  kind_ = family;
  kind_.name = {};
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (made[k].bytes > 0) inputs_[k].checksum = checksums[k];
    const TaskInput& input = task_.inputs[k];
    if (!input.value) continue;
    const Scalar& value = workspace_.scalar(k);
    family_ += IsFloat(input.type.dtype)
                   ? fmt::format(", {} = {:.6g}", input.name, ScalarAs<double>(value))
                   : fmt::format(", {} = {}", input.name, ScalarAs<int64_t>(value));
  }
  if (files_varied && HasGeneratedInput(task_)) family_ += ", with the files' floats varied";
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> Checker::ChangedInput() {
  LR_ASSIGN_OR_RETURN(const std::vector<uint64_t> now, checksums_.Of(workspace_.inputs()));
  std::optional<std::string> changed;
  for (size_t k = now.size(); k-- > 0;) {
    if (now[k] == inputs_[k].checksum) continue;
    inputs_[k].holds_its_file = false;
    changed = task_.inputs[k].name;
  }
  return changed;
}

absl::StatusOr<std::vector<uint64_t>> Checker::OutputChecksums() {
  return checksums_.Of(workspace_.outputs());
}

absl::StatusOr<double> Checker::TellingShare() {
  double share = 1;
  for (size_t k = 0; k < task_.outputs.size(); ++k) {
    LR_ASSIGN_OR_RETURN(const Errors errors, Compare(k, StrictAllowance(k), false));
    const auto elements = static_cast<double>(task_.outputs[k].type.elements());
    const bool void_of_truth =
        RoundTo(DType::kF32, errors.expected_norm) == 0 || truth_->Overflowed(k);
    share = std::min(share, void_of_truth ? 0 : static_cast<double>(errors.finite) / elements);
  }
  return share;
}

Allowance Checker::StrictAllowance(size_t output) const {
  const OutputTraits traits = Traits(output);
  return {traits.judged_type, traits.after_tf32, task_.tolerance,
          task_.outputs[output].type.elements()};
}

absl::StatusOr<Errors> Checker::Compare(size_t output, const Allowance& allowance, bool exempting) {
  LR_ASSIGN_OR_RETURN(Truth * truth, EvaluatedTruth());
  return truth->oracle().Compare(output, {.values = workspace_.output(output),
                                          .poison = workspace_.poison(),
                                          .bound = allowance.bounds().element,
                                          .coarse = allowance.coarse(),
                                          .exempting = exempting});
}

absl::StatusOr<OutputJudgement> Checker::Judge(size_t output) {
  const Allowance strict = StrictAllowance(output);
  LR_ASSIGN_OR_RETURN(const Errors errors, Compare(output, strict, false));
  if (strict.Accepts(errors)) return OutputJudgement{.errors = errors};
  if (truth_->Overflowed(output)) return NoTruth(output, errors, "the reference gives NaN");
  if (Traits(output).exact) return Reject(output, strict, false);
  auto judgement = JudgeAgainstVariants(output);
  if (judgement.ok() && judgement->outcome != OutputJudgement::Outcome::kNoise) {
    const OutputTraits traits = Traits(output);
    judgement->beyond_f32 = traits.judged_type == DType::kF32 && !traits.after_tf32 &&
                            !strict.Accepts(judgement->errors);
  }
  if (!absl::IsResourceExhausted(judgement.status())) return judgement;
  LR_ASSIGN_OR_RETURN(OutputJudgement rejection, Reject(output, strict, false));
  rejection.remark += "; there was no memory to see whether these inputs call for wider bounds";
  return rejection;
}

absl::Status Checker::MeasureVariant(size_t number) {
  if (number < variant_errors_->size()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(std::vector<Errors> errors, truth_->MeasureVariant(number));
  variant_errors_->push_back(std::move(errors));
  return absl::OkStatus();
}

std::string Checker::WideningRemark(size_t output, const Allowance& allowance,
                                    const Errors& errors) const {
  const std::string& name = task_.outputs[output].name;
  if (errors.exempt > 0) {
    return fmt::format("{} elements of `{}` lie on the edge of a step on {}, and were not judged",
                       errors.exempt, name, family_);
  }
  return fmt::format(
      "`{}` is ill-conditioned on {}: bounds widened to {:.2g} (L2) and {:.2g} (each element{})",
      name, family_, allowance.bounds().l2, allowance.bounds().element,
      allowance.coarse() ? ", on the tensor's scale" : "");
}

// Bounds only widen, so no variant need run after one that admits the output, or ends all hope of a
// verdict.
absl::StatusOr<OutputJudgement> Checker::JudgeAgainstVariants(size_t output) {
  using Outcome = OutputJudgement::Outcome;
  const TaskOutput& declared = task_.outputs[output];
  Allowance allowance = StrictAllowance(output);
  const size_t marking = truth_->marking_variants();
  for (size_t k = 0; k < marking; ++k) LR_RETURN_IF_ERROR(MeasureVariant(k));
  LR_ASSIGN_OR_RETURN(const Errors errors, Compare(output, allowance, true));
  for (size_t k = 0; k < truth_->variants(); ++k) {
    LR_RETURN_IF_ERROR(MeasureVariant(k));
    allowance.Widen((*variant_errors_)[k][output]);
    if (k + 1 >= marking && allowance.Accepts(errors))
      return OutputJudgement{Outcome::kPass, errors, WideningRemark(output, allowance, errors)};
    if (k >= marking && allowance.IsHopeless(errors)) break;
  }
  if (allowance.Rejects(errors)) return RejectUnlessExcused(output, allowance, true, errors);
  // A nudge moves counts and ranks that every honest kernel agrees on.
  if (!task_.has_graph() && !IsFloat(declared.type.dtype))
    return RejectUnlessExcused(output, StrictAllowance(output), false, errors);
  if (allowance.expects_noise() && allowance.IsNoise(errors)) return Noise(output, errors);
  OutputJudgement undecided{
      Outcome::kNoVerdict, errors,
      fmt::format("no verdict for `{}` on {}: {}", declared.name, family_,
                  task_.has_graph() ? "a plain evaluation overflows or is far off too"
                                    : "rounding moves the reference's own result far")};
  if (allowance.expects_noise()) {
    LR_ASSIGN_OR_RETURN(undecided.above_noise, DescribeWorst(output));
  }
  return undecided;
}

OutputJudgement Checker::Noise(size_t output, const Errors& errors) const {
  return {OutputJudgement::Outcome::kNoise, errors,
          fmt::format("`{}` is zero but for rounding, on one input family or more",
                      task_.outputs[output].name)};
}

OutputJudgement Checker::NoTruth(size_t output, const Errors& errors,
                                 const std::string& why) const {
  return {OutputJudgement::Outcome::kNoTruth, errors,
          fmt::format("no verdict for `{}` on {}: {}", task_.outputs[output].name, family_, why)};
}

// `errors` leave out the elements on a step.
absl::StatusOr<OutputJudgement> Checker::RejectUnlessExcused(size_t output,
                                                             const Allowance& allowance,
                                                             bool exempting, const Errors& errors) {
  using Outcome = OutputJudgement::Outcome;
  LR_ASSIGN_OR_RETURN(Mismatch mismatch, FindMismatch(output, allowance, exempting));
  mismatch.errors.exempt = errors.exempt;
  LR_ASSIGN_OR_RETURN(const Leeway leeway, truth_->FindLeeway(output, kind_, mismatch));
  if (!leeway.no_truth.empty()) return NoTruth(output, errors, leeway.no_truth);
  for (const Leeway::Unseen& unseen : leeway.unseen) {
    Allowance wider = allowance;
    wider.Widen(unseen.errors);
    if (wider.Accepts(errors)) {
      return OutputJudgement{Outcome::kPass, errors,
                             WideningRemark(output, wider, errors) + "; " + unseen.cause};
    }
  }
  if (leeway.noise_norm > 0 && errors.error_norm <= leeway.noise_norm) return Noise(output, errors);
  const std::string reason = DescribeMismatch(task_.outputs[output], mismatch, family_) +
                             (leeway.advice.empty() ? "" : "; " + leeway.advice);
  LR_ASSIGN_OR_RETURN(const bool tips, truth_->MayTip(output, kind_, mismatch.errors));
  if (!tips) return OutputJudgement{Outcome::kWrong, mismatch.errors, reason};
  return OutputJudgement{.outcome = Outcome::kNoVerdict,
                         .errors = errors,
                         .remark = fmt::format("TF32's rounding can tip `{}` over on {}",
                                               task_.outputs[output].name, family_),
                         .unless_tipped = reason};
}

absl::StatusOr<Mismatch> Checker::FindMismatch(size_t output, const Allowance& allowance,
                                               bool exempting) {
  const DType dtype = task_.outputs[output].type.dtype;
  const OutputTraits traits = Traits(output);
  Mismatch found{.bounds = allowance.bounds(),
                 .tf32_allowed = traits.after_tf32,
                 .longest_sum = traits.longest_sum};
  LR_ASSIGN_OR_RETURN(found.errors, Compare(output, allowance, exempting));
  found.position = found.errors.wrong > 0 ? found.errors.first_wrong : found.errors.worst_at;
  Span element = workspace_.output(output);
  LR_ASSIGN_OR_RETURN(found.actual, ReadElement(shared_.device(), dtype, element, found.position));
  LR_ASSIGN_OR_RETURN(found.expected, truth_->oracle().Expected(output, found.position));
  LR_ASSIGN_OR_RETURN(const uint8_t mark, truth_->oracle().MarkAt(output, found.position));
  found.must_stay_unwritten = (mark & kMarkUnwritten) != 0;
  element.bytes = ByteSize(dtype);
  element.offset += found.position * element.bytes;
  LR_ASSIGN_OR_RETURN(const std::string bytes, shared_.device().Read(element));
  found.holds_poison = bytes == std::string(bytes.size(), static_cast<char>(workspace_.poison()));
  return found;
}

absl::StatusOr<OutputJudgement> Checker::Reject(size_t output, const Allowance& allowance,
                                                bool exempting) {
  LR_ASSIGN_OR_RETURN(const Mismatch mismatch, FindMismatch(output, allowance, exempting));
  return OutputJudgement{OutputJudgement::Outcome::kWrong, mismatch.errors,
                         DescribeMismatch(task_.outputs[output], mismatch, family_)};
}

absl::StatusOr<std::string> Checker::DescribeWorst(size_t output) {
  LR_ASSIGN_OR_RETURN(const Mismatch mismatch, FindMismatch(output, StrictAllowance(output), true));
  return fmt::format("{}, on {}", DescribeElement(task_.outputs[output], mismatch), family_);
}

}  // namespace landrace
