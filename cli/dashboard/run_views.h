// A run as the page's documents. Wherever `show --json` has a figure, they hold that very JSON.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "archive/store.h"
#include "cli/flags/grammar.h"
#include "dashboard/history.h"
#include "dashboard/insight_reader.h"
#include "emitters/calls/call_log.h"

namespace landrace {

// For the base that --knowledge names, or else the run's own. Null for none.
std::unique_ptr<InsightReader> ReaderOfKnowledge(const Flag& flag, const Store& store);

// For one thread at a time.
class RunViews {
 public:
  // Both outlive it. The reader may be null.
  RunViews(const Store& store, InsightReader* knowledge) : store_(store), knowledge_(knowledge) {}

  // The keys are "run", "ledger", "llm", "task/TASK", "elites/TASK", "candidate/TASK/ID",
  // "call/ID", "knowledge/TASK" and "advice/ID". Any other gives NotFound.
  absl::StatusOr<std::string> Document(const std::string& key);
  // Worked out once for each task, as it unpacks every candidate.
  const TaskHistory& History(int64_t task);

 private:
  std::string LedgerDocument();
  absl::StatusOr<const CallLog*> Calls();
  absl::StatusOr<std::string> LlmDocument();
  absl::StatusOr<std::string> CandidateDocument(const TaskState& task, int64_t id) const;
  absl::StatusOr<std::string> KnowledgeDocument(const TaskState& task) const;
  std::string AdviceDocument(const std::string& id) const;

  const Store& store_;
  InsightReader* const knowledge_;
  std::optional<CallLog> calls_;
  std::map<int64_t, TaskHistory> histories_;
};

// The document "site". `campaigns` is given for the folder of `serve`.
std::string SiteDocument(const std::filesystem::path& folder,
                         const std::optional<std::vector<std::string>>& campaigns);

}  // namespace landrace
