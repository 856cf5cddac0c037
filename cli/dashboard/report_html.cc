#include "cli/dashboard/report_html.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/dashboard/run_views.h"
#include "cli/reports/summary.h"
#include "cli/shell/words.h"
#include "dashboard/history.h"
#include "dashboard/report_file.h"

namespace landrace {
namespace {

// A report has the figures of every candidate, and the texts of so many.
constexpr int64_t kSourcesInAReport = 5000;
constexpr int64_t kFewestSourcesOfATask = 10;
// Beside those that wrote such a candidate.
constexpr int64_t kCallsInAReport = 500;

// The most that any task may have. What small tasks leave of their shares goes to the large ones.
int64_t SourcesForEachTask(const RunState& run) {
  std::vector<int64_t> sizes;
  for (const TaskState& task : run.tasks()) sizes.push_back(task.candidates().size());
  std::sort(sizes.begin(), sizes.end());
  int64_t left = kSourcesInAReport;
  for (int64_t done = 0; done < std::ssize(sizes); left -= sizes[done++]) {
    const int64_t share = left / (std::ssize(sizes) - done);
    if (sizes[done] > share) return std::max(share, kFewestSourcesOfATask);
  }
  return kSourcesInAReport;
}

absl::StatusOr<std::string> LineForEachTask(const Store& store) {
  std::string text;
  for (const TaskState& state : store.state().tasks()) {
    LR_ASSIGN_OR_RETURN(const TaskSummary summary, Summarize(store, state));
    const std::string failure = summary.disagreement + state.finish().failure();
    std::string outcome = failure.empty() ? "no kernel yet" : "failed: " + failure;
    if (failure.empty() && summary.best) {
      const Speedup& speedup = summary.best->speedup;
      outcome = TimeText(speedup.measurement.timing().ms()) + ", " + SpeedupText(speedup);
    }
    text += fmt::format("{}: {}{}\n", summary.task.name, outcome,
                        state.finished() ? "" : "; not finished");
  }
  return Printable(text);
}

class ReportAssembly {
 public:
  ReportAssembly(const Store& store, const ReportRequest& request, const std::string& summary)
      : store_(store),
        request_(request),
        knowledge_(ReaderOfKnowledge(request.knowledge, store)),
        views_(store, knowledge_.get()),
        file_(summary) {}

  absl::StatusOr<HtmlReport> Assemble() && {
    LR_RETURN_IF_ERROR(file_.Add("site", SiteDocument(request_.folder, std::nullopt)));
    LR_RETURN_IF_ERROR(file_.Add("status", request_.status));
    for (const char* key : {"ledger", "llm", "run"}) LR_RETURN_IF_ERROR(Add(key));
    LR_RETURN_IF_ERROR(file_.EndBundle());
    const int tasks = static_cast<int>(store_.state().tasks().size());
    for (int task = 0; task < tasks; ++task) {
      for (const char* kind : {"elites", "knowledge", "task"}) {
        LR_RETURN_IF_ERROR(Add(fmt::format("{}/{}", kind, task)));
      }
    }
    LR_RETURN_IF_ERROR(file_.EndBundle());
    const int64_t share = request_.every_candidate ? INT64_MAX : SourcesForEachTask(store_.state());
    for (int task = 0; task < tasks; ++task) LR_RETURN_IF_ERROR(AddCandidates(task, share));
    LR_RETURN_IF_ERROR(AddWhatIsBehindThem());
    LR_ASSIGN_OR_RETURN(report_.html, std::move(file_).Finish());
    return std::move(report_);
  }

 private:
  absl::Status Add(const std::string& key) {
    LR_ASSIGN_OR_RETURN(const std::string json, views_.Document(key));
    return file_.Add(key, json);
  }

  absl::Status AddCandidates(int task, int64_t count) {
    const TaskState& state = store_.state().tasks()[task];
    report_.candidates += state.candidates().size();
    proto::Candidate scratch;
    for (const int64_t id : NotableCandidates(state, views_.History(task), count)) {
      LR_RETURN_IF_ERROR(Add(fmt::format("candidate/{}/{}", task, id)));
      ++report_.with_source;
      LR_ASSIGN_OR_RETURN(const proto::Proposal proposal,
                          store_.ProposalOf(state.candidates().Peek(id, scratch)));
      calls_.insert(proposal.call());
      advice_.insert(proposal.advice().begin(), proposal.advice().end());
    }
    return absl::OkStatus();
  }

  absl::Status AddWhatIsBehindThem() {
    for (const std::string& id : advice_) {
      if (IsAdviceId(id)) LR_RETURN_IF_ERROR(Add("advice/" + id));
    }
    LR_ASSIGN_OR_RETURN(const CallLog log, CallLog::Read(store_));
    for (const CallRecord& call : log.calls()) {
      if (request_.every_candidate || call.id <= kCallsInAReport || calls_.contains(call.id)) {
        LR_RETURN_IF_ERROR(Add(fmt::format("call/{}", call.id)));
      }
    }
    return absl::OkStatus();
  }

  const Store& store_;
  const ReportRequest& request_;
  const std::unique_ptr<InsightReader> knowledge_;
  RunViews views_;
  ReportFile file_;
  HtmlReport report_;
  std::set<int64_t> calls_;
  std::set<std::string> advice_;
};

}  // namespace

absl::StatusOr<HtmlReport> ReportHtml(const Store& store, const ReportRequest& request) {
  LR_ASSIGN_OR_RETURN(const std::string summary, LineForEachTask(store));
  return ReportAssembly(store, request, summary).Assemble();
}

}  // namespace landrace
