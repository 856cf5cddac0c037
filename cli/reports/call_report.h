// What reports say of a run's calls to LLMs.
#pragma once

#include <string>

#include "archive/store.h"
#include "cli/flags/invocation.h"

namespace landrace {

class CallLog;

// Both are empty for a run that has no model and has made no call.
struct LlmSummary {
  std::string lines;  // "llm: 12 calls, ...", and any trouble, with no line end after the last.
  std::string json;   // An object, for the field "llm".
};

absl::StatusOr<LlmSummary> SummarizeLlm(const Store& store);

// The fields "calls" and "call" of `show --json`.
std::string CallListJson(const Store& store, const CallLog& log);
absl::StatusOr<std::string> WholeCallJson(const Store& store, const CallLog& log, int64_t id);

// `show` with --calls, --call or --prompts.
absl::Status PrintLlmReport(const Store& store, const ReportFlags& flags);

}  // namespace landrace
