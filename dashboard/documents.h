// The JSON that the page needs beyond what `show --json` has. Scripts should not rely on it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "archive/store.h"
#include "dashboard/history.h"

namespace landrace {

// Every candidate's figures as columns, their order, the records, the accounts of the arms, the
// axes' levels and the text of the best file.
absl::StatusOr<std::string> HistoryJson(const Store& store, const TaskState& state,
                                        const TaskHistory& history);
std::string LedgerJson(const ArmAccounts& accounts);
// A candidate's source, and the call, prompt and advice behind it.
absl::StatusOr<std::string> SourceJson(const Store& store, const proto::Candidate& candidate);
// For each call that asked for a kernel and has been scored, the evolved prompt that it had.
absl::StatusOr<std::string> PromptsOfCallsJson(const Store& store);

// With the fields' own names, and 64-bit integers as strings.
std::string MessageJson(const google::protobuf::Message& message);
std::string StringJson(const std::string& text);
std::string StringsJson(const std::vector<std::string>& texts);
// The values are JSON already.
std::string ObjectJson(const std::vector<std::pair<std::string, std::string>>& members);

}  // namespace landrace
