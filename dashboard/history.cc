#include "dashboard/history.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace landrace {
namespace {

constexpr int kFailuresOfAKind = 5;

// Takes candidates until it is full.
class Shortlist {
 public:
  Shortlist(const TaskState& state, int64_t room) : state_(state), room_(room) {}

  // False once it is full.
  bool Take(int64_t id) {
    if (std::ssize(ids_) < room_ && Exists(id)) ids_.insert(id);
    return std::ssize(ids_) < room_;
  }
  bool TakeWithParent(int64_t id) { return Take(id) && Take(ParentOf(id)); }

  // 0 for none. A parent is older than its child, whatever a store says.
  int64_t ParentOf(int64_t id) const {
    proto::Candidate scratch;
    const int64_t parent = Exists(id) ? state_.candidates().Peek(id, scratch).parent() : 0;
    return parent > 0 && parent < id ? parent : 0;
  }
  std::vector<int64_t> ids() const { return {ids_.begin(), ids_.end()}; }

 private:
  bool Exists(int64_t id) const { return id >= 1 && id <= state_.candidates().size(); }

  const TaskState& state_;
  const int64_t room_;
  std::set<int64_t> ids_;
};

// One that failed at a second look counts from then.
std::vector<int64_t> OrderOfResults(const TaskState& state) {
  const std::vector<CandidateRow>& rows = state.candidates().rows();
  std::vector<int64_t> order;
  for (int64_t id = 1; id <= std::ssize(rows); ++id) {
    if (rows[id - 1].verdict != proto::VERDICT_UNSPECIFIED) order.push_back(id);
  }
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::pair(a != kAnchorId, rows[a - 1].verdict_event) <
           std::pair(b != kAnchorId, rows[b - 1].verdict_event);
  });
  return order;
}

}  // namespace

void ArmAccount::Add(const ArmAccount& other) {
  tried += other.tried;
  correct += other.correct;
  elites += other.elites;
  records += other.records;
  gain += other.gain;
  emit_seconds += other.emit_seconds;
  compile_seconds += other.compile_seconds;
  device_seconds += other.device_seconds;
}

TaskHistory HistoryOf(const TaskState& state) {
  std::set<int64_t> elites;
  for (const proto::Elite& elite : state.archive().Elites()) elites.insert(elite.id());
  TaskHistory history{.order = OrderOfResults(state)};
  double best_ms = 0;
  proto::Candidate scratch;
  for (const int64_t id : history.order) {
    const proto::Candidate& candidate = state.candidates().Peek(id, scratch);
    ArmAccount& account = history.accounts[ArmName(candidate.emitter(), candidate.arm())];
    account.Add({.tried = 1,
                 .correct = candidate.verdict() == proto::VERDICT_CORRECT ? 1 : 0,
                 .elites = elites.contains(id) ? 1 : 0,
                 .emit_seconds = candidate.emit_seconds(),
                 .compile_seconds = candidate.compile_seconds(),
                 .device_seconds = candidate.device_seconds()});
    if (!candidate.has_search() || !(candidate.all_families() || id == kAnchorId)) continue;
    const double ms = candidate.search().timing().ms();
    if (best_ms > 0 && ms >= best_ms) continue;
    if (best_ms > 0) account.Add({.records = 1, .gain = std::log(best_ms / ms)});
    best_ms = ms;
    history.records.push_back(id);
  }
  return history;
}

std::vector<int64_t> NotableCandidates(const TaskState& state, const TaskHistory& history,
                                       int64_t count) {
  Shortlist list(state, count);
  const std::vector<CandidateRow>& rows = state.candidates().rows();
  const int64_t best = state.Best() != nullptr ? state.Best()->id() : 0;
  list.Take(best);
  list.Take(kAnchorId);
  list.Take(list.ParentOf(best));
  for (const proto::Elite& elite : state.archive().Elites()) list.TakeWithParent(elite.id());
  for (const int64_t id : history.records) list.TakeWithParent(id);
  std::map<proto::Verdict, int> failures;
  for (int64_t id = 1; id <= std::ssize(rows); ++id) {
    const proto::Verdict verdict = rows[id - 1].verdict;
    if (verdict > proto::VERDICT_CORRECT && ++failures[verdict] <= kFailuresOfAKind) {
      list.TakeWithParent(id);
    }
  }
  for (int64_t id = best; id != 0 && list.Take(id);) id = list.ParentOf(id);
  state.candidates().Rank([&](int64_t id) { return list.TakeWithParent(id); });
  for (int64_t id = 1; id <= std::ssize(rows) && list.Take(id);) ++id;
  return list.ids();
}

}  // namespace landrace
