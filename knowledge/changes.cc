#include "knowledge/changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "archive/content_hash.h"
#include "knowledge/ideas.h"
#include "task/kernels/kernel_params.h"

namespace landrace {
namespace {

struct GeneChange {
  const StageOutline* stage = nullptr;  // Null for a gene between stages.
  std::string kind, from, to;

  double share() const { return stage != nullptr ? stage->schedule.share() : 1; }
  proto::Technique Said(const std::string& before, const std::string& after) const {
    return GeneTechnique(stage != nullptr ? stage->schedule : proto::StageSchedule(), kind, before,
                         after);
  }
};

ParamValues AllParams(const proto::Kernel& kernel, const Task& task, const proto::Device& device) {
  ParamValues values;
  const absl::StatusOr<KernelParams> space = ReadKernelParams(kernel, task, device);
  if (!space.ok()) return values;
  for (const KernelParam& param : space->params) values[param.name] = param.values[0];
  return values;
}

}  // namespace

bool ChangesOneGene(const std::string& arm) {
  return arm == "seed" || arm == "neighbour" || arm == "step" || arm == "switch";
}

ChangeReader::ChangeReader(const Task& task, const TaskState& state, ProposalReader proposal_of)
    : task_(task),
      state_(state),
      proposal_of_(std::move(proposal_of)),
      generator_(task, state.binding().device()) {
  if (!task.has_graph()) return;
  const absl::StatusOr<Generated> guess = generator_.Generate({});
  if (guess.ok()) first_guess_ = guess->genome;
}

void ChangeReader::Add(const proto::Proposal& proposal) {
  const int64_t id = std::ssize(kinds_) + 1;
  const Genome genome(proposal.genome().begin(), proposal.genome().end());
  Kind kind;
  if (genome.empty()) {
    kind.first_of_file =
        first_of_source_.emplace(ContentHash(proposal.kernel().source()), id).first->second;
    kind.written = kind.first_of_file == id ? !proposal.idea().empty() || proposal.call() != 0
                                            : kinds_[kind.first_of_file - 1].written;
  } else if (IsPlainGenome(genome)) {
    plain_id_ = id;
  } else {
    kind.scheduled = true;
    if (genome == first_guess_) first_guess_id_ = id;
  }
  kinds_.push_back(kind);
}

// A copy, as the state would keep each candidate that it is asked to find unpacked.
std::optional<proto::Candidate> ChangeReader::CandidateAt(int64_t id) const {
  if (id < 1 || id > state_.candidates().size()) return std::nullopt;
  proto::Candidate scratch;
  return state_.candidates().Peek(id, scratch);
}

absl::StatusOr<proto::Proposal> ChangeReader::ProposalAt(int64_t id) const {
  proto::Candidate scratch;
  return proposal_of_(state_.candidates().Peek(id, scratch));
}

absl::StatusOr<const KernelChoices*> ChangeReader::ChoicesOf(int64_t id) {
  if (const auto known = choices_.find(id); known != choices_.end()) return &known->second;
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, ProposalAt(id));
  const Kind& kind = kinds_[id - 1];
  KernelChoices choices{.genome = {proposal.genome().begin(), proposal.genome().end()},
                        .source = ContentHash(proposal.kernel().source()),
                        .line = proposal.schedule(),
                        .written = kind.written};
  if (kind.first_of_file == id) {
    choices.params = AllParams(proposal.kernel(), task_, state_.binding().device());
  } else if (kind.first_of_file != 0) {
    LR_ASSIGN_OR_RETURN(const KernelChoices* first, ChoicesOf(kind.first_of_file));
    choices.params = first->params;
  }
  if (kind.first_of_file != 0) {
    for (const auto& param : proposal.kernel().params()) choices.params[param.first] = param.second;
    std::vector<std::string> values;
    for (const auto& [name, value] : choices.params)
      values.push_back(fmt::format("{}={}", name, value));
    if (!values.empty()) choices.line = fmt::format("{}", fmt::join(values, " "));
  }
  return &choices_.emplace(id, std::move(choices)).first->second;
}

void ChangeReader::Forget() {
  choices_.clear();
  anatomies_.clear();
}

bool ChangeReader::IsNewlyWritten(int64_t id) const {
  return kinds_[id - 1].written && kinds_[id - 1].first_of_file == id;
}

absl::StatusOr<proto::Proposal> ChangeReader::FirstOfFile(int64_t id) const {
  return ProposalAt(kinds_[id - 1].first_of_file);
}

std::optional<proto::Candidate> ChangeReader::BaseOf(const proto::Candidate& candidate) const {
  const int64_t id = candidate.id();
  std::optional<proto::Candidate> parent = CandidateAt(candidate.parent());
  // A repair is a change to the kernel that the failed one was a change to.
  while (IsNewlyWritten(id) && parent && !parent->has_search() && IsNewlyWritten(parent->id()) &&
         parent->parent() < parent->id()) {
    parent = CandidateAt(parent->parent());
  }
  if (parent) return parent;
  const int64_t anchor = id != kAnchorId ? kAnchorId : 0;
  if (const int64_t first = kinds_[id - 1].first_of_file; first != 0 && !IsNewlyWritten(id)) {
    return CandidateAt(first != id ? first : anchor);
  }
  const bool follows_guess = id != plain_id_ && id != first_guess_id_ && first_guess_id_ != 0;
  return CandidateAt(follows_guess ? first_guess_id_ : anchor);
}

const ChangeReader::Anatomy& ChangeReader::AnatomyOf(int64_t id, const Genome& genome) {
  const auto [entry, is_new] = anatomies_.try_emplace(id);
  if (is_new) {
    entry->second.outline = OutlineOf(task_, genome);
    entry->second.genes = generator_.GenesOf(genome);
  }
  return entry->second;
}

void ChangeReader::DescribeGenes(const Anatomy& anatomy, const Genome& genome,
                                 const std::string& arm, proto::Attempt& attempt) {
  std::vector<GeneChange> changes;
  for (const Gene& gene : anatomy.genes) {
    const auto own = genome.find(gene.name);
    if (own == genome.end() || own->second == gene.values[gene.chosen]) continue;
    changes.push_back({anatomy.outline.StageOf(gene.name), GeneKind(gene.name),
                       gene.values[gene.chosen], own->second});
  }
  if (changes.empty()) return;
  if (changes.size() > 1 && !ChangesOneGene(arm)) {
    std::vector<std::string> words;
    for (const GeneChange& change : changes)
      words.push_back(change.Said(change.from, change.to).words());
    attempt.mutable_technique()->set_words(fmt::format("{}", fmt::join(words, "; ")));
    return;
  }
  const GeneChange& cause =
      *std::max_element(changes.begin(), changes.end(),
                        [](const auto& a, const auto& b) { return a.share() < b.share(); });
  *attempt.mutable_technique() = cause.Said(cause.from, cause.to);
  if (cause.share() < kMinorStageShare) {
    attempt.mutable_technique()->clear_key();
    attempt.mutable_technique()->mutable_words()->append(", in a small stage");
    return;
  }
  *attempt.mutable_reverse() = cause.Said(cause.to, cause.from);
  // The defaults that the gene moved have a part in the effect.
  if (std::any_of(changes.begin(), changes.end(), [&](const GeneChange& change) {
        return change.kind != cause.kind && change.share() >= kMinorStageShare;
      })) {
    MarkAsMixed(*attempt.mutable_technique());
    MarkAsMixed(*attempt.mutable_reverse());
  }
}

absl::Status ChangeReader::DescribeWritten(const proto::Candidate& base,
                                           const proto::Candidate& candidate,
                                           proto::Attempt& attempt) const {
  LR_ASSIGN_OR_RETURN(const proto::Proposal before, proposal_of_(base));
  LR_ASSIGN_OR_RETURN(const proto::Proposal after, proposal_of_(candidate));
  const bool afresh = candidate.parent() == 0 || after.second_parent() != 0;
  DescribeIdea(after.idea(), before.kernel().source(), after.kernel().source(), afresh, attempt);
  if (candidate.parent() == 0 && !before.schedule().empty()) attempt.set_before(before.schedule());
  // A typo says nothing of the idea, and a recalled kernel's idea has been counted before.
  if (candidate.verdict() == proto::VERDICT_COMPILE_ERROR ||
      candidate.verdict() == proto::VERDICT_REFUSED || candidate.emitter() == "recall") {
    attempt.mutable_technique()->clear_key();
  }
  return absl::OkStatus();
}

absl::Status ChangeReader::Describe(const std::optional<proto::Candidate>& base,
                                    const proto::Candidate& candidate, proto::Attempt& attempt) {
  LR_ASSIGN_OR_RETURN(const KernelChoices* own, ChoicesOf(candidate.id()));
  attempt.set_after(own->line);
  proto::Technique& technique = *attempt.mutable_technique();
  technique.set_words(base ? "use another kernel" : "measure a kernel to start from");
  if (!base) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const KernelChoices* before, ChoicesOf(base->id()));
  attempt.set_before(before->line);
  if (IsNewlyWritten(candidate.id())) return DescribeWritten(*base, candidate, attempt);
  if (own->genome.empty()) {
    if (own->source != before->source || own->params == before->params) return absl::OkStatus();
    technique = ParamTechnique(before->params, own->params);
    *attempt.mutable_reverse() = ParamTechnique(own->params, before->params);
  } else if (IsPlainGenome(before->genome)) {
    technique = GeneTechnique({}, "style", "plain", "fused");
  } else if (IsScheduled(base->id()) && IsScheduled(candidate.id())) {
    DescribeGenes(AnatomyOf(base->id(), before->genome), own->genome, candidate.arm(), attempt);
  }
  return absl::OkStatus();
}

}  // namespace landrace
