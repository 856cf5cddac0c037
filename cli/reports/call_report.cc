#include "cli/reports/call_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/flags/flag_values.h"
#include "cli/reports/json.h"
#include "cli/shell/words.h"
#include "emitters/calls/call_log.h"
#include "prompts/pool_report.h"
#include "prompts/texts.h"

namespace landrace {
namespace {

using CallJson = nlohmann::ordered_json;

std::string DumpCallJson(const CallJson& json, int indent) {
  return json.dump(indent, ' ', false, CallJson::error_handler_t::replace);
}

std::string CallState(const CallRecord& call) {
  if (!call.over) return call.in_flight ? "waiting" : "queued";
  return call.ended.kind() == proto::LlmEnded::KIND_REPLY     ? "answered"
         : call.ended.kind() == proto::LlmEnded::KIND_CUT_OFF ? "cut_off"
                                                              : "failed";
}

std::string DollarText(const proto::LlmCost& cost) {
  if (cost.unpriced() == cost.calls()) return "no price";
  return fmt::format(
      "${:.{}f}{}", cost.usd(), cost.usd() < 1 ? 4 : 2,
      cost.unpriced() > 0 ? fmt::format(" ({} without a price)", cost.unpriced()) : "");
}

std::string LlmCostText(const proto::LlmCost& cost) {
  if (cost.calls() == 0) return "0 calls";
  return fmt::format(
      "{} call{}, {} tokens in{} and {} out{}, {}", cost.calls(), cost.calls() == 1 ? "" : "s",
      cost.input_tokens(),
      cost.cached_tokens() > 0 ? fmt::format(" ({} cached)", cost.cached_tokens()) : "",
      cost.output_tokens(),
      cost.estimated() > 0 ? fmt::format(" (estimated for {})", cost.estimated()) : "",
      DollarText(cost));
}

void AddCostFields(const proto::LlmCost& cost, CallJson& json) {
  json["input_tokens"] = cost.input_tokens();
  json["cached_tokens"] = cost.cached_tokens();
  json["output_tokens"] = cost.output_tokens();
  json["usd"] =
      cost.calls() > 0 && cost.unpriced() == cost.calls() ? CallJson() : CallJson(cost.usd());
  json["estimated"] = cost.estimated();
}

CallJson ModelsJson(const CallLog& log) {
  CallJson models = CallJson::array();
  for (const auto& [name, model] : log.models()) {
    CallJson json = {{"name", name}, {"calls", model.cost.calls()}};
    AddCostFields(model.cost, json);
    json["gain"] = model.gain;
    json["weight"] = log.Weight(name);
    json["adapted"] = model.quirks;
    json["trouble"] = model.trouble.empty() ? CallJson() : CallJson(model.trouble);
    models.push_back(std::move(json));
  }
  return models;
}

std::vector<std::string> WaitingFiles(const CallLog& log) {
  std::vector<std::string> files;
  for (const int64_t id : log.open()) {
    const CallRecord& call = log.at(id);
    if (call.in_flight && !call.sent.place().empty()) files.push_back(call.sent.place());
  }
  return files;
}

LlmSummary SummaryOfCalls(const CallLog& log) {
  std::string lines = "llm: " + LlmCostText(log.cost());
  for (const auto& [name, model] : log.models()) {
    if (log.models().size() > 1) lines += fmt::format("\n  {}: {}", name, LlmCostText(model.cost));
    if (!model.trouble.empty()) lines += fmt::format("\n  {} last failed: {}", name, model.trouble);
  }
  const std::vector<std::string> files = WaitingFiles(log);
  if (!files.empty())
    lines += fmt::format("\n  requests that wait for an answer: {}", files.size());
  const auto unused = std::count_if(
      log.unsettled().begin(), log.unsettled().end(),
      [&](int64_t id) { return log.at(id).ended.kind() != proto::LlmEnded::KIND_FAILED; });
  if (unused > 0) lines += fmt::format("\n  replies that are kept for a resume: {}", unused);
  CallJson json = {{"calls", log.cost().calls()}};
  AddCostFields(log.cost(), json);
  json["models"] = ModelsJson(log);
  json["waiting"] = files;
  json["unused"] = unused;
  return {lines, DumpCallJson(json, -1)};
}

const TaskState& TaskOfCall(const Store& store, const CallRecord& call) {
  return store.state().tasks()[call.asked.task()];
}

CallJson JsonOfCall(const Store& store, const CallRecord& call) {
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? CallJson() : CallJson(text);
  };
  const proto::Candidate* candidate = TaskOfCall(store, call).Find(call.settlement.candidate());
  CallJson json = {{"id", call.id},
                   {"task", TaskOfCall(store, call).definition().folder()},
                   {"purpose", call.asked.purpose()},
                   {"label", call.asked.label()},
                   {"model", text_or_null(call.sent.model())},
                   {"state", CallState(call)},
                   {"attempts", call.attempts},
                   {"seconds", call.seconds}};
  AddCostFields(call.cost, json);
  json["detail"] = text_or_null(call.ended.detail());
  json["file"] = text_or_null(call.sent.place());
  json["settled"] = call.settled;
  json["outcome"] = text_or_null(call.settlement.outcome());
  json["candidate"] = candidate != nullptr ? CallJson(candidate->id()) : CallJson();
  json["verdict"] = candidate != nullptr ? CallJson(VerdictWord(candidate->verdict())) : CallJson();
  return json;
}

CallJson JsonOfCalls(const Store& store, const CallLog& log) {
  CallJson calls = CallJson::array();
  for (const CallRecord& call : log.calls()) calls.push_back(JsonOfCall(store, call));
  return calls;
}

std::string FateOfCall(const Store& store, const CallRecord& call) {
  const std::string& outcome = call.settlement.outcome();
  if (const proto::Candidate* candidate =
          TaskOfCall(store, call).Find(call.settlement.candidate())) {
    return fmt::format("candidate {}, {}: {}", candidate->id(), VerdictWord(candidate->verdict()),
                       outcome);
  }
  if (call.settled) return outcome;
  if (call.in_flight) return call.sent.place();
  return call.ended.detail().empty() && call.over ? "not used yet" : call.ended.detail();
}

std::string CallsTable(const Store& store, const CallLog& log) {
  if (log.calls().empty()) return "this run has made no call to an LLM\n";
  std::vector<std::vector<std::string>> rows = {
      {"call", "task", "model", "for", "state", "in", "out", "cost", "outcome"}};
  for (const CallRecord& call : log.calls()) {
    rows.push_back(
        {std::to_string(call.id), TaskOfCall(store, call).definition().folder(), call.sent.model(),
         call.asked.label().empty() ? call.asked.purpose() : call.asked.label(), CallState(call),
         std::to_string(call.cost.input_tokens()), std::to_string(call.cost.output_tokens()),
         call.cost.calls() > call.cost.unpriced() ? fmt::format("${:.4f}", call.cost.usd()) : "-",
         OneLine(FateOfCall(store, call), call.in_flight ? 4096 : 120)});
  }
  return TableText(rows) + SummaryOfCalls(log).lines + "\n";
}

absl::Status AddOneCall(const Store& store, const CallLog& log, const std::string& number,
                        std::string& text, CallJson& json) {
  if (log.calls().empty()) return absl::InvalidArgumentError("this run has made no call to an LLM");
  LR_ASSIGN_OR_RETURN(const int64_t id, ReadInteger("--call", number, 1, std::ssize(log.calls())));
  const CallRecord& call = log.at(id);
  LR_ASSIGN_OR_RETURN(const ChatPrompt prompt, PromptOf(store, call));
  LR_ASSIGN_OR_RETURN(const std::string reasoning, CallText(store, call.ended.reasoning_event()));
  LR_ASSIGN_OR_RETURN(const std::string reply, CallText(store, call.ended.text_event()));
  const std::string user = prompt.UserText();
  text += fmt::format("call {}, for {}, to {}: {}{}{}\ncost: {}\noutcome: {}\n", id,
                      TaskOfCall(store, call).definition().folder(), call.sent.model(),
                      CallState(call), call.ended.detail().empty() ? "" : ": ", call.ended.detail(),
                      LlmCostText(call.cost), FateOfCall(store, call));
  json = JsonOfCall(store, call);
  for (const auto& [name, part] :
       {std::pair("system", &prompt.system), std::pair("prompt", &user),
        std::pair("reasoning", &reasoning), std::pair("reply", &reply)}) {
    json[name] = *part;
    if (!part->empty()) text += fmt::format("\n======== {} ========\n{}\n", name, *part);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LlmSummary> SummarizeLlm(const Store& store) {
  LR_ASSIGN_OR_RETURN(const CallLog log, CallLog::Read(store));
  if (log.calls().empty() && store.state().settings().llm().models().empty()) return LlmSummary();
  return SummaryOfCalls(log);
}

std::string CallListJson(const Store& store, const CallLog& log) {
  return DumpCallJson(JsonOfCalls(store, log), -1);
}

absl::StatusOr<std::string> WholeCallJson(const Store& store, const CallLog& log, int64_t id) {
  std::string text;
  CallJson json;
  LR_RETURN_IF_ERROR(AddOneCall(store, log, std::to_string(id), text, json));
  return DumpCallJson(json, -1);
}

absl::Status PrintLlmReport(const Store& store, const ReportFlags& flags) {
  LR_ASSIGN_OR_RETURN(const CallLog log, CallLog::Read(store));
  std::string text;
  CallJson json;
  if (flags.json) {
    LR_ASSIGN_OR_RETURN(const std::string run, RunJson(store, flags.candidates));
    json = CallJson::parse(run);
  }
  if (flags.calls) {
    text += CallsTable(store, log);
    json["calls"] = JsonOfCalls(store, log);
  }
  if (flags.call) LR_RETURN_IF_ERROR(AddOneCall(store, log, *flags.call, text, json["call"]));
  if (flags.prompts) {
    LR_ASSIGN_OR_RETURN(const std::string pool,
                        flags.json ? PromptPoolJson(store) : PromptPoolText(store));
    if (flags.json) json.update(CallJson::parse(pool));
    text += pool;
  }
  Print(flags.json ? DumpCallJson(json, 2) + "\n" : Printable(text));
  return absl::OkStatus();
}

}  // namespace landrace
