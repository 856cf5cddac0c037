// A fake model for tests: LlmLink::Open(store, tell, FakeModels(answer)).
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "emitters/calls/llm_link.h"

namespace landrace {

// Called at each Tend for each call in flight, until it gives a result.
using FakeAnswer =
    std::function<std::optional<ChatResult>(const std::string& model, const ChatRequest& request)>;

class FakeChatModel final : public ChatModel {
 public:
  FakeChatModel(std::string name, FakeAnswer answer)
      : name_(std::move(name)), answer_(std::move(answer)) {}

  std::unique_ptr<ChatAttempt> Start(const ChatRequest& request) override {
    return std::make_unique<Attempt>(*this, request);
  }

 private:
  struct Attempt final : ChatAttempt {
    Attempt(const FakeChatModel& by, ChatRequest asked) : model(by), request(std::move(asked)) {}
    std::optional<ChatResult> Poll() override { return model.answer_(model.name_, request); }
    const FakeChatModel& model;
    ChatRequest request;
  };

  std::string name_;
  FakeAnswer answer_;
};

inline LlmLink::ModelMaker FakeModels(const FakeAnswer& answer) {
  return [answer](const proto::ModelSettings& model) -> absl::StatusOr<std::unique_ptr<ChatModel>> {
    return std::make_unique<FakeChatModel>(model.name(), answer);
  };
}

}  // namespace landrace
