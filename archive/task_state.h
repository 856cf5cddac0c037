// All that is known about one task, as a pure fold over its events.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "archive/archive.h"
#include "archive/bandit.h"
#include "archive/candidate_table.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

// The first candidate of a task is its anchor, unless it failed as that.
constexpr int64_t kAnchorId = 1;

// For one thread, even to read. A copy is independent.
class TaskState {
 public:
  static absl::StatusOr<TaskState> Load(const proto::ArchiveSettings& settings,
                                        proto::TaskRecord record, CandidateTable candidates = {});
  proto::TaskRecord Save() const;
  // For a snapshot: the record without its definition and candidates, and their changed pages.
  proto::TaskRecord SaveHead() const;
  std::vector<proto::CandidatePage> TakeChangedPages() { return candidates_.TakeChangedPages(); }
  // Frees the memory of the candidates that a search seldom reads.
  void Pack();

  // An event that does not fit, such as a second result, gives DataLoss and changes nothing.
  absl::Status Apply(uint64_t number, const proto::Event& event);
  // Fills a new archive from the candidates' raw features.
  absl::Status Reconfigure(const proto::ArchiveSettings& settings);

  const proto::TaskAdded& definition() const { return *definition_; }
  bool bound() const { return record_.has_binding(); }
  const proto::Binding& binding() const { return record_.binding(); }
  double search_seconds() const { return record_.search_seconds(); }
  bool stopped() const { return stop_reason() != proto::STOP_REASON_UNSPECIFIED; }
  proto::StopReason stop_reason() const { return record_.stop_reason(); }
  bool finished() const { return record_.has_finish(); }
  const proto::Finish& finish() const { return record_.finish(); }
  int counters_asked() const { return record_.counters_asked(); }
  // Of the result that says why there are no counters, or 0.
  uint64_t counters_refusal_event() const { return record_.counters_refusal_event(); }
  // Of the winner's timing beside PyTorch, or 0.
  uint64_t peers_event() const { return record_.peers_event(); }
  const Archive& archive() const { return archive_; }
  // The bandit's, for an ArmName. It is 1 where the bandit is turned off.
  double Advantage(const std::string& arm) const;

  const CandidateTable& candidates() const { return candidates_; }
  // Null for an id that there is not. In a large run a pointer lasts until the store's next
  // commit, but for those to the elites, the best, the finalists and the unanswered.
  const proto::Candidate* Find(int64_t id) const { return candidates_.Find(id); }
  const std::set<int64_t>& unanswered() const { return candidates_.unanswered(); }
  // Results that were carried over from another run do not count.
  int64_t evaluations() const;
  bool HasProposed(const proto::Kernel& kernel) const;

  // The fittest candidates, fittest first, with each binary once.
  std::vector<const proto::Candidate*> Fittest(int count) const;
  // The fittest candidate that has passed every input family, or null.
  const proto::Candidate* Leader() const;
  // The leader, or else a slow plain program, which is timed without meeting every family.
  const proto::Candidate* TimeToBeat() const;
  // Otherwise it is the task's reference, or one of its starts.
  bool AnchorIsPlainProgram() const;
  // The first whose confirmation was in a new process, or null.
  const proto::Candidate* Confirmed() const;
  // The winner, or else the leader. May be null.
  const proto::Candidate* Best() const;

 private:
  absl::Status Check(const proto::Event& event) const;
  void Index(const proto::Candidate& candidate);
  void AddProposal(uint64_t number, const proto::Proposal& proposal);
  void AddResult(uint64_t number, const proto::Outcome& outcome);
  void AddRemeasurement(uint64_t number, const proto::Outcome& outcome);
  void AddCounters(uint64_t number, const proto::Outcome& outcome);
  void Fail(proto::Candidate& candidate, proto::Verdict verdict, uint64_t number);
  void Strike(proto::Candidate& candidate);
  void Reopen();

  // Copies share it, as it may hold data.
  std::shared_ptr<const proto::TaskAdded> definition_ = std::make_shared<proto::TaskAdded>();
  proto::TaskRecord record_;  // Without what has a member of its own.
  CandidateTable candidates_;
  Archive archive_;
  Bandit bandit_;
};

}  // namespace landrace
