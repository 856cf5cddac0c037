#include "coordinator/task_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "archive/content_hash.h"
#include "archive/files.h"
#include "archive/fitness.h"
#include "coordinator/policy.h"
#include "emitters/registry.h"
#include "emitters/schedule.h"

namespace landrace {
namespace {

// A seed for one use, from the run's.
uint64_t DerivedSeed(const proto::Settings& settings, std::string_view use, uint64_t number) {
  return Rng(ContentHash(fmt::format("{} {} {}", settings.seed(), use, number)))();
}

}  // namespace

TaskSearch::TaskSearch(Store& store, Dispatcher& dispatcher, int index, Task task)
    : store_(store),
      dispatcher_(dispatcher),
      index_(index),
      task_(std::move(task)),
      state_(store.state().tasks()[index]),
      view_{task_, state_,
            [&store](const proto::Candidate& candidate) { return store.ProposalOf(candidate); }},
      rng_(DerivedSeed(settings(), "emitters", state_.candidates().size())),
      seconds_(state_.search_seconds()) {}

absl::Status TaskSearch::Log(proto::Event event) {
  event.set_task(index_);
  event.set_search_seconds(seconds_);
  return store_.Append(event);
}

absl::Status TaskSearch::Pause() {
  proto::Event event;
  event.mutable_pause();
  return Log(std::move(event));
}

absl::Status TaskSearch::Record(const Mail& mail) {
  // A longer gap means that this process was suspended.
  constexpr double kLongestTick = 2;
  const Instant now = std::chrono::steady_clock::now();
  if (last_tick_ && mail.serving > 0 && !state_.stopped()) {
    seconds_ += std::min(Seconds(now - *last_tick_).count(), kLongestTick);
  }
  if (last_tick_) last_tick_ = now;

  for (const Answer& answer : mail.answers) {
    if (answer.job.task != index_ || state_.finished()) continue;
    if (answer.report.has_workload_error()) {
      LR_RETURN_IF_ERROR(Fail(answer.report.workload_error()));
      continue;
    }
    last_tick_ = now;
    const bool confirms = answer.job.purpose == proto::PURPOSE_CONFIRM;
    if (confirms) confirming_.erase(answer.job.candidate);
    if (!confirms && !state_.unanswered().contains(answer.job.candidate)) continue;
    proto::Event event;
    proto::Outcome& outcome = confirms ? *event.mutable_remeasurement() : *event.mutable_result();
    outcome.set_id(answer.job.candidate);
    outcome.set_card(answer.card);
    *outcome.mutable_result() = answer.report.result();
    LR_RETURN_IF_ERROR(Log(std::move(event)));
  }
  return absl::OkStatus();
}

absl::Status TaskSearch::Advance(const Mail& mail) {
  busy_ = false;
  if (state_.finished() || !mail.device) return absl::OkStatus();
  if (!portfolio_) LR_RETURN_IF_ERROR(Start(*mail.device));
  if (state_.finished()) return absl::OkStatus();

  // A finalist that fails may take the reason to stop with it.
  if (ShouldReopen(settings(), state_, limit_ms_)) LR_RETURN_IF_ERROR(Reopen());
  if (!state_.stopped()) {
    const proto::StopReason reason = ReasonToStop();
    if (reason == proto::STOP_REASON_UNSPECIFIED) return Feed(std::max(mail.serving, 1));
    LR_RETURN_IF_ERROR(Stop(reason));
  }
  return Confirm();
}

absl::Status TaskSearch::Bind(const proto::Device& device) {
  absl::StatusOr<proto::Proposal> plain = ProposePlainProgram(task_, device);
  if (!plain.ok()) {
    return Fail(fmt::format("the generator cannot write it for {}: {}", device.name(),
                            std::string(plain.status().message())));
  }
  proto::Event event;
  if (!state_.bound()) {
    *event.mutable_binding()->mutable_device() = device;
    *event.mutable_binding()->mutable_anchor() = plain->kernel();
    event.mutable_binding()->set_baseline("plain program");
    LR_RETURN_IF_ERROR(Log(event));
  }
  *event.mutable_proposal() = *std::move(plain);
  return Log(std::move(event));
}

absl::Status TaskSearch::Start(const proto::Device& device) {
  if (state_.candidates().empty()) LR_RETURN_IF_ERROR(Bind(device));
  if (state_.finished()) return absl::OkStatus();
  limit_ms_ = LimitMs(task_, state_.binding().device());
  to_reissue_.assign(state_.unanswered().begin(), state_.unanswered().end());

  proto::Workload workload;
  *workload.mutable_task() = state_.definition().task();
  *workload.mutable_anchor() = state_.binding().anchor();
  workload.set_seed(DerivedSeed(settings(), "inputs", index_));
  workload_ = dispatcher_.Publish(workload);

  portfolio_.emplace(state_);
  for (const std::string& name : settings().emitters()) {
    LR_ASSIGN_OR_RETURN(auto emitter, MakeEmitter(name, view_));
    portfolio_->Add(name, std::move(emitter));
  }
  return absl::OkStatus();
}

proto::StopReason TaskSearch::ReasonToStop() const {
  const std::set<int64_t>& unanswered = state_.unanswered();
  if (EvalsAreSpent(settings(), state_)) return proto::STOP_REASON_EVALS;
  if (BudgetIsSpent(settings(), seconds_) && !unanswered.contains(kAnchorId)) {
    return proto::STOP_REASON_BUDGET;
  }
  if (unanswered.empty() && portfolio_->UsedUp()) return proto::STOP_REASON_SPACE_USED_UP;
  const bool opening_measured = portfolio_->opening_over() &&
                                std::none_of(unanswered.begin(), unanswered.end(), [&](int64_t id) {
                                  return state_.Find(id)->opening();
                                });
  if (opening_measured && LeaderIsAtLimit(settings(), state_, limit_ms_)) {
    return proto::STOP_REASON_ROOFLINE;
  }
  return proto::STOP_REASON_UNSPECIFIED;
}

absl::Status TaskSearch::Stop(proto::StopReason reason) {
  dispatcher_.CancelAll();
  proto::Event event;
  event.mutable_stop()->set_reason(reason);
  return Log(std::move(event));
}

absl::Status TaskSearch::Reopen() {
  dispatcher_.CancelAll();
  confirming_.clear();
  to_reissue_.assign(state_.unanswered().begin(), state_.unanswered().end());
  proto::Event event;
  event.mutable_reopen();
  return Log(std::move(event));
}

// Proposes only what a worker is waiting for, so that each choice knows all results so far.
absl::Status TaskSearch::Feed(int workers) {
  for (int wanted = dispatcher_.Demand(); wanted > 0; --wanted) {
    LR_ASSIGN_OR_RETURN(const bool offered, OfferNext(workers));
    if (!offered) break;
    if (dispatcher_.HasAnswers()) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> TaskSearch::OfferNext(int workers) {
  std::erase_if(to_reissue_, [&](int64_t id) { return !state_.unanswered().contains(id); });
  const int in_flight = dispatcher_.Outstanding();
  if (settings().evaluations() > 0 &&
      state_.evaluations() + in_flight >= settings().evaluations()) {
    return false;
  }
  if (!to_reissue_.empty()) {
    LR_RETURN_IF_ERROR(Offer(to_reissue_.front(), proto::PURPOSE_SEARCH));
    to_reissue_.pop_front();
    return true;
  }
  // The opening depends on no result, so nothing is gained by holding it back.
  const bool deep_enough = in_flight >= workers * UsefulDepth(state_);
  LR_ASSIGN_OR_RETURN(auto proposal,
                      deep_enough ? portfolio_->NextOpening(rng_) : portfolio_->Next(rng_));
  if (!proposal) {
    busy_ = !deep_enough && !portfolio_->UsedUp();
    return false;
  }
  const int64_t id = proposal->id();
  proto::Event event;
  *event.mutable_proposal() = *std::move(proposal);
  LR_RETURN_IF_ERROR(Log(std::move(event)));
  LR_RETURN_IF_ERROR(Offer(id, proto::PURPOSE_SEARCH));
  return true;
}

absl::Status TaskSearch::Offer(int64_t id, proto::Purpose purpose) {
  LR_ASSIGN_OR_RETURN(proto::Proposal proposal, store_.ProposalOf(*state_.Find(id)));
  proto::Request request;
  *request.mutable_kernel() = std::move(*proposal.mutable_kernel());
  request.set_purpose(purpose);
  if (const proto::Candidate* leader = state_.Leader()) {
    request.set_leader_fitness(Fitness(leader->search()));
  }
  // One seed for the search lets a worker keep its expected values. Finalists meet new inputs.
  request.set_seed(purpose == proto::PURPOSE_CONFIRM
                       ? DerivedSeed(settings(), "finalists", state_.candidates().size())
                       : DerivedSeed(settings(), "families", index_));
  dispatcher_.Offer({index_, id, purpose}, workload_, std::move(request));
  return absl::OkStatus();
}

absl::Status TaskSearch::Confirm() {
  for (const proto::Candidate* finalist : Finalists(state_)) {
    if (finalist->has_confirmation() || !confirming_.insert(finalist->id()).second) continue;
    LR_RETURN_IF_ERROR(Offer(finalist->id(), proto::PURPOSE_CONFIRM));
  }
  if (dispatcher_.Outstanding() > 0) return absl::OkStatus();
  proto::Event event;
  if (const proto::Candidate* winner = Winner(state_)) {
    event.mutable_finish()->set_winner(winner->id());
  } else {
    event.mutable_finish()->set_failure(WhyNoWinner());
  }
  return Log(std::move(event));
}

std::string TaskSearch::WhyNoWinner() const {
  const absl::StatusOr<proto::Result> result =
      store_.ResultAt(state_.Find(kAnchorId)->verdict_event());
  if (!result.ok() || result->reason().empty()) return "no candidate was both correct and timed";
  return fmt::format("no candidate was correct; the {}: {}", state_.binding().baseline(),
                     result->reason());
}

absl::Status TaskSearch::Fail(const std::string& cause) {
  LR_RETURN_IF_ERROR(Stop(proto::STOP_REASON_FAILED));
  proto::Event event;
  event.mutable_finish()->set_failure(cause);
  return Log(std::move(event));
}

absl::Status KeepBestFile(const Store& store, const TaskState& state) {
  if (!state.bound()) return absl::OkStatus();
  const std::filesystem::path file = store.BestFile(state);
  const proto::Candidate* best = state.Best();
  if (best == nullptr) {
    std::error_code ignored;
    std::filesystem::remove(file, ignored);
    return absl::OkStatus();
  }
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(*best));
  if (FileContents(file) == proposal.kernel().source()) return absl::OkStatus();
  return WriteAtomically(file, proposal.kernel().source());
}

}  // namespace landrace
