// A run's calls to LLMs, as a pure fold over its journal "llm".
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "archive/bandit.h"
#include "archive/store.h"
#include "llm/chat.h"
#include "proto/llm.pb.h"
#include "task/status.h"

namespace landrace {

constexpr const char* kCallJournal = "llm";

struct CallRecord {
  int64_t id = 0;
  proto::LlmAsked asked;
  int64_t asked_ms = 0;
  proto::LlmSent sent;    // Its latest attempt.
  proto::LlmEnded ended;  // Of the latest attempt that has.
  proto::LlmSettled settlement;
  proto::LlmCost cost;  // Of all attempts that have ended.
  int attempts = 0;
  int64_t sent_ms = 0;
  double seconds = 0;  // Of the latest attempt that has ended.
  bool in_flight = false;
  bool over = false;  // It has its reply, or has failed for good.
  bool settled = false;
};

struct ModelRecord {
  std::string url;
  std::set<std::string> quirks;  // These three hold for that URL.
  int output_tokens = 0;
  bool has_replied = false;
  proto::LlmCost cost;
  std::string trouble;  // Why its latest attempt failed, if it did.
  int64_t judged = 0;   // Calls for kernels whose worth is known.
  double gain = 0;
};

class CallLog {
 public:
  static absl::StatusOr<CallLog> Read(const Store& store);
  // An entry that does not fit gives DataLoss, and changes nothing.
  absl::Status Apply(const proto::LlmEntry& entry);

  const std::vector<CallRecord>& calls() const { return calls_; }
  const CallRecord& at(int64_t id) const { return calls_[id - 1]; }
  const std::set<int64_t>& open() const { return open_; }  // Not over.
  const std::set<int64_t>& unsettled() const { return unsettled_; }
  const std::set<int64_t>& unjudged() const { return unjudged_; }  // Their candidates, that is.

  const std::map<std::string, ModelRecord>& models() const { return models_; }
  const ModelRecord& RecordOf(const proto::ModelSettings& model) const;
  const proto::LlmCost& cost() const { return cost_; }
  const std::map<int, proto::LlmCost>& task_costs() const { return task_costs_; }

  // A model's share of the calls, by its recent gain per call and per dollar. 1 without evidence.
  double Weight(const std::string& model) const;

 private:
  void AddAttempt(CallRecord& call, const proto::LlmEntry& entry);
  void AddEnd(CallRecord& call, const proto::LlmEntry& entry);
  void AddGain(const CallRecord& call, double gain);

  std::vector<CallRecord> calls_;
  std::set<int64_t> open_, unsettled_, unjudged_;
  std::map<std::string, ModelRecord> models_;
  std::map<int, proto::LlmCost> task_costs_;
  proto::LlmCost cost_;
  Bandit per_call_, per_dollar_;
};

// "requests now leave out 'seed'"
std::string AdaptationText(const std::string& quirk, int output_tokens);

void AddCost(const proto::LlmCost& cost, proto::LlmCost& sum);

// The text that an entry names by its event.
absl::StatusOr<std::string> CallText(const Store& store, uint64_t event);
absl::StatusOr<ChatPrompt> PromptOf(const Store& store, const CallRecord& call);

}  // namespace landrace
