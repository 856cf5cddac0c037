#include "emitters/llm/answer_book.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "archive/fitness.h"
#include "archive/store.h"
#include "prompts/device_text.h"
#include "prompts/texts.h"
#include "task/bottleneck_names.h"

namespace landrace {

AnswerBook::AnswerBook(const SearchView& view, Store& store)
    : view_(view), store_(store), journal_(fmt::format("answers/{}", view.index)) {}

absl::Status AnswerBook::Load() {
  for (const uint64_t event : store_.state().Journal(journal_)) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store_.EntryAt(event));
    proto::AnswerEntry entry;
    if (!entry.ParseFromString(bytes)) return absl::DataLossError("a stored answer is damaged");
    if (entry.candidate() != 0) {
      // After a crash before its proposal, the reply comes again.
      const proto::Candidate* candidate = view_.state.Find(entry.candidate());
      if (candidate == nullptr) continue;
      LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(*candidate));
      if (proposal.call() != entry.call()) continue;
    }
    Remember(std::move(entry));
  }
  return absl::OkStatus();
}

absl::Status AnswerBook::Add(const proto::AnswerEntry& answer) {
  LR_RETURN_IF_ERROR(store_.AppendEntry(journal_, answer.SerializeAsString()).status());
  Remember(answer);
  return absl::OkStatus();
}

absl::Status AnswerBook::Close(int64_t call) {
  proto::AnswerEntry entry;
  entry.set_call(call);
  entry.set_closed(true);
  return Add(entry);
}

void AnswerBook::Remember(proto::AnswerEntry entry) {
  const int64_t call = entry.call();
  if (entry.closed()) {
    if (open_.erase(call) > 0) answers_[call].clear_text();
    return;
  }
  if (entry.candidate() != 0) twins_.emplace(entry.fingerprint(), entry.candidate());
  open_.insert(call);
  answers_[call] = std::move(entry);
}

std::vector<proto::AnswerEntry> AnswerBook::Open() const {
  std::vector<proto::AnswerEntry> open;
  open.reserve(open_.size());
  for (const int64_t call : open_) open.push_back(answers_.at(call));
  return open;
}

bool AnswerBook::IsAwaited(const proto::AnswerEntry& answer) const {
  return answer.candidate() > view_.state.candidates().size() ||
         view_.state.unanswered().contains(answer.candidate());
}

bool AnswerBook::HasAwaited() const {
  return std::any_of(open_.begin(), open_.end(),
                     [&](int64_t call) { return IsAwaited(answers_.at(call)); });
}

int64_t AnswerBook::Twin(uint64_t fingerprint) const {
  const auto twin = twins_.find(fingerprint);
  return twin == twins_.end() ? 0 : twin->second;
}

std::string AnswerBook::Rejection(const proto::Candidate& candidate) const {
  const std::string name = proto::Verdict_Name(candidate.verdict());
  const absl::StatusOr<proto::Result> result = store_.ResultAt(candidate.verdict_event());
  return fmt::format("{}: {}", absl::AsciiStrToLower(name.substr(name.find('_') + 1)),
                     result.ok() ? result->reason() : "");
}

std::string AnswerBook::Account(const proto::AnswerEntry& answer) const {
  const proto::KernelOrder& order = answer.order();
  const proto::Candidate* candidate = view_.state.Find(answer.candidate());
  const proto::Candidate* rival = view_.state.Find(order.rival());
  std::string fate;
  if (candidate == nullptr) {
    fate = "no kernel, as " + OneLine(answer.problem(), 160);
  } else if (!candidate->has_search()) {
    fate = OneLine(Rejection(*candidate), 240);
  } else {
    fate = fmt::format("candidate {}, {}", candidate->id(),
                       TimeInPrompt(candidate->search().timing().ms()));
    if (rival != nullptr && rival->has_search()) {
      fate += fmt::format(", {:.2f}x the speed of candidate {}, whose bottleneck was: {}",
                          Fitness(candidate->search()) / Fitness(rival->search()), rival->id(),
                          BottleneckName(rival->profile().bottleneck()));
    }
  }
  return fmt::format("({}) {} Result: {}", order.arm(), OneLine(answer.idea(), 300), fate);
}

std::vector<std::string> AnswerBook::LatestAccounts(size_t count) const {
  std::vector<std::string> accounts;
  for (auto at = answers_.rbegin(); at != answers_.rend() && accounts.size() < count; ++at) {
    const proto::AnswerEntry& answer = at->second;
    if (answer.candidate() != 0 && !IsAwaited(answer)) accounts.push_back(Account(answer));
  }
  std::reverse(accounts.begin(), accounts.end());
  return accounts;
}

}  // namespace landrace
