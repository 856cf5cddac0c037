#include "emitters/calls/caps.h"

#include <algorithm>

namespace landrace {
namespace {

struct CapKind {
  const char* flag;
  double cap;
  double (*of)(const proto::LlmCost&);
};

std::vector<CapKind> CapsOf(const proto::LlmSettings& caps) {
  using Cost = proto::LlmCost;
  std::vector<CapKind> kinds;
  if (caps.has_max_calls()) {
    kinds.push_back({"--max-calls", static_cast<double>(caps.max_calls()),
                     [](const Cost& cost) { return static_cast<double>(cost.calls()); }});
  }
  if (caps.has_max_tokens()) {
    kinds.push_back({"--max-tokens", static_cast<double>(caps.max_tokens()), [](const Cost& cost) {
                       return static_cast<double>(cost.input_tokens() + cost.output_tokens());
                     }});
  }
  if (caps.has_max_usd()) {
    kinds.push_back({"--max-usd", caps.max_usd(), [](const Cost& cost) { return cost.usd(); }});
  }
  return kinds;
}

bool IsReserved(const RunState& run, const CallRecord& call, bool in_flight) {
  return call.in_flight &&
         (in_flight || (!call.sent.place().empty() && run.tasks()[call.asked.task()].stopped()));
}

}  // namespace

proto::LlmCost CostOf(const proto::ModelSettings& model, const TokenUsage& usage, bool estimated) {
  constexpr double kCacheWriteFactor = 1.25;
  proto::LlmCost cost;
  cost.set_calls(1);
  cost.set_input_tokens(usage.input);
  cost.set_cached_tokens(usage.cache_read);
  cost.set_output_tokens(usage.output);
  cost.set_estimated(estimated ? 1 : 0);
  cost.set_unpriced(model.has_input_usd() && model.has_output_usd() ? 0 : 1);
  const auto millions = [](int64_t tokens) { return static_cast<double>(tokens) / 1e6; };
  const double cached = model.has_cached_input_usd() ? model.cached_input_usd() : model.input_usd();
  cost.set_usd(millions(usage.input - usage.cache_read - usage.cache_written) * model.input_usd() +
               millions(usage.cache_written) * model.input_usd() * kCacheWriteFactor +
               millions(usage.cache_read) * cached + millions(usage.output) * model.output_usd());
  return cost;
}

proto::LlmCost WorstCost(const proto::ModelSettings& model, int64_t prompt_bytes,
                         int output_tokens) {
  constexpr int kTemplateTokens = 100;
  const int64_t input = prompt_bytes + kTemplateTokens;
  return CostOf(model, {.input = input, .cache_written = input, .output = output_tokens}, true);
}

std::string PassedCap(const proto::LlmSettings& caps, const proto::LlmCost& cost) {
  for (const CapKind& kind : CapsOf(caps)) {
    if (kind.of(cost) > kind.cap) return kind.flag;
  }
  return "";
}

proto::LlmCost RunCost(const RunState& run, const CallLog& log, bool in_flight) {
  proto::LlmCost cost = log.cost();
  for (const int64_t id : log.open()) {
    if (IsReserved(run, log.at(id), in_flight)) AddCost(log.at(id).sent.most(), cost);
  }
  return cost;
}

int AffordableOutput(const proto::LlmSettings& caps, const proto::LlmCost& used,
                     const proto::ModelSettings& model, int64_t prompt_bytes, int wanted) {
  constexpr int kUsefulOutput = 2048;
  const int least = std::min(wanted, kUsefulOutput);
  for (int output = wanted;; output = std::max(least, output * 7 / 8)) {
    proto::LlmCost sum = used;
    AddCost(WorstCost(model, prompt_bytes, output), sum);
    if (PassedCap(caps, sum).empty()) return output;
    if (output == least) return 0;
  }
}

std::string SpentShare(const RunState& run, const CallLog& log, int task, bool in_flight) {
  const std::vector<CapKind> kinds = CapsOf(run.settings().llm());
  const std::vector<TaskState>& tasks = run.tasks();
  if (kinds.empty() || tasks[task].stopped()) return "";
  proto::LlmCost own, gone;
  const auto add = [&](int index, const proto::LlmCost& cost) {
    if (index == task) AddCost(cost, own);
    if (tasks[index].stopped()) AddCost(cost, gone);
  };
  for (const auto& [index, cost] : log.task_costs()) add(index, cost);
  for (const int64_t id : log.open()) {
    if (IsReserved(run, log.at(id), in_flight))
      add(log.at(id).asked.task(), log.at(id).sent.most());
  }
  const auto sharers = std::count_if(tasks.begin(), tasks.end(),
                                     [](const TaskState& state) { return !state.stopped(); });
  for (const CapKind& kind : kinds) {
    const double share = (kind.cap - kind.of(gone)) / static_cast<double>(sharers);
    if (kind.of(own) > 0 && kind.of(own) >= share) return kind.flag;
  }
  return "";
}

}  // namespace landrace
