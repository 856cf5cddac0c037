#include "coordinator/knowledge_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <map>
#include <utility>

#include "coordinator/knowledge_reflection.h"
#include "coordinator/knowledge_writer.h"
#include "knowledge/folder.h"
#include "knowledge/runs.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// Reads one task's advice in the background.
class TaskAdvisor final : public Advisor {
 public:
  TaskAdvisor(const Store& store, int task, KnowledgeWriter& writer, KnowledgeLink::Warn warn)
      : store_(store), task_(task), writer_(writer), warn_(std::move(warn)) {}

  bool Ready() {
    if (!advice_ && !reading_.valid()) BeginReading();
    return advice_ || IsRead();
  }

  const Advice& Advise(const Task& /*task*/, const proto::Device& /*device*/) override {
    if (advice_) return *advice_;
    Ready();
    absl::StatusOr<Advice> read = reading_.get();
    if (!read.ok()) warn_(std::string(read.status().message()) + "; going on without its advice");
    Advice& advice = advice_.emplace(std::move(read).value_or(Advice()));
    tips_ = advice.tips;
    if (store_.state().settings().one_kernel()) {
      advice.past.clear();
      std::erase_if(advice.recipes, [](const RecalledRecipe& recalled) {
        return recalled.recipe.params().empty() || !recalled.recipe.file().empty();
      });
    }
    return advice;
  }

  std::vector<Tip> Tips(const Task& task, const proto::Device& device, proto::Bottleneck bottleneck,
                        int count) override {
    Advise(task, device);
    if (reading_.valid() && IsRead()) {
      absl::StatusOr<Advice> later = reading_.get();
      if (later.ok()) tips_ = std::move(later->tips);
    }
    if (!reading_.valid() && writer_.writes() != writes_seen_) BeginReading();
    return TopTips(tips_, bottleneck, count);
  }

 private:
  bool IsRead() const {
    return reading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  void BeginReading() {
    const TaskState& state = store_.state().tasks()[task_];
    writes_seen_ = writer_.writes();
    // The task before this one may be the most like it, which matters only to an opening.
    constexpr int kOpening = 12;
    const std::chrono::seconds patience(state.evaluations() < kOpening ? 3 : 0);
    reading_ =
        std::async(std::launch::async,
                   [&writer = writer_, patience, folder = store_.state().settings().knowledge(),
                    definition = state.definition().task(),
                    device = state.binding().device()]() -> absl::StatusOr<Advice> {
                     writer.AwaitIdle(patience);
                     LR_ASSIGN_OR_RETURN(const Task task, FromProto(definition));
                     return ReadAdvice(folder, task, device);
                   });
  }

  const Store& store_;
  const int task_;
  KnowledgeWriter& writer_;
  const KnowledgeLink::Warn warn_;
  std::optional<Advice> advice_;
  std::vector<Tip> tips_;
  int64_t writes_seen_ = 0;
  std::future<absl::StatusOr<Advice>> reading_;
};

// Copies each of a task's candidates as it is answered, so that a parcel costs little to close.
class TaskFeed {
 public:
  // A new search has a result or two by now, and a resumed one's packed candidates are shared.
  explicit TaskFeed(const TaskState& state) : start_(state) {
    for (const CandidateRow& row : state.candidates().rows())
      verdicts_.push_back(row.verdict_event);
    const std::set<int64_t>& open = state.unanswered();
    answered_ = open.empty() ? state.candidates().size() : *open.begin() - 1;
  }

  void CopyAnswered(const TaskState& state) {
    constexpr int kMostAtOnce = 256;
    const std::vector<CandidateRow>& rows = state.candidates().rows();
    for (int k = 0; k < kMostAtOnce && answered_ < std::ssize(rows) &&
                    rows[answered_].verdict != proto::VERDICT_UNSPECIFIED;
         ++k) {
      Copy(state, ++answered_);
    }
  }

  // Copies are large until the writer packs them, so it is sent them once there are many.
  std::optional<TaskParcel> Spill(int task) {
    constexpr size_t kMostHeld = 256;
    if (copies_.size() < kMostHeld) return std::nullopt;
    return TaskParcel{task, std::exchange(start_, std::nullopt), std::exchange(copies_, {}),
                      /*whole=*/false};
  }

  TaskParcel Close(int task, const TaskState& state) {
    const std::vector<CandidateRow>& rows = state.candidates().rows();
    for (size_t at = 0; at < rows.size(); ++at) {
      if (at == verdicts_.size() || verdicts_[at] != rows[at].verdict_event || rows[at].revisited) {
        Copy(state, static_cast<int64_t>(at) + 1);
      }
    }
    return {task, std::exchange(start_, std::nullopt), std::exchange(copies_, {})};
  }

  // The gaps grow with the search, so all of its parcels together cost a few times the last one.
  bool IsDue() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return false;
    next_ = now + (now - began_);
    return true;
  }

 private:
  void Copy(const TaskState& state, int64_t id) {
    proto::Candidate scratch;
    const proto::Candidate& candidate = copies_.emplace_back(state.candidates().Peek(id, scratch));
    verdicts_.resize(std::max<size_t>(verdicts_.size(), id));
    verdicts_[id - 1] = candidate.verdict_event();
  }

  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_ = began_ + std::chrono::seconds(5);
  std::optional<TaskState> start_;
  int64_t answered_ = 0;            // All up to this id have been copied with their answers.
  std::vector<uint64_t> verdicts_;  // The event of each candidate's, as it was copied.
  std::vector<proto::Candidate> copies_;
};

class RunKnowledge final : public KnowledgeLink {
 public:
  RunKnowledge(const Store& store, RunNote note, Warn warn)
      : store_(store),
        note_(std::move(note)),
        warn_(std::move(warn)),
        writer_(store),
        reflector_(store,
                   {[this](int task) { Post(task, /*last=*/!searched_.contains(task), true); },
                    [this] { return writer_.TakeReview(); }}) {
    for (int task = 0; task < std::ssize(store.state().tasks()); ++task) EndTask(task);
  }

  bool AdviceReady(int task) override { return Searched(task).Ready(); }
  Advisor& AdvisorFor(int task) override { return Searched(task); }

  void Tend(int task) override {
    const TaskState& state = store_.state().tasks()[task];
    if (state.evaluations() == 0) return;
    TaskFeed& feed = FeedOf(task);
    feed.CopyAnswered(state);
    reflector_.Watch(task);
    // However many tasks are open, their lessons take about a tenth of a core until they end.
    if (writer_.IsRested() && feed.IsDue()) return Post(task, /*last=*/false);
    if (std::optional<TaskParcel> parcel = feed.Spill(task)) writer_.Send(*std::move(parcel));
  }

  void EndTask(int task) override {
    searched_.erase(task);
    reflector_.Watch(task);
    Post(task, /*last=*/true);
  }

  absl::Status Reflect(LlmLink& llm) override {
    LR_ASSIGN_OR_RETURN(const bool edited, reflector_.Tend(llm));
    if (edited) PostJournals();
    return absl::OkStatus();
  }

  bool Idle() override { return writer_.AwaitIdle({}); }

  void Finish(std::chrono::milliseconds patience) override {
    while (!feeds_.empty()) Post(feeds_.begin()->first, /*last=*/true);
    PostJournals();
    absl::Status status = writer_.Finish(patience);
    status.Update(journals_status_);
    if (status.ok()) return note_.Withdraw();
    warn_(fmt::format("{}; the knowledge base will take this run's lessons from {} when it can",
                      std::string(status.message()), store_.folder().string()));
  }

 private:
  TaskAdvisor& Searched(int task) {
    return searched_.try_emplace(task, store_, task, writer_, warn_).first->second;
  }

  TaskFeed& FeedOf(int task) {
    return feeds_.try_emplace(task, store_.state().tasks()[task]).first->second;
  }

  void Post(int task, bool last, bool wants_review = false) {
    const TaskState& state = store_.state().tasks()[task];
    if (state.evaluations() == 0) return;
    TaskParcel parcel = FeedOf(task).Close(task, state);
    parcel.last = last;
    parcel.wants_review = wants_review;
    if (last) feeds_.erase(task);
    PostJournals();
    writer_.Send(std::move(parcel));
  }

  void PostJournals() {
    absl::StatusOr<Lessons> lessons = journals_.TakeNew(store_);
    journals_status_.Update(lessons.status());
    if (lessons.ok() && !(lessons->prompts.empty() && lessons->edits.empty())) {
      writer_.Send(*std::move(lessons));
    }
  }

  const Store& store_;
  const RunNote note_;
  const Warn warn_;
  KnowledgeWriter writer_;
  Reflector reflector_;
  JournalLessons journals_;
  absl::Status journals_status_;
  std::map<int, TaskAdvisor> searched_;
  std::map<int, TaskFeed> feeds_;
};

}  // namespace

std::unique_ptr<KnowledgeLink> KnowledgeLink::Open(const Store& store, Warn warn) {
  const std::string& folder = store.state().settings().knowledge();
  if (folder.empty()) return nullptr;
  const absl::Status made = MakeKnowledgeFolder(folder);
  absl::StatusOr<RunNote> note =
      made.ok() ? RunNote::Leave(folder, std::filesystem::absolute(store.folder())) : made;
  if (note.ok()) return std::make_unique<RunKnowledge>(store, *std::move(note), std::move(warn));
  warn(fmt::format("{}; going on without one", std::string(note.status().message())));
  return nullptr;
}

}  // namespace landrace
