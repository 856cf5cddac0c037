#include "bench/knowledge/benched_search.h"

#include <algorithm>
#include <deque>

#include "archive/profile.h"
#include "coordinator/policy.h"
#include "emitters/generated.h"
#include "emitters/registry.h"

namespace landrace {
namespace {

class FixedAdvisor final : public Advisor {
 public:
  explicit FixedAdvisor(const Advice* advice) : advice_(advice) {}
  const Advice& Advise(const Task& /*task*/, const proto::Device& /*device*/) override {
    return *advice_;
  }

 private:
  const Advice* advice_;
};

absl::Status BindBenchedRun(RunState& run, const proto::Device& device,
                            const proto::ArchiveSettings& archive) {
  std::vector<proto::Event> events(3);
  *events[0].mutable_settings()->mutable_archive() = archive;
  events[1].mutable_task_added();
  *events[2].mutable_binding()->mutable_device() = device;
  for (const proto::Event& event : events) LR_RETURN_IF_ERROR(run.Apply(event));
  return absl::OkStatus();
}

absl::StatusOr<Portfolio> PlannedPortfolio(const SearchPlan& plan, const SearchView& view) {
  Portfolio portfolio(view.state, plan.advantage);
  if (plan.control != nullptr) {
    portfolio.Add("control", plan.control(view));
    return portfolio;
  }
  for (const std::string& name : EmitterNames()) {
    LR_ASSIGN_OR_RETURN(auto emitter, MakeEmitter(name, view));
    if (plan.replacements.contains(name)) emitter = plan.replacements.at(name)(view);
    portfolio.Add(name, std::move(emitter));
  }
  if (plan.extra != nullptr) portfolio.Add("extra", plan.extra(view));
  return portfolio;
}

}  // namespace

std::optional<int> BenchedSearch::EvaluationsToReach(double ms) const {
  for (const proto::Candidate& candidate : state().candidates()) {
    if (candidate.has_search() && candidate.search().timing().ms() <= ms) return candidate.id();
  }
  return std::nullopt;
}

absl::StatusOr<Lessons> BenchedSearch::Teach(const Task& task) const {
  // With the device in its place, one task's searches on two models both outlast a merge.
  const std::string place = task.name + " " + state().binding().device().name();
  return LessonsOf({"training", place, task, state(), [this](const proto::Candidate& candidate) {
                      return proposals[candidate.id() - 1];
                    }});
}

absl::StatusOr<BenchedSearch> RunBenchedSearch(BenchDevice& device, const Workload& workload,
                                               const SearchPlan& plan) {
  BenchedSearch search;
  LR_RETURN_IF_ERROR(BindBenchedRun(search.run, device.device(), plan.archive));
  const TaskState& state = search.state();
  FixedAdvisor advisor(plan.advice);
  const SearchView view{
      workload.task, state,
      [&](const proto::Candidate& candidate) { return search.proposals[candidate.id() - 1]; },
      plan.advice != nullptr ? &advisor : nullptr};
  LR_ASSIGN_OR_RETURN(Portfolio portfolio, PlannedPortfolio(plan, view));
  const Profiler profiler(workload.task, device.device());
  Rng rng(plan.seed);
  std::deque<Measured> waiting;
  LR_ASSIGN_OR_RETURN(std::optional<proto::Proposal> next,
                      ProposePlainProgram(workload.task, device.device()));
  const auto wants_more = [&] {
    return state.candidates().size() < plan.evaluations && !portfolio.UsedUp() &&
           !search.EvaluationsToReach(plan.enough * device.BestKnownMs(workload));
  };
  while (next || !waiting.empty() || wants_more()) {
    proto::Event event;
    if (next) {
      next->clear_emit_seconds();  // The host's clock would reach the bandit.
      waiting.push_back(device.Measure(workload, next->kernel(), plan.ledger));
      *event.mutable_proposal() = search.proposals.emplace_back(*std::exchange(next, std::nullopt));
      LR_RETURN_IF_ERROR(search.run.Apply(event));
    } else if (!waiting.empty()) {
      LR_RETURN_IF_ERROR(waiting.front().get().status());
      event.mutable_result()->set_id(*state.unanswered().begin());
      profiler.Complete(*event.mutable_result()->mutable_result() = *waiting.front().get());
      waiting.pop_front();
      LR_RETURN_IF_ERROR(search.run.Apply(event));
    }
    const int in_flight = static_cast<int>(waiting.size());
    if (in_flight >= plan.in_flight || !wants_more()) continue;
    LR_ASSIGN_OR_RETURN(
        next, in_flight >= UsefulDepth(state) ? portfolio.NextOpening(rng) : portfolio.Next(rng));
  }
  return search;
}

}  // namespace landrace
