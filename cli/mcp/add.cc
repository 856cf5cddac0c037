#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "cli/campaigns/new_run.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/staffing.h"
#include "cli/mcp/agent_commands.h"
#include "cli/mcp/named_task.h"
#include "cli/reports/json.h"
#include "cli/reports/report.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/venue/header_check.h"
#include "coordinator/campaign.h"
#include "coordinator/errand.h"
#include "emitters/tune.h"
#include "task/kernels/kernel_file.h"
#include "task/source_text.h"
#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "workers/local.h"

namespace landrace {
namespace {

class AgentEmitter final : public Emitter {
 public:
  AgentEmitter(const SearchView& view, proto::Proposal proposal)
      : state_(view.state), proposal_(std::move(proposal)) {}

  std::vector<Arm> Arms() const override { return {{"add"}}; }
  bool UsedUp() const override { return state_.HasProposed(proposal_.kernel()); }
  Emission Propose(const std::string& /*arm*/, Rng& /*rng*/) override {
    return UsedUp() ? std::nullopt : std::optional(proposal_);
  }

 private:
  const TaskState& state_;
  const proto::Proposal proposal_;
};

// The tune emitter, for so many proposals, once the agent's kernel has its result.
class RationedTuning final : public Emitter {
 public:
  RationedTuning(const SearchView& view, proto::Kernel kernel, int64_t proposals)
      : state_(view.state),
        kernel_(std::move(kernel)),
        tune_(MakeTuneEmitter(view)),
        left_(proposals) {}

  std::vector<Arm> Arms() const override { return tune_->Arms(); }
  bool UsedUp() const override { return left_ == 0 || (begun_ && tune_->UsedUp()); }
  Emission Propose(const std::string& arm, Rng& rng) override {
    begun_ |= state_.HasProposed(kernel_) && state_.unanswered().empty();
    if (!begun_ || left_ == 0) return std::nullopt;
    Emission proposal = tune_->Propose(arm, rng);
    if (proposal.ok() && proposal->has_value()) --left_;
    return proposal;
  }

 private:
  const TaskState& state_;
  const proto::Kernel kernel_;
  const std::unique_ptr<Emitter> tune_;
  int64_t left_;
  bool begun_ = false;
};

absl::Status RefuseUnfitKernel(const proto::Kernel& kernel, const proto::Task& definition) {
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(definition));
  if (const absl::Status status = CheckReferenceFor(task, kernel.target()); !status.ok()) {
    return absl::InvalidArgumentError(status.message());
  }
  return RefuseMistakenHeader(kernel, task);
}

absl::StatusOr<NewRun> OpenRunForKernel(const Invocation& invocation,
                                        const proto::Proposal& proposal, int& index) {
  const proto::Kernel& kernel = proposal.kernel();
  const auto no_parent = [&] {
    return absl::InvalidArgumentError(
        fmt::format("the task has no candidate {} to be the parent", proposal.parent()));
  };
  LR_ASSIGN_OR_RETURN(const Staffing staffing, ReadStaffing(invocation));
  if (!HoldsARun(invocation.out)) {
    LR_ASSIGN_OR_RETURN(LoadedCampaign loaded, LoadNamedTask(invocation));
    LR_RETURN_IF_ERROR(RefuseUnfitKernel(kernel, loaded.tasks[0]));
    if (proposal.parent() != 0) return no_parent();
    loaded.settings.set_target(kernel.target());
    return OpenNewRun(invocation.out, loaded.settings, staffing, loaded.tasks);
  }
  NewRun run;
  LR_ASSIGN_OR_RETURN(run.store, Store::OpenToWrite(*invocation.out));
  LR_ASSIGN_OR_RETURN(index, FindNamedTask(*run.store, invocation));
  const RunState& state = run.store->state();
  proto::Device required = RequiredDevice(state);
  if (required.target() != proto::TARGET_UNSPECIFIED && required.target() != kernel.target()) {
    return absl::InvalidArgumentError(
        fmt::format("this run's kernels are for {}, and this one is for {}",
                    TargetWord(required.target()), TargetWord(kernel.target())));
  }
  required.set_target(kernel.target());
  LR_RETURN_IF_ERROR(RefuseUnfitKernel(kernel, state.tasks()[index].definition().task()));
  if (proposal.parent() != 0 && state.tasks()[index].Find(proposal.parent()) == nullptr)
    return no_parent();
  LR_ASSIGN_OR_RETURN(run.venue, Venue::Open(staffing, required, state.settings()));
  return run;
}

Exit ReportAdded(const Store& store, int index, const proto::Kernel& kernel, bool as_json) {
  const TaskState& state = store.state().tasks()[index];
  const auto added =
      std::find_if(state.candidates().begin(), state.candidates().end(),
                   [&](const auto& one) { return one.source_hash() == SourceHash(kernel); });
  if (added == state.candidates().end() || added->verdict_event() == 0) {
    return absl::UnavailableError("the kernel was not evaluated: " + state.finish().failure());
  }
  LR_ASSIGN_OR_RETURN(const proto::Result result, store.ResultAt(added->verdict_event()));
  const bool correct = added->verdict() == proto::VERDICT_CORRECT;
  const proto::Measurement& timed =
      added->has_confirmation() ? added->confirmation() : added->search();
  if (!as_json) {
    Print(Printable(fmt::format("candidate {}: {}: {}\n\n", added->id(),
                                VerdictWord(added->verdict()),
                                correct ? TimingText(timed.timing()) : result.reason())));
    LR_RETURN_IF_ERROR(PrintReport(store, {}, /*elites=*/false));
    return correct ? kExitDone : kExitFailed;
  }
  using Json = nlohmann::ordered_json;
  LR_ASSIGN_OR_RETURN(const std::string run, RunJson(store, /*candidates=*/false));
  const bool has_time = Fitness(timed) > 0;
  const Json json = {
      {"run", store.folder().string()},
      {"id", added->id()},
      {"verdict", VerdictWord(added->verdict())},
      {"reason", result.reason()},
      // A kernel that is far behind the best meets only some of the families of inputs.
      {"fully_checked", !correct || added->all_families()},
      {"ms", has_time ? Json(timed.timing().ms()) : Json()},
      {"speedup", has_time ? Json(Fitness(timed)) : Json()},
      {"bottleneck", correct ? Json(BottleneckText(added->profile())) : Json()},
      {"is_best", state.Best() == &*added},
      {"task", Json::parse(run)["tasks"][index]}};
  Print(json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  return correct ? kExitDone : kExitFailed;
}

}  // namespace

Exit AddKernelCommand(const Invocation& invocation, const AddFlags& flags) {
  constexpr int64_t kMost = 1000000000;
  WindUpOnInterrupt();
  proto::Proposal proposal;
  proto::Kernel& kernel = *proposal.mutable_kernel();
  LR_ASSIGN_OR_RETURN(kernel, LoadKernel(invocation.kernel_file));
  LR_ASSIGN_OR_RETURN(const int64_t parent,
                      ReadInteger("--parent", flags.parent.value_or("0"), 0, kMost));
  LR_ASSIGN_OR_RETURN(const int64_t tune,
                      ReadInteger("--tune", flags.tune.value_or("0"), 0, kMost));
  proposal.set_parent(parent);
  proposal.set_idea(front::AsUtf8(flags.idea.value_or("")));

  Errand errand;
  LR_ASSIGN_OR_RETURN(const NewRun run, OpenRunForKernel(invocation, proposal, errand.task));
  kernel.set_file_name(std::filesystem::path(kernel.file_name()).filename());
  if (parent != 0)
    proposal.set_island(run.store->state().tasks()[errand.task].Find(parent)->island());
  errand.emitters.emplace_back("agent", [&](const SearchView& view) {
    return std::make_unique<AgentEmitter>(view, proposal);
  });
  if (tune > 0) {
    errand.emitters.emplace_back("tune", [&](const SearchView& view) {
      return std::make_unique<RationedTuning>(view, kernel, tune);
    });
  }
  LR_RETURN_IF_ERROR(run.venue->Search(*run.store, &errand));
  return ReportAdded(*run.store, errand.task, kernel, invocation.report.json);
}

}  // namespace landrace
