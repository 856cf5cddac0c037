#include "emitters/calls/call_log.h"

#include <fmt/format.h>

#include <cmath>

namespace landrace {

absl::StatusOr<CallLog> CallLog::Read(const Store& store) {
  CallLog log;
  for (const uint64_t event : store.state().Journal(kCallJournal)) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(event));
    proto::LlmEntry entry;
    if (!entry.ParseFromString(bytes) || entry.asked().task() < 0 ||
        entry.asked().task() >= std::ssize(store.state().tasks())) {
      return absl::DataLossError(fmt::format("event {} is no entry of a call", event));
    }
    LR_RETURN_IF_ERROR(log.Apply(entry));
  }
  return log;
}

absl::Status CallLog::Apply(const proto::LlmEntry& entry) {
  const int64_t id = entry.call();
  const bool known = id >= 1 && id <= std::ssize(calls_);
  if (entry.has_asked() && id == std::ssize(calls_) + 1) {
    calls_.push_back({.id = id, .asked = entry.asked(), .asked_ms = entry.unix_ms()});
    open_.insert(id);
  } else if (entry.has_sent() && open_.contains(id) && !at(id).in_flight) {
    AddAttempt(calls_[id - 1], entry);
  } else if (entry.has_ended() && known && at(id).in_flight) {
    AddEnd(calls_[id - 1], entry);
  } else if (entry.has_settled() && unsettled_.erase(id) > 0) {
    CallRecord& call = calls_[id - 1];
    call.settled = true;
    call.settlement = entry.settled();
    if (call.settlement.candidate() != 0) {
      unjudged_.insert(id);
    } else if (call.asked.purpose() == "kernel") {
      AddGain(call, 0);
    }
  } else if (entry.has_gain() && unjudged_.erase(id) > 0) {
    AddGain(at(id), entry.gain());
  } else if (entry.kind_case() != proto::LlmEntry::KIND_NOT_SET) {
    return absl::DataLossError(fmt::format("an entry of call {} is out of order", id));
  }
  return absl::OkStatus();
}

void CallLog::AddAttempt(CallRecord& call, const proto::LlmEntry& entry) {
  call.sent = entry.sent();
  call.sent_ms = entry.unix_ms();
  call.in_flight = true;
  ++call.attempts;
  ModelRecord& model = models_[call.sent.model()];
  if (model.url == call.sent.url()) return;
  model.url = call.sent.url();
  model.quirks.clear();
  model.output_tokens = 0;
  model.has_replied = false;
}

void CallLog::AddEnd(CallRecord& call, const proto::LlmEntry& entry) {
  const proto::LlmEnded& ended = call.ended = entry.ended();
  call.in_flight = false;
  call.seconds = static_cast<double>(entry.unix_ms() - call.sent_ms) / 1000;
  ModelRecord& model = models_[call.sent.model()];
  for (proto::LlmCost* sum : {&call.cost, &model.cost, &task_costs_[call.asked.task()], &cost_}) {
    AddCost(ended.cost(), *sum);
  }
  if (!ended.quirk().empty()) model.quirks.insert(ended.quirk());
  if (ended.output_tokens() > 0) model.output_tokens = ended.output_tokens();
  if (ended.kind() == proto::LlmEnded::KIND_REPLY ||
      ended.kind() == proto::LlmEnded::KIND_CUT_OFF) {
    model.has_replied = true;
    model.trouble.clear();
  } else if (ended.trouble()) {
    model.trouble = ended.detail();
  }
  // Adaptations that never led to a reply may have been wrong guesses.
  if (ended.fatal() && !model.has_replied) {
    model.quirks.clear();
    model.output_tokens = 0;
  }
  if (ended.kind() == proto::LlmEnded::KIND_AGAIN) return;
  call.over = true;
  open_.erase(call.id);
  unsettled_.insert(call.id);
}

void CallLog::AddGain(const CallRecord& call, double gain) {
  // A free model still takes time.
  constexpr double kLeastCents = 0.01;
  ModelRecord& model = models_[call.sent.model()];
  ++model.judged;
  model.gain += gain;
  per_call_.Reward(call.sent.model(), gain, 1);
  if (call.cost.unpriced() == 0) {
    per_dollar_.Reward(call.sent.model(), gain, 100 * call.cost.usd() + kLeastCents);
  }
}

const ModelRecord& CallLog::RecordOf(const proto::ModelSettings& model) const {
  static const ModelRecord unknown;
  const auto found = models_.find(model.name());
  return found != models_.end() && found->second.url == model.url() ? found->second : unknown;
}

double CallLog::Weight(const std::string& model) const {
  const auto found = models_.find(model);
  const bool priced = found != models_.end() && found->second.cost.unpriced() == 0;
  const double by_call = per_call_.Advantage(model);
  return priced ? std::sqrt(by_call * per_dollar_.Advantage(model)) : by_call;
}

std::string AdaptationText(const std::string& quirk, int output_tokens) {
  if (quirk.empty()) return fmt::format("requests now ask for at most {} tokens", output_tokens);
  if (quirk == "max_tokens") return "requests now give 'max_tokens' by its other name";
  if (quirk == "system") return "requests now have no system message";
  return fmt::format("requests now leave out '{}'", quirk);
}

void AddCost(const proto::LlmCost& cost, proto::LlmCost& sum) {
  sum.set_calls(sum.calls() + cost.calls());
  sum.set_input_tokens(sum.input_tokens() + cost.input_tokens());
  sum.set_cached_tokens(sum.cached_tokens() + cost.cached_tokens());
  sum.set_output_tokens(sum.output_tokens() + cost.output_tokens());
  sum.set_usd(sum.usd() + cost.usd());
  sum.set_unpriced(sum.unpriced() + cost.unpriced());
  sum.set_estimated(sum.estimated() + cost.estimated());
}

absl::StatusOr<std::string> CallText(const Store& store, uint64_t event) {
  if (event == 0) return std::string();
  return store.EntryAt(event);
}

absl::StatusOr<ChatPrompt> PromptOf(const Store& store, const CallRecord& call) {
  ChatPrompt prompt;
  LR_ASSIGN_OR_RETURN(prompt.system, CallText(store, call.asked.system_event()));
  LR_ASSIGN_OR_RETURN(prompt.stable, CallText(store, call.asked.stable_event()));
  LR_ASSIGN_OR_RETURN(prompt.varying, CallText(store, call.asked.varying_event()));
  return prompt;
}

}  // namespace landrace
