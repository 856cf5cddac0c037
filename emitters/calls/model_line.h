// One model as this process finds it: how much it can take, and whether its server is up. Times are
// seconds on any steady clock.
#pragma once

#include <memory>
#include <optional>

#include "emitters/calls/call_log.h"
#include "llm/chat.h"

namespace landrace {

class ModelLine {
 public:
  // `patience` is 0 for the default.
  ModelLine(proto::ModelSettings settings, std::unique_ptr<ChatModel> model, double patience);

  const proto::ModelSettings& settings() const { return settings_; }
  const std::string& name() const { return settings_.name(); }
  ChatModel& model() const { return *model_; }
  bool outlasts() const { return outlasts_; }

  int OutputTokens(const CallLog& log, int prompt_tokens) const;
  int PromptTokens(const CallLog& log) const;
  // Learns from an overflow. True if the same prompt may fit with less room for the output.
  bool Shrink(const CallLog& log, int context_tokens, int prompt_tokens, int sent_output);

  // While it fails, it gets one attempt at a time.
  bool Ready(double now, int in_flight) const;
  int failures() const { return failures_; }
  bool failing() const { return failures_ > 0; }
  // It has failed for longer than patience lasts.
  bool down() const { return down_; }
  void Fail(double now, double asked_seconds, double jitter);
  void Succeed();

 private:
  proto::ModelSettings settings_;
  std::unique_ptr<ChatModel> model_;
  bool outlasts_;
  double patience_;
  int context_tokens_;  // 0 while unknown, as is the next.
  int prompt_tokens_ = 0;
  int failures_ = 0;
  double failing_since_ = 0;
  double next_try_ = 0;
  bool seen_alive_ = false;
  bool down_ = false;
};

}  // namespace landrace
