#include "dashboard/documents.h"

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "archive/fitness.h"
#include "coordinator/best_file.h"
#include "prompts/pool.h"

namespace landrace {
namespace {

using PageJson = nlohmann::json;

std::string DumpPageJson(const PageJson& json) {
  return json.dump(-1, ' ', false, PageJson::error_handler_t::replace);
}

PageJson AccountsJson(const ArmAccounts& accounts) {
  PageJson list = PageJson::array();
  for (const auto& [arm, account] : accounts) {
    list.push_back({{"arm", arm},
                    {"tried", account.tried},
                    {"correct", account.correct},
                    {"elites", account.elites},
                    {"records", account.records},
                    {"gain", account.gain},
                    {"emit_seconds", account.emit_seconds},
                    {"compile_seconds", account.compile_seconds},
                    {"device_seconds", account.device_seconds}});
  }
  return list;
}

// Candidate 1 first. `arm` and `verdict` are places in `arms` and `verdicts`; a time of 0 is none.
PageJson ColumnsJson(const TaskState& state) {
  PageJson::array_t parents, arms, verdicts, times, speedups, arm_names, verdict_names;
  std::map<std::string, size_t> places;
  for (const proto::Candidate& candidate : state.candidates()) {
    const auto [arm, is_new] =
        places.try_emplace(ArmName(candidate.emitter(), candidate.arm()), places.size());
    if (is_new) arm_names.emplace_back(arm->first);
    parents.emplace_back(candidate.parent());
    arms.emplace_back(arm->second);
    verdicts.emplace_back(static_cast<int>(candidate.verdict()));
    times.emplace_back(candidate.search().timing().ms());
    speedups.emplace_back(Fitness(candidate.search()));
  }
  for (int verdict = 0; verdict <= proto::Verdict_MAX; ++verdict) {
    verdict_names.emplace_back(proto::Verdict_Name(verdict));
  }
  PageJson json;
  json["parent"] = std::move(parents);
  json["arm"] = std::move(arms);
  json["verdict"] = std::move(verdicts);
  json["ms"] = std::move(times);
  json["speedup"] = std::move(speedups);
  json["arms"] = std::move(arm_names);
  json["verdicts"] = std::move(verdict_names);
  return json;
}

}  // namespace

absl::StatusOr<std::string> HistoryJson(const Store& store, const TaskState& state,
                                        const TaskHistory& history) {
  PageJson json = {{"accounts", AccountsJson(history.accounts)},
                   {"anchor", state.binding().baseline()},
                   {"records", PageJson::array()}};
  json["columns"] = ColumnsJson(state);
  json["order"] = history.order;
  for (const int64_t id : history.records) {
    LR_ASSIGN_OR_RETURN(const proto::Event event, store.EventAt(state.Find(id)->search().event()));
    json["records"].push_back({{"id", id}, {"search_seconds", event.search_seconds()}});
  }
  for (const Axis& axis : state.archive().descriptors().axes())
    json["levels"].push_back(axis.levels);
  if (state.Best() != nullptr) {
    LR_ASSIGN_OR_RETURN(const proto::Proposal best, store.ProposalOf(*state.Best()));
    LR_ASSIGN_OR_RETURN(json["best_text"], BestFileText(best.kernel()));
  }
  return DumpPageJson(json);
}

std::string LedgerJson(const ArmAccounts& accounts) { return DumpPageJson(AccountsJson(accounts)); }

absl::StatusOr<std::string> SourceJson(const Store& store, const proto::Candidate& candidate) {
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(candidate));
  PageJson json = {{"source", proposal.kernel().source()},
                   {"idea", proposal.idea()},
                   {"call", proposal.call()},
                   {"prompt", proposal.prompt()},
                   {"second_parent", proposal.second_parent()},
                   {"carried", candidate.carried()}};
  json["advice"] = std::vector(proposal.advice().begin(), proposal.advice().end());
  return DumpPageJson(json);
}

absl::StatusOr<std::string> PromptsOfCallsJson(const Store& store) {
  PageJson json = PageJson::object();
  for (const uint64_t event : store.state().Journal(kPromptJournal)) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(event));
    proto::PromptEntry entry;
    if (!entry.ParseFromString(bytes)) return absl::DataLossError("a prompt's entry is damaged");
    if (entry.has_child()) json[std::to_string(entry.child().call())] = entry.child().prompt();
  }
  return DumpPageJson(json);
}

std::string MessageJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = true;
  std::string text;
  return google::protobuf::util::MessageToJsonString(message, &text, options).ok() ? text : "null";
}

std::string StringJson(const std::string& text) { return DumpPageJson(text); }

std::string StringsJson(const std::vector<std::string>& texts) { return DumpPageJson(texts); }

std::string ObjectJson(const std::vector<std::pair<std::string, std::string>>& members) {
  std::string json = "{";
  for (const auto& [name, value] : members) {
    json += (json.size() > 1 ? "," : "") + StringJson(name) + ":";
    json += value;
  }
  return json + "}";
}

}  // namespace landrace
