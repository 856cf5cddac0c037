#include "workers/oracle/reference_leeway.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace landrace {
namespace {

// Primes, so that they follow no row.
constexpr int64_t kProbeStrides[] = {251, 2039, 16381, 131071, 1048573, 8388593};

double RoundingOf(DType dtype) { return dtype == DType::kF64 ? 0x1p-53 : 0x1p-24; }

// A sum runs along an axis, or else folds several into a small output.
double MostTerms(const Task& task, const TaskOutput& output) {
  int64_t most = 0;
  for (const TaskInput& input : task.inputs) {
    most = std::max(most, input.type.elements() / output.type.elements());
    for (const int64_t extent : input.type.shape) most = std::max(most, extent);
  }
  return static_cast<double>(most);
}

bool IsWellConditioned(const InputFamily& family) {
  return family.pattern == Pattern::kNormal && family.scale == 1 && family.shift == 0 &&
         family.special_share == 0;
}

// What one accumulator loses. Roundings cancel where terms are of all sizes, but for those of the
// smallest; they all go one way where terms are nearly equal, or follow a far larger one.
double SerialSumError(double terms, DType dtype, const InputFamily& family) {
  const double one_way = terms * RoundingOf(dtype);
  const double cancelling = one_way / std::sqrt(std::max(terms, 1.0)) + std::pow(one_way, 1.5) / 10;
  return std::min(IsWellConditioned(family) ? cancelling : one_way / 2, 1.0 / 32);
}

bool OneSideIsZeros(const Errors& errors) {
  return errors.expected_norm == 0 ||
         (std::abs(1 + errors.slope()) < 1e-6 && std::abs(1 - errors.l2()) < 1e-6);
}

std::string AdviceAgainstReference(DType dtype, const InputFamily& family,
                                   const Mismatch& mismatch) {
  const Errors& errors = mismatch.errors;
  if (IsFloat(dtype)) {
    return errors.l2() < 1e-2 ? "the reference rounds too: if the kernel is the more exact of the "
                                "two, give the task a `tolerance`"
                              : "";
  }
  if (family.pattern == Pattern::kCoarse) return "ties must be broken as the reference breaks them";
  if (errors.exempt > 0) {
    return "some of the reference's own values move when its inputs change in their last places, "
           "but integers must match: round as it does";
  }
  // On tiny inputs the formula's own rounding decides, and no nudge is large enough to show it.
  const double expected = ScalarAs<double>(mismatch.expected);
  const bool near =
      std::abs(ScalarAs<double>(mismatch.actual) - expected) <= 1 + std::abs(expected) / 100;
  return near && dtype != DType::kBool
             ? "integers must match, so a value on the edge of a bin must round as in the reference"
             : "";
}

}  // namespace

absl::StatusOr<Errors> ReferenceLeeway::Compare(size_t output, double scale) {
  return oracle_.Compare(
      output,
      {.values = kernel_.output(output), .poison = kNanPoison, .scale = scale, .bound = 0x1p-22});
}

// Follows a run on halved inputs.
absl::StatusOr<bool> ReferenceLeeway::FollowsTheScale(size_t output) {
  LR_ASSIGN_OR_RETURN(const Errors halved, Compare(output));
  const double degree = std::round(-std::log2(1 + halved.slope()));
  if (!(std::abs(degree) <= 8)) return false;
  LR_ASSIGN_OR_RETURN(const Errors rest, Compare(output, std::exp2(degree)));
  return rest.l2() < RoundingOf(task_.outputs[output].type.dtype);
}

// If one input element in `stride` changes, an output with that many terms changes too.
absl::Status ReferenceLeeway::LearnSums(const std::vector<size_t>& rescaled,
                                        const std::string& inputs) {
  std::vector<size_t> open;
  for (size_t k = 0; k < outputs_.size(); ++k) {
    const TaskOutput& output = task_.outputs[k];
    if (IsFloat(output.type.dtype) && MostTerms(task_, output) > 256) open.push_back(k);
  }
  const std::string altered = inputs + ", altered";
  if (!open.empty() && !rescaled.empty()) {
    LR_RETURN_IF_ERROR(kernel_.RunAltered(workspace_, rescaled, {.factor = 0.5}, altered));
    for (const size_t k : std::exchange(open, {})) {
      LR_ASSIGN_OR_RETURN(const bool follows, FollowsTheScale(k));
      if (!follows) open.push_back(k);
    }
  }
  std::vector<size_t> floats;
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    if (!task_.inputs[k].value && IsFloat(task_.inputs[k].type.dtype)) floats.push_back(k);
  }
  for (const int64_t stride : kProbeStrides) {
    if (open.empty()) break;
    LR_RETURN_IF_ERROR(
        kernel_.RunAltered(workspace_, floats, {.factor = 0.125, .stride = stride}, altered));
    for (const size_t k : std::exchange(open, {})) {
      LR_ASSIGN_OR_RETURN(const Errors moved, Compare(k));
      if (2 * moved.wrong < task_.outputs[k].type.elements()) continue;
      // The next stride is eight times this one, and half of the elements may not move at it.
      const double most = MostTerms(task_, task_.outputs[k]);
      outputs_[k].terms = std::min(4 * static_cast<double>(stride), most);
      if (outputs_[k].terms < most) open.push_back(k);
    }
  }
  return absl::OkStatus();
}

absl::Status ReferenceLeeway::LearnSizes(const InputFamily& family) {
  if (!IsAtAnOffset(family) && !IsWellConditioned(family)) return absl::OkStatus();
  for (size_t k = 0; k < outputs_.size(); ++k) {
    LR_ASSIGN_OR_RETURN(const Errors errors, Compare(k));
    double& norm = outputs_[k].norm_at_an_offset;
    if (IsAtAnOffset(family)) {
      norm = std::max(norm, errors.expected_norm);
    } else if (norm == 0) {
      norm = kFamilyOffset * errors.expected_norm;
    }
  }
  return absl::OkStatus();
}

// Why the reference has no answer for equal values or zeros; or empty.
absl::StatusOr<std::string> ReferenceLeeway::Indecision(size_t output, const InputFamily& family,
                                                        const Mismatch& mismatch,
                                                        const std::string& inputs) {
  if (!HasTiesOrZeros(family)) return "";
  if (IsFloat(task_.outputs[output].type.dtype))
    return std::isinf(ScalarAs<double>(mismatch.expected)) ? "the reference gives infinity" : "";
  // NaN is converted to the least integer, or is first clamped to the end of a narrow type.
  const double expected = ScalarAs<double>(mismatch.expected);
  if (family.pattern == Pattern::kZeroLines && std::abs(expected) >= 127 &&
      ScalarAs<int64_t>(mismatch.actual) == 0) {
    return "the reference seems to divide by zero";
  }
  LR_RETURN_IF_ERROR(kernel_.RunAltered(workspace_, {}, {}, inputs));
  LR_ASSIGN_OR_RETURN(const Errors again, Compare(output));
  return again.wrong > 0 ? "the reference breaks ties differently from run to run" : "";
}

absl::StatusOr<Leeway> ReferenceLeeway::For(size_t output, const InputFamily& family,
                                            const Mismatch& mismatch, const std::string& inputs) {
  const DType dtype = task_.outputs[output].type.dtype;
  Leeway leeway{.advice = AdviceAgainstReference(dtype, family, mismatch)};
  const auto is_real = [](const TaskInput& input) { return IsFloat(input.type.dtype); };
  if (!IsFloat(dtype) && std::none_of(task_.inputs.begin(), task_.inputs.end(), is_real))
    leeway.advice.clear();
  LR_ASSIGN_OR_RETURN(leeway.no_truth, Indecision(output, family, mismatch, inputs));
  if (!IsFloat(dtype)) return leeway;
  // Bounds widen to four times an error, and this one is a bound already.
  const double error = SerialSumError(outputs_[output].terms, dtype, family) / 4;
  if (error > 0) {
    leeway.unseen = {{{.error_norm = error, .expected_norm = 1, .worst = error, .coarse = error},
                      "a long sum in the reference may lose this much"}};
  }
  // Far out, 1 + tanh(x) is 0 in one formula and a last place of 1 in another.
  if (IsAtAnOffset(family) && OneSideIsZeros(mismatch.errors))
    leeway.noise_norm = 4 * RoundingOf(dtype) * outputs_[output].norm_at_an_offset;
  return leeway;
}

}  // namespace landrace
