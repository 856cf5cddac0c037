// A chat model, whoever provides it. To add a provider, write its file and list it in providers.cc.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace landrace {

// In the order that the model reads them. Providers cache a prompt's start, so what changes least
// comes first.
struct ChatPrompt {
  std::string system;   // The same for all calls of a kind.
  std::string stable;   // The same for many calls of a task.
  std::string varying;  // The rest.

  std::string UserText() const { return stable + (stable.empty() ? "" : "\n\n") + varying; }
};

constexpr int kDefaultPromptTokens = 16'000;

// Somewhat more than tokenizers give for code.
inline int EstimateTokens(std::string_view text) { return static_cast<int>(text.size() / 3) + 1; }

struct ChatRequest {
  std::string name;  // Tells it from all other calls, and is the same for each attempt.
  ChatPrompt prompt;
  int max_output_tokens = 0;
  int seed = 0;
  std::set<std::string> quirks;  // As earlier results gave them.
};

struct TokenUsage {
  int64_t input = 0;
  int64_t cache_read = 0;  // These two are among the input.
  int64_t cache_written = 0;
  int64_t output = 0;  // With the reasoning.
};

// Of one attempt. No text in it holds the key.
struct ChatResult {
  enum class Kind {
    kReply,
    kCutOff,    // A reply that lacks its end.
    kDeclined,  // This prompt will get no reply, though others may.
    kRejected,  // A bad request, of which the server does not say whether the prompt is the cause.
    kOverflow,  // The prompt is too long.
    kAdapt,     // The request must change, as `quirk` or `output_tokens` says.
    kPassing,   // A later attempt may work.
    kFatal,     // None will: a wrong key, an unknown model, no credit.
  };

  Kind kind = Kind::kReply;
  std::string text;  // Without the reasoning.
  std::string reasoning;
  std::string detail;  // For the user, unless it is a whole reply.
  std::optional<TokenUsage> usage;
  bool maybe_billed = false;  // A failure that came after the model may have begun.
  bool server_erred = false;  // A passing failure of a server that is up: the prompt may cause it.
  std::string quirk;
  int context_tokens = 0;  // The model's limits, where an error names them.
  int output_tokens = 0;
  double retry_seconds = 0;  // As the server asks.
};

// An attempt in flight. Destroying it cancels it, within a fraction of a second.
class ChatAttempt {
 public:
  virtual ~ChatAttempt() = default;
  // Never blocks. Gives the result once.
  virtual std::optional<ChatResult> Poll() = 0;
  // Whether a result is about to be given.
  virtual bool Arriving() const { return false; }
};

// Outlives its attempts.
class ChatModel {
 public:
  virtual ~ChatModel() = default;

  // Never blocks.
  virtual std::unique_ptr<ChatAttempt> Start(const ChatRequest& request) = 0;
  // Where the request of this name waits, if requests outlast the process; else empty. Starting
  // such a request again picks it up, and costs nothing more.
  virtual std::string PlaceOf(const std::string& /*name*/) const { return ""; }
};

}  // namespace landrace
