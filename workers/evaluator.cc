#include "workers/evaluator.h"

#include <algorithm>
#include <limits>

#include "workers/features.h"
#include "workers/timing/sampling.h"

namespace landrace {
namespace {

constexpr double kNoRival = std::numeric_limits<double>::infinity();

// VERDICT_UNSPECIFIED for a failure that is not the kernel's.
proto::Verdict VerdictOfFailure(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kDataLoss:
      return proto::VERDICT_WRONG;
    case absl::StatusCode::kInvalidArgument:
      return proto::VERDICT_COMPILE_ERROR;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kResourceExhausted:
      return proto::VERDICT_REFUSED;
    case absl::StatusCode::kAborted:
      return proto::VERDICT_CRASH;
    default:
      return proto::VERDICT_UNSPECIFIED;
  }
}

}  // namespace

absl::StatusOr<proto::Result> Evaluator::Conclude(const absl::Status& status,
                                                  proto::Verdict on_success) {
  proto::Result result = result_;
  *result.mutable_notes() = {notes_.begin(), notes_.end()};
  if (!result.has_anchor() && anchor_.program != nullptr) *result.mutable_anchor() = anchor_timing_;
  result.set_verdict(status.ok() ? on_success : VerdictOfFailure(status));
  if (status.ok()) return result;
  spent_ |= absl::IsDataLoss(status) || absl::IsAborted(status);
  if (result.verdict() == proto::VERDICT_UNSPECIFIED) return status;
  // A leader that fails on other seeds must not keep right kernels from their full check.
  if (result.features().binary_hash() == leader_hash_) leader_ = {};
  result.set_reason(std::string(status.message()));
  result.clear_timing();
  result.clear_all_families();
  return result;
}

absl::Status Evaluator::Begin(const proto::Executable& executable, double deadline_seconds) {
  result_.Clear();
  notes_.clear();
  candidate_ = {.deadline_seconds = deadline_seconds};
  LR_ASSIGN_OR_RETURN(candidate_.program, LoadedPlan::Load(device_, trial_->task(),
                                                           executable.plan(), executable.binary()));
  *result_.mutable_features() =
      KernelFeatures(trial_->task(), *candidate_.program, executable.binary().features());
  return absl::OkStatus();
}

absl::StatusOr<proto::Result> Evaluator::SetAnchor(const proto::RunnerRequest::Anchor& request) {
  absl::Status status = Begin(request.executable(), request.deadline_seconds());
  *result_.mutable_timing() = request.timing();
  if (status.ok() && !request.has_timing()) status = TimeAnchor();
  if (status.ok()) {
    anchor_ = std::move(candidate_);
    anchor_timing_ = result_.timing();
  }
  return Conclude(status, proto::VERDICT_CORRECT);
}

absl::Status Evaluator::TimeAnchor() {
  LR_ASSIGN_OR_RETURN(resident_passed_, trial_->CheckResident(candidate_, notes_));
  if (!resident_passed_) LR_RETURN_IF_ERROR(CheckAllFamilies(0));
  return SampleUntilDecided(kNoRival);
}

absl::StatusOr<proto::Result> Evaluator::Screen(const proto::RunnerRequest::Screen& request) {
  const auto screen = [&]() -> absl::Status {
    LR_RETURN_IF_ERROR(Begin(request.executable(), request.deadline_seconds()));
    LR_ASSIGN_OR_RETURN(resident_passed_, trial_->CheckResident(candidate_, notes_));
    return absl::OkStatus();
  };
  return Conclude(screen(), proto::VERDICT_UNSPECIFIED);
}

absl::StatusOr<proto::Result> Evaluator::Measure(const proto::RunnerRequest::Measure& request) {
  const bool confirm = request.purpose() == proto::PURPOSE_CONFIRM;
  return Conclude(confirm ? Confirm(request.seed()) : Search(request), proto::VERDICT_CORRECT);
}

absl::Status Evaluator::CheckAllFamilies(uint64_t seed) {
  if (result_.all_families()) return absl::OkStatus();
  LR_RETURN_IF_ERROR(trial_->CheckAllFamilies(candidate_, seed, notes_));
  result_.set_all_families(true);
  return absl::OkStatus();
}

absl::Status Evaluator::SampleUntilDecided(double rival_ms) {
  Sampler sampler(rival_ms, BudgetMs());
  while (!sampler.Done()) {
    LR_ASSIGN_OR_RETURN(const double ms, trial_->Sample(candidate_));
    sampler.Add(ms);
  }
  *result_.mutable_timing() = sampler.Result();
  return trial_->CheckSampled(candidate_);
}

absl::Status Evaluator::Search(const proto::RunnerRequest::Measure& request) {
  double rival_ms = leader_.program != nullptr ? leader_ms_ : kNoRival;
  if (anchor_.program != nullptr && request.leader_fitness() > 0) {
    rival_ms = std::min(rival_ms, anchor_timing_.ms() / request.leader_fitness());
  }
  if (!resident_passed_) LR_RETURN_IF_ERROR(CheckAllFamilies(request.seed()));
  LR_RETURN_IF_ERROR(SampleUntilDecided(rival_ms));
  if (result_.timing().ms() >= rival_ms) return absl::OkStatus();
  // A wide lead is no luck.
  if (result_.timing().high_ms() > 0.8 * rival_ms) LR_RETURN_IF_ERROR(Challenge());
  if (result_.timing().ms() >= rival_ms) return absl::OkStatus();
  LR_RETURN_IF_ERROR(CheckAllFamilies(request.seed()));
  leader_ = std::move(candidate_);
  leader_ms_ = result_.timing().ms();
  leader_hash_ = result_.features().binary_hash();
  return absl::OkStatus();
}

// The samples that singled a candidate out are biased by luck, so new ones replace them.
absl::Status Evaluator::Challenge() {
  std::vector<double> own(FixedSampleCount(result_.timing().ms(), 2 * BudgetMs(), 31));
  std::vector<double> leader(leader_.program != nullptr ? own.size() : 0);
  for (size_t k = 0; k < own.size(); ++k) {
    if (!leader.empty()) {
      LR_ASSIGN_OR_RETURN(leader[k], trial_->Sample(leader_));
    }
    LR_ASSIGN_OR_RETURN(own[k], trial_->Sample(candidate_));
  }
  *result_.mutable_timing() =
      leader.empty() ? MedianTiming(own) : ChallengerTiming(own, leader, leader_ms_);
  return trial_->CheckSampled(candidate_);
}

absl::Status Evaluator::Confirm(uint64_t seed) {
  LR_RETURN_IF_ERROR(CheckAllFamilies(seed));
  const double budget_ms = device_.info().is_cpu() ? 300 : 150;
  const int most = device_.info().is_cpu() ? 31 : 101;
  LR_ASSIGN_OR_RETURN(const double warm_up_ms, trial_->Sample(candidate_));
  const int count = FixedSampleCount(warm_up_ms, budget_ms, most);
  int anchor_count = 0;
  if (anchor_.program != nullptr) {
    LR_RETURN_IF_ERROR(trial_->Sample(anchor_).status());
    anchor_count = FixedSampleCount(anchor_timing_.ms(), budget_ms, std::max(count, 7));
  }
  std::vector<double> own;
  std::vector<double> anchor;
  for (int k = 1; k <= count; ++k) {
    // A slow anchor has fewer samples, spread evenly among the candidate's.
    while (std::ssize(anchor) * count < int64_t{k} * anchor_count) {
      LR_ASSIGN_OR_RETURN(anchor.emplace_back(), trial_->Sample(anchor_));
    }
    LR_ASSIGN_OR_RETURN(own.emplace_back(), trial_->Sample(candidate_));
  }
  *result_.mutable_timing() = MedianTiming(own);
  if (!anchor.empty()) *result_.mutable_anchor() = MedianTiming(anchor);
  return trial_->CheckSampled(candidate_);
}

}  // namespace landrace
