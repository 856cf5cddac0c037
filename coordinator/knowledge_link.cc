#include "coordinator/knowledge_link.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "knowledge/runs.h"
#include "knowledge/vector_index.h"

namespace landrace {
namespace {

constexpr std::chrono::seconds kWriterPatience(1);
constexpr std::chrono::seconds kAdvicePatience(3);
constexpr std::chrono::seconds kFirstPost(5);

}  // namespace

std::unique_ptr<KnowledgeLink> KnowledgeLink::Open(const Store& store, Warn warn) {
  const std::string& folder = store.state().settings().knowledge();
  if (folder.empty()) return nullptr;
  const absl::Status made = MakeKnowledgeFolder(folder);
  absl::StatusOr<RunNote> note =
      made.ok() ? RunNote::Leave(folder, std::filesystem::absolute(store.folder())) : made;
  if (note.ok()) return std::make_unique<KnowledgeLink>(store, *std::move(note), std::move(warn));
  warn(fmt::format("{}; going on without one", std::string(note.status().message())));
  return nullptr;
}

KnowledgeLink::KnowledgeLink(const Store& store, RunNote note, Warn warn)
    : store_(store),
      settings_(store.state().settings()),
      note_(std::move(note)),
      warn_(std::move(warn)) {
  for (int task = 0; task < std::ssize(store.state().tasks()); ++task) Post(task);
  writer_ = std::thread(&KnowledgeLink::WriteInBackground, this);
}

KnowledgeLink::~KnowledgeLink() { StopWriter(); }

void KnowledgeLink::StopWriter() {
  if (!writer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  writer_.join();
}

void KnowledgeLink::BeginTask() {
  advice_.reset();
  began_ = std::chrono::steady_clock::now();
  next_post_ = began_ + kFirstPost;
}

const Advice& KnowledgeLink::Advise(const Task& task, const proto::Device& device) {
  if (advice_) return *advice_;
  {
    // The task before this one may be the most like it.
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kAdvicePatience, [&] { return !due_ && !writing_; });
  }
  absl::StatusOr<Advice> advice = ReadAdvice(settings_.knowledge(), task, device);
  if (!advice.ok()) warn_(std::string(advice.status().message()) + "; going on without its advice");
  advice_ = std::move(advice).value_or(Advice());
  if (settings_.one_kernel()) {
    advice_->past.clear();
    std::erase_if(advice_->recipes,
                  [](const RecalledRecipe& recalled) { return recalled.recipe.params().empty(); });
  }
  return *advice_;
}

void KnowledgeLink::Post(int task) {
  const TaskState& state = store_.state().tasks()[task];
  if (state.evaluations() == 0) return;
  const std::lock_guard lock(mutex_);
  outbox_.insert_or_assign(task, state);
  due_ = true;
  changed_.notify_all();
}

// The gaps grow with the search, so all of its postings together cost a few times the last one.
void KnowledgeLink::Tend(int task) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_post_) return;
  next_post_ = now + (now - began_);
  Post(task);
}

// What it could not write stays in the outbox.
absl::Status KnowledgeLink::Write(Outbox& outbox, std::chrono::milliseconds patience) const {
  if (outbox.empty()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(settings_.knowledge(), patience));
  for (auto next = outbox.begin(); next != outbox.end(); next = outbox.erase(next)) {
    LR_RETURN_IF_ERROR(
        LearnFromTask(*records, store_, settings_.run_id(), next->first, next->second));
  }
  return OpenWorkloadIndex(*records).status();
}

void KnowledgeLink::WriteInBackground() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return due_ || stopping_; });
    if (stopping_) return;
    due_ = false;
    writing_ = true;
    Outbox outbox = std::exchange(outbox_, {});
    lock.unlock();
    // Whatever fails here is tried again, and Finish reports it.
    Write(outbox, kWriterPatience).IgnoreError();
    LearnFromAbandonedRuns(settings_.knowledge(), kWriterPatience).IgnoreError();
    lock.lock();
    outbox_.merge(outbox);
    writing_ = false;
    changed_.notify_all();
  }
}

void KnowledgeLink::Finish(std::chrono::milliseconds patience) {
  StopWriter();
  const absl::Status status = Write(outbox_, patience);
  if (status.ok()) return note_.Withdraw();
  warn_(fmt::format("{}; the knowledge base will take this run's lessons from {} when it can",
                    std::string(status.message()), store_.folder().string()));
}

}  // namespace landrace
