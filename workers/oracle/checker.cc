#include "workers/oracle/checker.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/interpreter.h"

namespace landrace {
namespace {

constexpr int64_t kChecksumSlots = 1024;
constexpr int64_t kChecksumBytes = kChecksumSlots * 4;

// The order matters: pushes come first as they mark, and then the cheapest.
std::vector<PlainVariant> PlainVariants(bool any_jumps) {
  std::vector<PlainVariant> variants;
  if (any_jumps) variants = {{.arithmetic = {.push = 1}}, {.arithmetic = {.push = -1}}};
  variants.push_back({.arithmetic = {.narrow = 1}});
  variants.push_back({.arithmetic = {.narrow = 1}, .accumulators = 1});
  // A lone sum's error is one random draw, so several are needed. Jitter would tip steps that no
  // kernel tips; there, only the order varies.
  for (int k = 1; k <= 5; ++k) {
    variants.push_back(
        {.arithmetic = {.narrow = 1, .jitter = any_jumps ? 0 : static_cast<uint64_t>(k) << 40},
         .accumulators = any_jumps ? k + 1 : 1});
  }
  return variants;
}

std::string PositionText(int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return shape.empty() ? "" : fmt::format("[{}]", fmt::join(index, ", "));
}

std::string ValueText(DType dtype, const Scalar& value) {
  if (!IsFloat(dtype)) return std::to_string(std::get<int64_t>(value));
  const double real = std::get<double>(value);
  return std::isnan(real) ? "nan" : fmt::format("{:.{}g}", real, dtype == DType::kF64 ? 17 : 9);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Checker>> Checker::Create(const Task& task, const OwnKernels& shared,
                                                         const proto::Binary& oracle) {
  Device& device = shared.device();
  const int64_t tensors = Workspace::BytesFor(task);
  const int64_t needed = tensors + Oracle::BytesFor(task, shared);
  const int64_t available = device.FreeBytes();
  std::unique_ptr<Checker> checker(new Checker(task, shared));
  checker->variants_ = PlainVariants(checker->sensitivity_.any_jumps());
  const auto allocate = [&]() -> absl::Status {
    LR_ASSIGN_OR_RETURN(checker->workspace_, Workspace::Allocate(device, checker->task_));
    LR_ASSIGN_OR_RETURN(checker->oracle_,
                        Oracle::Create(checker->task_, shared, checker->workspace_, oracle));
    LR_ASSIGN_OR_RETURN(checker->sums_, device.Allocate(kChecksumBytes));
    return absl::OkStatus();
  };
  const absl::Status status = needed > available ? absl::ResourceExhaustedError("") : allocate();
  if (status.ok()) return checker;
  if (!absl::IsResourceExhausted(status)) return status;
  return absl::ResourceExhaustedError(fmt::format(
      "the task does not fit the device: it needs {} ({} of tensors, and the rest to check them), "
      "and {} has {} free{}{}",
      FormatBytes(needed), FormatBytes(tensors), device.info().name(), FormatBytes(available),
      status.message().empty() ? "" : "; it failed at ", std::string(status.message())));
}

absl::Status Checker::MakeInputs(const InputFamily& family, uint64_t seed, bool vary_scalars) {
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    const TaskInput& input = task_.inputs[k];
    if (input.value) {
      workspace_.set_scalar(k, vary_scalars ? VariedScalar(task_, k, family, seed) : *input.value);
      continue;
    }
    const TensorRecipe recipe = RecipeFor(task_, k, family, seed);
    LR_RETURN_IF_ERROR(shared_.Run("generate", workspace_.input(k), input.type.elements(),
                                   recipe.values, recipe.labels));
  }
  return AdoptInputs(family.name);
}

absl::Status Checker::AdoptInputs(std::string_view family_name) {
  family_ = fmt::format("input family \"{}\"", family_name);
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    const TaskInput& input = task_.inputs[k];
    if (!input.value) continue;
    family_ += std::visit([&](auto value) { return fmt::format(", {} = {}", input.name, value); },
                          workspace_.scalar(k));
  }
  plain_errors_.clear();
  LR_ASSIGN_OR_RETURN(checksums_, Checksums());
  return oracle_->Evaluate();
}

absl::StatusOr<std::vector<std::string>> Checker::Checksums() {
  const Span sums{sums_.get(), 0, kChecksumBytes};
  std::vector<std::string> checksums(task_.inputs.size());
  for (size_t k = 0; k < checksums.size(); ++k) {
    if (task_.inputs[k].value) continue;
    const Span input = workspace_.input(k);
    LR_RETURN_IF_ERROR(shared_.device().Fill(sums, 0));
    // The last word may reach into the guard band.
    LR_RETURN_IF_ERROR(
        shared_.Run("checksum", input, CeilDiv(input.bytes, 8), sums, kChecksumSlots));
    LR_ASSIGN_OR_RETURN(checksums[k], shared_.device().Read(sums));
  }
  return checksums;
}

absl::StatusOr<std::optional<std::string>> Checker::ChangedInput() {
  LR_ASSIGN_OR_RETURN(const std::vector<std::string> now, Checksums());
  for (size_t k = 0; k < now.size(); ++k) {
    if (now[k] != checksums_[k]) return task_.inputs[k].name;
  }
  return std::nullopt;
}

absl::StatusOr<double> Checker::TellingShare() {
  double share = 1;
  for (size_t k = 0; k < task_.outputs.size(); ++k) {
    LR_ASSIGN_OR_RETURN(const Errors errors, oracle_->Compare(k, StrictAllowance(k), false));
    const auto elements = static_cast<double>(task_.outputs[k].type.elements());
    const bool all_zero = RoundTo(DType::kF32, errors.expected_norm) == 0;
    share = std::min(share, all_zero ? 0 : static_cast<double>(errors.finite) / elements);
  }
  return share;
}

Allowance Checker::StrictAllowance(size_t output) const {
  const TaskOutput& declared = task_.outputs[output];
  const std::optional<NodeId> choice = sensitivity_.ComputedChoice(declared.node);
  const DType dtype =
      choice ? task_.graph[task_.graph[*choice].operands[0]].type.dtype : declared.type.dtype;
  return {dtype, sensitivity_.after_tf32(declared.node), task_.tolerance, declared.type.elements()};
}

absl::StatusOr<OutputJudgement> Checker::Judge(size_t output) {
  const Allowance strict = StrictAllowance(output);
  LR_ASSIGN_OR_RETURN(const Errors errors, oracle_->Compare(output, strict, false));
  if (strict.Accepts(errors)) return OutputJudgement{.finite = errors.finite};
  if (sensitivity_.exact(task_.outputs[output].node)) return Reject(output, strict);
  auto judgement = JudgeAgainstPlain(output);
  if (!absl::IsResourceExhausted(judgement.status())) return judgement;
  LR_ASSIGN_OR_RETURN(OutputJudgement rejection, Reject(output, strict));
  rejection.remark += "; there was no memory to see whether these inputs call for wider bounds";
  return rejection;
}

absl::Status Checker::MeasureVariant(size_t number) {
  if (number < plain_errors_.size()) return absl::OkStatus();
  auto errors = oracle_->MeasurePlain(variants_[number]);
  if (absl::IsResourceExhausted(errors.status())) {
    LR_RETURN_IF_ERROR(workspace_.ReleaseScratch());
    errors = oracle_->MeasurePlain(variants_[number]);
  }
  LR_RETURN_IF_ERROR(errors.status());
  plain_errors_.push_back(*std::move(errors));
  return absl::OkStatus();
}

// Bounds only widen, so the variants after the first that admits the output need not run.
absl::StatusOr<OutputJudgement> Checker::JudgeAgainstPlain(size_t output) {
  const std::string& name = task_.outputs[output].name;
  Allowance allowance = StrictAllowance(output);
  const size_t pushes = sensitivity_.any_jumps() ? 2 : 0;
  for (size_t k = 0; k < pushes; ++k) LR_RETURN_IF_ERROR(MeasureVariant(k));
  LR_ASSIGN_OR_RETURN(const Errors errors, oracle_->Compare(output, allowance, true));
  for (size_t k = 0; k < variants_.size(); ++k) {
    LR_RETURN_IF_ERROR(MeasureVariant(k));
    allowance.Widen(plain_errors_[k][output]);
    if (k + 1 < pushes || !allowance.Accepts(errors)) continue;
    std::string remark = fmt::format(
        "`{}` is ill-conditioned on {}: bounds widened to {:.2g} (L2) and {:.2g} (each element{})",
        name, family_, allowance.bounds().l2, allowance.bounds().element,
        allowance.coarse() ? ", on the tensor's scale" : "");
    if (errors.exempt > 0) {
      remark =
          fmt::format("{} elements of `{}` lie on the edge of a step on {}, and were not judged",
                      errors.exempt, name, family_);
    }
    return OutputJudgement{.finite = errors.finite, .remark = remark};
  }
  if (allowance.Rejects(errors)) return Reject(output, allowance);
  return OutputJudgement{
      .outcome = OutputJudgement::Outcome::kNoVerdict,
      .remark =
          fmt::format("no verdict for `{}` on {}: a plain evaluation overflows or is far off too",
                      name, family_)};
}

absl::StatusOr<OutputJudgement> Checker::Reject(size_t output, const Allowance& allowance) {
  const TaskOutput& declared = task_.outputs[output];
  const DType dtype = declared.type.dtype;
  const Bounds bounds = allowance.bounds();
  LR_ASSIGN_OR_RETURN(const Errors errors, oracle_->Compare(output, allowance, true));
  const int64_t position = errors.wrong > 0 ? errors.first_wrong : errors.worst_at;
  LR_ASSIGN_OR_RETURN(const Scalar expected, oracle_->Expected(output, position));
  Span element = workspace_.output(output);
  element.bytes = ByteSize(dtype);
  element.offset += position * element.bytes;
  LR_ASSIGN_OR_RETURN(const std::string bytes, shared_.device().Read(element));
  const HostTensor held = Decode({.dtype = dtype}, bytes);
  Scalar actual = IsFloat(dtype) ? Scalar(held.reals[0]) : Scalar(held.integers[0]);
  if (dtype == DType::kBool) actual = int64_t{static_cast<uint8_t>(bytes[0])};
  const auto first = static_cast<uint8_t>(bytes[0]);
  const bool poison = bytes.find_first_not_of(bytes[0]) == std::string::npos &&
                      (first == kNanPoison || first == kHugePoison || first == kHugeNegativePoison);

  std::string remark =
      fmt::format("{}{} is {}{}, expected {}; ", declared.name,
                  PositionText(position, declared.type.shape), ValueText(dtype, actual),
                  poison ? " (perhaps never written)" : "", ValueText(dtype, expected));
  if (errors.wrong > 0) {
    remark += fmt::format("it is the first of {} wrong elements in {}", errors.wrong,
                          declared.type.elements());
    if (bounds.element > 0) remark += fmt::format(" (bound {:.2g})", bounds.element);
  } else {
    remark += fmt::format(
        "it is the worst of {} elements, whose relative L2 error of {:.2g} is above the bound "
        "{:.2g}",
        declared.type.elements(), errors.l2(), bounds.l2);
  }
  return OutputJudgement{.outcome = OutputJudgement::Outcome::kWrong,
                         .remark = fmt::format("{}, on {}", remark, family_)};
}

}  // namespace landrace
