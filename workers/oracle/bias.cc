#include "workers/oracle/bias.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace landrace {
namespace {

constexpr int kBiasSets = 16;
constexpr int kRoundingSets = 8;
constexpr double kLeastStandardErrors = 7;
constexpr double kRoundingMargin = 1.5;
// So many roundings explain any slope that the bounds let through.
constexpr size_t kMostRoundings = 64;

// Scales go from 0.7 to 1.4, out of order, so that a few sets span them.
InputSet BiasInputs(InputFamily family, uint64_t seed, int number) {
  family.scale *= std::exp2((number * 7 % kBiasSets + 0.5) / kBiasSets - 0.5);
  return {family, seed + 1 + number, true, true};
}

// Where bounds had to widen, errors say more of the inputs than of the kernel.
double TellingSlope(const OutputJudgement& judgement) {
  return judgement.remark.empty() ? judgement.errors.slope() : 0;
}

double MeanSlope(const std::vector<double>& slopes) {
  return std::accumulate(slopes.begin(), slopes.end(), 0.0) / static_cast<double>(slopes.size());
}

double StandardErrorOf(const std::vector<double>& slopes) {
  const double mean = MeanSlope(slopes);
  double squares = 0;
  for (const double slope : slopes) squares += (slope - mean) * (slope - mean);
  const auto count = static_cast<double>(slopes.size());
  return std::sqrt(squares / (count - 1) / count);
}

// The sum of the slopes that keep their sign, over the roundings that an honest kernel may make.
absl::StatusOr<double> ExplainedSlope(Checker& checker, size_t output,
                                      const std::vector<PlainVariant>& variants,
                                      const InputFamily& family, uint64_t seed) {
  std::vector<std::vector<double>> slopes(variants.size());
  for (int number = 0; number < kRoundingSets; ++number) {
    LR_RETURN_IF_ERROR(checker.MakeInputs(BiasInputs(family, seed, number)));
    for (size_t k = 0; k < variants.size(); ++k) {
      if (std::ssize(slopes[k]) < number) continue;
      LR_ASSIGN_OR_RETURN(Truth * truth, checker.EvaluatedTruth());
      LR_ASSIGN_OR_RETURN(const std::vector<Errors> errors, truth->Measure(variants[k]));
      const double slope = errors[output].slope();
      if (slope * (number == 0 ? slope : slopes[k][0]) > 0) slopes[k].push_back(slope);
    }
  }
  double sum = 0;
  for (const std::vector<double>& kept : slopes) {
    if (std::ssize(kept) == kRoundingSets) sum += std::abs(MeanSlope(kept));
  }
  return sum;
}

}  // namespace

absl::Status CheckBias(Checker& checker, size_t output, const OutputJudgement& first,
                       const InputFamily& family, uint64_t seed, const JudgedRun& run) {
  const std::optional<double> free_slope = checker.Traits(output).free_slope;
  const double sign = TellingSlope(first) < 0 ? -1 : 1;
  if (!free_slope || !(sign * TellingSlope(first) > *free_slope)) return absl::OkStatus();
  std::vector<double> slopes;
  for (int number = 0; number < kBiasSets; ++number) {
    LR_RETURN_IF_ERROR(checker.MakeInputs(BiasInputs(family, seed, number)));
    LR_ASSIGN_OR_RETURN(const std::vector<OutputJudgement> judgements, run());
    slopes.push_back(sign * TellingSlope(judgements[output]));
    if (!(slopes.back() > 0)) return absl::OkStatus();
  }
  const double least = MeanSlope(slopes) - kLeastStandardErrors * StandardErrorOf(slopes);
  LR_ASSIGN_OR_RETURN(Truth * truth, checker.EvaluatedTruth());
  const std::vector<PlainVariant> variants = truth->RoundingVariants(output);
  if (least <= *free_slope || variants.size() > kMostRoundings) return absl::OkStatus();

  LR_ASSIGN_OR_RETURN(const std::string example, checker.DescribeWorst(output));
  const auto explained = ExplainedSlope(checker, output, variants, family, seed);
  // Without the memory to tell what rounding explains, the bounds alone decide.
  if (absl::IsResourceExhausted(explained.status())) return absl::OkStatus();
  LR_RETURN_IF_ERROR(explained.status());
  const double allowed = std::max(*free_slope, kRoundingMargin * *explained);
  if (least <= allowed) return absl::OkStatus();
  return absl::OutOfRangeError(fmt::format(
      "`{}` is biased: on each of {} sets of inputs its values are too {}, by {:.2g} of their size "
      "on average, where rounding explains {:.2g}; truncation in place of rounding does this, and "
      "so does a count that is off by one. For example, {}",
      checker.task().outputs[output].name, kBiasSets, sign > 0 ? "large" : "small",
      MeanSlope(slopes), allowed, example));
}

}  // namespace landrace
