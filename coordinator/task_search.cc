#include "coordinator/task_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "coordinator/finals.h"
#include "coordinator/policy.h"
#include "emitters/registry.h"

namespace landrace {
namespace {

// A seed for one use, from the run's.
uint64_t DerivedSeed(const proto::Settings& settings, std::string_view use, uint64_t number) {
  return Rng(ContentHash(fmt::format("{} {} {}", settings.seed(), use, number)))();
}

}  // namespace

TaskSearch::TaskSearch(Store& store, Dispatcher& dispatcher, int index, Task task, Advisor* advisor)
    : store_(store),
      dispatcher_(dispatcher),
      index_(index),
      task_(std::move(task)),
      state_(store.state().tasks()[index]),
      view_{task_, state_,
            [&store](const proto::Candidate& candidate) { return store.ProposalOf(candidate); },
            advisor},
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
    // The other answers are about the same workload, and say the same.
    if (answer.report.has_workload_error()) return GiveUpBaseline(answer.report.workload_error());
    last_tick_ = now;
    LR_RETURN_IF_ERROR(LogAnswer(answer));
  }
  return absl::OkStatus();
}

absl::Status TaskSearch::LogAnswer(const Answer& answer) {
  proto::Outcome outcome;
  outcome.set_id(answer.job.candidate);
  outcome.set_card(answer.card);
  proto::Result& result = *outcome.mutable_result() = answer.report.result();
  result.set_confirmed(answer.job.purpose == proto::PURPOSE_CONFIRM);
  profiler_->Complete(result);
  proto::Event event;
  if (answer.job.purpose == proto::PURPOSE_SEARCH) {
    if (!state_.unanswered().contains(outcome.id())) return absl::OkStatus();
    *event.mutable_result() = std::move(outcome);
  } else if (answer.job.purpose == proto::PURPOSE_PROFILE) {
    awaiting_counters_ = false;
    const proto::Candidate& candidate = *state_.Find(outcome.id());
    if (result.profile().has_counters() && candidate.has_search()) {
      proto::Profile profile = candidate.profile();
      *profile.mutable_counters() = result.profile().counters();
      profiler_->Complete(candidate.features(), candidate.search().timing().ms(), profile);
      *result.mutable_profile() = std::move(profile);
    }
    *event.mutable_counters() = std::move(outcome);
  } else {
    if (result.verdict() != proto::VERDICT_CORRECT) ++failed_finalists_;
    *event.mutable_remeasurement() = std::move(outcome);
  }
  return Log(std::move(event));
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
    if (reason == proto::STOP_REASON_UNSPECIFIED) {
      LR_RETURN_IF_ERROR(OfferCounters().status());
      return Feed(std::max(mail.serving, 1));
    }
    LR_RETURN_IF_ERROR(Stop(reason));
  }
  return Conclude();
}

absl::Status TaskSearch::Bind(const proto::Device& device, const GivenKernel& baseline,
                              std::string note) {
  proto::Event event;
  *event.mutable_binding()->mutable_device() = device;
  *event.mutable_binding()->mutable_anchor() = baseline.proposal.kernel();
  event.mutable_binding()->set_baseline(baseline.name);
  event.mutable_binding()->set_note(std::move(note));
  return Log(std::move(event));
}

absl::Status TaskSearch::PublishWorkload() {
  for (const GivenKernel& given : given_) {
    // Past the first result they are all there, though a newer generator may write other text.
    if (state_.evaluations() > 0 || !Competes(given, state_.binding(), settings()) ||
        state_.HasProposed(given.proposal.kernel())) {
      continue;
    }
    proto::Event event;
    *event.mutable_proposal() = given.proposal;
    event.mutable_proposal()->set_id(state_.candidates().size() + 1);
    LR_RETURN_IF_ERROR(Log(std::move(event)));
  }
  to_reissue_.assign(state_.unanswered().begin(), state_.unanswered().end());

  proto::Workload workload;
  *workload.mutable_task() = state_.definition().task();
  *workload.mutable_anchor() = state_.binding().anchor();
  workload.set_seed(DerivedSeed(settings(), "inputs", index_));
  workload_ = dispatcher_.Publish(workload);
  return absl::OkStatus();
}

// A start kernel need not be right, so the next given kernel takes its place as the baseline.
absl::Status TaskSearch::GiveUpBaseline(const std::string& cause) {
  const proto::Binding binding = state_.binding();
  const auto failed = std::find_if(given_.begin(), given_.end(), [&](const GivenKernel& given) {
    return SourceHash(given.proposal.kernel()) == SourceHash(binding.anchor());
  });
  const auto next = std::find_if(failed, given_.end(), [&](const GivenKernel& given) {
    return SourceHash(given.proposal.kernel()) != SourceHash(binding.anchor());
  });
  if (state_.evaluations() > 0 || next == given_.end() || failed->proposal.emitter() != "start") {
    return Fail(cause);
  }
  dispatcher_.CancelAll();
  LR_RETURN_IF_ERROR(Bind(binding.device(), *next,
                          fmt::format("the {} is not the baseline: {}", failed->name, cause)));
  return PublishWorkload();
}

absl::Status TaskSearch::Start(const proto::Device& device) {
  auto given = GivenKernels(task_, state_.bound() ? state_.binding().device() : device, settings());
  if (!given.ok()) return Fail(std::string(given.status().message()));
  given_ = *std::move(given);
  if (!state_.bound()) LR_RETURN_IF_ERROR(Bind(device, given_[0], ""));
  LR_RETURN_IF_ERROR(PublishWorkload());
  limit_ms_ = LimitMs(task_, state_.binding().device());
  profiler_.emplace(task_, state_.binding().device());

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
  // However short the budget, the given kernels have their chance to be the first that is right.
  const int64_t last_awaited = state_.Leader() == nullptr ? std::ssize(given_) : kAnchorId;
  if (BudgetIsSpent(settings(), seconds_) &&
      (unanswered.empty() || *unanswered.begin() > last_awaited)) {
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
  awaiting_counters_ = false;
  proto::Event event;
  event.mutable_stop()->set_reason(reason);
  return Log(std::move(event));
}

absl::Status TaskSearch::Reopen() {
  dispatcher_.CancelAll();
  awaiting_counters_ = false;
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
  const int in_flight = dispatcher_.Outstanding() - (awaiting_counters_ ? 1 : 0);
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
  request.set_no_sanitizer(settings().no_sanitizer());
  // One seed for the search lets a worker keep its expected values. Each later stage has new ones.
  request.set_seed(
      purpose == proto::PURPOSE_SEARCH
          ? DerivedSeed(settings(), "families", index_)
          : DerivedSeed(settings(), proto::Purpose_Name(purpose), state_.candidates().size()));
  dispatcher_.Offer({index_, id, purpose}, workload_, std::move(request));
  return absl::OkStatus();
}

absl::StatusOr<bool> TaskSearch::OfferCounters() {
  const proto::Candidate* elite =
      awaiting_counters_ ? nullptr : NextForCounters(settings(), state_, seconds_);
  if (elite == nullptr) return false;
  awaiting_counters_ = true;
  LR_RETURN_IF_ERROR(Offer(elite->id(), proto::PURPOSE_PROFILE));
  return true;
}

absl::Status TaskSearch::Conclude() {
  if (dispatcher_.Outstanding() > 0) return absl::OkStatus();
  const std::vector<Remeasurement> finals = NextFinals(state_, failed_finalists_);
  for (const Remeasurement& next : finals) LR_RETURN_IF_ERROR(Offer(next.candidate, next.purpose));
  if (!finals.empty()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const bool offered, OfferCounters());
  if (offered) return absl::OkStatus();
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
  return fmt::format("no candidate was correct; the first: {}", result->reason());
}

absl::Status TaskSearch::Fail(const std::string& cause) {
  LR_RETURN_IF_ERROR(Stop(proto::STOP_REASON_FAILED));
  proto::Event event;
  event.mutable_finish()->set_failure(cause);
  return Log(std::move(event));
}

}  // namespace landrace
