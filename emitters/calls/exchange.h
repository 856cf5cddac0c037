// Carries a run's calls to its models and back, and logs each step. It decides where and when a
// call goes, and not whether one is asked.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "archive/draw.h"
#include "emitters/calls/call_log.h"
#include "emitters/calls/llm_link.h"
#include "emitters/calls/model_line.h"

namespace landrace {

class CallExchange {
 public:
  CallExchange(Store& store, CallLog log, std::vector<ModelLine> lines, LlmLink::Teller tell);
  CallExchange(const CallExchange&) = delete;
  CallExchange& operator=(const CallExchange&) = delete;
  ~CallExchange();

  // Picks up the requests that outlasted the last process, and writes off its other attempts.
  absl::Status Recover();
  // Logs and commits the ends of attempts.
  absl::Status Receive();
  // Starts the calls that can go.
  absl::Status Send();

  absl::Status Log(int64_t call, proto::LlmEntry entry);
  // Gives its event. With `shared`, a text that this process has logged is not logged again.
  absl::StatusOr<uint64_t> LogText(const std::string& text, bool shared = false);
  void TellOnce(const std::string& line);

  const CallLog& log() const { return log_; }
  const std::vector<ModelLine>& lines() const { return lines_; }
  // A stopped task's calls are kept for a resume.
  bool IsWanted(const CallRecord& call) const;
  // The flag of the cap that would keep the call back even with nothing in flight, or empty.
  std::string BarringCap(const CallRecord& call) const;
  // Whether every model is down, but for any that the caps cannot pay for.
  bool AllAreDown() const;
  // Of a call in flight.
  const ModelLine& LineOf(int64_t call) const { return *flights_.at(call).line; }
  // Since a call last left or came back; 0 while an answer is arriving.
  double QuietSeconds() const;

 private:
  struct Flight {
    ModelLine* line = nullptr;
    std::unique_ptr<ChatAttempt> attempt;
    int output_tokens = 0;
    std::set<std::string> quirks;
  };

  int OutputFor(const CallRecord& call, const ModelLine& line, bool in_flight) const;
  ModelLine* ChooseLine(const CallRecord& call);
  absl::Status Start(const CallRecord& call, ModelLine& line, int output_tokens);
  absl::Status End(const CallRecord& call, const Flight& flight, const ChatResult& result);
  proto::LlmEnded::Kind Judge(const CallRecord& call, const Flight& flight,
                              const ChatResult& result);
  absl::Status WriteOff(const CallRecord& call, const std::string& why);

  Store& store_;
  CallLog log_;
  std::vector<ModelLine> lines_;
  const LlmLink::Teller tell_;
  std::map<int64_t, Flight> flights_;
  std::unordered_map<uint64_t, uint64_t> shared_texts_;  // From hashes to events.
  std::set<std::string> told_;
  Rng rng_;
  double last_news_;
  absl::Status fatal_;
  std::string refused_model_;
  proto::LlmEnded::Kind refused_fate_ = proto::LlmEnded::KIND_AGAIN;  // Of that model's calls.
};

}  // namespace landrace
