#include "coordinator/task_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "coordinator/heritage.h"
#include "coordinator/knowledge_link.h"
#include "coordinator/policy.h"
#include "emitters/registry.h"

namespace landrace {
namespace {

// A seed for one use, from the run's.
uint64_t DerivedSeed(const proto::Settings& settings, std::string_view use, uint64_t number) {
  return Rng(ContentHash(fmt::format("{} {} {}", settings.seed(), use, number)))();
}

}  // namespace

TaskSearch::TaskSearch(const SearchSupplies& supplies, int index, Task task)
    : store_(supplies.store),
      knowledge_(supplies.knowledge),
      errand_(supplies.errand),
      index_(index),
      task_(std::move(task)),
      state_(store_.state().tasks()[index]),
      view_{task_,
            state_,
            [this](const proto::Candidate& candidate) { return store_.ProposalOf(candidate); },
            knowledge_ == nullptr ? nullptr : &knowledge_->AdvisorFor(index),
            &store_,
            index,
            supplies.llm},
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

void TaskSearch::Charge(double seconds) {
  if (!state_.stopped()) seconds_ += seconds;
}

absl::Status TaskSearch::Start(const proto::Device& device) {
  auto given = GivenKernels(task_, state_.bound() ? state_.binding().device() : device, settings());
  if (!given.ok()) return Fail(std::string(given.status().message()));
  given_ = *std::move(given);
  if (!state_.bound()) LR_RETURN_IF_ERROR(Bind(device, given_[0], ""));
  limit_ms_ = TrafficLimitMs(task_, state_.binding().device());
  profiler_.emplace(task_, state_.binding().device());
  return ProposeGivenKernels();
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

absl::Status TaskSearch::ProposeGivenKernels() {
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
  LR_RETURN_IF_ERROR(InheritElites(store_, index_, task_,
                                   [&](proto::Event event) { return Log(std::move(event)); }));
  BeginRound();
  return absl::OkStatus();
}

void TaskSearch::BeginRound() {
  ++round_;
  searching_ = following_up_ = 0;
  follow_ups_.clear();
  proposed_.clear();
  drafted_.clear();
  if (!state_.stopped()) proposed_.assign(state_.unanswered().begin(), state_.unanswered().end());
}

absl::Status TaskSearch::MakePortfolio() {
  portfolio_.emplace(state_);
  if (errand_ != nullptr) {
    for (const auto& [name, make] : errand_->emitters) portfolio_->Add(name, make(view_));
    return absl::OkStatus();
  }
  for (const std::string& name : settings().emitters()) {
    LR_ASSIGN_OR_RETURN(auto emitter, MakeEmitter(name, view_));
    portfolio_->Add(name, std::move(emitter));
  }
  return absl::OkStatus();
}

proto::Workload TaskSearch::MakeWorkload() const {
  proto::Workload workload;
  *workload.mutable_task() = state_.definition().task();
  *workload.mutable_anchor() = state_.binding().anchor();
  workload.set_seed(DerivedSeed(settings(), "inputs", index_));
  return workload;
}

absl::Status TaskSearch::Record(const Job& job, const std::string& card, proto::Result result) {
  if (job.round != round_) return absl::OkStatus();
  --(job.purpose == proto::PURPOSE_SEARCH ? searching_ : following_up_);
  if (job.purpose != proto::PURPOSE_PEERS) profiler_->Complete(result);
  proto::Event event;
  proto::Outcome* outcome = nullptr;
  if (job.purpose == proto::PURPOSE_SEARCH) {
    outcome = event.mutable_result();
  } else if (job.purpose == proto::PURPOSE_PEERS) {
    outcome = event.mutable_peers();
  } else if (job.purpose == proto::PURPOSE_PROFILE) {
    const proto::Candidate& candidate = *state_.Find(job.candidate);
    if (result.profile().has_counters() && candidate.has_search()) {
      proto::Profile profile = candidate.profile();
      *profile.mutable_counters() = result.profile().counters();
      profiler_->Complete(candidate.features(), candidate.search().timing().ms(), profile);
      *result.mutable_profile() = std::move(profile);
    }
    outcome = event.mutable_counters();
  } else {
    if (result.verdict() != proto::VERDICT_CORRECT) {
      ++failed_finalists_.all;
      if (state_.Find(job.candidate)->all_families()) ++failed_finalists_.proven;
    }
    outcome = event.mutable_remeasurement();
  }
  outcome->set_id(job.candidate);
  outcome->set_card(card);
  *outcome->mutable_result() = std::move(result);
  return Log(std::move(event));
}

// A start kernel need not be right, so the next given kernel takes its place as the baseline.
absl::Status TaskSearch::GiveUpWorkload(const std::string& cause) {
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
  LR_RETURN_IF_ERROR(Bind(binding.device(), *next,
                          fmt::format("the {} is not the baseline: {}", failed->name, cause)));
  return ProposeGivenKernels();
}

absl::Status TaskSearch::Advance() {
  if (state_.finished()) return absl::OkStatus();
  asked_in_vain_ = false;
  // A finalist that fails may take the reason to stop with it.
  if (errand_ == nullptr && ShouldReopen(settings(), state_, limit_ms_)) {
    LR_RETURN_IF_ERROR(Reopen());
  }
  if (state_.stopped()) return Conclude();
  if (!portfolio_ && (knowledge_ == nullptr || knowledge_->AdviceReady(index_))) {
    LR_RETURN_IF_ERROR(MakePortfolio());
  }
  // Emitters that work in the background go on while the task has no worker.
  if (dry_ && proposed_.empty() && HasRoom() && portfolio_->Pending()) {
    LR_RETURN_IF_ERROR(Propose(/*opening_only=*/false));
  }
  const proto::StopReason reason = ReasonToStop();
  if (reason == proto::STOP_REASON_UNSPECIFIED) {
    AskForCounters();
    return absl::OkStatus();
  }
  LR_RETURN_IF_ERROR(Stop(reason));
  return Conclude();
}

proto::StopReason TaskSearch::ReasonToStop() const {
  const std::set<int64_t>& unanswered = state_.unanswered();
  const bool used_up = unanswered.empty() && portfolio_ && portfolio_->UsedUp();
  if (errand_ != nullptr) {
    return used_up ? proto::STOP_REASON_SPACE_USED_UP : proto::STOP_REASON_UNSPECIFIED;
  }
  if (EvalsAreSpent(settings(), state_)) return proto::STOP_REASON_EVALS;
  // However short the budget, the given kernels have their chance to be the first that is right.
  // So has the first guess, if all that it must beat is a slow plain program.
  // Another guess may lead only because it compiled sooner.
  const proto::Candidate* anchor = state_.Find(kAnchorId);
  const bool slow_anchor = anchor != nullptr && anchor->has_search() && !anchor->all_families();
  const int64_t last_awaited = slow_anchor                  ? std::ssize(given_) + 1
                               : state_.Leader() != nullptr ? kAnchorId
                                                            : std::ssize(given_);
  // A reply that has been paid for is still measured.
  if (BudgetIsSpent(settings(), seconds_) && !(portfolio_ && portfolio_->Owes()) &&
      (unanswered.empty() || *unanswered.begin() > last_awaited)) {
    return proto::STOP_REASON_BUDGET;
  }
  if (used_up) return proto::STOP_REASON_SPACE_USED_UP;
  if (portfolio_ && portfolio_->opening_over() && LeaderIsAtLimit(settings(), state_, limit_ms_) &&
      std::none_of(unanswered.begin(), unanswered.end(),
                   [&](int64_t id) { return state_.Find(id)->opening(); })) {
    return proto::STOP_REASON_ROOFLINE;
  }
  return proto::STOP_REASON_UNSPECIFIED;
}

absl::Status TaskSearch::Stop(proto::StopReason reason) {
  proto::Event event;
  event.mutable_stop()->set_reason(reason);
  LR_RETURN_IF_ERROR(Log(std::move(event)));
  BeginRound();
  return absl::OkStatus();
}

absl::Status TaskSearch::Reopen() {
  proto::Event event;
  event.mutable_reopen();
  LR_RETURN_IF_ERROR(Log(std::move(event)));
  BeginRound();
  return absl::OkStatus();
}

bool TaskSearch::HasRoom(int64_t beyond) const {
  return !state_.stopped() &&
         (errand_ != nullptr || settings().evaluations() == 0 ||
          state_.evaluations() + searching_ + beyond < settings().evaluations());
}

bool TaskSearch::WantsWorker(int crew) const {
  // A further worker that would get less of the budget than this is not worth its set-up.
  constexpr double kLeastShareSeconds = 0.5;
  if (state_.stopped()) return crew == 0 && !follow_ups_.empty();
  if (crew > 0 && settings().budget_seconds() > 0 &&
      settings().budget_seconds() - seconds_ < kLeastShareSeconds * (crew + 1)) {
    return false;
  }
  if (!HasRoom()) return false;
  return !proposed_.empty() || (portfolio_ && (!dry_ || (crew == 0 && Casting())));
}

bool TaskSearch::OnlyWaits() const {
  return dry_ && !state_.stopped() && searching_ == 0 && proposed_.empty() && portfolio_->Pending();
}

bool TaskSearch::Casting() const {
  return dry_ && HasRoom() && !portfolio_->Pending() && !portfolio_->UsedUp();
}

// Finding it passes over the jobs in flight, so with many of them it is kept for longer.
int TaskSearch::Depth() {
  if (state_.evaluations() >= depth_stale_at_) {
    depth_ = UsefulDepth(state_);
    depth_stale_at_ = state_.evaluations() + 1 + searching_ / 8;
  }
  return depth_;
}

// A link to models belongs to the whole run, and writes to its store.
bool TaskSearch::MayDraft(int wanted) const {
  return view_.llm == nullptr && errand_ == nullptr && portfolio_ && !asked_in_vain_ &&
         std::ssize(proposed_) < wanted && HasRoom(std::ssize(proposed_));
}

void TaskSearch::Draft() {
  try {
    draft_ = portfolio_->Next(rng_);
  } catch (const std::exception& error) {
    draft_ = absl::InternalError(error.what());
  }
}

absl::Status TaskSearch::LogDraft() {
  LR_ASSIGN_OR_RETURN(auto proposal, std::move(draft_));
  asked_in_vain_ = dry_ = !proposal;
  if (!proposal) return absl::OkStatus();
  proposed_.push_back(proposal->id());
  drafted_[proposal->id()] = proposal->kernel();
  proto::Event event;
  *event.mutable_proposal() = *std::move(proposal);
  return Log(std::move(event));
}

absl::Status TaskSearch::Propose(bool opening_only) {
  if (opening_only) {
    draft_ = portfolio_->NextOpening(rng_);
    if (draft_.ok() && !draft_->has_value()) return absl::OkStatus();
  } else {
    Draft();
  }
  return LogDraft();
}

// Proposes only what a worker is waiting for, so that each choice knows all results so far.
absl::StatusOr<std::optional<Job>> TaskSearch::NextJob(int held) {
  if (!follow_ups_.empty()) {
    const Job job = follow_ups_.front();
    follow_ups_.pop_front();
    ++following_up_;
    return job;
  }
  if (!HasRoom()) return std::nullopt;
  // What is ready may have been drafted for another of the crew.
  if (!proposed_.empty() && held >= Depth() && !state_.Find(proposed_.front())->opening()) {
    return std::nullopt;
  }
  // The opening depends on no result, so nothing is gained by holding it back.
  if (proposed_.empty() && portfolio_ && !asked_in_vain_) {
    LR_RETURN_IF_ERROR(Propose(held >= Depth()));
  }
  if (proposed_.empty()) return std::nullopt;
  const Job job{proposed_.front(), proto::PURPOSE_SEARCH, round_};
  proposed_.pop_front();
  ++searching_;
  return job;
}

absl::StatusOr<proto::Request> TaskSearch::RequestFor(const Job& job) {
  proto::Request request;
  if (auto drafted = drafted_.extract(job.candidate)) {
    *request.mutable_kernel() = std::move(drafted.mapped());
  } else {
    LR_ASSIGN_OR_RETURN(proto::Proposal proposal, store_.ProposalOf(*state_.Find(job.candidate)));
    *request.mutable_kernel() = std::move(*proposal.mutable_kernel());
  }
  request.set_purpose(job.purpose);
  if (const proto::Candidate* leader = state_.Leader()) {
    request.set_leader_fitness(Fitness(leader->search()));
  }
  request.set_no_sanitizer(settings().no_sanitizer());
  request.set_ranking(job.purpose == proto::PURPOSE_COMPARE);
  request.set_proven(request.ranking() && state_.Find(job.candidate)->all_families());
  // One seed serves the whole search. Each later stage has new ones.
  request.set_seed(
      job.purpose == proto::PURPOSE_SEARCH
          ? DerivedSeed(settings(), "families", index_)
          : DerivedSeed(settings(), proto::Purpose_Name(job.purpose), state_.candidates().size()));
  return request;
}

bool TaskSearch::AskForCounters() {
  if (following_up_ > 0 || !follow_ups_.empty()) return false;
  const proto::Candidate* elite = NextForCounters(settings(), state_, seconds_);
  if (elite != nullptr) follow_ups_.push_back({elite->id(), proto::PURPOSE_PROFILE, round_});
  return elite != nullptr;
}

absl::Status TaskSearch::Conclude() {
  if (following_up_ > 0 || !follow_ups_.empty()) return absl::OkStatus();
  for (const Remeasurement& next : NextFinals(state_, failed_finalists_)) {
    follow_ups_.push_back({next.candidate, next.purpose, round_});
  }
  if (!follow_ups_.empty() || AskForCounters()) return absl::OkStatus();
  proto::Event event;
  const proto::Candidate* winner = Winner(state_);
  if (winner == nullptr) {
    event.mutable_finish()->set_failure(WhyNoWinner());
  } else if (task_.module != nullptr && !settings().no_peers() && state_.peers_event() == 0) {
    follow_ups_.push_back({winner->id(), proto::PURPOSE_PEERS, round_});
    return absl::OkStatus();
  } else {
    event.mutable_finish()->set_winner(winner->id());
  }
  if (portfolio_) LR_RETURN_IF_ERROR(portfolio_->Conclude());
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
