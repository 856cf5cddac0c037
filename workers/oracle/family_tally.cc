#include "workers/oracle/family_tally.h"

#include <fmt/format.h>

#include <cmath>

#include "task/interpreter.h"

namespace landrace {

void FamilyTally::Add(const OutputJudgement& judgement) {
  using Outcome = OutputJudgement::Outcome;
  const Errors& errors = judgement.errors;
  ++families_;
  passed_ += judgement.outcome == Outcome::kPass && errors.finite > 0 ? 1 : 0;
  undecided_ += judgement.outcome == Outcome::kNoVerdict ? 1 : 0;
  noise_ += judgement.outcome == Outcome::kNoise ? 1 : 0;

  if (!first_) first_ = errors;
  const double margin = rounding_ * first_->expected_norm;
  same_ = same_ && errors.finite == first_->finite &&
          std::abs(errors.fingerprint - first_->fingerprint) <= margin &&
          std::abs(errors.expected_norm - first_->expected_norm) <= margin;
  const TensorType& type = output_.type;
  const double rms = errors.expected_norm / std::sqrt(static_cast<double>(type.elements()));
  const bool zero = errors.finite == type.elements() &&
                    (IsFloat(type.dtype) ? RoundTo(type.dtype, rms) : rms) == 0;
  vanishes_ =
      vanishes_ && (zero || judgement.outcome == Outcome::kNoise || !judgement.above_noise.empty());
  if (above_noise_.empty()) above_noise_ = judgement.above_noise;
}

void FamilyTally::PassAfterAll() {
  --undecided_;
  ++passed_;
}

absl::Status FamilyTally::Conclude() const {
  if (vanishes_ && !above_noise_.empty()) {
    return absl::OutOfRangeError(above_noise_ +
                                 "; the right value is zero but for rounding, on every family");
  }
  // Noise is the right answer only where the task has no other.
  const int passed = passed_ + (vanishes_ ? noise_ : 0);
  const int undecided = undecided_ + (vanishes_ ? 0 : noise_);
  if (passed > undecided) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "`{}` cannot be shown right: of {} input families it passes {}, {} are too ill-conditioned "
      "for a verdict, and on the rest no expected value is finite; a `range` on the inputs may "
      "help",
      output_.name, families_, passed, undecided));
}

}  // namespace landrace
