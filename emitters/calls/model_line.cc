#include "emitters/calls/model_line.h"

#include <algorithm>
#include <climits>

#include "llm/http.h"

namespace landrace {

ModelLine::ModelLine(proto::ModelSettings settings, std::unique_ptr<ChatModel> model,
                     double patience)
    : settings_(std::move(settings)),
      model_(std::move(model)),
      outlasts_(!model_->PlaceOf("any").empty()),
      patience_(patience),
      context_tokens_(settings_.context_tokens()) {}

int ModelLine::OutputTokens(const CallLog& log, int prompt_tokens) const {
  constexpr int kDefaultOutput = 16384;
  int output = settings_.max_output_tokens() > 0 ? settings_.max_output_tokens() : kDefaultOutput;
  const int learned = log.RecordOf(settings_).output_tokens;
  if (learned > 0) output = std::min(output, learned);
  if (context_tokens_ == 0) return output;
  return std::min(output, std::max({context_tokens_ - prompt_tokens, context_tokens_ / 8, 1}));
}

int ModelLine::PromptTokens(const CallLog& log) const {
  const int most = prompt_tokens_ > 0 ? prompt_tokens_ : INT_MAX;
  if (context_tokens_ == 0) return most;
  return std::min(most, context_tokens_ - std::min(OutputTokens(log, 0), context_tokens_ / 3));
}

bool ModelLine::Shrink(const CallLog& log, int context_tokens, int prompt_tokens, int sent_output) {
  if (context_tokens > 0) context_tokens_ = context_tokens;
  if (prompt_tokens < context_tokens_ && OutputTokens(log, prompt_tokens) < sent_output)
    return true;
  prompt_tokens_ = std::min(PromptTokens(log), std::max(prompt_tokens * 3 / 4, 1));
  return false;
}

bool ModelLine::Ready(double now, int in_flight) const {
  return !failing() || (in_flight == 0 && now >= next_try_);
}

void ModelLine::Fail(double now, double asked_seconds, double jitter) {
  // A server that never answered is more likely to be missing than to be busy.
  constexpr double kFirstPatience = 30;
  constexpr double kLaterPatience = 300;
  constexpr double kWaitWhenDown = 15;
  constexpr double kLongestAsked = 3600;
  if (!failing()) failing_since_ = next_try_ = now;
  if (now >= next_try_) ++failures_;  // Attempts that left together fail as one.
  seen_alive_ |= asked_seconds > 0;
  const double patience = patience_ > 0 ? patience_ : seen_alive_ ? kLaterPatience : kFirstPatience;
  const double left = failing_since_ + patience - now;
  double wait = left > 0 ? std::min(BackOffSeconds(failures_ - 1, jitter), left) : kWaitWhenDown;
  if (asked_seconds > 0) wait = std::min(asked_seconds, kLongestAsked);
  down_ = left <= 0 || wait > left;
  next_try_ = std::max(next_try_, now + wait);
}

void ModelLine::Succeed() {
  failures_ = 0;
  down_ = false;
  seen_alive_ = true;
}

}  // namespace landrace
