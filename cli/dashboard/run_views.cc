#include "cli/dashboard/run_views.h"

#include <fmt/format.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/kb/kb_report.h"
#include "cli/reports/call_report.h"
#include "cli/reports/json.h"
#include "dashboard/documents.h"
#include "prompts/pool_report.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::Status NoSuchDocument() { return absl::NotFoundError("this run has no such thing"); }

absl::StatusOr<int64_t> NumberInKey(const std::string& text, int64_t least, int64_t most) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < least || number > most) return NoSuchDocument();
  return number;
}

std::string InsightsJson(const proto::QueryReply& reply) {
  return FindingsReport(reply, /*pitfalls=*/false, /*json=*/true);
}

// A knowledge base that cannot be read spoils only its own part of the page.
std::string UnreadableJson(const absl::Status& status) {
  return ObjectJson({{"error", StringJson(std::string(status.message()))}});
}

}  // namespace

std::unique_ptr<InsightReader> ReaderOfKnowledge(const Flag& flag, const Store& store) {
  const std::string folder = flag.value_or(store.state().settings().knowledge());
  return folder.empty() || flag == "none" ? nullptr : std::make_unique<InsightReader>(folder);
}

absl::StatusOr<std::string> RunViews::Document(const std::string& key) {
  if (key == "run") return RunJson(store_, /*candidates=*/false, /*elites=*/false);
  if (key == "ledger") return LedgerDocument();
  if (key == "llm") return LlmDocument();
  const std::vector<std::string> parts = absl::StrSplit(key, '/');
  const std::string& kind = parts[0];
  if (parts.size() != (kind == "candidate" ? 3 : 2)) return NoSuchDocument();
  if (kind == "advice") return AdviceDocument(parts[1]);
  if (kind == "call") {
    LR_ASSIGN_OR_RETURN(const CallLog* log, Calls());
    LR_ASSIGN_OR_RETURN(const int64_t id, NumberInKey(parts[1], 1, std::ssize(log->calls())));
    return WholeCallJson(store_, *log, id);
  }
  const std::vector<TaskState>& tasks = store_.state().tasks();
  LR_ASSIGN_OR_RETURN(const int64_t index, NumberInKey(parts[1], 0, std::ssize(tasks) - 1));
  const TaskState& task = tasks[index];
  if (kind == "task") return HistoryJson(store_, task, History(index));
  if (kind == "elites") return EliteListJson(task);
  if (kind == "knowledge") return KnowledgeDocument(task);
  if (kind != "candidate") return NoSuchDocument();
  LR_ASSIGN_OR_RETURN(const int64_t id, NumberInKey(parts[2], 1, task.candidates().size()));
  return CandidateDocument(task, id);
}

const TaskHistory& RunViews::History(int64_t task) {
  if (!histories_.contains(task)) histories_.emplace(task, HistoryOf(store_.state().tasks()[task]));
  return histories_.at(task);
}

std::string RunViews::LedgerDocument() {
  ArmAccounts accounts;
  for (int64_t task = 0; task < std::ssize(store_.state().tasks()); ++task) {
    for (const auto& [arm, account] : History(task).accounts) accounts[arm].Add(account);
  }
  return LedgerJson(accounts);
}

absl::StatusOr<const CallLog*> RunViews::Calls() {
  if (!calls_) {
    LR_ASSIGN_OR_RETURN(calls_, CallLog::Read(store_));
  }
  return &*calls_;
}

absl::StatusOr<std::string> RunViews::LlmDocument() {
  LR_ASSIGN_OR_RETURN(const CallLog* log, Calls());
  LR_ASSIGN_OR_RETURN(const std::string pool, PromptPoolJson(store_));
  LR_ASSIGN_OR_RETURN(const std::string prompts, PromptsOfCallsJson(store_));
  return ObjectJson(
      {{"calls", CallListJson(store_, *log)}, {"pool", pool}, {"prompt_of_call", prompts}});
}

absl::StatusOr<std::string> RunViews::CandidateDocument(const TaskState& task, int64_t id) const {
  proto::Candidate scratch;
  const proto::Candidate& candidate = task.candidates().Peek(id, scratch);
  LR_ASSIGN_OR_RETURN(const std::string shown, OneCandidateJson(store_, task, candidate));
  LR_ASSIGN_OR_RETURN(const std::string source, SourceJson(store_, candidate));
  return ObjectJson({{"shown", shown}, {"origin", source}});
}

absl::StatusOr<std::string> RunViews::KnowledgeDocument(const TaskState& task) const {
  if (knowledge_ == nullptr) return "{}";
  LR_ASSIGN_OR_RETURN(const Task definition, FromProto(task.definition().task()));
  const auto known = knowledge_->About(definition, task.binding().device().name());
  if (!known.ok()) return UnreadableJson(known.status());
  return ObjectJson({{"helped", InsightsJson(known->helped)},
                     {"pitfalls", InsightsJson(known->pitfalls)},
                     {"same_device", known->same_device ? "true" : "false"}});
}

std::string RunViews::AdviceDocument(const std::string& id) const {
  if (knowledge_ == nullptr || !IsAdviceId(id)) return "{}";
  const absl::StatusOr<FollowedAdvice> advice = knowledge_->Find(id);
  if (!advice.ok()) return UnreadableJson(advice.status());
  if (advice->recipe) {
    return ObjectJson({{"recipe", MessageJson(advice->recipe->origin())},
                       {"schedule", StringJson(advice->recipe->after())}});
  }
  proto::QueryReply reply;
  if (advice->insight) *reply.add_insights() = *advice->insight;
  return InsightsJson(reply);
}

std::string SiteDocument(const std::filesystem::path& folder,
                         const std::optional<std::vector<std::string>>& campaigns) {
  std::error_code ignored;
  const std::string name = std::filesystem::weakly_canonical(folder, ignored).filename();
  return ObjectJson({{"name", StringJson(name)},
                     {"folder", StringJson(folder.string())},
                     {"campaigns", campaigns ? StringsJson(*campaigns) : "null"}});
}

}  // namespace landrace
