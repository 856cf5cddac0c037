#include "coordinator/knowledge_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <map>
#include <set>
#include <utility>

#include "coordinator/advice_reader.h"
#include "coordinator/knowledge_reflection.h"
#include "coordinator/knowledge_writer.h"
#include "knowledge/folder.h"
#include "knowledge/runs.h"

namespace landrace {
namespace {

// Reads one task's advice in the background.
class TaskAdvisor final : public Advisor {
 public:
  TaskAdvisor(const Store& store, int task, KnowledgeWriter& writer, AdviceReader& reader,
              KnowledgeLink::Warn warn)
      : store_(store), task_(task), writer_(writer), reader_(reader), warn_(std::move(warn)) {}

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
    reading_ = reader_.Read(state, patience);
  }

  const Store& store_;
  const int task_;
  KnowledgeWriter& writer_;
  AdviceReader& reader_;
  const KnowledgeLink::Warn warn_;
  std::optional<Advice> advice_;
  std::vector<Tip> tips_;
  int64_t writes_seen_ = 0;
  std::future<absl::StatusOr<Advice>> reading_;
};

// The gaps grow with the search, so all of its parcels together cost a few times the last one.
class ParcelPace {
 public:
  bool IsDue() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return false;
    next_ = now + (now - began_);
    return true;
  }

 private:
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_ = began_ + std::chrono::seconds(5);
};

// The run's new note stands for them. Whoever took them in would load the whole run once more.
void WithdrawEarlierNotes(const std::filesystem::path& folder, const std::filesystem::path& run) {
  std::error_code ignored;
  for (const RunNote& note : RunNote::ClaimAbandoned(folder)) {
    if (std::filesystem::equivalent(note.run(), run, ignored)) note.Withdraw();
  }
}

class RunKnowledge final : public KnowledgeLink {
 public:
  RunKnowledge(const Store& store, RunNote note, Warn warn)
      : store_(store),
        note_(std::move(note)),
        warn_(std::move(warn)),
        writer_(store),
        reader_(store.state().settings().knowledge(), writer_),
        reflector_(store, {[this](int task) { Post(task, /*wants_review=*/true); },
                           [this] { return writer_.TakeReview(); }}) {
    for (int task = 0; task < std::ssize(store.state().tasks()); ++task) {
      reflector_.Watch(task);
      backlog_.insert(task);
    }
  }

  bool AdviceReady(int task) override { return Searched(task).Ready(); }
  Advisor& AdvisorFor(int task) override { return Searched(task); }

  void Tend(int task) override {
    PostBacklog();
    if (store_.state().tasks()[task].evaluations() == 0) return;
    ParcelPace& pace = paces_[task];
    reflector_.Watch(task);
    // However many tasks are open, their lessons take about a tenth of a core until they end.
    if (writer_.IsRested() && pace.IsDue()) Post(task);
  }

  void EndTask(int task) override {
    searched_.erase(task);
    paces_.erase(task);
    reflector_.Watch(task);
    backlog_.insert(task);
    PostBacklog();
  }

  absl::Status Reflect(LlmLink& llm) override {
    LR_ASSIGN_OR_RETURN(const bool edited, reflector_.Tend(llm));
    if (edited) PostJournals();
    return absl::OkStatus();
  }

  bool Idle() override {
    PostBacklog();
    return backlog_.empty() && writer_.IsIdle();
  }

  void Finish(std::chrono::milliseconds patience) override {
    for (const auto& [task, pace] : std::exchange(paces_, {})) backlog_.insert(task);
    PostJournals();
    absl::Status status;
    do {
      PostBacklog();
      status = writer_.Finish(patience);
    } while (status.ok() && !backlog_.empty());
    status.Update(journals_status_);
    if (status.ok()) return note_.Withdraw();
    warn_(fmt::format("{}; the knowledge base will take this run's lessons from {} when it can",
                      std::string(status.message()), store_.folder().string()));
  }

 private:
  TaskAdvisor& Searched(int task) {
    PostBacklog();
    return searched_.try_emplace(task, store_, task, writer_, reader_, warn_).first->second;
  }

  void Post(int task, bool wants_review = false) {
    constexpr int kCandidatesLikeAnArchive = 1000;  // In memory.
    backlog_.erase(task);
    const TaskState& state = store_.state().tasks()[task];
    if (state.evaluations() == 0) return;
    posted_ += state.candidates().size() + kCandidatesLikeAnArchive;
    PostJournals();
    writer_.Send(task, {state, wants_review});
  }

  // The run holds what waits here anyway, so a writer that is far behind costs no memory.
  void PostBacklog() {
    constexpr int64_t kMostPosted = 65536;
    // Not sooner, so that `serve` has left a new note for each campaign that it resumes.
    if (!std::exchange(begun_, true)) writer_.Wake();
    if (!backlog_.empty() && writer_.IsIdle()) posted_ = 0;
    while (!backlog_.empty() && posted_ < kMostPosted) Post(*backlog_.begin());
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
  AdviceReader reader_;
  Reflector reflector_;
  JournalLessons journals_;
  absl::Status journals_status_;
  std::map<int, TaskAdvisor> searched_;
  std::map<int, ParcelPace> paces_;
  std::set<int> backlog_;  // Tasks whose last results the writer has yet to be sent.
  int64_t posted_ = 0;     // Candidates, since the writer was last seen idle.
  bool begun_ = false;
};

}  // namespace

std::unique_ptr<KnowledgeLink> KnowledgeLink::Open(const Store& store, Warn warn) {
  const std::string& folder = store.state().settings().knowledge();
  if (folder.empty()) return nullptr;
  const absl::Status made = MakeKnowledgeFolder(folder);
  absl::StatusOr<RunNote> note =
      made.ok() ? RunNote::Leave(folder, std::filesystem::absolute(store.folder())) : made;
  if (!note.ok()) {
    warn(fmt::format("{}; going on without one", std::string(note.status().message())));
    return nullptr;
  }
  WithdrawEarlierNotes(folder, store.folder());
  return std::make_unique<RunKnowledge>(store, *std::move(note), std::move(warn));
}

}  // namespace landrace
