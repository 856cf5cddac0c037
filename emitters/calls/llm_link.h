// A run's calls to its models: sends them, keeps them within the caps, and stores them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "archive/store.h"
#include "llm/chat.h"
#include "task/status.h"

namespace landrace {

enum class CallPurpose { kKernel, kEvolution, kReflection };

struct LlmQuestion {
  int task = 0;
  CallPurpose purpose = CallPurpose::kKernel;
  ChatPrompt prompt;
  std::string context;  // The asker's own bytes, which come back with the reply.
  std::string label;    // A word or two for lists: "repair".
};

struct LlmReply {
  enum class Kind {
    kWhole,
    kCutOff,  // Its end is missing, so it must not become a kernel or a prompt.
    kFailed,  // There is no text: the prompt was too long or was declined.
  };

  int64_t call = 0;
  Kind kind = Kind::kWhole;
  std::string text;    // Valid UTF-8, without the reasoning. It can be empty.
  std::string detail;  // Why it is not whole.
  std::string model;
  std::string context;
};

// One for a run, used on the campaign's thread, which it never blocks. Every call that is asked
// gets one reply, however many attempts, crashes and resumes that takes.
class LlmLink {
 public:
  using Teller = std::function<void(const std::string&)>;
  using ModelMaker =
      std::function<absl::StatusOr<std::unique_ptr<ChatModel>>(const proto::ModelSettings&)>;

  // Null if the settings name no model. `tell` gets whole lines for the user. `make` replaces the
  // real providers. Destroying the link cancels what is in flight, and logs that.
  static absl::StatusOr<std::unique_ptr<LlmLink>> Open(Store& store, Teller tell,
                                                       const ModelMaker& make = nullptr);
  virtual ~LlmLink() = default;

  // For the campaign's loop.

  // Logs and commits the replies that have arrived, and sends what is due. An error ends the run.
  virtual absl::Status Tend() = 0;
  // For when the run does nothing but wait for models. Once patience is over, it gives Unavailable
  // for servers that are down, or DeadlineExceeded, with the files, for a `dir:` that is silent.
  virtual absl::Status CheckPatience() const = 0;
  // Whether replies that are being paid for have yet to arrive. A run tends until there are none.
  virtual bool Draining() const = 0;

  // For those who ask.

  virtual Store& store() const = 0;                // For journals of their own.
  virtual void Tell(const std::string& line) = 0;  // Each line only once.

  enum class Room {
    kNow,
    kLater,  // Enough calls are in flight, or the servers are down.
    kNever,  // A cap is reached, or the models are given up. It can change, so do not keep it.
  };
  virtual Room RoomFor(int task, CallPurpose purpose) = 0;
  // The most that a prompt may have, by EstimateTokens. It falls when a model's context overflows.
  virtual int PromptTokens() const = 0;
  // After RoomFor gave kNow. Gives the call's number.
  virtual absl::StatusOr<int64_t> Ask(const LlmQuestion& question) = 0;
  // The calls that are worth waiting for, and have no reply yet.
  virtual int InFlight(int task, CallPurpose purpose) const = 0;
  // The task's replies for kernels that are here, or on their way from a server that works.
  virtual int Owed(int task) const = 0;
  // The replies that are not settled, oldest first, also from before a crash. Cheap if none.
  virtual absl::StatusOr<std::vector<LlmReply>> Replies(int task, CallPurpose purpose) = 0;

  // Says in a line what came of a reply. One that becomes a kernel needs no settling: a logged
  // proposal of the emitter "llm" settles the call that it names, and its result rewards the model.
  // Any other effect should be logged first and with the call's number, so that a reply which comes
  // again after a crash can be known. Settling twice does nothing.
  virtual absl::Status Settle(int64_t call, const std::string& outcome) = 0;
};

// InvalidArgument for a key that is missing, or that the user has not allowed to go to its URL.
absl::Status CheckModels(const proto::LlmSettings& settings);

// The environment variables that can hold keys, which no child process may inherit.
std::vector<std::string> KeyVariables(const proto::LlmSettings& settings);

}  // namespace landrace
