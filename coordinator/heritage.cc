#include "coordinator/heritage.h"

#include <optional>
#include <utility>

#include "archive/content_hash.h"
#include "emitters/generated.h"

namespace landrace {
namespace {

// Generated source has its sizes and its device built in, so it is written again from its genome.
std::optional<proto::Proposal> AdaptedElite(const proto::Proposal& elite, const Task& task,
                                            const proto::Device& device) {
  if (elite.genome().empty() || !elite.idea().empty() || elite.call() != 0) {
    return elite.kernel().target() == device.target() ? std::optional(elite) : std::nullopt;
  }
  if (!task.has_graph()) return std::nullopt;
  auto generated = Generate(task, device, Genome(elite.genome().begin(), elite.genome().end()));
  if (!generated.ok()) return std::nullopt;
  return ProposalFrom(*std::move(generated), device.target());
}

proto::Event HeirEvent(const proto::Proposal& elite, int64_t id) {
  proto::Event event;
  proto::Proposal& proposal = *event.mutable_proposal();
  proposal.set_id(id);
  proposal.set_island(static_cast<int>(id));  // The archive deals these out in turn.
  proposal.set_emitter("inherited");
  proposal.set_arm("elite");
  proposal.set_opening(true);
  *proposal.mutable_kernel() = elite.kernel();
  *proposal.mutable_genome() = elite.genome();
  proposal.set_schedule(elite.schedule());
  proposal.set_idea(elite.idea());
  return event;
}

}  // namespace

std::string HeritageJournal(int index) { return "heritage/" + std::to_string(index); }

absl::Status InheritElites(const Store& store, int index, const Task& task,
                           const std::function<absl::Status(proto::Event)>& log) {
  const TaskState& state = store.state().tasks()[index];
  const std::vector<uint64_t>& journal = store.state().Journal(HeritageJournal(index));
  if (journal.empty() || state.evaluations() > 0) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(journal.front()));
  proto::Heritage heritage;
  if (!heritage.ParseFromString(bytes)) return absl::DataLossError("a task's heritage is damaged");
  const proto::Device& device = state.binding().device();
  const bool fits = heritage.same_task() && heritage.device().name() == device.name() &&
                    heritage.device().target() == device.target();
  const bool comparable = fits && heritage.anchor_hash() == SourceHash(state.binding().anchor());
  for (const proto::Heritage::Heir& heir : heritage.elites()) {
    const std::optional<proto::Proposal> elite =
        fits ? heir.proposal() : AdaptedElite(heir.proposal(), task, device);
    if (!elite || state.HasProposed(elite->kernel())) continue;
    const int64_t id = state.candidates().size() + 1;
    LR_RETURN_IF_ERROR(log(HeirEvent(*elite, id)));
    if (!comparable) continue;
    proto::Event event;
    event.mutable_result()->set_id(id);
    event.mutable_result()->set_carried(true);
    event.mutable_result()->set_card(heritage.device().card());
    *event.mutable_result()->mutable_result() = heir.result();
    LR_RETURN_IF_ERROR(log(std::move(event)));
  }
  return absl::OkStatus();
}

}  // namespace landrace
