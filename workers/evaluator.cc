#include "workers/evaluator.h"

#include <algorithm>
#include <limits>

#include "workers/features.h"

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

// A kernel that fails on other seeds must not keep right ones from their full check.
void Evaluator::Unseat(uint64_t binary_hash) {
  if (leader_.binary_hash == binary_hash) leader_ = {};
  std::erase_if(elites_, [&](const auto& cell) { return cell.second.binary_hash == binary_hash; });
}

absl::StatusOr<proto::Result> Evaluator::Conclude(const absl::Status& status,
                                                  proto::Verdict on_success) {
  proto::Result result = result_;
  *result.mutable_notes() = {notes_.begin(), notes_.end()};
  if (!result.has_anchor() && anchor_ != nullptr) *result.mutable_anchor() = anchor_timing_;
  const int throttled = stopwatch_.TakeThrottledCount();
  if (result.has_timing()) result.mutable_timing()->set_throttled(throttled);
  result.set_verdict(status.ok() ? on_success : VerdictOfFailure(status));
  if (status.ok()) return result;
  spent_ |= absl::IsDataLoss(status) || absl::IsAborted(status);
  if (result.verdict() == proto::VERDICT_UNSPECIFIED) return status;
  Unseat(result.features().binary_hash());
  result.set_reason(std::string(status.message()));
  result.clear_timing();
  result.clear_profile();
  result.clear_all_families();
  return result;
}

absl::Status Evaluator::Begin(const proto::Executable& executable, double deadline_seconds) {
  result_.Clear();
  notes_.clear();
  candidate_.reset();
  LR_ASSIGN_OR_RETURN(auto program, LoadedPlan::Load(device_, trial_->task(), executable.plan(),
                                                     executable.binary()));
  *result_.mutable_features() =
      KernelFeatures(trial_->task(), *program, executable.binary().features());
  *result_.mutable_profile() = KernelOccupancy(device_.info(), *program);
  candidate_ = std::make_shared<Contender>(Contender{std::move(program), deadline_seconds});
  return absl::OkStatus();
}

absl::StatusOr<proto::Result> Evaluator::SetAnchor(const proto::RunnerRequest::Anchor& request) {
  absl::Status status = Begin(request.executable(), request.deadline_seconds());
  *result_.mutable_timing() = request.timing();
  if (status.ok() && !request.has_timing()) status = TimeAnchor();
  if (status.ok()) {
    anchor_ = candidate_;
    anchor_hash_ = result_.features().binary_hash();
    anchor_generated_ = request.generated();
    anchor_timing_ = result_.timing();
  }
  return Conclude(status, proto::VERDICT_CORRECT);
}

absl::Status Evaluator::TimeAnchor() {
  LR_ASSIGN_OR_RETURN(resident_passed_, trial_->CheckResident(*candidate_, notes_));
  if (!resident_passed_) LR_RETURN_IF_ERROR(CheckAllFamilies(0));
  LR_ASSIGN_OR_RETURN(*result_.mutable_timing(), stopwatch_.UntilDecided(*candidate_, kNoRival));
  return absl::OkStatus();
}

absl::StatusOr<proto::Result> Evaluator::Screen(const proto::RunnerRequest::Screen& request) {
  const auto screen = [&]() -> absl::Status {
    LR_RETURN_IF_ERROR(Begin(request.executable(), request.deadline_seconds()));
    LR_ASSIGN_OR_RETURN(resident_passed_, trial_->CheckResident(*candidate_, notes_));
    return absl::OkStatus();
  };
  return Conclude(screen(), proto::VERDICT_UNSPECIFIED);
}

absl::StatusOr<proto::Result> Evaluator::Measure(const proto::RunnerRequest::Measure& request) {
  if (candidate_ == nullptr) return absl::InternalError("no candidate has been screened");
  const bool final =
      request.purpose() == proto::PURPOSE_CONFIRM || request.purpose() == proto::PURPOSE_COMPARE;
  return Conclude(final ? Confirm(request) : Search(request), proto::VERDICT_CORRECT);
}

absl::Status Evaluator::CheckAllFamilies(uint64_t seed) {
  if (result_.all_families()) return absl::OkStatus();
  LR_RETURN_IF_ERROR(trial_->CheckAllFamilies(*candidate_, seed, notes_));
  result_.set_all_families(true);
  result_.set_constant_task(trial_->constant());
  return absl::OkStatus();
}

absl::Status Evaluator::Search(const proto::RunnerRequest::Measure& request) {
  double lead_ms = leader_.kernel != nullptr ? leader_.ms : kNoRival;
  if (anchor_ != nullptr && request.leader_fitness() > 0) {
    lead_ms = std::min(lead_ms, anchor_timing_.ms() / request.leader_fitness());
  }
  const bool is_anchor = result_.features().binary_hash() == anchor_hash_;
  // A slow plain program is all but sure to lose. If it does win, its confirmation checks it.
  if (anchor_generated_ && stopwatch_.IsSlow(anchor_timing_.ms())) {
    lead_ms = std::min(lead_ms, anchor_timing_.ms());
    if (is_anchor && resident_passed_) {
      *result_.mutable_timing() = anchor_timing_;
      return absl::OkStatus();
    }
  }
  // Every speed-up is over the anchor, so a fault in any other comes out even if it never leads.
  if (!resident_passed_ || is_anchor) LR_RETURN_IF_ERROR(CheckAllFamilies(request.seed()));
  LR_ASSIGN_OR_RETURN(*result_.mutable_timing(), stopwatch_.UntilDecided(*candidate_, lead_ms));

  Holder& elite = elites_[Descriptors().CellOf(result_.features()).value_or(0)];
  if (result_.timing().ms() < lead_ms) {
    LR_RETURN_IF_ERROR(Challenge(leader_, lead_ms));
  } else if (result_.timing().ms() < elite.ms) {
    LR_RETURN_IF_ERROR(Challenge(elite, elite.ms));
  }
  const Holder own{candidate_, result_.timing().ms(), result_.features().binary_hash()};
  if (own.ms < lead_ms) {
    LR_RETURN_IF_ERROR(CheckAllFamilies(request.seed()));
    leader_ = own;
  }
  if (elite.kernel == nullptr || result_.timing().high_ms() < elite.ms) elite = own;
  return absl::OkStatus();
}

// The samples that singled a candidate out are biased by luck, so new ones replace them.
absl::Status Evaluator::Challenge(const Holder& holder, double record_ms) {
  constexpr double kBeyondLuck = 0.8;
  if (result_.timing().high_ms() < kBeyondLuck * record_ms) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const std::vector<Round> rounds,
                      stopwatch_.Duel(*candidate_, holder.kernel.get(), result_.timing().ms()));
  *result_.mutable_timing() =
      holder.kernel != nullptr ? ChallengerTiming(rounds, holder.ms) : OwnTiming(rounds);
  return absl::OkStatus();
}

absl::Status Evaluator::Confirm(const proto::RunnerRequest::Measure& request) {
  const bool ranking = request.ranking() && request.purpose() == proto::PURPOSE_COMPARE;
  if (ranking && request.proven()) result_.set_all_families(true);
  LR_RETURN_IF_ERROR(CheckAllFamilies(request.seed()));
  LR_ASSIGN_OR_RETURN(const std::vector<Round> rounds,
                      stopwatch_.Final(*candidate_, anchor_.get(), anchor_timing_.ms(),
                                       ranking ? std::nullopt : std::optional(request.seed())));
  *result_.mutable_timing() = OwnTiming(rounds);
  if (rounds[0].rival_ms == 0) return absl::OkStatus();
  *result_.mutable_anchor() = RivalTiming(rounds);
  *result_.mutable_comparison() = Compare(rounds, device_.info().is_cpu());
  return absl::OkStatus();
}

}  // namespace landrace
